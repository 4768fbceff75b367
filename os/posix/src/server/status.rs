//! The calls that report on files and on the system.

use super::open::{Device, Kind};
use super::paths::{DEVICES, STREAMS, Target};
use super::{ROOT, Request, store};
use crate::errno::*;
use alloc::{format, string::String, sync::Arc, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use linux_raw_sys::general::*;
use perdure_format::checksum;
use perdure_fs::{BLOCK_BYTES, Node, Status};
use perdure_runtime::kernel::abi::Description;
use perdure_runtime::kernel::{call, clock};

/// The numbers of the volume's device, and of all else.
const VOLUME: u64 = 0x20;
const ELSEWHERE: u64 = 0x21;
const VOLUME_MAGIC: u64 = 0x5045_5244;

fn made_up(mode: u32, identity: &[u8], size_bytes: u64) -> Status {
    let (node, now_ns) = (Node(checksum::of(identity, 0) >> 1), clock::wall_clock_ns() as i64);
    let (accessed_ns, modified_ns, changed_ns) = (now_ns, now_ns, now_ns);
    Status {
        node,
        mode,
        links: 1,
        uid: 0,
        gid: 0,
        size_bytes,
        stored_bytes: 0,
        device: 0,
        accessed_ns,
        modified_ns,
        changed_ns,
    }
}

fn of_store(it: Description) -> Status {
    Status {
        stored_bytes: it.pages * BLOCK_BYTES,
        ..made_up(S_IFREG | 0o600, bytemuck::bytes_of(&it.id), it.length)
    }
}

impl Request<'_> {
    /// With the number of the device that it is on.
    fn status(&self, target: Target) -> Result<(u64, Status)> {
        let status = match target {
            Target::Volume(found) => {
                return match self.server.volume.status(ROOT, found.place()) {
                    Err(ENOENT) => self.status(self.through_link(&found).ok_or(ENOENT)?),
                    status => Ok((VOLUME, status?)),
                };
            }
            Target::Device(device) => {
                let number = DEVICES.iter().find(|it| it.1 == device).map_or(0, |it| it.2);
                Status { device: number, ..made_up(S_IFCHR | 0o666, &number.to_le_bytes(), 0) }
            }
            Target::Directory(path) => made_up(S_IFDIR | 0o755, path.as_bytes(), 0),
            Target::Text(text) => made_up(S_IFREG | 0o444, &text, 0),
            Target::Link(text) => made_up(S_IFLNK | 0o777, &text, text.len() as u64),
            Target::Store(path) => of_store(store::describe(&path)?),
            Target::Open(open) => match &open.kind {
                Kind::Device(Device::Console(number))
                    if !self.server.terminal.is_typed[*number] =>
                {
                    made_up(S_IFIFO | 0o600, &number.to_le_bytes(), 0)
                }
                Kind::Device(Device::Console(_)) => {
                    return self.status(Target::Device(Device::Terminal));
                }
                Kind::Device(device) => return self.status(Target::Device(*device)),
                Kind::Text(text) => return self.status(Target::Text(text.clone())),
                Kind::Store(file) => of_store(file.describe()?),
                Kind::Pipe(ends, _) => made_up(
                    S_IFIFO | 0o600,
                    &ends.pipe().map_or(0, |it| Arc::as_ptr(it).addr()).to_le_bytes(),
                    0,
                ),
                _ => made_up(S_IFSOCK | 0o777, &Arc::as_ptr(&open).addr().to_le_bytes(), 0),
            },
        };
        Ok((ELSEWHERE, status))
    }

    pub(super) fn report_status(&mut self, flags: u64) -> Result<u64> {
        let (device, it) = self.status(self.target(0, flags)?)?;
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let mut words = Vec::from([
            device,
            it.node.0,
            it.links.into(),
            pair(it.mode, it.uid),
            it.gid.into(),
            it.device,
        ]);
        words.extend([it.size_bytes, BLOCK_BYTES, it.stored_bytes / 512]);
        for time_ns in [it.accessed_ns, it.modified_ns, it.changed_ns] {
            words.extend([
                time_ns.div_euclid(1_000_000_000) as u64,
                time_ns.rem_euclid(1_000_000_000) as u64,
            ]);
        }
        words.extend([0; 3]);
        self.give_bytes(2, bytemuck::cast_slice(&words)).map(|_| 0)
    }

    pub(super) fn report_statistics(&mut self, flags: u64) -> Result<u64> {
        self.status(self.target(0, flags)?)?;
        let (usage, spare) =
            (self.server.volume.usage()?, call::count(0).map_err(of_refusal)?.free_nvdimm_pages);
        let (blocks, free) = (usage.blocks + spare, usage.free_blocks + spare);
        let (files, free_files) =
            ((usage.lines + spare * 64) / 3, (usage.free_lines + spare * 64) / 3);
        self.give(
            2,
            &[
                VOLUME_MAGIC,
                BLOCK_BYTES,
                blocks,
                free,
                free,
                files,
                free_files,
                0,
                255,
                BLOCK_BYTES,
                0,
                0,
                0,
                0,
                0,
            ],
        )
    }

    pub(super) fn report_system(&mut self) -> Result<u64> {
        let (counts, mut words) = (call::count(0).map_err(of_refusal)?, [0; 14]);
        (words[0], words[4], words[5]) =
            (clock::now_ns() / 1_000_000_000, counts.pages, counts.free_pages);
        (words[10], words[13]) = (self.state.processes.len() as u64, BLOCK_BYTES);
        self.give(0, &words)
    }

    pub(super) fn access(&self, wanted: u32, flags: u64) -> Result<u64> {
        let mode = self.status(self.target(0, flags)?)?.1.mode;
        match wanted {
            8.. => Err(EINVAL),
            _ if wanted & X_OK != 0 && mode & 0o111 == 0 && mode & S_IFMT != S_IFDIR => Err(EACCES),
            _ => Ok(0),
        }
    }

    pub(super) fn read_link(&mut self) -> Result<u64> {
        let text = match self.target(0, (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH).into())? {
            _ if self.room(2) == 0 => return Err(EINVAL),
            Target::Volume(found) => self.server.volume.read_link(ROOT, found.place())?,
            Target::Link(text) => text,
            other => return self.status(other).and(Err(EINVAL)),
        };
        self.give_bytes(2, &text)
    }

    pub(super) fn report_directory(&mut self) -> Result<u64> {
        let mut path = self.path_of(&self.state.processes[&self.pid].directory)?;
        path.push(0);
        if path.len() > self.room(0) { Err(ERANGE) } else { self.give_bytes(0, &path) }
    }

    fn names_in(&self, directory: &str) -> Result<Vec<String>> {
        let names: Vec<&str> = match directory {
            // With no `store`, so that `rm -r` and `tar` do not go into it.
            "/dev" => DEVICES.iter().map(|it| it.0).chain(STREAMS).chain(["fd"]).collect(),
            "/proc" => ["self"].into(),
            "/proc/self" => ["exe", "fd"].into(),
            "/dev/fd" | "/proc/self/fd" => {
                return Ok(self.state.processes[&self.pid]
                    .files
                    .table
                    .keys()
                    .map(|it| format!("{it}"))
                    .collect());
            }
            _ => return store::list(directory),
        };
        Ok(names.into_iter().map(String::from).collect())
    }

    pub(super) fn list(&mut self, descriptor: u64) -> Result<u64> {
        let (open, room) = (self.file(descriptor)?, self.room(1));
        let (mut bytes, mut is_full, start) = (Vec::new(), false, open.cursor.load(SeqCst));
        let mut offer = |name: &[u8], node: u64, kind: u32, cookie: u64| {
            let length = (20 + name.len()).next_multiple_of(8);
            is_full = bytes.len() + length > room;
            if !is_full {
                let end = bytes.len() + length;
                let head = [
                    &node.to_le_bytes()[..],
                    &cookie.to_le_bytes(),
                    &(length as u16).to_le_bytes(),
                    &[(kind >> 12) as u8],
                    name,
                ];
                head.iter().for_each(|part| bytes.extend_from_slice(part));
                bytes.resize(end, 0);
                open.cursor.store(cookie, SeqCst);
            }
            !is_full
        };
        match &open.kind {
            _ if open.has(O_PATH) => return Err(EBADF),
            Kind::File(_, node, _) => self
                .server
                .volume
                .list(*node, start, |it| offer(it.name, it.node.0, it.kind, it.cookie))?,
            Kind::Directory(path) => {
                let names = [".", ".."].map(String::from).into_iter().chain(self.names_in(path)?);
                (1..)
                    .zip(names)
                    .skip(start as usize)
                    .all(|(cookie, name)| offer(name.as_bytes(), cookie, 0, cookie));
            }
            _ => return Err(ENOTDIR),
        }
        if is_full && bytes.is_empty() { Err(EINVAL) } else { self.give_bytes(1, &bytes) }
    }
}
