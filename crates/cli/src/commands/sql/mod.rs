//! `perdure sql`

mod print;
mod script;

use crate::failure::{Failure, Outcome};
use crate::location::Location;
use crate::output::{self, Output};
use perdure_sql::{Cell, Shell, split};
use print::{Printer, Style};
use script::Script;
use std::io::{self, IsTerminal};

const HELP: &str = "\
End each statement with a semicolon. A quoted name, such as \"/data/cities\", is a table.
.tables   list the tables that SQL has made
.schema   show their definitions
.quit     leave, as Ctrl-D does
";

#[derive(clap::Args)]
pub struct Sql {
    /// One or more statements; left out or `-`, a script on standard input, or a prompt
    #[arg(allow_hyphen_values = true, value_parser = not_an_option)]
    statement: Option<String>,
    /// One for each `?`: a number if it is spelt as 5, -5 or 2.5 are, and otherwise text
    #[arg(allow_negative_numbers = true, value_name = "VALUE")]
    values: Vec<String>,
    /// Take every VALUE for text
    #[arg(long)]
    text: bool,
    /// Print each result as one array of objects, and not as CSV
    #[arg(long)]
    json: bool,
    /// Leave out the line of column names
    #[arg(long, conflicts_with = "json")]
    no_header: bool,
}

/// SQL may start with a comment, and that looks like an option.
fn not_an_option(text: &str) -> Result<String, &'static str> {
    let is_option = text.len() > 1 && text.starts_with('-') && !text.contains(char::is_whitespace);
    if is_option { Err("there is no such option") } else { Ok(text.into()) }
}

/// A number only if a column of text would turn it back into the same letters.
fn cell_of(value: &str, is_text: bool) -> Cell<'_> {
    let integer = value.parse().ok().filter(|number: &i64| number.to_string() == value);
    let is_plain =
        |number: &f64| (1e-4..1e14).contains(&number.abs()) && format!("{number:?}") == value;
    let float = || value.parse().ok().filter(|number| value.len() <= 16 && is_plain(number));
    let number = integer.map(Cell::Int).or_else(|| float().map(Cell::Float));
    number.filter(|_| !is_text).unwrap_or(Cell::Text(value.as_bytes()))
}

struct Runner<'a> {
    shell: Shell,
    values: Vec<Cell<'a>>,
    printer: Printer<'a>,
    /// What has been read and not yet run, and the line that it starts on.
    pending: String,
    line: usize,
    names_lines: bool,
    has_quit: bool,
}

impl Sql {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let style = if self.json { Style::Json } else { Style::Csv { header: !self.no_header } };
        let mut runner = Runner {
            shell: Shell::open(location.for_sql()?)?,
            values: self.values.iter().map(|value| cell_of(value, self.text)).collect(),
            printer: Printer::new(style, out),
            pending: String::new(),
            line: 1,
            names_lines: false,
            has_quit: false,
        };
        match self.statement.filter(|statement| statement != "-") {
            Some(statements) => {
                (runner.names_lines, runner.pending) = (statements.contains('\n'), statements);
                runner.run_pending(true)
            }
            None if io::stdin().is_terminal() => runner.prompt(),
            None => runner.script(),
        }?;
        match runner.shell.connection().is_in_transaction() {
            true => Err(Failure::new("a transaction had no COMMIT, and has been rolled back")),
            false => Ok(()),
        }
    }
}

impl Runner<'_> {
    fn script(&mut self) -> Outcome {
        let (mut script, mut has_more) = (Script::new(io::stdin().lock()), true);
        self.names_lines = true;
        while has_more && !self.has_quit {
            has_more = script.read_into(&mut self.pending)?;
            self.run_pending(!has_more)?;
        }
        Ok(())
    }

    fn prompt(&mut self) -> Outcome {
        output::note("SQL ends with a semicolon, and .help says more");
        while !self.has_quit {
            output::prompt(if split(&self.pending).is_none() { "perdure> " } else { "    ...> " });
            let read = io::stdin().read_line(&mut self.pending);
            self.has_quit = read.as_ref().is_ok_and(|length| *length == 0);
            match read.map_err(Failure::new).and_then(|_| self.run_pending(self.has_quit)) {
                Err(Failure::Message(message)) => {
                    self.pending.clear();
                    self.printer.out.discard();
                    output::note(message);
                }
                ran => ran?,
            }
        }
        Ok(())
    }

    /// Runs every whole statement, and with `is_all` a last one that has no semicolon.
    fn run_pending(&mut self, is_all: bool) -> Outcome {
        let text = std::mem::take(&mut self.pending);
        let (mut rest, lines) = (&*text, |text: &str| text.matches('\n').count());
        while let Some((start, end)) = split(rest).filter(|_| !self.has_quit) {
            let is_dotted = rest[start..].starts_with('.');
            let end = if is_dotted { rest[start..].find('\n').map(|at| start + at) } else { end };
            let Some(end) = end.or(is_all.then_some(rest.len())) else { break };
            let (statement, line) = (&rest[start..end], self.line + lines(&rest[..start]));
            let ran = if is_dotted { self.dotted(statement) } else { self.statement(statement) };
            ran.map_err(|failure| match failure {
                Failure::Message(why) if self.names_lines => {
                    Failure::new(format!("line {line}: {why}"))
                }
                failure => failure,
            })?;
            self.printer.out.flush()?;
            (self.line, rest) = (line + lines(statement), &rest[end..]);
        }
        self.pending = if rest.len() == text.len() { text } else { rest.into() };
        Ok(())
    }

    fn statement(&mut self, sql: &str) -> Outcome {
        self.shell.run(sql, &self.values, &mut self.printer)
    }

    fn dotted(&mut self, command: &str) -> Outcome {
        let query = match command.trim_end().trim_end_matches(';') {
            ".tables" => "SELECT name FROM perdure_schema WHERE type = 'table'",
            ".schema" => "SELECT sql || ';' FROM perdure_schema",
            ".help" => return self.printer.out.put(HELP),
            ".quit" | ".exit" => {
                self.has_quit = true;
                return Ok(());
            }
            _ => {
                return Err(Failure::new(format!(
                    "there is no {command}: .help lists what there is"
                )));
            }
        };
        let rows = self.shell.connection().query(query, &[])?;
        rows.iter().flatten().try_for_each(|text| self.printer.out.put(&format!("{text}\n")))
    }
}
