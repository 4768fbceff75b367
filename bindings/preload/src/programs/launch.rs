//! Turning a request to run a program into one that the kernel can follow.

use super::{environment::Environment, image};
use crate::calls::status::{faccessat, fstatat};
use crate::descriptors::{self, sharing};
use crate::interpose::{Answer, HOST, Returned, require};
use crate::paths::{Path, below, on_path, touches_volume};
use crate::pointer::{Ptr, Text, Zeroed, terminated};
use crate::process::{complain, cwd, settings};
use libc::{AT_EACCESS, AT_FDCWD, X_OK};
use perdure_fs::{Caller, Errno, mode};
use std::ffi::{CStr, CString, c_int};
use std::os::fd::{FromRawFd, OwnedFd};

/// The program would miss the volume, and a message has said so.
pub const UNSERVABLE: Errno = Errno::OPNOTSUPP;
const MAX_INTERPRETERS: usize = 5;
const HEAD_BYTES: usize = 4096;

pub struct Launch {
    pub at: c_int,
    /// Whether `at` will be the program's working directory, and closed by then.
    starts_there: bool,
    pub path: CString,
    pub flags: c_int,
    /// It ends in null.
    pub arguments: Vec<Text>,
    pub environment: Environment,
    /// Set if the program would not load this library.
    unservable_kind: Option<&'static str>,
    name: CString,
    words: Vec<CString>,
    copy: Option<OwnedFd>,
}

/// Shares the descriptors that a new program would inherit, and says whether there are any.
pub fn share_inherited() -> Answer<bool> {
    sharing::share_all(|fd| match descriptors::close_on_exec(fd, None) {
        Err(HOST) => real!(fcntl(fd, libc::F_GETFD, 0usize) -> c_int) == 0,
        flag => flag == Ok(0),
    })
}

impl Launch {
    pub fn new(
        (at, starts_there): (c_int, bool),
        path: &CStr,
        flags: c_int,
        arguments: Ptr<Text>,
        environment: Ptr<Text>,
    ) -> Answer<Self> {
        let mut launch = Self {
            at,
            starts_there,
            path: path.into(),
            flags,
            arguments: arguments.texts().chain([Text::NULL]).collect(),
            environment: Environment::completing(environment),
            unservable_kind: None,
            name: path.into(),
            words: Vec::new(),
            copy: None,
        };
        for _ in 0..MAX_INTERPRETERS {
            match launch.examine()? {
                Some(interpreter) => launch.interpret(interpreter)?,
                None => return Ok(launch),
            }
        }
        Err(Errno::LOOP)
    }

    /// Gives the interpreter, if this is a script that the kernel could not run.
    fn examine(&mut self) -> Answer<Option<Vec<CString>>> {
        self.name = self.path.clone();
        let mut path = Path::new(Text::of(&self.name));
        let copied = on_path(self.at, &mut path, self.flags, |volume, caller, place| {
            let status = volume.status(caller, place)?;
            require(status.mode & mode::KIND == mode::REGULAR, Errno::ACCES)?;
            volume.access(caller, status.node.into(), X_OK as _)?;
            let reader = Caller { is_checked: false, ..*caller };
            image::copy(volume, &reader, status.node, self.name.to_bytes())
        });
        let (file, is_copy) = match copied {
            Err(HOST) => {
                self.path = path.text().text().into();
                // If it cannot be read, the kernel will say whether it can be run.
                let Some(file) = self.open_on_host() else { return Ok(None) };
                (file, false)
            }
            copy => (copy?, true),
        };
        let mut head = vec![0; HEAD_BYTES];
        let length = rustix::io::pread(&file, &mut head[..], 0).unwrap_or(0);
        if let Some(words) = image::interpreter(&head[..length])? {
            let is_needed = is_copy || touches_volume(AT_FDCWD, Text::of(&words[0]), 0).is_ok();
            return Ok(is_needed.then_some(words));
        }
        // The loader itself has no interpreter, and does preload.
        let is_loader = self.name.to_bytes().ends_with(b"/ld-linux-x86-64.so.2");
        let status = rustix::fs::fstat(&file).ok().filter(|_| !is_loader);
        self.unservable_kind = status.and_then(|it| image::unservable_kind(&head[..length], &it));
        if is_copy {
            (self.at, self.path, self.flags) = (AT_FDCWD, image::path_to(&file)?, 0);
            self.copy = Some(file);
        }
        Ok(None)
    }

