//! The parts of a table's definition that no pragma reports: `CHECK` and `ON CONFLICT`.

use crate::lexer::{self, Token};
use crate::{Failure, Outcome};
use perdure::table::raw::Resolution;

#[derive(Default)]
pub struct Clauses {
    pub has_check: bool,
    on_null: Vec<(String, Resolution)>,
    on_same: Vec<(Vec<String>, Resolution)>,
}

impl Clauses {
    /// `body` is one that SQLite has accepted.
    pub fn of(body: &str) -> Outcome<Self> {
        let (mut clauses, mut depth) = (Self::default(), 0);
        // The column that is being defined, and those of the latest key, unless `NOT NULL` came after.
        let (mut column, mut key, mut is_listing) = (String::new(), None, false);
        let tokens = Vec::from_iter(lexer::tokens(body));
        for pair in tokens.windows(2) {
            let [before, token] = [pair[0], pair[1]];
            depth += i32::from(before.is("(")) - i32::from(before.is(")"));
            let starts_item = before.is("(") || before.is(",");
            if before.is("(") && depth == 2 && is_listing {
                key = Some(Vec::new());
            }
            match depth {
                1 if starts_item && !is_constraint(token) => column = name_of(token),
                1 if token.is("CHECK") => (clauses.has_check, key) = (true, Some(Vec::new())),
                1 if token.is("NULL") => key = (!before.is("NOT")).then(Vec::new),
                1 if token.is("UNIQUE") || token.is("KEY") => key = Some(vec![column.clone()]),
                1 if before.is("CONFLICT") && is_resolution(token) => match key.take() {
                    Some(key) => clauses.on_same.push((key, resolution(token)?)),
                    None => clauses.on_null.push((column.clone(), resolution(token)?)),
                },
                2 if starts_item && is_listing => key.get_or_insert_default().push(name_of(token)),
                _ => {}
            }
            if depth == 1 {
                is_listing = token.is("(") && (before.is("UNIQUE") || before.is("KEY"));
            }
        }
        Ok(clauses)
    }

    pub fn on_null(&self, column: &str) -> Resolution {
        let found = self.on_null.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(column));
        found.map_or(Resolution::Abort, |found| found.1)
    }

    pub fn on_same<'a>(&self, columns: impl Iterator<Item = &'a str>) -> Resolution {
        let columns = Vec::from_iter(columns.map(str::to_ascii_lowercase));
        let found = self.on_same.iter().find(|(names, _)| !names.is_empty() && *names == columns);
        found.map_or(Resolution::Abort, |found| found.1)
    }
}

fn name_of(token: Token<'_>) -> String {
    token.name().unwrap_or_default().to_ascii_lowercase()
}

fn is_constraint(token: Token<'_>) -> bool {
    ["CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK"].iter().any(|word| token.is(word))
}

fn is_resolution(token: Token<'_>) -> bool {
    ["ABORT", "IGNORE", "REPLACE", "FAIL", "ROLLBACK"].iter().any(|word| token.is(word))
}

fn resolution(token: Token<'_>) -> Outcome<Resolution> {
    match &*token.text.to_ascii_uppercase() {
        "ABORT" => Ok(Resolution::Abort),
        "IGNORE" => Ok(Resolution::Ignore),
        "REPLACE" => Ok(Resolution::Replace),
        other => Err(Failure::unsupported(
            format!("ON CONFLICT {other} in a definition"),
            &format!("write INSERT OR {other} or UPDATE OR {other}"),
        )),
    }
}
