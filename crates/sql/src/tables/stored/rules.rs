//! What SQLite does for its own tables as a row goes in, in the order that it does it: affinities,
//! the rowid, `NOT NULL`, `CHECK`, and then each key. Nothing changes until all have passed.

use super::{Found, Stored};
use crate::declare::Checker;
use crate::ffi::{Argument, OnConflict};
use crate::query::Rows;
use crate::tables::{Change, null_refused};
use crate::versions::Stamp;
use crate::{Cell, Failure, Outcome, lexer};
use libsqlite3_sys as c;
use perdure::WriteTx;
use perdure::table::raw::{Affinity, Definition, Index, Place, Record, Resolution};
use perdure_engine::Scope;

/// How often a free rowid is guessed at, once the greatest is taken.
const GUESSES: usize = 100;

/// `None` is the rowid's.
pub fn not_unique(table: &str, definition: &Definition, index: Option<&Index>) -> Failure {
    let name = |column: usize| format!("{table}.{}", definition.columns[column].name);
    let (code, columns) = match (index, definition.alias) {
        (None, None) => (c::SQLITE_CONSTRAINT_ROWID, format!("{table}.rowid")),
        (None, Some(alias)) => (c::SQLITE_CONSTRAINT_PRIMARYKEY, name(alias)),
        (Some(index), _) => {
            let names = Vec::from_iter(index.parts.iter().map(|part| name(part.column as usize)));
            let code = [c::SQLITE_CONSTRAINT_UNIQUE, c::SQLITE_CONSTRAINT_PRIMARYKEY];
            (code[usize::from(index.is_primary)], names.join(", "))
        }
    };
    Failure::with_code(code, format!("UNIQUE constraint failed: {columns}"))
}

#[inline]
fn converted(argument: &mut Argument, affinity: Affinity) -> Cell<'_> {
    let cell = match affinity {
        Affinity::Blob => return argument.cell(),
        Affinity::Text => return argument.textual(),
        Affinity::Numeric | Affinity::Real => argument.numeric(),
    };
    match (cell, affinity) {
        (Cell::Int(number), Affinity::Real) => Cell::Float(number as f64),
        (Cell::Float(number), Affinity::Real) => Cell::Float(number + 0.0),
        (Cell::Float(it), _) if it == it.trunc() && it.abs() < i64::MAX as f64 => {
            Cell::Int(it as i64)
        }
        _ => cell,
    }
}

fn as_rowid(cell: Cell<'_>) -> Outcome<i64> {
    let Cell::Int(rowid) = cell else {
        return Err(Failure::with_code(c::SQLITE_MISMATCH, "datatype mismatch"));
    };
    Ok(rowid)
}

/// What is to become of a row.
enum Verdict {
    /// It goes in, once these have gone.
    Enter(Vec<Place>),
    Skip,
}

struct Judge<'a> {
    stored: &'a Stored,
    found: Found,
    definition: &'a Definition,
    scope: Scope<'a>,
    on_conflict: OnConflict,
    old: Option<Place>,
}

impl Stored {
    pub(super) fn apply(&self, tx: &mut WriteTx, change: Change<'_>) -> Outcome<i64> {
        let (found, definition) = (self.current(tx)?, self.definition.borrow().clone());
        let (table, scope, unchanged) =
            (found.table, found.table.scope(tx)?, || self.link().database.last_rowid());
        let old = match (change.old_key.cell(), self.expected.get()) {
            (Cell::Int(rowid), (place, at)) if (rowid, at) == (place.rowid, found.version) => {
                Some(place)
            }
            (Cell::Int(rowid), _) => match table.row(scope, rowid)? {
                // An earlier row of the statement has replaced it.
                None => return Ok(0),
                place => place,
            },
            _ => None,
        };
        let Some((rowid, columns)) = change.new else {
            self.link().versions.note_change(Stamp::of(table.object));
            return Ok(table.replace(tx, &definition, old, None).map(|()| 0)?);
        };
        let on_conflict = change.on_conflict;
        let judge = Judge { stored: self, found, definition: &definition, scope, on_conflict, old };
        let (rowid, cells) = judge.row(rowid, columns)?;
        let [room, key] = &mut *self.room.borrow_mut();
        let record = Record::build(rowid, &cells, room)?;
        let verdict = judge.verdict(record, &cells, key);
        let is_ignored = matches!(verdict, Ok(Verdict::Skip)) || on_conflict == OnConflict::Ignore;
        if verdict.is_ok() || is_ignored {
            self.link().versions.note_change(Stamp::of(table.object));
            if definition.is_autoincrement && old.is_none() && rowid > found.vitals.highest_rowid {
                table.set_highest_rowid(tx, rowid)?;
            }
        }
        let Verdict::Enter(rivals) = verdict? else { return Ok(unchanged()) };
        perdure::dynamic::whole(tx, |tx| {
            rivals
                .iter()
                .try_for_each(|rival| table.replace(tx, &definition, Some(*rival), None))?;
            table.replace(tx, &definition, old, Some(record))
        })?;
        Ok(rowid)
    }
}

