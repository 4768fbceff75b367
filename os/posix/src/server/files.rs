//! The calls that take paths: opening, and changing names and contents.

use super::open::{Device, Kind, Open};
use super::paths::{DEVICES, Found, Target};
use super::{ROOT, Request};
use crate::errno::*;
use crate::wire::{ABSENT, Op};
use alloc::sync::Arc;
use linux_raw_sys::general::*;
use perdure_fs::{Changes, Rename, SetAttribute, Time};

const NOT_FOLLOWING: u64 = AT_SYMLINK_NOFOLLOW as u64;

impl Request<'_> {
    /// Gives the descriptor, with a bit above it for a named pipe.
    pub(super) fn open(&mut self, flags: u32, bits: u32) -> Result<u64> {
        self.me().files.lowest_free(0)?;
        let target = self.target(0, if flags & O_NOFOLLOW != 0 { NOT_FOLLOWING } else { 0 })?;
        let bits = bits & !self.me().umask;
        let open = self.open_target(target, flags, bits)?;
        let is_named_pipe = matches!(open.kind, Kind::Pipe(_, Some(_)));
        Ok(self.me().files.add(open, 0, flags)? | u64::from(is_named_pipe) << 32)
    }

    pub(super) fn open_target(
        &mut self,
        target: Target,
        flags: u32,
        bits: u32,
    ) -> Result<Arc<Open>> {
        let writes = flags & O_ACCMODE != O_RDONLY;
        let kind = match target {
            Target::Volume(found) => return self.open_in_volume(&found, flags, bits),
            Target::Store(path) => Kind::Store(self.open_in_store(&path, flags)?),
            _ if flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL => return Err(EEXIST),
            Target::Directory(_) if writes => return Err(EISDIR),
            Target::Directory(path) => Kind::Directory(path),
            Target::Link(_) => return Err(ELOOP),
            _ if flags & O_DIRECTORY != 0 => return Err(ENOTDIR),
            Target::Device(Device::Terminal) if !self.server.terminal.is_typed[0] => {
                return Err(ENXIO);
            }
            Target::Device(device) => Kind::Device(device),
            Target::Text(_) if writes => return Err(EACCES),
            Target::Text(text) => Kind::Text(text),
            Target::Open(open) => match &open.kind {
                Kind::Pipe(ends, _) => {
                    Kind::Pipe(ends.pipe().ok_or(ENXIO)?.ends_again(flags), None)
                }
                Kind::Device(device) => Kind::Device(*device),
                _ => return Err(ENXIO),
            },
        };
        Ok(Open::new(self.server, kind, flags))
    }

    fn open_in_volume(&mut self, found: &Found, flags: u32, bits: u32) -> Result<Arc<Open>> {
        let volume = &self.server.volume;
        // Creating through a link to a device would make a file in the device's place.
        let linked = (flags & O_CREAT != 0).then(|| self.through_link(found)).flatten();
        let opened = if linked.is_some() {
            Err(ENOENT)
        } else {
            volume.open(ROOT, found.place(), flags & !O_CLOEXEC, bits)
        };
        let kind = match opened {
            Ok(opened) => {
                Kind::File(opened.handle, opened.status.node, opened.status.mode & S_IFMT)
            }
            Err(ENOENT) => {
                return self.open_target(
                    linked.or_else(|| self.through_link(found)).ok_or(ENOENT)?,
                    flags,
                    bits,
                );
            }
            Err(ENXIO) => {
                let status = volume.status(ROOT, found.place())?;
                match (status.mode & S_IFMT, DEVICES.iter().find(|it| it.2 == status.device)) {
                    (S_IFIFO, _) => self.open_named_pipe(status.node, flags)?,
                    (S_IFCHR, Some(device)) => {
                        return self.open_target(Target::Device(device.1), flags, bits);
                    }
                    _ => return Err(ENXIO),
                }
            }
            Err(errno) => return Err(errno),
        };
        Ok(Open::new(self.server, kind, flags))
    }

    pub(super) fn change_directory(&mut self, flags: u64) -> Result<u64> {
        self.me().directory = self.open_target(self.target(0, flags)?, O_PATH | O_DIRECTORY, 0)?;
        Ok(0)
    }

    pub(super) fn truncate(&mut self, length: u64) -> Result<u64> {
        let open = match self.numbers[1] {
            ABSENT => self.file(self.numbers[0])?,
            _ => self.open_target(self.target(0, 0)?, O_WRONLY | O_NONBLOCK, 0)?,
        };
        match &open.kind {
            Kind::File(handle, ..) => self.server.volume.set_size(ROOT, *handle, length).map(|_| 0),
            Kind::Store(file) if open.may(true) => file.resize(length).map(|()| 0),
            _ => Err(EINVAL),
        }
    }

    /// For a call that only the volume can serve.
    fn in_volume(&self, at: usize, flags: u64, otherwise: Errno) -> Result<Found> {
        if let Target::Volume(found) = self.target(at, flags)? { Ok(found) } else { Err(otherwise) }
    }

    pub(super) fn change_names(&mut self, op: Op) -> Result<()> {
        let ([_, _, third, fourth, fifth, _], umask) = (self.numbers, self.me().umask);
        let (volume, name) =
            (&self.server.volume, |at, otherwise| self.in_volume(at, NOT_FOLLOWING, otherwise));
        match (op, self.target(usize::from(op == Op::Symlink), NOT_FOLLOWING)) {
            (Op::Unlink, Ok(Target::Store(path))) => self.remove_from_store(&path),
            (Op::Rename, Ok(Target::Store(path))) => match self.target(2, NOT_FOLLOWING)? {
                Target::Store(to) if fifth == 0 => self.rename_in_store(&path, &to),
                _ => Err(EXDEV),
            },
            (Op::Make, _) => volume
                .make(ROOT, name(0, EEXIST)?.place(), third as u32 & !umask, fourth as u32 as u64)
                .map(drop),
            (Op::Symlink, _) => {
                volume.symlink(ROOT, name(1, EEXIST)?.place(), self.inputs[0]).map(drop)
            }
            (Op::Link, _) => {
                let kept = if fifth as u32 & AT_SYMLINK_FOLLOW != 0 { 0 } else { NOT_FOLLOWING };
                let from = self.in_volume(0, kept | fifth & u64::from(AT_EMPTY_PATH), EXDEV)?;
                volume.link(ROOT, from.place(), name(2, EEXIST)?.place()).map(drop)
            }
            (Op::Unlink, _) if third as u32 == AT_REMOVEDIR => {
                volume.remove_directory(ROOT, name(0, EPERM)?.place())
            }
            (Op::Unlink, _) if third as u32 == 0 => volume.unlink(ROOT, name(0, EPERM)?.place()),
            (Op::Rename, _) => {
                let how = *[Rename::Replace, Rename::NoReplace, Rename::Exchange]
                    .get(fifth as u32 as usize)
                    .ok_or(EINVAL)?;
                volume.rename(ROOT, name(0, EXDEV)?.place(), name(2, EXDEV)?.place(), how)
            }
            _ => Err(EINVAL),
        }
    }

    pub(super) fn change_status(&mut self, op: Op) -> Result<u64> {
        let ([_, _, third, fourth, fifth, _], none) = (self.numbers, Changes::default());
        let time = |[seconds, rest]: [i64; 2]| match u32::try_from(rest) {
            Ok(UTIME_NOW) => Ok(Some(Time::Now)),
            Ok(UTIME_OMIT) => Ok(None),
            Ok(0..1_000_000_000) => Ok(Some(Time::Nanoseconds(
                seconds.saturating_mul(1_000_000_000).saturating_add(rest),
            ))),
            _ => Err(EINVAL),
        };
        let (changes, flags) = match op {
            Op::ChangeMode => (Changes { mode: Some(third as u32 & 0o7777), ..none }, fourth),
            Op::ChangeOwner => {
                let [user, group] =
                    [third, fourth].map(|it| Some(it as u32).filter(|it| *it != u32::MAX));
                (Changes { owner: Some((user, group)), ..none }, fifth)
            }
            _ => {
                let [accessed, modified] =
                    if third == ABSENT { [[0, UTIME_NOW.into()]; 2] } else { self.input(2)? };
                (Changes { accessed: time(accessed)?, modified: time(modified)?, ..none }, fourth)
            }
        };
        self.server
            .volume
            .change(ROOT, self.in_volume(0, flags, EPERM)?.place(), &changes)
            .map(|_| 0)
    }

    pub(super) fn attribute(&mut self, sets: bool) -> Result<u64> {
        let [_, _, name, value, how, flags] = self.numbers;
        let (found, volume) = (self.in_volume(0, flags, EOPNOTSUPP)?, &self.server.volume);
        let bytes = match (sets, name, value) {
            (true, _, ABSENT) => {
                return volume.remove_attribute(ROOT, found.place(), self.inputs[2]).map(|()| 0);
            }
            (true, ..) => {
                let how = *[SetAttribute::Either, SetAttribute::Create, SetAttribute::Replace]
                    .get(how as u32 as usize)
                    .ok_or(EINVAL)?;
                return volume
                    .set_attribute(ROOT, found.place(), self.inputs[2], self.inputs[3], how)
                    .map(|()| 0);
            }
            (_, ABSENT, _) => volume.attributes(ROOT, found.place())?,
            _ => volume.attribute(ROOT, found.place(), self.inputs[2])?,
        };
        match value {
            0 | ABSENT => Ok(bytes.len() as u64),
            room if room < bytes.len() as u64 => Err(ERANGE),
            _ => self.give_bytes(3, &bytes),
        }
    }
}