    fn open_on_host(&self) -> Option<OwnedFd> {
        let (at, path) = (self.at, self.path.as_ptr());
        real!(faccessat(at, path, X_OK, AT_EACCESS) -> c_int).answer().ok()?;
        let flags = libc::O_RDONLY | libc::O_NONBLOCK | libc::O_NOCTTY | libc::O_CLOEXEC;
        let fd = real!(openat(at, path, flags) -> c_int).answer().ok()?;
        // SAFETY: it has just been opened.
        Some(unsafe { OwnedFd::from_raw_fd(fd as c_int) })
    }

    fn interpret(&mut self, mut words: Vec<CString>) -> Answer<()> {
        let name = self.name.to_bytes();
        let script = match name {
            _ if self.at == AT_FDCWD || self.starts_there || name.starts_with(b"/") => {
                name.to_vec()
            }
            b"" => format!("/dev/fd/{}", self.at).into_bytes(),
            _ => [format!("/dev/fd/{}/", self.at).as_bytes(), name].concat(),
        };
        (self.at, self.path, self.flags) = (AT_FDCWD, words[0].clone(), 0);
        words.push(terminated(script)?);
        let replaced = usize::from(self.arguments.len() > 1);
        self.arguments.splice(..replaced, words.iter().map(|word| Text::of(word)));
        self.words.extend(words);
        Ok(())
    }

    /// A program that would not load this library is refused if it is plainly meant to use the
    /// volume. If it merely starts there it runs, since its relative paths can only fail.
    pub fn check(&self, is_meant_for_volume: bool) -> Answer<()> {
        let (Some(kind), Some(settings)) = (self.unservable_kind, settings::get()) else {
            return Ok(());
        };
        let names_volume = |argument: &Text| {
            let value = argument.bytes().splitn(2, |byte| *byte == b'=').last();
            let leads_in = |value: &[u8]| {
                CString::new(value)
                    .is_ok_and(|it| touches_volume(AT_FDCWD, Text::of(&it), 0).is_ok())
            };
            value.is_some_and(|value| {
                below(value, settings.directory).is_some()
                    || cwd::get().is_none() && leads_in(value)
            })
        };
        let is_refused = is_meant_for_volume || self.arguments.iter().skip(1).any(names_volume);
        if is_refused || cwd::get().is_some() {
            complain(format_args!(
                "{} is a {kind} program, which cannot see the volume under `fs run`: use \
                 `perdure fs mount`",
                self.name.to_string_lossy()
            ));
        }
        require(!is_refused, UNSERVABLE)
    }
}

/// Looks for a program as `execvp` does.
pub fn search(at: c_int, name: &CStr) -> Answer<CString> {
    if name.is_empty() || name.to_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let directories = settings::variable(settings::environment(), b"PATH=");
    let mut failure = Errno::NOENT;
    for directory in directories.unwrap_or(b"/bin:/usr/bin").split(|byte| *byte == b':') {
        let slash: &[u8] = if directory.is_empty() { b"" } else { b"/" };
        let path = terminated([directory, slash, name.to_bytes()].concat())?;
        let mut status = libc::stat::zeroed();
        match fstatat(at, Text::of(&path), Ptr::to(&mut status), 0).answer() {
            Ok(_) if status.st_mode & libc::S_IFMT != libc::S_IFREG => failure = Errno::ACCES,
            Ok(_) if faccessat(at, Text::of(&path), X_OK, AT_EACCESS) == 0 => return Ok(path),
            Ok(_) | Err(Errno::ACCES) => failure = Errno::ACCES,
            Err(_) => {}
        }
    }
    Err(failure)
}
