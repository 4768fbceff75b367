//! Functions that walk a tree, and that would do so inside glibc, unseen.

use super::directories::{closedir, opendir, readdir};
use super::open::{close, open};
use super::status::{lstat, stat};
use crate::interpose::{Answer, HOST, Returned, require};
use crate::paths::{Path, refuse, touches_volume};
use crate::pointer::{Ptr, Text, Zeroed, terminated};
use crate::process::cwd::{chdir, fchdir};
use libc::AT_FDCWD;
use perdure_fs::Errno;
use std::collections::BTreeSet;
use std::ffi::c_int;

// From `ftw.h`: what a file is, flags, and what the callback may answer.
const FILE: c_int = 0;
const DIRECTORY: c_int = 1;
const UNREADABLE: c_int = 2;
const UNKNOWN: c_int = 3;
const LINK: c_int = 4;
const DIRECTORY_AFTER: c_int = 5;
const DANGLING: c_int = 6;
const IS_PHYSICAL: c_int = 1;
const STAYS_ON_MOUNT: c_int = 2;
const CHANGES_DIRECTORY: c_int = 4;
const IS_DEPTH_FIRST: c_int = 8;
const TAKES_ACTIONS: c_int = 16;
const SKIP_SUBTREE: c_int = 2;
const SKIP_SIBLINGS: c_int = 3;

/// The last argument is where the name starts, and the depth.
type Visit = extern "C-unwind" fn(Text, Ptr<libc::stat>, c_int, Ptr<[c_int; 2]>) -> c_int;

struct Walk {
    visit: Visit,
    flags: c_int,
    /// `ftw` knows no dangling links.
    dangling: c_int,
    /// Where the walk began, if it changes directory.
    origin: Option<c_int>,
    device: Option<u64>,
    seen: BTreeSet<(u64, u64)>,
}

fn names_in(directory: Text) -> Answer<Vec<Vec<u8>>> {
    let stream = Ptr::from_word(opendir(directory).answer()?);
    let entries = std::iter::from_fn(|| Some(readdir(stream)).filter(|entry| !entry.is_null()));
    let names = entries.map(|it| it.add(std::mem::offset_of!(libc::dirent, d_name)).cast().bytes());
    let names = names.filter(|name| !matches!(*name, b"." | b"..")).map(<[u8]>::to_vec).collect();
    closedir(stream);
    Ok(names)
}

impl Walk {
    fn has(&self, flag: c_int) -> bool {
        self.flags & flag != 0
    }

    fn report(
        &self,
        path: &[u8],
        mut status: libc::stat,
        kind: c_int,
        depth: c_int,
    ) -> Answer<c_int> {
        let name_at = path.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        let directory = if kind == DIRECTORY_AFTER { path } else { &path[..name_at] };
        if self.origin.is_some() && !directory.is_empty() {
            chdir(Text::of(&terminated(directory)?)).answer()?;
        }
        let (path, mut place) = (terminated(path)?, [name_at as c_int, depth]);
        let result = (self.visit)(Text::of(&path), Ptr::to(&mut status), kind, Ptr::to(&mut place));
        self.origin.map(|origin| fchdir(origin).answer()).transpose()?;
        Ok(result)
    }

    fn examine(&self, path: Text, depth: c_int) -> Answer<(libc::stat, c_int)> {
        let mut status = libc::stat::zeroed();
        let out = Ptr::to(&mut status);
        let found = if self.has(IS_PHYSICAL) { lstat(path, out) } else { stat(path, out) };
        let kind = match found.answer() {
            Ok(_) if status.st_mode & libc::S_IFMT == libc::S_IFDIR => DIRECTORY,
            Ok(_) if status.st_mode & libc::S_IFMT == libc::S_IFLNK => LINK,
            Ok(_) => FILE,
            Err(Errno::NOENT) if lstat(path, Ptr::to(&mut status)) == 0 => self.dangling,
            Err(Errno::NOENT | Errno::ACCES) if depth > 0 => UNKNOWN,
            Err(errno) => return Err(errno),
        };
        Ok((status, kind))
    }

