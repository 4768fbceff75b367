//! The error for a name that nothing bears, with the name that may have been meant.

use super::{DirectoryEntry, Name, Path};
use crate::spelling::{MOST_CANDIDATES, nearest, suggesting};
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result};
use alloc::{format, string::String, vec::Vec};

#[cold]
pub(super) fn missing(path: Path<'_>, suggestion: Option<String>) -> Error {
    Error::new(ErrorKind::NotFound, suggesting(format!("nothing is named {path}"), suggestion))
}

impl ReadTx {
    /// [`lookup`](Self::lookup), for where absence is a mistake: its error suggests a near name.
    #[doc(hidden)]
    pub fn lookup_or_suggest(&self, name: &str) -> Result<ObjectId> {
        match Name::parse(name)? {
            Name::Id(id) => Ok(id),
            Name::Path(path) => Ok(self.existing(path)?.id()),
        }
    }

    pub(super) fn existing(&self, path: Path<'_>) -> Result<DirectoryEntry> {
        self.entry(path)?.ok_or_else(|| match self.object_on_the_way(path) {
            Some((name, rest)) => {
                let advice = format!("give the name {name}, and then the pointer {rest}");
                let message =
                    format!("nothing is named {path}: for a value in a document, {advice}");
                Error::new(ErrorKind::NotFound, message)
            }
            None => missing(path, self.near_name(path)),
        })
    }

    /// The path in two parts, if the first names an object that is no directory.
    #[cold]
    fn object_on_the_way(&self, path: Path<'_>) -> Option<(String, String)> {
        let (steps, mut directory) = (Vec::from_iter(path.steps()), self.top().id());
        for (found, step) in (1..steps.len()).zip(&steps) {
            let child = self.child(directory, step).ok()??;
            if !child.is_directory {
                return Some((joined(&steps[..found]), joined(&steps[found..])));
            }
            directory = child.id();
        }
        None
    }

    /// The path with its first missing step mended. This touches only what the lookup did, so it
    /// waits for no lock, and shows no name that the caller could not list.
    #[cold]
    fn near_name(&self, path: Path<'_>) -> Option<String> {
        let mut steps = Vec::from_iter(path.steps());
        let (mut directory, mut found) = (self.top().id(), 0);
        while let Some(child) = self.child(directory, steps.get(found)?).ok()? {
            (directory, found) = (child.is_directory.then(|| child.id())?, found + 1);
        }
        let entries =
            self.directory(directory).ok()?.filter(|it| it.len() as u64 <= MOST_CANDIDATES)?;
        let is_last = found + 1 == steps.len();
        // It would take an object's lock to tell whether its lifetime has ended.
        let fits =
            |entry: DirectoryEntry| !entry.id().is_mortal() && (is_last || entry.is_directory);
        let candidates = entries.iter().map_while(Result::ok).filter(|(_, entry)| fits(**entry));
        steps[found] = nearest(steps[found], candidates.map(|(step, _)| step))?;
        Some(joined(&steps))
    }
}

fn joined(steps: &[&str]) -> String {
    steps.iter().flat_map(|step| ["/", step]).collect()
}
