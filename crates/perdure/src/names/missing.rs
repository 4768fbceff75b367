//! The error for a name that nothing bears, with the name that may have been meant.

use super::{DirectoryEntry, Name, Path};
use crate::spelling::{MOST_CANDIDATES, nearest, suggesting};
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result};
use alloc::{format, string::String, vec::Vec};

enum Hint {
    /// The path goes on past an object that is no directory.
    Within { name: String, pointer: String },
    /// The path with its first missing step mended.
    Near(String),
}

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

    /// The name that may have been meant by one that nothing bears.
    #[doc(hidden)]
    pub fn near_name(&self, name: &str) -> Option<String> {
        let Hint::Near(name) = self.hint(Path::parse(name).ok()?)? else { return None };
        Some(name)
    }

    pub(super) fn existing(&self, path: Path<'_>) -> Result<DirectoryEntry> {
        self.entry(path)?.ok_or_else(|| match self.hint(path) {
            Some(Hint::Within { name, pointer }) => {
                let advice = format!("give the name {name}, and then the pointer {pointer}");
                let message =
                    format!("nothing is named {path}: for a value in a document, {advice}");
                Error::new(ErrorKind::NotFound, message)
            }
            Some(Hint::Near(name)) => missing(path, Some(name)),
            None => missing(path, None),
        })
    }

    /// This touches only what the lookup did, so it waits for no lock, and shows no name that the
    /// caller could not list.
    #[cold]
    fn hint(&self, path: Path<'_>) -> Option<Hint> {
        let mut steps = Vec::from_iter(path.steps());
        let (mut directory, mut found) = (self.top().id(), 0);
        while let Some(child) = self.child(directory, steps.get(found)?).ok()? {
            (directory, found) = (child.id(), found + 1);
            if !child.is_directory && found < steps.len() {
                let (name, pointer) = (joined(&steps[..found]), joined(&steps[found..]));
                return Some(Hint::Within { name, pointer });
            }
        }
        let entries =
            self.directory(directory).ok()?.filter(|it| it.len() as u64 <= MOST_CANDIDATES)?;
        let is_last = found + 1 == steps.len();
        // It would take an object's lock to tell whether its lifetime has ended.
        let fits =
            |entry: DirectoryEntry| !entry.id().is_mortal() && (is_last || entry.is_directory);
        let candidates = entries.iter().map_while(Result::ok).filter(|(_, entry)| fits(**entry));
        steps[found] = nearest(steps[found], candidates.map(|(step, _)| step))?;
        Some(Hint::Near(joined(&steps)))
    }
}

fn joined(steps: &[&str]) -> String {
    steps.iter().flat_map(|step| ["/", step]).collect()
}
