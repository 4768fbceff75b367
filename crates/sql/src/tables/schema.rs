//! `perdure_schema`, which lists the tables and indexes, and carries out the definitions that are
//! inserted into it. As a table, it gives those SQLite's transactions and savepoints.

use super::{AnyScan, Change, Scan, Table};
use crate::declare::{self, Found, collation_name};
use crate::ffi::{Answer, Argument, Request};
use crate::lexer::quoted;
use crate::link::Link;
use crate::query::Plan;
use crate::{Cell, Failure, Outcome};
use perdure::table::raw::{Index, Part};
use std::rc::Rc;

pub struct Schema(pub Rc<Link>);

struct Listing {
    link: Rc<Link>,
    rows: Vec<[String; 4]>,
    given: usize,
}

impl Table for Schema {
    fn declaration(&self) -> String {
        "CREATE TABLE x(type TEXT, name TEXT, tbl_name TEXT, sql TEXT)".into()
    }

    fn plan(&self, _: &mut Request) -> Plan {
        Plan::default()
    }

    fn scan(self: Rc<Self>) -> AnyScan {
        AnyScan::Other(Box::new(Listing { link: self.0.clone(), rows: Vec::new(), given: 0 }))
    }

    fn lock(&self) -> Outcome {
        Ok(())
    }

    fn change(&self, change: Change<'_>) -> Outcome<i64> {
        if let (Cell::Null, Some((_, [.., sql]))) = (change.old_key.cell(), &change.new)
            && let Cell::Text(sql) = sql.cell()
        {
            declare::run(&self.0, &String::from_utf8_lossy(sql))?;
            return Ok(self.0.database.last_rowid());
        }
        Err(Failure::new(
            "perdure_schema changes only by INSERT INTO perdure_schema(sql) VALUES ('CREATE …')",
        ))
    }
}

fn index_sql(found: &Found, table: &str, index: &Index) -> String {
    let part = |part: &Part| {
        let column = &found.definition.columns[part.column as usize];
        let collation =
            (part.collation != column.collation).then(|| collation_name(part.collation));
        let collation = collation.map(|name| format!(" COLLATE {name}")).unwrap_or_default();
        format!(
            "{}{collation}{}",
            quoted(&column.name),
            if part.is_descending { " DESC" } else { "" }
        )
    };
    let parts = Vec::from_iter(index.parts.iter().map(part)).join(", ");
    let unique = if index.unique.is_some() { "UNIQUE " } else { "" };
    format!("CREATE {unique}INDEX {} ON {} ({parts})", quoted(&index.name), quoted(table))
}

impl Scan for Listing {
    fn start(&mut self, _: &Rc<Plan>, _: &mut [Argument]) -> Outcome {
        (self.rows, self.given) = (Vec::new(), 0);
        if !self.link.may_be_writing() && self.link.database.is_in_transaction() {
            self.link.join_anyway()?;
        }
        let tables =
            if self.link.has_store(false)? { self.link.read(declare::all)? } else { vec![] };
        for found in &tables {
            let name = found.name.strip_prefix('/').filter(|it| !it.contains('/'));
            let name = name.unwrap_or(&found.name);
            let sql = format!("CREATE TABLE {} {}", quoted(name), found.definition.body);
            self.rows.push(["table".into(), name.into(), name.into(), sql]);
            for index in found.definition.indexes.iter().rev().filter(|it| !it.name.is_empty()) {
                let sql = index_sql(found, name, index);
                self.rows.push(["index".into(), index.name.clone(), name.into(), sql]);
            }
        }
        Ok(())
    }

    fn advance(&mut self) -> Outcome<bool> {
        self.given += 1;
        Ok(self.given <= self.rows.len())
    }

    fn answer(&mut self, column: usize, answer: Answer) -> Outcome {
        answer.set(Cell::Text(self.rows[self.given - 1][column].as_bytes()));
        Ok(())
    }

    fn rowid(&self) -> i64 {
        self.given as i64
    }
}
