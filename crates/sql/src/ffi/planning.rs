//! The planner's question to a table, and the table's reply.

use super::api::{self, call};
use super::owned_text;
use libsqlite3_sys as c;
use std::ptr::null_mut;

/// Lives only during `xBestIndex`.
pub struct Request(pub(super) *mut c::sqlite3_index_info);

/// A comparison of a column with a value that will be known in time.
pub struct Constraint {
    pub number: usize,
    /// `None` is the rowid.
    pub column: Option<usize>,
    /// One of the `SQLITE_INDEX_CONSTRAINT_` codes.
    pub operator: i32,
    pub collation: String,
    pub is_list: bool,
    pub is_literal: bool,
    /// The value, if it is a literal integer.
    pub integer: Option<i64>,
}

impl Request {
    pub fn constraints(&self) -> Vec<Constraint> {
        // SAFETY: the request is alive, and has as many constraints as it says.
        unsafe {
            let usable = |number: &i32| (*(*self.0).aConstraint.add(*number as usize)).usable != 0;
            let describe = |number: i32| {
                let (raw, mut value) = (*(*self.0).aConstraint.add(number as usize), null_mut());
                let is_literal = call!(vtab_rhs_value(self.0, number, &mut value)) == c::SQLITE_OK;
                let is_integer = is_literal && call!(value_type(value)) == c::SQLITE_INTEGER;
                Constraint {
                    number: number as usize,
                    column: raw.iColumn.try_into().ok(),
                    operator: raw.op.into(),
                    collation: owned_text(call!(vtab_collation(self.0, number))),
                    is_list: call!(vtab_in(self.0, number, -1)) != 0,
                    is_literal,
                    integer: is_integer.then(|| call!(value_int64(value))),
                }
            };
            (0..(*self.0).nConstraint).filter(usable).map(describe).collect()
        }
    }

    /// Whether `LIKE` and `GLOB` may match a blob, which they do not in some builds of SQLite.
    pub fn patterns_match_blobs(&self) -> bool {
        // SAFETY: it takes any C string.
        unsafe { call!(compileoption_used(c"LIKE_DOESNT_MATCH_BLOBS".as_ptr())) == 0 }
    }

    /// Each column of the order that is wanted, and whether it descends.
    pub fn order(&self) -> Vec<(Option<usize>, bool)> {
        // SAFETY: the request is alive, and has as many terms as it says.
        unsafe {
            let terms = (0..(*self.0).nOrderBy as usize).map(|at| *(*self.0).aOrderBy.add(at));
            terms.map(|term| (term.iColumn.try_into().ok(), term.desc != 0)).collect()
        }
    }

    /// A bit for each column that the statement mentions, with the last for all the rest.
    pub fn columns_used(&self) -> u64 {
        // SAFETY: the request is alive.
        unsafe { (*self.0).colUsed }
    }

    /// Asks for a constraint's value as argument `argument`, and for a list all at once. Unless it
    /// `is_exact`, SQLite tests each row again.
    pub fn ask_for(&mut self, constraint: usize, argument: usize, is_exact: bool) {
        // SAFETY: the request is alive, and has a usage for each constraint.
        unsafe {
            assert!(constraint < (*self.0).nConstraint as usize);
            let (argv_index, omit) = (argument as i32 + 1, is_exact.into());
            *(*self.0).aConstraintUsage.add(constraint) =
                c::sqlite3_index_constraint_usage { argvIndex: argv_index, omit };
            call!(vtab_in(self.0, constraint as i32, 1));
        }
    }

    pub fn promise(&mut self, is_ordered: bool, is_single: bool) {
        // SAFETY: the request is alive.
        unsafe {
            (*self.0).orderByConsumed = is_ordered.into();
            (*self.0).idxFlags = if is_single { c::SQLITE_INDEX_SCAN_UNIQUE } else { 0 };
        }
    }

    /// `description` is for `EXPLAIN QUERY PLAN`.
    pub fn estimate(&mut self, rows: f64, cost: f64, description: &str) {
        // SAFETY: the request is alive, and frees the text. This is called once for it.
        unsafe {
            ((*self.0).estimatedRows, (*self.0).estimatedCost) = (rows.ceil() as i64, cost);
            ((*self.0).idxStr, (*self.0).needToFreeIdxStr) = (api::copy_text(description), 1);
        }
    }
}
