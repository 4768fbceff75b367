//! Which store a connection uses, and how.

use crate::ffi::Argument;
use crate::link::Link;
use crate::{Cell, Failure, Outcome, catalog};
use perdure::{ErrorKind, Options, Store};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::{path::PathBuf, rc::Rc, time::Duration};

#[derive(Clone, Default)]
pub struct Location {
    /// `None` if there is no default either.
    pub path: Option<PathBuf>,
    pub options: Options,
    /// Whether commits may return before they are on disk.
    pub is_deferred: bool,
}

impl Location {
    /// `None` if there is no store yet, and none is to be made.
    pub(crate) fn open(&self, may_create: bool) -> Outcome<Option<Store>> {
        let homeless = || Failure::new("there is no home directory: name a store in perdure_open");
        let path = self.path.as_ref().ok_or_else(homeless)?;
        // For what is named like a daemon's socket, trying to make it gives the error.
        let is_socket = path.extension().is_some_and(|it| it == "sock" || it == "socket");
        let may_create = may_create || is_socket && !path.exists();
        match self.options.clone().create(may_create).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !may_create => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    fn set(&mut self, name: Cell<'_>, value: Cell<'_>) -> Option<()> {
        let (Cell::Text(name), options) = (name, self.options.clone()) else { return None };
        self.options = match (name, value) {
            (b"context", Cell::Null) => options,
            (b"context", Cell::Text(context)) => options.context(str::from_utf8(context).ok()?),
            (b"readonly", Cell::Int(flag @ 0..=1)) => options.read_only(flag == 1),
            (b"timeout", Cell::Int(whole)) => {
                return self.set(Cell::Text(name), Cell::Float(whole as f64));
            }
            (b"timeout", Cell::Float(seconds @ 0.0..)) => {
                options.timeout(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
            }
            (b"deferred", Cell::Int(flag @ 0..=1)) => {
                self.is_deferred = flag == 1;
                options
            }
            _ => return None,
        };
        Some(())
    }
}

/// `perdure_open`, which says how many names there are. With no arguments it looks for new ones.
pub(crate) fn open(link: &Rc<Link>, arguments: &[Argument]) -> Outcome<usize> {
    let usage = || {
        Failure::new(
            "perdure_open takes a store's path, and then pairs: 'context' and a name, 'timeout' \
             and seconds, or 'readonly' or 'deferred' and 0 or 1",
        )
    };
    if let [path, settings @ ..] = arguments {
        let (Cell::Text(path @ [_, ..]), (pairs, [])) = (path.cell(), settings.as_chunks()) else {
            return Err(usage());
        };
        let path = std::path::absolute(OsStr::from_bytes(path)).map_err(Failure::new)?;
        let mut location = Location { path: Some(path), ..Location::default() };
        for [name, value] in pairs {
            location.set(name.cell(), value.cell()).ok_or_else(usage)?;
        }
        link.move_to(location)?;
    }
    catalog::offer_all(link)
}
