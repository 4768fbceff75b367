//! The contestants, each a connection with a table.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use perdure_sql::{Cell, Connection, Location, Shell, Statement};

use super::PERDURE;
use crate::scratch::Scratch;

pub const ROWID: &str = "SQLite";
/// Its rows lie in the order of their keys. It has pages of 8 KiB, so that none overflows.
pub const CLUSTERED: &str = "SQLite (WITHOUT ROWID)";
/// It keeps all other connections out and so takes no locks. It is shown with no goal.
pub const EXCLUSIVE: &str = "SQLite (one process only)";
/// Those that several processes can use, as they can ours.
pub const SHARED_PEERS: [&str; 2] = [ROWID, CLUSTERED];

pub enum Engine {
    Ours(Shell),
    Theirs(Connection),
}

/// Engines with the same rows, which are loaded when a race first needs them.
pub struct Field {
    pub engines: Vec<(&'static str, Rc<Engine>)>,
    _scratch: Scratch,
}

impl Field {
    /// `fill` makes the table, with the options that it is given.
    pub fn new(
        scratch: &Scratch,
        names: &[&'static str],
        is_on_disk: bool,
        fill: impl Fn(&Engine, &str) -> Result<()>,
    ) -> Result<Self> {
        let (scratch, mut engines) = (scratch.another()?, Vec::new());
        for &name in names {
            let directory = scratch.room(name, is_on_disk)?;
            let engine = Engine::open(name, &directory, is_on_disk)?;
            engine.execute("BEGIN")?;
            fill(&engine, if name == CLUSTERED { "WITHOUT ROWID" } else { "" })?;
            engine.execute("COMMIT")?;
            engine.settle()?;
            engines.push((name, Rc::new(engine)));
        }
        Ok(Self { engines, _scratch: scratch })
    }
}

impl Engine {
    fn open(name: &str, directory: &Path, is_on_disk: bool) -> Result<Self> {
        if name == PERDURE {
            let location = Location { path: Some(directory.into()), ..Location::default() };
            return Ok(Self::Ours(Shell::open(location)?));
        }
        let connection = Connection::open(&directory.join("data.db").to_string_lossy())?;
        for setting in [
            if name == CLUSTERED { "page_size = 8192" } else { "page_size = 4096" },
            if name == EXCLUSIVE { "locking_mode = EXCLUSIVE" } else { "locking_mode = NORMAL" },
            if is_on_disk { "synchronous = FULL" } else { "synchronous = OFF" },
            "mmap_size = 8000000000",
            "cache_size = -2000000",
            "temp_store = MEMORY",
            "threads = 2",
        ] {
            connection.execute(&format!("PRAGMA {setting}"))?;
        }
        ensure!(connection.query("PRAGMA journal_mode = WAL", &[])? == [["wal"]], "no WAL");
        Ok(Self::Theirs(connection))
    }

    /// Moves what has been written out of the log, as an expert would after a load.
    pub fn settle(&self) -> Result<()> {
        match self {
            Self::Ours(_) => Ok(()),
            Self::Theirs(_) => self.execute("PRAGMA wal_checkpoint(RESTART)"),
        }
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        Ok(match self {
            Self::Ours(shell) => shell.execute(sql),
            Self::Theirs(connection) => connection.execute(sql),
        }?)
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        Ok(match self {
            Self::Ours(shell) => shell.prepare(sql),
            Self::Theirs(connection) => connection.prepare(sql),
        }?)
    }
}

/// Runs a statement, and gives a number that depends on every cell of its result, and their order.
pub fn digest(statement: &mut Statement, parameters: &[Cell<'_>]) -> Result<u64> {
    for (number, cell) in parameters.iter().enumerate() {
        statement.bind(number, *cell)?;
    }
    let (mut digest, columns) = (0u64, statement.columns());
    while statement.step()? {
        for column in 0..columns {
            digest = digest.wrapping_mul(31).wrapping_add(match statement.cell(column) {
                Cell::Int(number) => number as u64,
                Cell::Float(number) => number as u64,
                Cell::Text(text @ [.., last]) => text.len() as u64 + u64::from(*last),
                _ => 0,
            });
        }
    }
    Ok(digest)
}
