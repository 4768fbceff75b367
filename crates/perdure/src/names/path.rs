//! How names are spelt.

use crate::{Error, ErrorKind, ObjectId, Result};
use alloc::format;
use core::fmt;

const MAX_NAME_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) enum Name<'a> {
    Id(ObjectId),
    Path(Path<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Path<'a>(&'a str);

fn invalid(name: &str, why: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("{name:?} is not a name: {why}"))
}

pub(super) fn check_length(name: &str) -> Result<()> {
    if name.len() <= MAX_NAME_BYTES {
        return Ok(());
    }
    let message = format!("a name has {MAX_NAME_BYTES} bytes at most, and this has {}", name.len());
    Err(Error::new(ErrorKind::TooLarge, message))
}

impl<'a> Name<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        check_length(name)?;
        if let Some(digits) = name.strip_prefix("id:") {
            let id = ObjectId::from_hex(digits).map(Self::Id);
            return id.ok_or_else(|| invalid(name, "`id:` takes 32 hex digits"));
        }
        let path = Path(name);
        if name.is_empty() {
            Err(invalid(name, "use a path such as /data/cities"))
        } else if name.contains(char::is_control) {
            Err(invalid(name, "it has a control character"))
        } else if path.steps().any(|step| matches!(step, "." | "..")) {
            Err(invalid(name, "no step may be `.` or `..`"))
        } else {
            Ok(Self::Path(path))
        }
    }
}

impl<'a> Path<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        match Name::parse(name)? {
            Name::Path(path) => Ok(path),
            Name::Id(_) => Err(invalid(name, "this takes a path such as /data/cities, not an ID")),
        }
    }

    pub fn steps(self) -> impl Iterator<Item = &'a str> {
        self.0.split('/').filter(|step| !step.is_empty())
    }

    /// The directory and the last step. The top directory has neither.
    pub fn split_last(self) -> Result<(Self, &'a str)> {
        let trimmed = self.0.trim_end_matches('/');
        match trimmed.rsplit_once('/').unwrap_or(("", trimmed)) {
            (_, "") => {
                Err(Error::new(ErrorKind::InvalidInput, "/ is the top directory, and stays so"))
            }
            (parent, last) => Ok((Self(parent), last)),
        }
    }

    pub fn starts_with(self, other: Self) -> bool {
        let mut steps = self.steps();
        other.steps().all(|step| steps.next() == Some(step))
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.steps().next().is_none() {
            return out.write_str("/");
        }
        self.steps().try_for_each(|step| write!(out, "/{step}"))
    }
}

/// An error if no store could give an object this name, so that none need be made to find out.
#[doc(hidden)]
pub fn check_new_name(name: &str) -> Result<()> {
    match Name::parse(name)? {
        Name::Path(path) => path.split_last().map(drop),
        Name::Id(_) => {
            let message =
                format!("{name} is an ID: a new object takes a path such as /data/cities");
            Err(Error::new(ErrorKind::InvalidInput, message))
        }
    }
}
