//! Answering SQLite's planner.

use super::{Layout, Operator, Path, ROWID, Rows};
use crate::declare::collation_named;
use crate::ffi::{Constraint, Request};
use libsqlite3_sys as c;
use perdure::table::raw::{Affinity, Collation, Part};

/// Sorting here is done in memory, so more rows than this are left to SQLite, which uses files.
const MOST_SORTED_ROWS: f64 = 32e6;
/// What a `LIMIT` that is a parameter is taken to be.
const USUAL_LIMIT: i64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub struct Term {
    pub column: u32,
    pub operator: Operator,
    pub collation: Collation,
    pub is_literal: bool,
}

#[derive(PartialEq, Default)]
pub struct Plan {
    /// One for each argument.
    pub terms: Vec<Term>,
    /// The order that has been promised.
    pub order: Vec<Part>,
    /// Only a hint: SQLite may have conditions that it has not mentioned.
    pub limit: Option<u64>,
    /// Whether at most one row has been promised.
    pub is_single: bool,
    /// Whether most columns are read.
    pub is_wide: bool,
    /// The best path for the layout with this serial, unless a test has doubts.
    pub path: Path,
    pub serial: u64,
}

fn term_of(layout: &Layout, constraint: &Constraint) -> Option<Term> {
    let operator = match constraint.operator {
        c::SQLITE_INDEX_CONSTRAINT_EQ if constraint.is_list => Operator::In,
        c::SQLITE_INDEX_CONSTRAINT_EQ => Operator::Equal,
        c::SQLITE_INDEX_CONSTRAINT_IS | c::SQLITE_INDEX_CONSTRAINT_ISNULL => Operator::Is,
        c::SQLITE_INDEX_CONSTRAINT_LT => Operator::Less { or_equal: false },
        c::SQLITE_INDEX_CONSTRAINT_LE => Operator::Less { or_equal: true },
        c::SQLITE_INDEX_CONSTRAINT_GT => Operator::Greater { or_equal: false },
        c::SQLITE_INDEX_CONSTRAINT_GE => Operator::Greater { or_equal: true },
        _ => return None,
    };
    let column = layout.column(constraint.column);
    let collation =
        match column == ROWID || constraint.operator == c::SQLITE_INDEX_CONSTRAINT_ISNULL {
            true => layout.nature(column).1,
            false => collation_named(&constraint.collation)?,
        };
    Some(Term { column, operator, collation, is_literal: constraint.is_literal })
}

fn limit_of(constraints: &[Constraint]) -> Option<u64> {
    let value = |operator| {
        let found = constraints.iter().find(|it| it.operator == operator);
        found.map(|it| it.integer.unwrap_or(USUAL_LIMIT))
    };
    let limit = u64::try_from(value(c::SQLITE_INDEX_CONSTRAINT_LIMIT)?).ok()?;
    Some(limit + value(c::SQLITE_INDEX_CONSTRAINT_OFFSET).unwrap_or(0).max(0) as u64)
}

impl Plan {
    pub fn new(table: &impl Rows, request: &mut Request) -> Self {
        let (layout, constraints) = (table.layout(), request.constraints());
        let is_numeric =
            |column| matches!(layout.nature(column).0, Affinity::Numeric | Affinity::Real);
        let (mut terms, limit) = (Vec::new(), limit_of(&constraints));
        let patterns = [c::SQLITE_INDEX_CONSTRAINT_LIKE, c::SQLITE_INDEX_CONSTRAINT_GLOB];
        for constraint in &constraints {
            // SQLite offers a pattern's prefix as a range of text, though blobs lie outside that.
            let may_be_prefix = |term: &Term| {
                let mut others = constraints.iter().filter(|it| it.column == constraint.column);
                matches!(term.operator, Operator::Less { .. })
                    && others.any(|it| patterns.contains(&it.operator))
                    && request.patterns_match_blobs()
            };
            if let Some(term) = term_of(&layout, constraint).filter(|it| !may_be_prefix(it)) {
                let is_exact = is_numeric(term.column) && !constraint.is_list;
                request.ask_for(constraint.number, terms.len(), is_exact);
                terms.push(term);
            }
        }
        let part = |(column, is_descending)| {
            let column = layout.column(column);
            Part { column, collation: layout.nature(column).1, is_descending }
        };
        let mut order = Vec::from_iter(request.order().into_iter().map(part));
        let mut path = Path::choose(&layout, &terms, &|_| true, &order, limit);
        if !path.is_ordered && (!layout.can_sort || path.rows > MOST_SORTED_ROWS) {
            order.clear();
            path = Path::choose(&layout, &terms, &|_| true, &order, limit);
        }
        let is_sure = |term: &usize| {
            let column = terms[*term].column;
            is_numeric(column) || table.can_seek_in_doubt(column, false)
        };
        let is_single = path.is_single && path.equal.iter().all(is_sure);
        let used = request.columns_used().count_ones() as usize;
        request.promise(!order.is_empty(), is_single);
        request.estimate(path.rows, path.cost, &path.describe(&layout, &terms));
        let is_wide = used > 2 && 2 * used > layout.columns.len().min(64);
        Self { terms, order, limit, is_single, is_wide, path, serial: layout.serial }
    }
}
