//! From a path to what it names. `/dev` and `/proc` have a few names that are in no volume.

use super::open::{Device, Kind, Open};
use super::{ROOT, Request, store};
use crate::errno::*;
use crate::wire::ABSENT;
use alloc::{format, string::String, sync::Arc, vec::Vec};
use linux_raw_sys::general::*;
use perdure_fs::{Node, Place};
use perdure_runtime::kernel::call;

pub const DEVICES: [(&str, Device, u64); 6] = [
    ("null", Device::Null, 0x103),
    ("zero", Device::Zero, 0x105),
    ("full", Device::Full, 0x107),
    ("random", Device::Random, 0x108),
    ("urandom", Device::Random, 0x109),
    ("tty", Device::Terminal, 0x500),
];
pub const STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];

pub struct Found {
    start: Node,
    path: Vec<u8>,
    follows: bool,
}

pub enum Target {
    Volume(Found),
    /// A description that is of nothing in the volume.
    Open(Arc<Open>),
    Device(Device),
    Text(Vec<u8>),
    /// By its whole path.
    Directory(String),
    /// A link that is not followed, with its text.
    Link(Vec<u8>),
    /// By its path in the store. It need not exist.
    Store(String),
}

impl Found {
    pub fn place(&self) -> Place<'_> {
        Place { start: self.start, path: &self.path, follows: self.follows }
    }
}

impl Target {
    pub fn of(open: &Arc<Open>) -> Self {
        match &open.kind {
            Kind::File(_, node, _) | Kind::Pipe(_, Some(node)) => {
                Self::Volume(Found { start: *node, path: Vec::new(), follows: false })
            }
            Kind::Directory(path) => Self::Directory(path.clone()),
            _ => Self::Open(open.clone()),
        }
    }
}

/// With no `.`, `..` or double slash.
fn tidy(path: &[u8]) -> Vec<u8> {
    let mut parts = Vec::new();
    for part in path.split(|byte| *byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    [&b"/"[..], &parts.join(&b'/')].concat()
}

impl Request<'_> {
    /// Of the arguments at this place and the next.
    pub(super) fn target(&self, at: usize, flags: u64) -> Result<Target> {
        if self.numbers[at + 1] == ABSENT {
            Err(EFAULT)
        } else {
            self.find(self.numbers[at], self.inputs[at + 1], flags as u32)
        }
    }

    pub(super) fn find(&self, descriptor: u64, path: &[u8], flags: u32) -> Result<Target> {
        let (root, follows) = (self.server.volume.root(), flags & AT_SYMLINK_NOFOLLOW == 0);
        let base = || match descriptor as i32 {
            AT_FDCWD => Ok(self.state.processes[&self.pid].directory.clone()),
            _ => self.file(descriptor),
        };
        let (start, path) = match path {
            [] if flags & AT_EMPTY_PATH != 0 => return Ok(Target::of(&base()?)),
            [] => return Err(ENOENT),
            [b'/', ..] => (root, Vec::from(path)),
            _ => match &base()?.kind {
                Kind::File(_, node, _) => (*node, path.into()),
                Kind::Directory(directory) => {
                    (root, tidy(&[directory.as_bytes(), b"/", path].concat()))
                }
                _ => return Err(ENOTDIR),
            },
        };
        let is_near = path.windows(3).any(|it| it == b"dev" || it == b"pro") && start == root;
        match is_near.then(|| self.special(&tidy(&path), follows)).flatten() {
            Some(special) => special,
            None => Ok(Target::Volume(Found { start, path, follows })),
        }
    }

    /// For a path that is not in the volume: what a link at its end leads to, if that is special.
    pub(super) fn through_link(&self, found: &Found) -> Option<Target> {
        let text =
            self.server.volume.read_link(ROOT, Place { follows: false, ..found.place() }).ok()?;
        self.special(&tidy(&text), true).filter(|_| found.follows && text.starts_with(b"/"))?.ok()
    }

    fn special(&self, path: &[u8], follows: bool) -> Option<Result<Target>> {
        let (path, me) = (str::from_utf8(path).ok()?, &self.state.processes[&self.pid]);
        let descriptor = |number: u64| {
            let open = self.file(number).map_err(|_| ENOENT)?;
            Ok(if follows { Target::of(&open) } else { Target::Link(self.describe(&open)) })
        };
        Some(match Vec::from_iter(path.split('/').skip(1))[..] {
            ["dev"] | ["dev", "fd"] | ["proc"] | ["proc", "self"] | ["proc", "self", "fd"] => {
                Ok(Target::Directory(path.into()))
            }
            ["dev", "store", ref rest @ ..] if self.server.has_store => store::target(rest),
            ["dev", "fd", number] | ["proc", "self", "fd", number] => {
                descriptor(number.parse::<u32>().ok()?.into())
            }
            ["dev", name] => match STREAMS.iter().position(|it| *it == name) {
                Some(number) => descriptor(number as u64),
                None => Ok(Target::Device(DEVICES.iter().find(|it| it.0 == name)?.1)),
            },
            ["proc", "self", "exe"] if follows => {
                Ok(Target::of(me.executable.as_ref().map(|it| &it.0)?))
            }
            ["proc", "self", "exe"] => Ok(Target::Link(me.executable.as_ref()?.1.clone())),
            ["proc", "sys", "kernel", "random", "boot_id"] => {
                let digits = format!("{:032x}", bytemuck::cast::<_, u128>(call::identify().boot));
                let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|it| &digits[it]);
                Ok(Target::Text((parts.join("-") + "\n").into()))
            }
            _ => return None,
        })
    }

    fn describe(&self, open: &Arc<Open>) -> Vec<u8> {
        let device = match open.kind {
            Kind::Device(Device::Console(number)) if self.server.terminal.is_typed[number] => {
                Some(Device::Terminal)
            }
            Kind::Device(device) => Some(device),
            _ => None,
        };
        match DEVICES.iter().find(|it| Some(it.1) == device) {
            Some((name, ..)) => format!("/dev/{name}").into(),
            None => self
                .path_of(open)
                .unwrap_or_else(|_| format!("anon_inode:[{:p}]", Arc::as_ptr(open)).into()),
        }
    }

    /// Of a directory.
    pub(super) fn path_of(&self, directory: &Open) -> Result<Vec<u8>> {
        match &directory.kind {
            Kind::File(_, node, _) => self
                .server
                .volume
                .path_of(*node)
                .map(|it| if it.is_empty() { b"/".into() } else { it }),
            Kind::Directory(path) => Ok(path.clone().into()),
            _ => Err(ENOTDIR),
        }
    }
}
