//! Following paths.

use super::{names::Named, rights::SEARCH};
use crate::layout::ROOT;
use crate::raw::Tx;
use crate::records::{File, Name};
use crate::{Caller, Errno, MAX_NAME_BYTES, MAX_PATH_BYTES, Place, Result, mode};
use alloc::{borrow::Cow, vec::Vec};
use core::ops::Range;

const MAX_LINKS_FOLLOWED: u32 = 40;
/// Far deeper than a path can spell, so that only a cycle gets here.
const MAX_NESTING: usize = 1 << 18;

/// What becomes of a symbolic link at the end of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LastLink {
    /// The call is about the name.
    Kept,
    /// It is followed if the place says so, or a slash comes after it.
    AsAsked,
    /// The same, but a slash after the name is an error.
    ToCreate,
}

/// The last step of a path.
pub(crate) struct Found<'p> {
    /// The directory in which it was taken.
    pub parent: File,
    pub file: Option<File>,
    /// Absent too for `.`, `..` and an empty path.
    pub named: Option<Named>,
    path: Cow<'p, [u8]>,
    name: Range<usize>,
}

impl Found<'_> {
    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.path[self.name.clone()]
    }

    #[inline]
    pub fn ends_in_slash(&self) -> bool {
        self.name.end < self.path.len()
    }

    #[inline]
    pub fn existing(&self) -> Result<File> {
        match self.file {
            Some(file) if self.ends_in_slash() && !file.is_directory() => Err(Errno::NOTDIR),
            file => file.ok_or(Errno::NOENT),
        }
    }
}

#[inline]
fn skip_slashes(path: &[u8], from: usize) -> usize {
    from + path[from..].iter().take_while(|byte| **byte == b'/').count()
}

impl Tx<'_> {
    #[inline]
    pub fn look_up(&mut self, caller: &Caller<'_>, place: Place<'_>) -> Result<File> {
        self.walk(caller, place, LastLink::AsAsked)?.existing()
    }

    pub fn walk<'p>(
        &mut self,
        caller: &Caller<'_>,
        place: Place<'p>,
        last_link: LastLink,
    ) -> Result<Found<'p>> {
        if place.path.len() > MAX_PATH_BYTES {
            return Err(Errno::NAMETOOLONG);
        }
        let (mut parent, mut at) = match self.leap(caller, place) {
            Some((directory, at)) => (self.file_at(directory)?, at),
            None => (self.file(place.start)?, 0),
        };
        let (mut path, mut links) = (Cow::Borrowed(place.path), 0);
        loop {
            if at == 0 && path.starts_with(b"/") {
                if !caller.is_confined {
                    return Err(self.leave(&path));
                }
                (parent, at) = (self.file_at(ROOT)?, skip_slashes(&path, 0));
            }
            if at == path.len() {
                return Ok(Found { parent, file: Some(parent), named: None, path, name: at..at });
            }
            if !parent.is_directory() {
                return Err(Errno::NOTDIR);
            }
            caller.may(&parent, SEARCH)?;
            let end = at + path[at..].iter().take_while(|byte| **byte != b'/').count();
            let next = skip_slashes(&path, end);
            let is_last = next == path.len();
            let (file, named) = match &path[at..end] {
                b"." => (Some(parent), None),
                b".." if parent.line == ROOT && !caller.is_confined => {
                    return Err(self.leave(&path[at..]));
                }
                _ if is_last && end < next && last_link == LastLink::ToCreate => {
                    return Err(Errno::ISDIR);
                }
                _ if parent.links == 0 => (None, None),
                b".." => (Some(self.file_at(parent.blocks)?), None),
                name if name.len() > MAX_NAME_BYTES => return Err(Errno::NAMETOOLONG),
                name => match self.find_name(parent.content, name)? {
                    Some(named) => (Some(self.file_at(named.name.target)?), Some(named)),
                    None if name.contains(&0) => return Err(Errno::INVAL),
                    None => (None, None),
                },
            };
            let follows = !is_last || last_link != LastLink::Kept && (place.follows || end < next);
            match file {
                Some(link) if follows && link.kind() == mode::SYMLINK => {
                    links += 1;
                    if links > MAX_LINKS_FOLLOWED {
                        return Err(Errno::LOOP);
                    }
                    let mut target = self.link_target(&link)?;
                    target.extend_from_slice(&path[end..]);
                    (path, at) = (Cow::Owned(target), 0);
                }
                _ if is_last => return Ok(Found { parent, file, named, path, name: at..end }),
                Some(directory) => (parent, at) = (directory, next),
                None => return Err(Errno::NOENT),
            }
        }
    }

    #[cold]
    fn leave(&mut self, rest: &[u8]) -> Errno {
        self.way_out = Some(rest.to_vec());
        Errno::OUTSIDE
    }

    pub fn link_target(&mut self, link: &File) -> Result<Vec<u8>> {
        let mut target = Vec::new();
        self.read_text(link.content, link.size as usize, &mut target).map(|()| target)
    }

    /// Offers a directory and then each one above it, short of the root, while `visit` says so.
    pub fn climb(
        &mut self,
        mut directory: File,
        mut visit: impl FnMut(&mut Self, &File) -> Result<bool>,
    ) -> Result<()> {
        for _ in 0..MAX_NESTING {
            if directory.line == ROOT || !visit(self, &directory)? {
                return Ok(());
            }
            directory = self.file_at(directory.blocks)?;
        }
        Err(Errno::IO)
    }

    pub fn path_of(&mut self, directory: File) -> Result<Vec<u8>> {
        if !directory.is_directory() {
            return Err(Errno::NOTDIR);
        }
        if directory.links == 0 {
            return Err(Errno::NOENT);
        }
        let mut backwards = Vec::new();
        self.climb(directory, |tx, directory| {
            let (name, start) = (tx.get::<Name>(directory.size as u32)?, backwards.len());
            tx.spell(&name, &mut backwards)?;
            backwards[start..].reverse();
            backwards.push(b'/');
            Ok(true)
        })?;
        backwards.reverse();
        Ok(backwards)
    }
}