    /// Gives what stopped the walk, or 0.
    fn enter(&mut self, path: &[u8], depth: c_int) -> Answer<c_int> {
        let text = terminated(path)?;
        let (status, kind) = self.examine(Text::of(&text), depth)?;
        let is_elsewhere = *self.device.get_or_insert(status.st_dev) != status.st_dev;
        if kind != UNKNOWN && self.has(STAYS_ON_MOUNT) && is_elsewhere {
            return Ok(0);
        }
        if kind != DIRECTORY {
            return self.report(path, status, kind, depth);
        }
        if !self.has(IS_PHYSICAL) && !self.seen.insert((status.st_dev, status.st_ino)) {
            return Ok(0);
        }
        let names = match names_in(Text::of(&text)) {
            Err(Errno::ACCES) => return self.report(path, status, UNREADABLE, depth),
            names => names?,
        };
        if !self.has(IS_DEPTH_FIRST)
            && let result = self.report(path, status, DIRECTORY, depth)?
            && result != 0
        {
            return Ok(result);
        }
        for name in names {
            match self.enter(&[path, b"/", &name].concat(), depth + 1)? {
                0 => {}
                SKIP_SUBTREE if self.has(TAKES_ACTIONS) => {}
                SKIP_SIBLINGS if self.has(TAKES_ACTIONS) => break,
                result => return Ok(result),
            }
        }
        if self.has(IS_DEPTH_FIRST) {
            self.report(path, status, DIRECTORY_AFTER, depth)
        } else {
            Ok(0)
        }
    }
}

fn walk(root: Text, visit: Visit, flags: c_int, dangling: c_int) -> Answer {
    touches_volume(AT_FDCWD, root, 0)?;
    let here = || open(Text::of(c"."), libc::O_PATH | libc::O_CLOEXEC, 0).answer();
    let origin = (flags & CHANGES_DIRECTORY != 0).then(here).transpose()?.map(|fd| fd as c_int);
    let mut walk = Walk { visit, flags, dangling, origin, device: None, seen: BTreeSet::new() };
    let end = root.bytes().iter().rposition(|byte| *byte != b'/').map_or(1, |last| last + 1);
    let result = walk.enter(&root.bytes()[..end], 0);
    origin.map(|origin| close(origin));
    match result? {
        SKIP_SUBTREE | SKIP_SIBLINGS if walk.has(TAKES_ACTIONS) => Ok(0),
        result => Ok(result as usize),
    }
}

/// `glob_t`.
#[repr(C)]
pub struct Matches {
    found: [usize; 3],
    flags: c_int,
    functions: [*const (); 5],
}

/// glibc does the work, with the functions that it is given.
fn match_names(pattern: Text, flags: c_int, on_error: Ptr, matches: Ptr<Matches>) -> Answer {
    require(flags & libc::GLOB_ALTDIRFUNC == 0 && !matches.is_null(), HOST)?;
    let functions = [closedir as _, readdir as _, opendir as _, lstat as _, stat as _];
    matches.slice_mut(1)?[0].functions = functions;
    let result = real!(glob(pattern, flags | libc::GLOB_ALTDIRFUNC, on_error, matches) -> c_int);
    matches.slice_mut(1)?[0].flags &= !libc::GLOB_ALTDIRFUNC;
    Ok(result as usize)
}

interpose! {
    fn nftw | nftw64(root: Text, visit: Visit, descriptors: c_int, flags: c_int) -> c_int = []
        walk(root, visit, flags, DANGLING);
    fn ftw | ftw64(root: Text, visit: Visit, descriptors: c_int) -> c_int = []
        walk(root, visit, 0, UNKNOWN);
    fn glob | glob64(pattern: Text, flags: c_int, on_error: Ptr, matches: Ptr<Matches>) -> c_int = []
        match_names(pattern, flags, on_error, matches);
    fn fts_open | fts64_open(roots: Ptr<Text>, options: c_int, order: Ptr) -> Ptr = [] {
        // It would change directory behind this library's back, too.
        require(crate::process::cwd::get().is_none(), Errno::OPNOTSUPP)?;
        let mut answers = roots.texts().map(|root| refuse(AT_FDCWD, &mut Path::new(root), 0));
        answers.find(|answer| *answer == Err(Errno::OPNOTSUPP)).unwrap_or(Err(HOST))
    };
}
