//! Telling what a statement makes or drops.

use crate::lexer::{self, Token};

/// `scope.name`, where the scope is a database, or for an index perhaps its table.
pub struct Name {
    pub scope: Option<String>,
    pub name: String,
}

pub enum Command<'a> {
    /// `body` is all that follows the name, and `query` what follows `AS`.
    CreateTable {
        name: Name,
        may_exist: bool,
        body: &'a str,
        query: Option<&'a str>,
    },
    CreateIndex {
        name: Name,
        may_exist: bool,
        is_unique: bool,
        table: String,
        body: &'a str,
    },
    /// A view, a trigger or a virtual table.
    CreateOther {
        name: Name,
        kind: &'static str,
    },
    DropTable {
        name: Name,
        may_lack: bool,
    },
    DropIndex {
        name: Name,
        may_lack: bool,
    },
    Alter {
        name: Name,
    },
}

struct Words<'a, 'w> {
    sql: &'a str,
    tokens: &'w [Token<'a>],
}

impl<'a> Words<'a, '_> {
    /// Takes these words, if all of them are next.
    fn take(&mut self, words: &str) -> bool {
        let count = words.split(' ').count();
        let next = self.tokens.get(..count);
        let are_next = next.is_some_and(|it| it.iter().zip(words.split(' ')).all(|(a, b)| a.is(b)));
        are_next && self.tokens.split_off(..count).is_some()
    }

    fn simple_name(&mut self) -> Option<String> {
        self.tokens.split_off_first()?.name()
    }

    fn name(&mut self, is_temporary: bool) -> Option<Name> {
        let first = self.simple_name()?;
        Some(match self.take(".") {
            true => Name { scope: Some(first), name: self.simple_name()? },
            false => Name { scope: is_temporary.then(|| "temp".into()), name: first },
        })
    }

    fn rest(&self) -> Option<&'a str> {
        Some(&self.sql[self.tokens.first()?.start..self.tokens.last()?.end()])
    }
}

impl<'a> Command<'a> {
    /// `None` for any other statement, and for one that SQLite will find fault with.
    pub fn parse(sql: &'a str) -> Option<Self> {
        lexer::tokens(sql)
            .next()
            .filter(|it| it.is("CREATE") || it.is("DROP") || it.is("ALTER"))?;
        let mut tokens = Vec::from_iter(lexer::tokens(sql));
        tokens.pop_if(|last| last.is(";"));
        let mut words = Words { sql, tokens: &tokens };
        if words.take("CREATE") {
            return Self::creation(words);
        } else if words.take("ALTER TABLE") {
            return Some(Self::Alter { name: words.name(false)? });
        }
        let is_table = words.take("DROP TABLE");
        (is_table || words.take("DROP INDEX")).then_some(())?;
        let (may_lack, name) = (words.take("IF EXISTS"), words.name(false)?);
        words.tokens.is_empty().then_some(match is_table {
            true => Self::DropTable { name, may_lack },
            false => Self::DropIndex { name, may_lack },
        })
    }

    fn creation(mut words: Words<'a, '_>) -> Option<Self> {
        let is_temporary = words.take("TEMP") || words.take("TEMPORARY");
        let kinds = ["TABLE", "INDEX", "UNIQUE INDEX", "VIEW", "TRIGGER", "VIRTUAL TABLE"];
        let kind = kinds.into_iter().find(|kind| words.take(kind))?;
        let (may_exist, name) = (words.take("IF NOT EXISTS"), words.name(is_temporary)?);
        Some(match kind {
            "TABLE" => {
                let body = words.rest()?;
                let query = if words.take("AS") { Some(words.rest()?) } else { None };
                Self::CreateTable { name, may_exist, body, query }
            }
            "INDEX" | "UNIQUE INDEX" => {
                let table = words.take("ON").then(|| words.simple_name())??;
                let (is_unique, body) = (kind != "INDEX", words.rest()?);
                Self::CreateIndex { name, may_exist, is_unique, table, body }
            }
            _ => Self::CreateOther { name, kind },
        })
    }

    pub fn is_in(&self, database: &str) -> bool {
        self.name().scope.as_ref().is_some_and(|scope| scope.eq_ignore_ascii_case(database))
    }

    pub fn name(&self) -> &Name {
        let (Self::CreateTable { name, .. }
        | Self::CreateIndex { name, .. }
        | Self::CreateOther { name, .. }
        | Self::DropTable { name, .. }
        | Self::DropIndex { name, .. }
        | Self::Alter { name }) = self;
        name
    }
}
