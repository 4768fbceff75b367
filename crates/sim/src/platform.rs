//! The calls that the engine makes.

use crate::Process;
use crate::buffer::{Buffer, FILE_LIMIT_BYTES};
use crate::durable::Awaits;
use crate::mapping::{Anonymous, Map};
use crate::world::{Node, Token, World, parent};
use perdure_engine::platform::{File, Mapping, Open, Platform, Sharing, Tokens};
use perdure_engine::{Error, ErrorKind, Medium, Result};
use perdure_format::files;
use std::sync::{
    MutexGuard,
    atomic::{AtomicU8, AtomicU64},
};
use std::{ops::Range, panic::Location};

const TICK_NS: u64 = 4_000_000;
/// Only waiting takes time, and this is several default time-outs.
const LIFE_NS: u64 = 200_000_000_000;

struct OpenFile {
    process: Process,
    inode: usize,
    is_writable: bool,
}

struct Holder {
    process: Process,
    id: u64,
    is_writable: bool,
}

fn permit(is_allowed: bool) -> Result<()> {
    if is_allowed { Ok(()) } else { Err(Error::new(ErrorKind::PermissionDenied, "read-only")) }
}

fn within_limit(length: u64) -> Result<usize> {
    let fits = length <= FILE_LIMIT_BYTES as u64;
    fits.then_some(length as usize).ok_or_else(|| Error::new(ErrorKind::NoSpace, "file too large"))
}

impl Process {
    fn change(&self) -> Result<MutexGuard<'_, World>> {
        permit(self.may_write).and_then(|()| self.call())
    }

    #[track_caller]
    fn sync(&self, pick: impl FnOnce(&World) -> Range<usize>) -> Result<()> {
        let (mut world, outcome) = self.attempt()?;
        let inodes = pick(&world);
        if outcome.is_err() {
            let tracked = world.inodes[inodes].iter_mut().filter_map(|it| it.durable.as_mut());
            tracked.for_each(|durable| durable.fail_sync());
        } else if world.reach(Location::caller()) {
            world.settle(inodes, Awaits::Sync);
        }
        outcome
    }

    #[track_caller]
    fn flush_range(&self, address: *const u8, length: usize) {
        let Some(mut world) = self.enter() else { return };
        if !world.reach(Location::caller()) || length == 0 {
            return;
        }
        let mut inodes = world.inodes.iter_mut();
        let inode = inodes.find(|inode| inode.visible.bytes().as_ptr_range().contains(&address));
        let inode = inode.expect("what is flushed lies in a shared mapping");
        let start = address.addr() - inode.visible.base().addr().get();
        assert!(start + length <= inode.length(), "a flush passes the end of its file");
        if let Some(durable) = &mut inode.durable {
            durable.flush(start..start + length, self.id);
        }
    }

    /// The clock runs for the dead too, so that their waits end.
    fn advance_clock(&self, duration_ns: u64) -> u64 {
        let mut world = self.enter().unwrap_or_else(|| self.machine.world());
        world.now_ns += duration_ns;
        assert!(world.now_ns < LIFE_NS || std::thread::panicking(), "a process waits for ever");
        world.now_ns
    }
}

impl Platform for Process {
    fn location(&self) -> String {
        "the simulated directory".into()
    }

    fn medium(&self) -> Result<Medium> {
        Ok(self.call()?.medium)
    }

    fn make_directory(&self, path: &str) -> Result<()> {
        let mut world = self.change()?;
        if world.check_directory(path).is_err() {
            world.set_name(path, Some(Node::Directory));
        }
        Ok(())
    }

    fn list(&self, directory: &str) -> Result<Vec<String>> {
        let world = self.call()?;
        world.check_directory(directory)?;
        let inside = world.names.keys().filter(|path| parent(path) == directory);
        Ok(inside.map(|path| path[directory.len()..].trim_start_matches('/').into()).collect())
    }

    fn open(&self, path: &str, how: Open) -> Result<Box<dyn File>> {
        let is_writable = how != Open::Read;
        let mut world = if is_writable { self.change() } else { self.call() }?;
        if how == Open::Create && !world.names.contains_key(path) {
            world.check_directory(parent(path))?;
            let inode = world.add_inode(path, &Default::default());
            world.set_name(path, Some(Node::File(inode)));
        }
        Ok(Box::new(OpenFile { process: self.clone(), inode: world.file(path)?, is_writable }))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let mut world = self.change()?;
        let inode = world.file(from)?;
        world.check_directory(parent(to))?;
        world.set_name(from, None);
        world.set_name(to, Some(Node::File(inode)));
        Ok(())
    }

    fn remove(&self, path: &str) -> Result<()> {
        let mut world = self.change()?;
        world.file(path)?;
        world.set_name(path, None);
        Ok(())
    }

    fn sync_directory(&self, path: &str) -> Result<()> {
        let mut world = self.call()?;
        world.check_directory(path)?;
        if world.reach(Location::caller()) {
            world.sync_directory(path);
        }
        Ok(())
    }

    fn sync_all_files(&self) -> Result<()> {
        self.sync(|world| 0..world.inodes.len())
    }

    fn write_through(&self, to: &mut [[u8; 8]], from: &[[u8; 8]]) {
        to.copy_from_slice(from);
        self.flush(to.as_flattened());
    }

