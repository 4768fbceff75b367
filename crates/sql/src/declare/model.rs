//! A table of SQLite's own with the same definition, in a private database. SQLite reads the
//! definition for us, and judges rows by its checks.

use super::clauses::Clauses;
use crate::lexer::{self, quoted};
use crate::{Cell, Connection, Failure, Outcome, Statement};
use perdure::table::raw::{Affinity, Collation, Column, Definition, Index, Part, Resolution};

pub struct Model {
    connection: Connection,
    name: String,
}

/// Tries rows on a model.
pub struct Checker {
    insert: Statement,
    clear: Statement,
    takes_rowid: bool,
    _model: Model,
}

pub fn collation_named(name: &str) -> Option<Collation> {
    let all = [Collation::Binary, Collation::NoCase, Collation::RTrim];
    all.into_iter().find(|collation| collation_name(*collation).eq_ignore_ascii_case(name))
}

pub fn collation_name(collation: Collation) -> &'static str {
    ["BINARY", "NOCASE", "RTRIM"][collation as usize]
}

fn known_collation(name: &str) -> Outcome<Collation> {
    let instead = "use BINARY, NOCASE or RTRIM";
    collation_named(name).ok_or_else(|| Failure::unsupported(format!("COLLATE {name}"), instead))
}

/// By the rules of SQLite's "Datatypes", in their order. Integers are stored as numbers are.
pub fn affinity_of(declared_type: &str) -> Affinity {
    let declared = declared_type.to_ascii_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match () {
        () if has(&["INT"]) => Affinity::Numeric,
        () if has(&["CHAR", "CLOB", "TEXT"]) => Affinity::Text,
        () if has(&["BLOB"]) || declared.is_empty() => Affinity::Blob,
        () if has(&["REAL", "FLOA", "DOUB"]) => Affinity::Real,
        () => Affinity::Numeric,
    }
}

impl Model {
    /// The body may come from an object, and a list of columns can do nothing but make a table.
    pub fn new(name: &str, body: &str) -> Outcome<Self> {
        if lexer::tokens(body).next().is_none_or(|first| !first.is("(")) {
            return Err(Failure::new(format!("the table {name} needs a list of columns")));
        }
        let connection = Connection::open(":memory:")?;
        connection.execute(&format!("CREATE TABLE {} {body}", quoted(name)))?;
        Ok(Self { connection, name: name.into() })
    }

    fn ask(&self, pragma: &str, about: &str) -> Outcome<Vec<Vec<String>>> {
        self.connection.query(&format!("PRAGMA main.{pragma}({})", quoted(about)), &[])
    }

    /// Whether it is `WITHOUT ROWID`, and whether `STRICT`.
    fn options(&self) -> Outcome<[bool; 2]> {
        let listed = self.ask("table_list", &self.name)?;
        Ok([4, 5].map(|at| listed.first().is_some_and(|table| table[at] == "1")))
    }

