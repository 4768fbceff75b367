//! `Platform` on our kernel. What the engine takes for a file is an object: see `perdure_abi::store`.

mod file;
#[allow(unsafe_code)]
mod mapping;
mod tokens;

use file::open;
pub use file::{ObjectFile, open_as};
pub use tokens::Holder;

use super::{as_error, call, clock, cpu, process};
use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use perdure::{Error, ErrorKind, Medium, Result};
use perdure_abi::store::id_of;
use perdure_abi::{Description, Id, Label};
use perdure_engine::platform::{File, Mapping, Open, Platform, Tokens};
use perdure_format::files;

pub struct Kernel;

fn label(path: &str) -> Result<Label> {
    Label::new(path)
        .ok_or_else(|| Error::new(ErrorKind::InvalidInput, format!("{path} is no part of a store")))
}

impl Platform for Kernel {
    fn location(&self) -> String {
        "the NVDIMM".into()
    }

    fn medium(&self) -> Result<Medium> {
        Ok(Medium::Pmem)
    }

    fn make_directory(&self, _: &str) -> Result<()> {
        Ok(())
    }

    /// Only a part of the IDs is searched. Drafts need no listing: they end with their process.
    fn list(&self, directory: &str) -> Result<Vec<String>> {
        let volatile = Id::from_bits(1 << 127);
        let (after, before) = match directory {
            files::DRAFTS => return Ok(Vec::new()),
            files::OBJECTS => (Id::NONE, volatile),
            files::VOLATILE => (volatile, Id::numbered(0)),
            _ => (Id::BEFORE_NAMED, Id::numbered(0)),
        };
        let all = call::list(after, before).map_err(as_error)?;
        let paths = all.iter().filter(|it| it.owner == Id::STORE).map(|it| it.label.text());
        let places = paths.map(|path| path.split_once('/').unwrap_or(("", path)));
        Ok(places
            .filter(|(parent, name)| *parent == directory && !name.is_empty())
            .map(|it| it.1.into())
            .collect())
    }

    fn open(&self, path: &str, how: Open) -> Result<Box<dyn File>> {
        Ok(Box::new(open(path, how == Open::Create)?))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let id = open(from, false)?.0;
        if id != id_of(to) {
            let message = format!("on our kernel, {from} cannot become {to}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if to.starts_with(files::SNAPSHOTS) {
            // It keeps its ID, so this stands for it where listings look.
            let marker = Description {
                id: Id::of_name(to),
                owner: Id::STORE,
                tie: id,
                label: label(to)?,
                ..Description::data(0)
            };
            call::create(marker).map_err(as_error)?;
        }
        call::relabel(id, &label(to)?).and_then(|()| call::untie(id)).map_err(as_error)
    }

    fn remove(&self, path: &str) -> Result<()> {
        call::delete(open(path, false)?.0).map_err(as_error)
    }

    /// Every call on a persistent object is durable when it returns.
    fn sync_directory(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn sync_all_files(&self) -> Result<()> {
        Ok(())
    }

    fn anonymous(&self, length: usize) -> Result<Box<dyn Mapping>> {
        mapping::map_own(Id::NONE, length)
    }

    fn flush(&self, bytes: &[u8]) {
        cpu::flush(bytes);
    }

    fn write_through(&self, to: &mut [[u8; 8]], from: &[[u8; 8]]) {
        cpu::store_words(to, from);
        cpu::flush(to);
    }

    fn flush_shared(&self, bytes: &[AtomicU8]) {
        cpu::flush(bytes);
    }

    fn store_through(&self, to: &[AtomicU64], from: &[[u8; 8]]) {
        to.iter().zip(from).for_each(|(to, from)| to.store(u64::from_ne_bytes(*from), Relaxed));
        cpu::flush(to);
    }

    fn fence(&self) {
        cpu::fence();
    }

    fn tokens(&self, _writable: bool) -> Result<Box<dyn Tokens>> {
        Ok(Box::new(Holder::new()?))
    }

    fn now_ns(&self) -> u64 {
        clock::now_ns()
    }

    fn wall_clock_ns(&self) -> i64 {
        clock::wall_clock_ns() as i64
    }

    fn tick(&self) -> u64 {
        clock::now_ns() >> 22 << 22
    }

    fn pause(&self, duration_ns: u64) {
        if duration_ns == 0 { call::yield_now() } else { clock::sleep_ns(duration_ns) }
    }

    fn random(&self) -> Result<u128> {
        Ok(u128::from(cpu::random()) << 64 | u128::from(cpu::random()))
    }

    fn boot_id(&self) -> Result<u128> {
        Ok(bytemuck::cast(call::identify().boot))
    }

    fn process_id(&self) -> u64 {
        process::own().low
    }

    fn forks(&self) -> &'static AtomicU64 {
        static NEVER: AtomicU64 = AtomicU64::new(0);
        &NEVER
    }
}
