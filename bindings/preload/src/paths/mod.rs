//! Where a path leads: into the volume, out of it, or through it.

mod host;

pub use host::own_link;

use crate::descriptors;
use crate::interpose::{Answer, HOST, require};
use crate::pointer::{Text, terminated};
use crate::process::{self, cwd, settings, signals::is_busy, with_volume};
use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use perdure_fs::{Caller, Errno, MAX_PATH_BYTES, Node, Place, Volume};
use std::ffi::{CString, c_int};

/// The longest path, with its NUL.
pub const PATH_BYTES: usize = libc::PATH_MAX as usize;
/// How often a path may cross the volume's border. Linux follows as many links.
const MAX_CROSSINGS: usize = 40;

/// A call's path, and what it has turned out to mean.
pub struct Path {
    given: Text,
    /// Absolute, unless there is a `start`.
    rewritten: Option<CString>,
    start: Option<Node>,
}

impl Path {
    #[inline]
    pub fn new(given: Text) -> Self {
        Self { given, rewritten: None, start: None }
    }

    #[inline]
    pub fn text(&self) -> Text {
        self.rewritten.as_deref().map_or(self.given, Text::of)
    }

    pub fn given(&self) -> Text {
        self.given
    }

    fn rewrite(&mut self, start: Option<Node>, path: Vec<u8>) -> Answer<()> {
        (self.start, self.rewritten) = (start, Some(terminated(path)?));
        Ok(())
    }

    /// The place is good until the path is next rewritten.
    #[inline]
    fn locate<'a>(&mut self, at: c_int, flags: c_int) -> Answer<Place<'a>> {
        let settings = settings::get().ok_or(HOST)?;
        let (path, follows) = (self.text().bytes(), flags & AT_SYMLINK_NOFOLLOW == 0);
        let inside = below(path, settings.directory);
        if is_busy() {
            // This library opens nothing there, so the caller is the handler of a fault.
            return Err(if inside.is_some() { Errno(libc::EDEADLK) } else { HOST });
        }
        let start = match (self.start, inside) {
            (Some(start), _) => return Ok(Place { start, path, follows }),
            (_, Some(_)) => Ok(process::volume()?.root()),
            _ if path.starts_with(b"/") => Err(HOST),
            _ if at == AT_FDCWD => cwd::get().ok_or(HOST),
            _ => descriptors::file(at).map(|file| file.node),
        };
        require(path.len() <= MAX_PATH_BYTES, Errno::NAMETOOLONG)?;
        if path.is_empty() && flags & AT_EMPTY_PATH == 0 {
            return Err(if self.given.is_null() { HOST } else { Errno::NOENT });
        }
        match start {
            Err(HOST) if !path.is_empty() => self.enter_from_host(at, flags),
            start => Ok(Place { start: start?, path: inside.unwrap_or(path), follows }),
        }
    }

    #[inline(never)]
    fn enter_from_host<'a>(&mut self, at: c_int, flags: c_int) -> Answer<Place<'a>> {
        let (start, rest) = host::way_in(at, self.text().text(), flags & AT_SYMLINK_NOFOLLOW == 0)?;
        self.rewrite(Some(start), rest)?;
        self.locate(at, flags)
    }

    /// Says whether `place`, which this path gave, leads out of the volume.
    #[cold]
    fn leave(&mut self, place: Place, is_checked: bool) -> Answer<bool> {
        let way_out = |volume: &Volume, caller: &Caller| {
            Ok(volume.way_out(&Caller { is_checked, ..*caller }, place))
        };
        let Some(rest) = with_volume(way_out)? else { return Ok(false) };
        let settings = settings::get().ok_or(HOST)?;
        let parent = &settings.directory[..settings.directory.len() - settings.last_name.len()];
        let whole = match rest.strip_prefix(b"..") {
            Some(rest) => [parent, b".", rest].concat(),
            None => rest,
        };
        self.rewrite(None, whole).map(|()| true)
    }
}

/// `path` as seen from `directory`, if it plainly starts there.
#[inline]
pub fn below<'a>(path: &'a [u8], directory: &[u8]) -> Option<&'a [u8]> {
    let rest = path.strip_prefix(directory)?;
    match rest.iter().position(|byte| *byte != b'/') {
        Some(0) => None,
        Some(name) => Some(&rest[name..]),
        None => Some(b"."),
    }
}

/// Runs `act` if the path ends in the volume. Of `flags`, `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`
/// count. After `HOST`, the path is one that the kernel can follow.
#[inline]
pub fn on_path<T>(
    at: c_int,
    path: &mut Path,
    flags: c_int,
    mut act: impl FnMut(&Volume, &Caller, Place) -> Answer<T>,
) -> Answer<T> {
    for _ in 0..MAX_CROSSINGS {
        let place = path.locate(at, flags)?;
        match with_volume(|volume, caller| act(volume, caller, place)) {
            // `act` has checked the way there, perhaps for another user.
            Err(Errno::OUTSIDE) => _ = path.leave(place, false)?,
            answer => return answer,
        }
    }
    Err(Errno::LOOP)
}

/// As [`on_path`], for two paths that must be on one file system. `flags` are for the first.
#[inline]
pub fn on_paths(
    (from_at, from): (c_int, &mut Path),
    (to_at, to): (c_int, &mut Path),
    flags: c_int,
    act: impl Fn(&Volume, &Caller, Place, Place) -> Answer,
) -> Answer {
    let inside = |located| match located {
        Err(HOST) => Ok(None),
        located => Answer::map(located, Some),
    };
    for _ in 0..MAX_CROSSINGS {
        let source = inside(from.locate(from_at, flags))?;
        // The first path's error counts first, so the caller must look into both.
        let target = match inside(to.locate(to_at, AT_SYMLINK_NOFOLLOW)) {
            Err(Errno::BADF | Errno::NOENT) => None,
            target => target?,
        };
        let answer = match (source, target) {
            (None, None) => return Err(HOST),
            (Some(from), Some(to)) => with_volume(|volume, caller| act(volume, caller, from, to)),
            _ => Err(Errno(libc::EXDEV)),
        };
        if !matches!(answer, Err(Errno::OUTSIDE | Errno(libc::EXDEV))) {
            return answer;
        }
        let has_left = source.map_or(Ok(false), |place| from.leave(place, true))?
            || target.map_or(Ok(false), |place| to.leave(place, true))?;
        require(has_left || answer == Err(Errno::OUTSIDE), Errno(libc::EXDEV))?;
    }
    Err(Errno::LOOP)
}

/// `Ok` if the path ends in the volume, whether or not there is a file.
pub fn is_inside(at: c_int, path: &mut Path, flags: c_int) -> Answer<()> {
    on_path(at, path, flags, |volume, caller, place| match volume.status(caller, place) {
        Err(Errno::OUTSIDE) => Err(Errno::OUTSIDE),
        _ => Ok(()),
    })
}

/// `Ok` if the path ends in the volume or passes through it, so that the kernel cannot follow it.
pub fn touches_volume(at: c_int, given: Text, flags: c_int) -> Answer<()> {
    let mut path = Path::new(given);
    is_inside(at, &mut path, flags).or_else(|errno| require(path.rewritten.is_some(), errno))
}

/// For a call that the volume cannot serve.
pub fn refuse(at: c_int, path: &mut Path, flags: c_int) -> Answer {
    is_inside(at, path, flags).and(Err(Errno::OPNOTSUPP))
}
