//! What `perdure sql` adds to the extension: plain `CREATE` and `DROP`, names that are found when
//! they are first used, and running a statement again where that is all it takes.

use crate::declare::{self, Command};
use crate::failure::{GAVE_WAY, OUTDATED};
use crate::lexer::{self, quoted};
use crate::link::Link;
use crate::{Cell, Connection, Failure, Location, Outcome, Statement, catalog};
use std::rc::Rc;
use std::time::Duration;

const MOST_ATTEMPTS: u32 = 100;

/// A private connection with the extension.
pub struct Shell {
    link: Rc<Link>,
    connection: Connection,
    has_attached: std::cell::Cell<bool>,
}

/// Takes a statement's result.
pub trait Listener {
    type Error: From<Failure>;

    /// Called first, unless the statement has no columns.
    fn begin(&mut self, columns: &[String]) -> Result<(), Self::Error>;
    fn row(&mut self, row: &Statement) -> Result<(), Self::Error>;
    fn end(&mut self) -> Result<(), Self::Error>;
}

impl Shell {
    /// The store is opened when a table is first used, and made when one is.
    pub fn open(location: Location) -> Outcome<Self> {
        let connection = Connection::open(":memory:")?;
        Ok(Self { link: connection.link(location)?, connection, has_attached: false.into() })
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Compiles one statement, which is neither `CREATE` nor `DROP`.
    pub fn prepare(&self, sql: &str) -> Outcome<Statement> {
        // What is known of the tables may be why it fails.
        let mut is_fresh = false;
        loop {
            self.link.take_refusal();
            let failure = match self.connection.prepare(sql) {
                Ok(statement) => return Ok(statement),
                Err(failure) => explain(self.link.take_refusal().unwrap_or(failure)),
            };
            let missing = failure.message().strip_prefix("no such table: ");
            match missing.map(|name| self.offer(name)).transpose()? {
                Some(true) => {}
                _ if is_fresh || failure.code() != libsqlite3_sys::SQLITE_ERROR => {
                    return Err(match missing.and_then(|name| self.near_table(name)) {
                        Some(meant) => Failure::new(format!("{failure}: did you mean {meant}?")),
                        None => failure,
                    });
                }
                _ => catalog::withdraw_all(&self.link).map(|()| is_fresh = true)?,
            }
        }
    }

    fn near_table(&self, name: &str) -> Option<String> {
        let meant = self.link.read(|tx| Ok(tx.near_name(name))).ok()??;
        meant.strip_prefix('/').map(String::from)
    }

    fn offer(&self, name: &str) -> Outcome<bool> {
        let qualified = name.strip_prefix("main.").map(|name| catalog::offer(&self.link, name));
        Ok(catalog::offer(&self.link, name)? | qualified.transpose()?.unwrap_or(false))
    }

    /// Runs one statement, which takes all of the parameters or none.
    pub fn run<L: Listener>(
        &self,
        sql: &str,
        parameters: &[Cell<'_>],
        listener: &mut L,
    ) -> Result<(), L::Error> {
        let mut attempts = 0;
        let started = loop {
            attempts += 1;
            let is_alone = !self.connection.is_in_transaction();
            match self.start(sql, parameters) {
                Err(failure) if attempts == MOST_ATTEMPTS => return Err(failure.into()),
                Err(failure) if failure.code() == OUTDATED => {}
                Err(failure) if failure.code() == GAVE_WAY && is_alone => {
                    std::thread::sleep(Duration::from_micros(100) * attempts);
                }
                started => break started?,
            }
        };
        let Some((mut statement, mut has_row)) = started else { return Ok(()) };
        listener.begin(&statement.column_names())?;
        while has_row {
            listener.row(&statement)?;
            has_row = statement.step()?;
        }
        listener.end()
    }

    /// [`run`](Self::run), with no use for the result.
    pub fn execute(&self, sql: &str) -> Outcome {
        self.run(sql, &[], &mut ())
    }

    /// Runs a statement as far as its first row, and says whether there is one. `None` if it has no
    /// columns.
    fn start(&self, sql: &str, parameters: &[Cell<'_>]) -> Outcome<Option<(Statement, bool)>> {
        if self.has_attached.get() {
            self.refuse_ambiguity(sql)?;
        } else {
            self.has_attached.set(lexer::tokens(sql).next().is_some_and(|it| it.is("ATTACH")));
        }
        let mut statement = match Command::parse(sql).filter(|it| !self.is_native(it)) {
            Some(Command::CreateTable { name, may_exist, query: Some(query), .. }) => {
                return self.create_from(&name.name, may_exist, query, parameters).map(|()| None);
            }
            Some(_) => self.definer(sql)?,
            None => self.bound(sql, parameters)?,
        };
        statement.step().map(|has_row| (statement.columns() != 0).then_some((statement, has_row)))
    }

    /// SQLite prefers an attached table to ours, and takes ours for an attached one that is missing.
    fn refuse_ambiguity(&self, sql: &str) -> Outcome {
        let query = "SELECT lower(schema), lower(name) FROM pragma_table_list WHERE schema NOT IN ('main', 'temp')";
        let attached = self.connection.query(query, &[])?;
        // What is made in an attached database is about the tables there.
        let command = Command::parse(sql).filter(|it| !matches!(it, Command::CreateTable { .. }));
        if command.is_some_and(|it| attached.iter().any(|row| it.is_in(&row[0]))) {
            return Ok(());
        }
        let words = Vec::from_iter(lexer::tokens(sql));
        let name = |at: usize| Some(words.get(at)?.name()?.to_ascii_lowercase());
        let is_dot = |at: usize| words.get(at).is_some_and(|word| word.is("."));
        for at in
            (0..words.len()).filter(|at| !is_dot(at + 1) && !words[*at].text.starts_with('\''))
        {
            let Some(table) = name(at) else { continue };
            let holder = attached.iter().find(|it| it[1] == table);
            let message = match is_dot(at.wrapping_sub(1)).then(|| name(at.wrapping_sub(2))) {
                None => holder.map(|it| {
                    format!(
                        "{table} is in {0} and in the store: write {0}.{table} or main.{table}",
                        it[0]
                    )
                }),
                Some(scope) => scope
                    .filter(|scope| attached.iter().any(|it| it[0] == *scope))
                    .filter(|scope| !attached.iter().any(|it| it[0] == *scope && it[1] == table))
                    .map(|scope| format!("no such table: {scope}.{table}")),
            };
            if let Some(message) = message
                && declare::exists(&self.link, &table)?
            {
                return Err(Failure::new(message));
            }
        }
        Ok(())
    }

    fn bound(&self, sql: &str, parameters: &[Cell<'_>]) -> Outcome<Statement> {
        let mut statement = self.prepare(sql)?;
        let (wanted, given) = (statement.parameters(), parameters.len());
        if wanted != given && wanted != 0 {
            let message = format!("the statement has {wanted} parameters, and {given} are given");
            return Err(Failure::new(message));
        }
        (0..wanted).try_for_each(|at| statement.bind(at, parameters[at])).map(|()| statement)
    }

    fn definer(&self, sql: &str) -> Outcome<Statement> {
        let insert = format!("INSERT INTO main.{}(sql) VALUES (?)", catalog::SCHEMA);
        let mut statement = self.connection.prepare(&insert)?;
        statement.bind(0, Cell::Text(sql.as_bytes())).map(|()| statement)
    }

    /// Whether it is about something temporary, or in an attached database.
    fn is_native(&self, command: &Command<'_>) -> bool {
        let knows = |pragma: &str, name: &str| {
            let sql = format!("SELECT 1 FROM pragma_{pragma}(?)");
            self.connection.query(&sql, &[name]).is_ok_and(|rows| !rows.is_empty())
        };
        let has_database = |name: &str| {
            let sql = "SELECT 1 FROM pragma_database_list WHERE name = ? COLLATE NOCASE";
            let is_attached = self.connection.query(sql, &[name]).is_ok_and(|it| !it.is_empty());
            is_attached || name.eq_ignore_ascii_case("temp")
        };
        match (command, &command.name().scope) {
            (_, Some(scope)) if scope.eq_ignore_ascii_case("main") => false,
            (Command::DropIndex { .. }, Some(scope)) => has_database(scope),
            (_, Some(_)) => true,
            (Command::CreateTable { .. } | Command::CreateOther { .. }, None) => false,
            (Command::CreateIndex { table, .. }, None) => knows("table_list", table),
            (Command::DropIndex { name, .. }, None) => knows("index_info", &name.name),
            (Command::DropTable { name, .. } | Command::Alter { name }, None) => {
                knows("table_list", &name.name)
            }
        }
    }

    /// `CREATE TABLE … AS`. SQLite works the columns out, for a table of its own.
    fn create_from(
        &self,
        name: &str,
        may_exist: bool,
        query: &str,
        values: &[Cell<'_>],
    ) -> Outcome {
        let create = || {
            if may_exist && declare::exists(&self.link, name)? {
                return Ok(());
            }
            let shape =
                format!("CREATE TEMP TABLE perdure_shape AS SELECT * FROM ({query}\n) LIMIT 0");
            self.bound(&shape, values)?.run()?;
            let columns = self.connection.query("PRAGMA temp.table_info(perdure_shape)", &[])?;
            self.connection.execute("DROP TABLE temp.perdure_shape")?;
            let column = |it: &Vec<String>| format!("{} {}", quoted(&it[1]), it[2]);
            let columns = Vec::from_iter(columns.iter().map(|it| column(it).trim_end().to_owned()));
            self.definer(&format!("CREATE TABLE {} ({})", quoted(name), columns.join(", ")))?
                .run()?;
            self.bound(&format!("INSERT INTO main.{} {query}", quoted(name)), values)?.run()
        };
        self.connection.execute("SAVEPOINT perdure_create")?;
        let created = create().and_then(|()| self.connection.execute("RELEASE perdure_create"));
        if created.is_err() {
            // They fail if the whole transaction has been rolled back.
            let _ = self.connection.execute("ROLLBACK TO perdure_create");
            let _ = self.connection.execute("RELEASE perdure_create");
        }
        created
    }
}

/// Adds the way out to what SQLite itself refuses virtual tables.
fn explain(failure: Failure) -> Failure {
    let instead = match failure.message() {
        it if it.starts_with("UPSERT not") => "use INSERT OR REPLACE, or UPDATE and then INSERT",
        it if it.contains("RETURNING is not available") => "SELECT in the same transaction",
        "no such table: sqlite_sequence" => "leave it out, since each table counts for itself",
        _ => return failure,
    };
    Failure::with_code(failure.code(), format!("{failure}: {instead}"))
}

impl Listener for () {
    type Error = Failure;

    fn begin(&mut self, _: &[String]) -> Outcome {
        Ok(())
    }

    fn row(&mut self, _: &Statement) -> Outcome {
        Ok(())
    }

    fn end(&mut self) -> Outcome {
        Ok(())
    }
}
