//! Results to standard output, and messages to standard error.

use crate::failure::{Failure, Outcome};
use std::fmt::{self, Display, Write as _};
use std::io::{self, IsTerminal, Write as _};

/// A result smaller than this is written once its transaction has ended, so that a slow reader
/// holds no lock, and not at all if the command fails.
const BUFFER_BYTES: usize = 4 << 20;

pub struct Output {
    buffer: String,
    pub is_terminal: bool,
    /// Why a write through [`fmt::Write`] failed.
    pub failure: Option<Failure>,
}

impl Output {
    pub fn new() -> Self {
        Self { buffer: String::new(), is_terminal: io::stdout().is_terminal(), failure: None }
    }

    /// One line, whatever control characters `text` holds.
    pub fn line(&mut self, text: impl Display) -> Outcome {
        self.put(&escaped(&text.to_string()))?;
        self.put("\n")
    }

    pub fn json(&mut self, value: &serde_json::Value) -> Outcome {
        self.put(&if self.is_terminal { format!("{value:#}\n") } else { format!("{value}\n") })
    }

    /// Rows whose cells line up.
    pub fn table<const N: usize>(&mut self, indent: &str, rows: &[[String; N]]) -> Outcome {
        const MAX_WIDTH: usize = 60;
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count().min(MAX_WIDTH)).max().unwrap_or(0)
        });
        rows.iter().try_for_each(|row| {
            let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
            self.line(format_args!("{indent}{}", cells.collect::<String>().trim_end()))
        })
    }

    /// Text as it is, except that a terminal gets nothing that could steer it.
    pub fn put(&mut self, text: &str) -> Outcome {
        let steers = |letter: char| letter.is_control() && !matches!(letter, '\n' | '\t');
        if self.is_terminal && text.contains(steers) {
            push_escaped(&mut self.buffer, text, steers);
        } else {
            self.buffer.push_str(text);
        }
        if self.buffer.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    /// Forgets what has not been written yet.
    pub fn discard(&mut self) {
        self.buffer.clear();
    }

    pub fn flush(&mut self) -> Outcome {
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(self.buffer.as_bytes()).and_then(|()| stdout.flush());
        self.buffer.clear();
        written.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
            _ => Failure::new(format!("cannot write the output: {error}")),
        })
    }
}

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text).map_err(|failure| {
            self.failure = Some(failure);
            fmt::Error
        })
    }
}

/// Escapes as JSON does, so that JSON stays valid.
fn push_escaped(out: &mut String, text: &str, needs_escape: impl Fn(char) -> bool) {
    for letter in text.chars() {
        if needs_escape(letter) {
            let _ = write!(out, "\\u{:04x}", u32::from(letter));
        } else {
            out.push(letter);
        }
    }
}

pub fn escaped(text: &str) -> String {
    let mut out = String::new();
    push_escaped(&mut out, text, char::is_control);
    out
}

pub fn note(message: impl Display) {
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "perdure: {}", escaped(&message.to_string()));
}

pub fn prompt(text: &str) {
    let _ = write!(io::stderr(), "{text}");
}

/// `1 object`, `2 objects`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Drawn only if standard error is a terminal, and cleared when dropped.
pub fn progress(length: Option<u64>, template: &str) -> indicatif::ProgressBar {
    let style = indicatif::ProgressStyle::with_template(template).expect("templates are fixed");
    indicatif::ProgressBar::with_draw_target(length, indicatif::ProgressDrawTarget::stderr())
        .with_style(style)
}

/// Runs `work` under a bar, which it tells how many objects are done, and of how many.
pub fn with_object_progress<T>(work: impl FnOnce(&dyn Fn(u64, u64)) -> T) -> T {
    let bar = progress(None, "{wide_bar} {pos} of {len} objects");
    let outcome = work(&|done, all| {
        bar.set_length(all);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    outcome
}
