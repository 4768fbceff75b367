//! The kinds of table, and which of them a name is.

mod document;
mod kv;
mod schema;
mod stored;

pub use document::Removals;
pub use stored::not_unique;

use crate::catalog::{self, Case};
use crate::ffi::{Answer, Argument, OnConflict, Request};
use crate::link::Link;
use crate::query::{Plan, RowScan, Rows};
use crate::readers::Reader;
use crate::{Failure, Outcome, declare, lexer};
use libsqlite3_sys as c;
use perdure::doc::raw::is_document;
use perdure::dynamic::session;
use perdure::table::raw::Opened;
use std::rc::Rc;

pub trait Table {
    /// The `CREATE TABLE` statement that tells SQLite of its columns.
    fn declaration(&self) -> String;
    fn plan(&self, request: &mut Request) -> Plan;
    fn scan(self: Rc<Self>) -> AnyScan;
    /// Comes before a transaction's first change, so that two writers do not both start by reading.
    fn lock(&self) -> Outcome;
    /// Gives a new row's rowid. A failure leaves the table as it was, or dooms the transaction.
    fn change(&self, change: Change<'_>) -> Outcome<i64>;
}

pub trait Scan {
    fn start(&mut self, plan: &Rc<Plan>, arguments: &mut [Argument]) -> Outcome;
    /// Moves to the next row, and says whether there is one.
    fn advance(&mut self) -> Outcome<bool>;
    fn answer(&mut self, column: usize, answer: Answer) -> Outcome;
    fn rowid(&self) -> i64;
}

/// A dynamic call for each row and cell would be a tenth of a stored table's scan.
#[allow(clippy::large_enum_variant)]
pub enum AnyScan {
    Stored(RowScan<stored::Stored>),
    Other(Box<dyn Scan>),
}

/// Calls a method of [`Scan`] on an [`AnyScan`].
macro_rules! on_scan {
    ($scan:expr, $method:ident($($argument:expr),*)) => {
        match &mut $scan {
            $crate::tables::AnyScan::Stored(scan) => scan.$method($($argument),*),
            $crate::tables::AnyScan::Other(scan) => scan.$method($($argument),*),
        }
    };
}

pub(crate) use on_scan;

/// Keys are rowids, or in a table with none the values of its first column.
pub struct Change<'a> {
    /// Null for an insertion.
    pub old_key: &'a mut Argument,
    /// The new key and the columns. `None` for a deletion.
    pub new: Option<(&'a mut Argument, &'a mut [Argument])>,
    pub on_conflict: OnConflict,
}

impl<'a> Change<'a> {
    pub fn of(arguments: &'a mut [Argument], on_conflict: OnConflict) -> Self {
        let (old_key, rest) = arguments.split_first_mut().expect("SQLite gives at least a key");
        Self { old_key, new: rest.split_first_mut(), on_conflict }
    }

    /// Refuses the insertions that SQLite would get wrong.
    fn check_insertion(&self, table: &impl Rows) -> Outcome {
        let link = table.link();
        if self.old_key.cell() != crate::Cell::Null {
            return Ok(());
        }
        // It would return what it was given, and not what the table makes of that.
        if link.database.writer_returns_rows() {
            let instead = "SELECT in the same transaction, with last_insert_rowid() if need be";
            return Err(Failure::unsupported("RETURNING", instead));
        }
        // It would take them for two tables, and go on to read the rows that it has inserted.
        let entered =
            (!link.readers.is_empty()).then(|| link.read(|tx| table.enter(tx))).transpose()?;
        if entered.is_some_and(|it| link.readers.has_alias_of(Reader::of(table, it.identity))) {
            let name = table.label();
            let message =
                format!("the statement inserts into {name}, and reads it by another name: use one");
            return Err(Failure::new(message));
        }
        Ok(())
    }
}

fn null_refused(table: &str, column: &str) -> Failure {
    let message = format!("NOT NULL constraint failed: {table}.{column}");
    Failure::with_code(c::SQLITE_CONSTRAINT_NOTNULL, message)
}