impl<'a> Judge<'a> {
    /// The new row's rowid and cells.
    fn row(
        &self,
        rowid: &mut Argument,
        columns: &'a mut [Argument],
    ) -> Outcome<(i64, Vec<Cell<'a>>)> {
        let old = self.old.map(|old| self.found.table.record(self.scope, old.at)).transpose()?;
        let mut cells = Vec::with_capacity(columns.len());
        for (argument, column) in columns.iter_mut().zip(&self.definition.columns) {
            cells.push(match old {
                Some(old) if argument.is_unchanged() => old.cell(cells.len())?,
                _ => converted(argument, column.affinity),
            });
        }
        // The rowid may be given under either of its names.
        let (given, alias) = (converted(rowid, Affinity::Numeric), self.definition.alias);
        let unset = self.old.map_or(Cell::Null, |old| Cell::Int(old.rowid));
        let rowid = match alias.map(|alias| cells[alias]).filter(|it| *it != unset).unwrap_or(given)
        {
            Cell::Null if self.old.is_none() => self.new_rowid()?,
            cell => as_rowid(cell)?,
        };
        alias.inspect(|alias| cells[*alias] = Cell::Int(rowid));
        Ok((rowid, cells))
    }

    fn new_rowid(&self) -> Outcome<i64> {
        let (table, counts_up) = (self.found.table, self.definition.is_autoincrement);
        let last = table.last_rowid(self.scope)?.unwrap_or(0);
        let last = if counts_up { last.max(self.found.vitals.highest_rowid) } else { last };
        if let Some(next) = last.checked_add(1) {
            return Ok(next);
        }
        for _ in (0..GUESSES).filter(|_| !counts_up) {
            let guess = (self.scope.session().random() >> 2) as i64 + 1;
            if table.row(self.scope, guess)?.is_none() {
                return Ok(guess);
            }
        }
        Err(Failure::with_code(
            c::SQLITE_FULL,
            format!("{} has no rowid left", self.stored.label()),
        ))
    }

    /// What a constraint's own clause comes to, in this statement.
    fn resolve(&self, declared: Resolution) -> Resolution {
        match self.on_conflict {
            OnConflict::Replace => Resolution::Replace,
            OnConflict::Abort if declared != Resolution::Abort && !self.says_abort() => declared,
            // SQLite makes of the failure what the statement says.
            _ => Resolution::Abort,
        }
    }

    /// SQLite reports a statement that says nothing as one that says `OR ABORT`.
    fn says_abort(&self) -> bool {
        let says = |most_bytes| {
            let text = self.stored.link().database.writers_text(most_bytes);
            let mut words =
                lexer::tokens(&text).skip_while(|it| !it.is("INSERT") && !it.is("UPDATE"));
            let (second, third, _) = (words.nth(1)?, words.next()?, words.next()?);
            Some(second.is("OR") && third.is("ABORT"))
        };
        // A statement may be as long as all its rows, and this is asked for each.
        (8..30).find_map(|power| says(1 << power)).unwrap_or(false)
    }

    fn verdict(
        &self,
        record: Record<'_>,
        cells: &[Cell<'_>],
        key: &mut Vec<u8>,
    ) -> Outcome<Verdict> {
        let (definition, table, name) = (self.definition, self.found.table, self.stored.label());
        for (column, _) in definition.columns.iter().zip(cells).filter(|it| *it.1 == Cell::Null) {
            match column.not_null.map(|declared| self.resolve(declared)) {
                Some(Resolution::Ignore) => return Ok(Verdict::Skip),
                Some(_) => return Err(null_refused(name, &column.name)),
                None => {}
            }
        }
        if definition.has_checks {
            self.check(record.rowid(), cells)?;
        }
        let mut rivals = Vec::new();
        let unique = definition.indexes.iter().enumerate().filter(|(_, it)| it.unique.is_some());
        for index in [None].into_iter().chain(unique.map(Some)) {
            let rival = match index {
                None if self.old.is_some_and(|old| old.rowid == record.rowid()) => continue,
                None => table.row(self.scope, record.rowid())?,
                Some((_, index)) if self.keeps_key(index, cells)? => continue,
                Some(index) => table.rival(self.scope, index, record, key)?,
            };
            let Some(rival) = rival.filter(|it| Some(*it) != self.old) else { continue };
            let index = index.map(|(_, index)| index);
            match self.resolve(index.and_then(|it| it.unique).unwrap_or(definition.on_same_rowid)) {
                Resolution::Abort => return Err(not_unique(name, definition, index)),
                Resolution::Ignore => return Ok(Verdict::Skip),
                Resolution::Replace if rivals.contains(&rival) => {}
                Resolution::Replace => rivals.push(rival),
            }
        }
        Ok(Verdict::Enter(rivals))
    }

    fn keeps_key(&self, index: &Index, cells: &[Cell<'_>]) -> Outcome<bool> {
        let Some(old) = self.old else { return Ok(false) };
        let old = self.found.table.record(self.scope, old.at)?;
        let mut columns = index.parts.iter().map(|part| part.column as usize);
        Ok(columns.all(|column| old.cell(column) == Ok(cells[column])))
    }

    fn check(&self, rowid: i64, cells: &[Cell<'_>]) -> Outcome {
        let checker = &mut *self.stored.checker.borrow_mut();
        let checker = match checker {
            Some(checker) => checker,
            None => checker.insert(Checker::new(self.definition)?),
        };
        // No conflict clause excuses a value of the wrong type, and SQLite would let one.
        checker.check(rowid, cells).map_err(|failure| match failure.code() {
            c::SQLITE_CONSTRAINT_DATATYPE if self.on_conflict != OnConflict::Abort => {
                Failure::with_code(c::SQLITE_MISMATCH, failure)
            }
            _ => failure,
        })
    }
}
