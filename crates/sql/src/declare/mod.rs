//! Making and dropping tables and indexes.

mod clauses;
mod command;
mod model;

pub use command::Command;
pub use model::{Checker, affinity_of, collation_name, collation_named};

use crate::catalog::{self, Case};
use crate::lexer::quoted;
use crate::link::Link;
use crate::{Failure, Outcome};
use command::Name;
use model::Model;
use perdure::dynamic::session;
use perdure::table::raw::{Definition, Index, Opened};
use perdure::{ErrorKind, ReadTx};
use std::rc::Rc;

/// A table in the store.
pub struct Found {
    pub name: String,
    pub table: Opened,
    pub definition: Definition,
}

pub fn refuse_altering() -> Failure {
    let instead = "make a new table and fill it from the old, or rename one with `perdure mv`";
    Failure::unsupported("ALTER TABLE", instead)
}

/// Carries out one statement, in a transaction that a table has joined.
pub fn run(link: &Rc<Link>, sql: &str) -> Outcome {
    let unknown = || {
        Failure::new(
            "this takes one CREATE TABLE, CREATE INDEX, DROP TABLE or DROP INDEX statement",
        )
    };
    let command = Command::parse(sql).ok_or_else(unknown)?;
    let scope = command.name().scope.as_deref().filter(|it| !it.eq_ignore_ascii_case("main"));
    match &command {
        Command::DropIndex { name, may_lack } => drop_index(link, scope, name, *may_lack),
        _ if scope.is_some() => Err(Failure::new("a table of Perdure's is in no other database")),
        Command::CreateTable { query: Some(_), .. } => Err(Failure::new(
            "only `perdure sql` takes CREATE TABLE … AS: declare the columns, and then INSERT",
        )),
        Command::CreateTable { name, may_exist, body, .. } => {
            create_table(link, &name.name, body, *may_exist)
        }
        Command::CreateIndex { name, may_exist, is_unique, table, body } => {
            let found = find(link, table)?.ok_or_else(|| catalog::no_such_table(table))?;
            if index_number(&found, &name.name).is_none() {
                let model = Model::new(&found.definition.name, &found.definition.body)?;
                return create_index(
                    link,
                    table,
                    &found,
                    &model.new_index(&name.name, *is_unique, body)?,
                );
            }
            excuse(*may_exist, format!("index {} already exists", name.name))
        }
        Command::DropTable { name, may_lack } => drop_table(link, &name.name, *may_lack),
        Command::Alter { .. } => Err(refuse_altering()),
        Command::CreateOther { kind, .. } => Err(Failure::new(format!(
            "CREATE {kind} is not supported in a store: one that is named temp.NAME lasts for this \
             connection"
        ))),
    }
}

fn excuse(is_excused: bool, message: String) -> Outcome {
    if is_excused { Ok(()) } else { Err(Failure::new(message)) }
}

pub fn exists(link: &Link, name: &str) -> Outcome<bool> {
    Ok(link.has_store(false)? && link.glance(|tx| catalog::resolve(tx, name, Case::Any))?.is_some())
}

/// Locks the table for writing.
fn find(link: &Link, name: &str) -> Outcome<Option<Found>> {
    if !link.has_store(false)? {
        return Ok(None);
    }
    link.write(|tx| {
        let Some(address) = catalog::resolve(tx, name, Case::Any)? else { return Ok(None) };
        let object = tx.lookup(&address.name)?;
        perdure::dynamic::session_mut(tx).edit(object)?;
        let other = || {
            let name = &address.name;
            Failure::new(format!(
                "SQL did not make {name}, so it has no indexes, and `perdure rm` is what removes \
                 it. CREATE TABLE … AS SELECT makes a table of it"
            ))
        };
        let found = read(tx, &address.name)?.filter(|_| address.pointer.is_empty());
        found.ok_or_else(other).map(Some)
    })
}

fn read(tx: &ReadTx, name: &str) -> perdure::Result<Option<Found>> {
    let scope = session(tx).scope(tx.lookup(name)?)?;
    let found = |table: Opened| {
        Ok(Found { name: name.into(), table, definition: table.definition(scope)? })
    };
    Opened::of(scope)?.map(found).transpose()
}

/// Every table that can be read. This locks every named object.
pub fn all(tx: &ReadTx) -> Outcome<Vec<Found>> {
    let mut tables = Vec::new();
    for entry in catalog::objects(tx, usize::MAX)? {
        match read(tx, &entry.name) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported) => {}
            found => tables.extend(catalog::readable(found)?.flatten()),
        }
    }
    Ok(tables)
}

pub fn create_table(link: &Rc<Link>, name: &str, body: &str, may_exist: bool) -> Outcome {
    let definition = Model::new(name, body)?.definition(body)?;
    if link.offered.borrow().is_taken(name) {
        return Err(Failure::new(format!(
            "SQLite has a use for the name {name}: write \"/{name}\""
        )));
    }
    perdure::inspect::check_new_name(name)?;
    link.has_store(true)?;
    link.write(|tx| match catalog::resolve(tx, name, Case::Any)? {
        Some(found) if found.pointer.is_empty() => {
            excuse(may_exist, format!("table {name} already exists"))
        }
        _ => Ok(Opened::create(tx, name, &definition)?),
    })?;
    link.versions.next_epoch();
    catalog::offer_both(link, name)
}

/// As with `rm`, the object lives on for whoever still reaches it, and `gc` takes it after that.
pub fn drop_table(link: &Rc<Link>, name: &str, may_lack: bool) -> Outcome {
    let Some(found) = find(link, name)? else {
        return excuse(may_lack, catalog::no_such_table(name).to_string());
    };
    link.write(|tx| Ok(tx.remove(&found.name)?))?;
    link.versions.next_epoch();
    catalog::offer_both(link, &found.name)
}

fn index_number(found: &Found, name: &str) -> Option<usize> {
    let is_it = |index: &Index| !name.is_empty() && index.name.eq_ignore_ascii_case(name);
    found.definition.indexes.iter().position(is_it)
}

fn create_index(link: &Link, table: &str, found: &Found, index: &Index) -> Outcome {
    if index.name.is_empty() {
        return Err(Failure::new("an index needs a name"));
    }
    let is_built = link.write(|tx| Ok(found.table.add_index(tx, index)?))?;
    link.versions.next_epoch();
    is_built
        .then_some(())
        .ok_or_else(|| crate::tables::not_unique(table, &found.definition, Some(index)))
}

fn drop_index(link: &Link, table: Option<&str>, index: &Name, may_lack: bool) -> Outcome {
    let (name, mut tables) = (&index.name, Vec::new());
    match table {
        Some(table) => tables.extend(find(link, table)?),
        None if link.has_store(false)? => tables = link.read(all)?,
        None => {}
    }
    let mut holders = tables.iter().filter_map(|found| Some((found, index_number(found, name)?)));
    match (holders.next(), holders.next()) {
        (None, _) => excuse(may_lack, format!("no such index: {name}")),
        (Some((one, _)), Some((other, _))) => Err(Failure::new(format!(
            "both {} and {} have an index {name}: write DROP INDEX {}.{}",
            one.name,
            other.name,
            quoted(&one.name),
            quoted(name)
        ))),
        (Some((found, number)), None) => {
            link.versions.next_epoch();
            link.write(|tx| Ok(found.table.remove_index(tx, number)?))
        }
    }
}