fn key_taken(table: &str, column: &str) -> Failure {
    let message = format!("UNIQUE constraint failed: {table}.{column}");
    Failure::with_code(c::SQLITE_CONSTRAINT_PRIMARYKEY, message)
}

/// The table that a name which was offered stands for.
pub fn named(link: &Rc<Link>, name: &str) -> Outcome<Rc<dyn Table>> {
    match name {
        catalog::SCHEMA => Ok(Rc::new(schema::Schema(link.clone()))),
        _ => open(link, name, Case::Any),
    }
}

/// `CREATE VIRTUAL TABLE`: with a string another name for what is there, and with columns a table
/// of its own, which this says.
pub fn declared(
    link: &Rc<Link>,
    name: &str,
    arguments: &[String],
    is_new: bool,
) -> Outcome<(Rc<dyn Table>, bool)> {
    let text = arguments.join(", ");
    if is_new {
        link.join_anyway()?;
    }
    match Vec::from_iter(lexer::tokens(&text))[..] {
        [] => {
            Err(Failure::new("USING perdure takes a name in single quotes, or a list of columns"))
        }
        [only] if only.text.starts_with('\'') => {
            Ok((open(link, &only.name().unwrap_or_default(), Case::Exact)?, false))
        }
        _ if is_new => {
            declare::create_table(link, name, &format!("({text})"), false).map_err(|failure| {
                let way_out = "USING perdure('NAME') uses one that is there";
                let is_there = failure.message().ends_with("already exists");
                if is_there {
                    Failure::new(format!("{failure} in the store: {way_out}"))
                } else {
                    failure
                }
            })?;
            Ok((open(link, name, Case::Any)?, true))
        }
        _ => Ok((open(link, name, Case::Any)?, true)),
    }
}

/// `owned` is the name of the table in the store, if that goes too.
pub fn drop_declared(link: &Rc<Link>, owned: Option<&String>) -> Outcome {
    link.join_anyway()?;
    owned.map_or(Ok(()), |name| declare::drop_table(link, name, true))
}

fn open(link: &Rc<Link>, name: &str, case: Case) -> Outcome<Rc<dyn Table>> {
    if !link.has_store(false)? {
        return Err(catalog::no_such_table(name));
    }
    link.glance(|tx| {
        let address = catalog::resolve(tx, name, case)?.ok_or_else(|| catalog::no_such_table(name))?;
        let scope = session(tx).scope(tx.lookup(&address.name)?)?;
        let source = Source { link: link.clone(), label: name.into(), name: address.name };
        Ok(match &*address.pointer {
            pointer if is_document(scope)? => document::open(source, tx, pointer, case)?,
            "" if Opened::of(scope)?.is_some() => stored::open(source, tx)?,
            "" if perdure::kv::Kv::open(tx, &source.name).is_ok() => kv::open(source, tx)?,
            "" => {
                return Err(Failure::new(format!(
                    "{} is not a table, a document or a key-value store: `perdure inspect` shows it",
                    source.name
                )));
            }
            _ => return Err(catalog::no_such_table(name)),
        })
    })
}

/// Where a table comes from.
struct Source {
    link: Rc<Link>,
    /// What SQL calls it.
    label: String,
    /// Its object's name.
    name: String,
}

impl Source {
    /// The object that bears the name now.
    #[inline]
    fn object(&self, tx: &perdure::ReadTx) -> Outcome<perdure::ObjectId> {
        tx.lookup(&self.name).map_err(|error| self.or_outdated(error))
    }

    #[cold]
    fn or_outdated(&self, error: perdure::Error) -> Failure {
        match error.kind() {
            perdure::ErrorKind::NotFound | perdure::ErrorKind::TypeMismatch => self.outdated(),
            _ => error.into(),
        }
    }

    #[cold]
    fn outdated(&self) -> Failure {
        Failure::outdated(&self.label)
    }

    fn lock(&self) -> Outcome {
        self.link.write(|tx| {
            let object = self.object(tx)?;
            let locked = perdure::dynamic::session_mut(tx).edit(object);
            locked.map(drop).map_err(|error| self.or_outdated(error))
        })
    }
}
