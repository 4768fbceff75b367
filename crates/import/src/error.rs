//! Why an import stopped.

use std::fmt;

use crate::Position;

/// A fault of the input or of the sink.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error<E> {
    Input(InputError),
    Sink(E),
}

/// Input that is unreadable, malformed, ambiguous or past a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    /// Absent when the fault lies in no one place of the text.
    pub position: Option<Position>,
    pub message: String,
}

impl InputError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { position: None, message: message.into() }
    }

    pub(crate) fn at(position: Position, message: impl Into<String>) -> Self {
        Self { position: Some(position), message: message.into() }
    }
}

/// Quotes a piece of the input for a message: short, and with control characters escaped.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    match text.char_indices().nth(MAX_CHARS) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

impl<E> From<InputError> for Error<E> {
    fn from(error: InputError) -> Self {
        Self::Input(error)
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(error) => error.fmt(f),
            Self::Sink(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for InputError {}

impl<E: std::error::Error> std::error::Error for Error<E> {}