    pub fn definition(&self, body: &str) -> Outcome<Definition> {
        if !self.ask("foreign_key_list", &self.name)?.is_empty() {
            return Err(Failure::unsupported("FOREIGN KEY", "leave REFERENCES out"));
        }
        let (clauses, [_, is_strict]) = (Clauses::of(body)?, self.options()?);
        let (mut columns, mut key, mut is_autoincrement) = (Vec::new(), Vec::new(), false);
        for row in self.ask("table_xinfo", &self.name)? {
            let [_, name, declared_type, not_null, default, in_key, hidden, ..] = &row[..] else {
                return Err(Failure::new("SQLite describes a column in an unknown way"));
            };
            if hidden != "0" {
                return Err(Failure::unsupported("a generated column", "compute it in the query"));
            } else if !(default.is_empty() || default.eq_ignore_ascii_case("NULL")) {
                let instead = format!("leave it off {name}, and give the value in each INSERT");
                return Err(Failure::unsupported("DEFAULT", &instead));
            }
            let (collation, counts_up) = self.connection.describe(&self.name, name)?;
            is_autoincrement |= counts_up;
            key.extend((in_key != "0").then_some(columns.len()));
            let is_any = is_strict && declared_type.eq_ignore_ascii_case("ANY");
            columns.push(Column {
                name: name.clone(),
                declared_type: declared_type.clone(),
                affinity: if is_any { Affinity::Blob } else { affinity_of(declared_type) },
                collation: known_collation(&collation)?,
                not_null: (not_null == "1").then(|| clauses.on_null(name)),
            });
        }
        let mut indexes = Vec::new();
        for listed in self.ask("index_list", &self.name)? {
            let mut index = self.index(&listed)?;
            let names = index.parts.iter().map(|part| &*columns[part.column as usize].name);
            (index.unique, index.name) = (Some(clauses.on_same(names)), String::new());
            indexes.push(index);
        }
        // The one kind of primary key that needs no index.
        let alias = key.first().copied().filter(|_| indexes.iter().all(|it| !it.is_primary));
        let on_same_rowid = clauses.on_same(alias.iter().map(|column| &*columns[*column].name));
        let (name, body, has_checks) =
            (self.name.clone(), body.into(), clauses.has_check || is_strict);
        Ok(Definition {
            name,
            body,
            columns,
            indexes,
            alias,
            on_same_rowid,
            is_autoincrement,
            has_checks,
        })
    }

    /// `body` is what follows the table's name.
    pub fn new_index(&self, name: &str, is_unique: bool, body: &str) -> Outcome<Index> {
        let (unique, table) = (if is_unique { "UNIQUE" } else { "" }, quoted(&self.name));
        self.connection
            .execute(&format!("CREATE {unique} INDEX {} ON {table} {body}", quoted(name)))?;
        let listed = self.ask("index_list", &self.name)?.into_iter().find(|it| it[1] == name);
        self.index(&listed.ok_or_else(|| Failure::new("SQLite has not made the index"))?)
    }

    /// From a row of `index_list`: its number, name, uniqueness, origin, and whether it is partial.
    fn index(&self, listed: &[String]) -> Outcome<Index> {
        if listed[4] != "0" {
            return Err(Failure::unsupported("a partial index", "leave WHERE out"));
        }
        let mut parts = Vec::new();
        for part in self.ask("index_xinfo", &listed[1])?.iter().filter(|part| part[5] == "1") {
            let computed = |_| Failure::unsupported("an index on an expression", "index a column");
            let (column, collation) =
                (part[1].parse().map_err(computed)?, known_collation(&part[4])?);
            parts.push(Part { column, collation, is_descending: part[3] == "1" });
        }
        let unique = (listed[2] == "1").then_some(Resolution::Abort);
        Ok(Index { name: listed[1].clone(), parts, unique, is_primary: listed[3] == "pk" })
    }
}

impl Checker {
    pub fn new(definition: &Definition) -> Outcome<Self> {
        let model = Model::new(&definition.name, &definition.body)?;
        let mut names = Vec::from_iter(definition.columns.iter().map(|it| quoted(&it.name)));
        let is_named =
            |name| definition.columns.iter().any(|it| it.name.eq_ignore_ascii_case(name));
        let takes_rowid =
            definition.alias.is_none() && !model.options()?[0] && !is_named("_rowid_");
        names.extend(takes_rowid.then(|| "_rowid_".into()));
        let (table, places) = (quoted(&model.name), vec!["?"; names.len()].join(","));
        let insert =
            format!("INSERT OR ABORT INTO {table} ({}) VALUES ({places})", names.join(","));
        let insert = model.connection.prepare(&insert)?;
        let clear = model.connection.prepare(&format!("DELETE FROM {table}"))?;
        model.connection.execute("BEGIN")?;
        Ok(Self { insert, clear, takes_rowid, _model: model })
    }

    /// Fails as SQLite's own table would, if the row were alone in it.
    pub fn check(&mut self, rowid: i64, cells: &[Cell<'_>]) -> Outcome {
        let all = cells.iter().copied().chain(self.takes_rowid.then_some(Cell::Int(rowid)));
        all.enumerate().try_for_each(|(number, cell)| self.insert.bind(number, cell))?;
        self.insert.run().and_then(|()| self.clear.run())
    }
}
