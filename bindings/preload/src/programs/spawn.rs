//! `posix_spawn`, `system` and `popen`.
//!
//! glibc's child carries out the file actions where this library cannot see. So what they would
//! open or enter in the volume is opened here, and the child is told to take that descriptor.

use super::environment;
use super::launch::{Launch, search, share_inherited};
use crate::calls::open::{close, open_path, openat};
use crate::descriptors::{self, sharing::share};
use crate::interpose::{Answer, HOST, Returned, as_number};
use crate::paths::{Path, on_path};
use crate::pointer::{Ptr, Text};
use crate::process::cwd::stand_in;
use libc::{AT_FDCWD, O_CLOEXEC};
use std::ffi::{CString, c_int};
use std::os::fd::AsRawFd;

/// glibc's `struct __spawn_action`, which has only ever gained cases.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(dead_code, reason = "glibc makes and reads them")]
enum Action {
    Close(c_int),
    Duplicate { from: c_int, onto: c_int },
    Open { onto: c_int, path: Text, flags: c_int, mode: u32 },
    Enter(Text),
    EnterOpened(c_int),
    CloseFrom(c_int),
    TakeTerminal(c_int),
}

/// `posix_spawn_file_actions_t`.
#[repr(C)]
pub struct Actions {
    capacity: c_int,
    count: c_int,
    list: Ptr<Action>,
    padding: [c_int; 16],
}

#[derive(Default)]
struct Plan {
    actions: Vec<Action>,
    /// What the child's descriptors will be, as descriptors of this process. The latest counts.
    placed: Vec<(c_int, c_int)>,
    /// Where the child will be, if it moves.
    directory: Option<c_int>,
    /// Above every descriptor that an action names.
    lowest_free: c_int,
    opened: Vec<c_int>,
    paths: Vec<CString>,
    passes_files: bool,
}

impl Drop for Plan {
    fn drop(&mut self) {
        self.opened.iter().for_each(|fd| _ = close(*fd));
    }
}

impl Plan {
    fn new(given: &[Action]) -> Answer<Self> {
        let highest = given.iter().map(|action| match *action {
            Action::Close(fd) | Action::Open { onto: fd, .. } => fd,
            Action::Duplicate { from, onto } => from.max(onto),
            _ => 2,
        });
        let mut plan = Self::default();
        plan.lowest_free = highest.max().unwrap_or(0).max(2) + 1;
        let mut closings = Vec::new();
        for (index, action) in given.iter().enumerate() {
            let is_needed = |later: &Action| {
                matches!(later, Action::Open { .. } | Action::Enter(_) | Action::EnterOpened(_))
            };
            match *action {
                // It would close what is opened here, so it waits.
                Action::CloseFrom(first) if given[index..].iter().any(is_needed) => {
                    plan.actions.extend((first..plan.lowest_free).map(Action::Close));
                    closings.push(Action::CloseFrom(first.max(plan.lowest_free)));
                }
                action => {
                    let translated = plan.translate(action)?;
                    plan.actions.push(translated);
                }
            }
        }
        plan.actions.extend(closings);
        Ok(plan)
    }

    fn at(&self) -> c_int {
        self.directory.unwrap_or(AT_FDCWD)
    }

    fn source_of(&self, fd: c_int) -> c_int {
        self.placed.iter().rfind(|(onto, _)| *onto == fd).map_or(fd, |(_, from)| *from)
    }

    /// A duplicate that no action disturbs.
    fn set_aside(&mut self, fd: c_int) -> Answer<c_int> {
        let lowest = self.lowest_free as usize;
        let duplicate = || real!(fcntl(fd, libc::F_DUPFD_CLOEXEC, lowest) -> c_int).answer();
        let aside = descriptors::duplicate(fd, None, duplicate)? as c_int;
        self.opened.push(aside);
        Ok(aside)
    }

    fn set_aside_and_close(&mut self, fd: usize) -> Answer<c_int> {
        let aside = self.set_aside(fd as c_int);
        close(fd as c_int);
        aside
    }

    fn keep(&mut self, path: &Path) -> Text {
        self.paths.push(path.text().text().into());
        Text::of(&self.paths[self.paths.len() - 1])
    }

    fn translate(&mut self, action: Action) -> Answer<Action> {
        match action {
            Action::Duplicate { from, onto } => {
                let source = self.source_of(from);
                self.passes_files |= match share(source) {
                    Err(HOST) => false,
                    shared => shared.map(|_| true)?,
                };
                self.placed.push((onto, source));
                Ok(action)
            }
            Action::Open { onto, path, flags, mode } => {
                let mut path = Path::new(path);
                match open_path(self.at(), &mut path, flags | O_CLOEXEC, mode) {
                    Err(HOST) => {
                        self.placed.push((onto, -1));
                        Ok(Action::Open { onto, path: self.keep(&path), flags, mode })
                    }
                    opened => {
                        let from = self.set_aside_and_close(opened?)?;
                        self.translate(Action::Duplicate { from, onto })
                    }
                }
            }
            Action::Enter(path) => {
                let flags = libc::O_PATH | libc::O_DIRECTORY | O_CLOEXEC;
                let opened =
                    self.set_aside_and_close(openat(self.at(), path, flags, 0).answer()?)?;
                self.translate(Action::EnterOpened(opened))
            }
            Action::EnterOpened(fd) => {
                self.directory = Some(self.source_of(fd));
                let here = &mut Path::new(Text::of(c""));
                match on_path(self.at(), here, libc::AT_EMPTY_PATH, stand_in) {
                    Err(HOST) => Ok(action),
                    made => self.set_aside(made?.1.as_raw_fd()).map(Action::EnterOpened),
                }
            }
            _ => Ok(action),
        }
    }
}

fn spawn(
    child: Ptr,
    find: impl FnOnce(c_int) -> Answer<CString>,
    actions: Ptr<Actions>,
    attributes: Ptr,
    (arguments, environment): (Ptr<Text>, Ptr<Text>),
) -> Answer {
    descriptors::release_spares();
    let given = actions.get().map_or(Ok(&[][..]), |it| it.list.slice(it.count as usize))?;
    let plan = Plan::new(given)?;
    let launch = Launch::new((plan.at(), true), &find(plan.at())?, 0, arguments, environment)?;
    launch.check(share_inherited()? || plan.passes_files)?;
    let (count, list) = (plan.actions.len() as c_int, Ptr::new(plan.actions.as_ptr()));
    let actions = Actions { capacity: count, count, list, padding: [0; 16] };
    let (path, arguments, all) =
        (launch.path.as_ptr(), launch.arguments.as_ptr(), launch.environment.list());
    Ok(real!(posix_spawn(child, path, &raw const actions, attributes, arguments, all) -> c_int)
        as usize)
}

fn prepare_for_shell() -> Answer {
    share_inherited()?;
    environment::complete_own();
    Err(HOST)
}

interpose! {
    fn posix_spawn(
        child: Ptr, path: Text, actions: Ptr<Actions>, attributes: Ptr, arguments: Ptr<Text>,
        all: Ptr<Text>
    ) -> c_int = []
        as_number(spawn(child, |_| Ok(path.text().into()), actions, attributes, (arguments, all)));
    fn posix_spawnp(
        child: Ptr, name: Text, actions: Ptr<Actions>, attributes: Ptr, arguments: Ptr<Text>,
        all: Ptr<Text>
    ) -> c_int = []
        as_number(spawn(child, |at| search(at, name.text()), actions, attributes, (arguments, all)));
    fn system(command: Text) -> c_int = [] prepare_for_shell();
    fn popen(command: Text, mode: Text) -> Ptr = [] prepare_for_shell();
}