    fn flush(&self, bytes: &[u8]) {
        self.flush_range(bytes.as_ptr(), bytes.len());
    }

    fn flush_shared(&self, bytes: &[AtomicU8]) {
        self.flush_range(bytes.as_ptr().cast(), bytes.len());
    }

    fn store_through(&self, to: &[AtomicU64], from: &[[u8; 8]]) {
        for (to, word) in to.iter().zip(from) {
            to.store(u64::from_ne_bytes(*word), std::sync::atomic::Ordering::Relaxed);
        }
        self.flush_range(to.as_ptr().cast(), size_of_val(to));
    }

    fn fence(&self) {
        if let Some(mut world) = self.enter()
            && world.reach(Location::caller())
        {
            let inodes = 0..world.inodes.len();
            world.settle(inodes, Awaits::FenceBy(self.id));
        }
    }

    fn tokens(&self, is_writable: bool) -> Result<Box<dyn Tokens>> {
        let mut world = if is_writable { self.change() } else { self.call() }?;
        world.file(files::CONTROL)?;
        world.token_holders += 1;
        Ok(Box::new(Holder { process: self.clone(), id: world.token_holders, is_writable }))
    }

    fn now_ns(&self) -> u64 {
        self.advance_clock(1000)
    }

    fn anonymous(&self, length: usize) -> Result<Box<dyn Mapping>> {
        drop(self.call()?);
        Ok(Box::new(Anonymous(Buffer::new(&vec![0; length]))))
    }

    fn tick(&self) -> u64 {
        self.advance_clock(0) / TICK_NS * TICK_NS
    }

    fn pause(&self, duration_ns: u64) {
        self.machine.switch.inspect(|switch| switch(true));
        self.advance_clock(duration_ns.max(10_000));
    }

    fn random(&self) -> Result<u128> {
        Ok(self.call()?.random.u128(..))
    }

    fn boot_id(&self) -> Result<u128> {
        Ok(self.call()?.boot.into())
    }

    fn process_id(&self) -> u64 {
        self.id as u64 + 1
    }

    fn forks(&self) -> &'static AtomicU64 {
        static NEVER: AtomicU64 = AtomicU64::new(0);
        &NEVER
    }
}

impl OpenFile {
    fn set_length(&self, choose: impl FnOnce(u64) -> u64) -> Result<()> {
        permit(self.is_writable)?;
        let world = &mut *self.process.call()?;
        let inode = &mut world.inodes[self.inode];
        let length = within_limit(choose(inode.length() as u64))?;
        world.has_changed |= length != inode.length();
        inode.set_length(length);
        Ok(())
    }
}

impl File for OpenFile {
    fn length(&self) -> Result<u64> {
        Ok(self.process.call()?.inodes[self.inode].length() as u64)
    }

    fn reserve(&self, length: u64) -> Result<()> {
        self.set_length(|old| old.max(length))
    }

    fn truncate(&self, length: u64) -> Result<()> {
        self.set_length(|_| length)
    }

    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        let world = self.process.call()?;
        let rest = world.inodes[self.inode].visible.bytes().get(offset as usize..).unwrap_or(&[]);
        let count = rest.len().min(out.len());
        out[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        permit(self.is_writable)?;
        within_limit(offset + bytes.len() as u64)?;
        let (mut world, outcome) = self.process.attempt()?;
        let count = match &outcome {
            Ok(()) => bytes.len(),
            Err(error) if error.kind() == ErrorKind::Io => bytes.len() / 16 * 8,
            Err(_) => 0,
        };
        if count != 0 {
            world.inodes[self.inode].write(offset as usize, &bytes[..count]);
            world.has_changed = true;
        }
        outcome
    }

    fn sync(&self) -> Result<()> {
        self.process.sync(|_| self.inode..self.inode + 1)
    }

    fn map(&self, length: usize, sharing: Sharing) -> Result<Box<dyn Mapping>> {
        permit(self.is_writable || sharing != Sharing::Shared)?;
        let mut world = self.process.call()?;
        Ok(Box::new(Map::new(&self.process, &mut world, self.inode, length, sharing)))
    }
}

impl Holder {
    fn others<'w>(&self, world: &'w World, number: u64) -> impl Iterator<Item = &'w Token> {
        world.tokens.iter().filter(move |token| token.number == number && token.holder != self.id)
    }

    fn let_go(&self, world: &mut World, number: u64) {
        world.tokens.retain(|token| (token.number, token.holder) != (number, self.id));
    }
}

impl Tokens for Holder {
    fn try_take(&self, number: u64, is_exclusive: bool) -> Result<bool> {
        permit(self.is_writable || !is_exclusive)?;
        let mut world = self.process.call()?;
        if self.others(&world, number).any(|other| is_exclusive || other.is_exclusive) {
            return Ok(false);
        }
        self.let_go(&mut world, number);
        world.tokens.push(Token {
            number,
            holder: self.id,
            process: self.process.id,
            is_exclusive,
        });
        Ok(true)
    }

    fn release(&self, number: u64) -> Result<()> {
        self.process.call().map(|mut world| self.let_go(&mut world, number))
    }

    fn is_taken(&self, number: u64) -> Result<bool> {
        self.process.call().map(|world| self.others(&world, number).next().is_some())
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        if let Some(mut world) = self.process.enter() {
            world.tokens.retain(|token| token.holder != self.id);
        }
    }
}
