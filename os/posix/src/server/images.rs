//! Loading programs. Each is read once, into an object that its processes copy on write.

use super::open::{Kind, Open};
use super::paths::Target;
use super::{Owned, ROOT, Request};
use crate::errno::*;
use crate::wire::{self, Image};
use alloc::{format, sync::Arc, vec, vec::Vec};
use elf::abi::{ET_DYN, PT_LOAD};
use linux_raw_sys::general::*;
use perdure_fs::Status;
use perdure_runtime::kernel::abi::program::{DYNAMIC, Executable};
use perdure_runtime::kernel::abi::view::{self, SLOT_BYTES};
use perdure_runtime::kernel::abi::{Description, PAGE_BYTES, Rights};
use perdure_runtime::kernel::{call, process, view::FIRST_OWN_SLOT};

const KEPT_IMAGES: usize = 8;
const MAX_INTERPRETERS: usize = 4;
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Where a program goes that can lie anywhere.
const ANYWHERE: u64 = FIRST_OWN_SLOT * SLOT_BYTES;

pub struct Loaded {
    /// Of the file, when it was read.
    status: Status,
    image: Image,
    /// The start, end and protection of each.
    segments: Vec<[u64; 3]>,
    _object: Owned,
}

/// What a process is about to become.
pub struct Successor {
    pub loaded: Arc<Loaded>,
    /// The file, and its path.
    pub executable: (Arc<Open>, Vec<u8>),
    /// The first four lists of its welcome.
    pub lists: Vec<u8>,
}

impl Request<'_> {
    pub(super) fn successor(
        &mut self,
        descriptor: u64,
        given: &[u8],
        flags: u32,
    ) -> Result<Successor> {
        let given = if given.is_empty() && flags & AT_EMPTY_PATH != 0 {
            format!("/dev/fd/{}", descriptor as i32).into()
        } else {
            Vec::from(given)
        };
        let (mut path, mut descriptor, mut added) = (given.clone(), descriptor, Vec::new());
        for _ in 0..=MAX_INTERPRETERS {
            let Target::Volume(found) =
                self.find(descriptor, &path, flags & AT_SYMLINK_NOFOLLOW)?
            else {
                return Err(EACCES);
            };
            let (volume, mut start) = (&self.server.volume, [0; 256]);
            let status = volume.status(ROOT, found.place())?;
            if status.mode & S_IFMT != S_IFREG || status.mode & 0o111 == 0 {
                return Err(EACCES);
            }
            let opened = volume.open(ROOT, found.place(), O_RDONLY, 0)?;
            let file =
                Open::new(self.server, Kind::File(opened.handle, status.node, S_IFREG), O_RDONLY);
            volume.read(opened.handle, Some(0), &mut start)?;
            let Some(line) = start.strip_prefix(b"#!") else {
                let own = self.state.processes[&self.pid]
                    .executable
                    .as_ref()
                    .filter(|_| found.place().path.is_empty());
                let whole_path = own.map_or_else(
                    || volume.resolve(ROOT, found.place()).unwrap_or(path),
                    |it| it.1.clone(),
                );
                let (loaded, mut lists) = (self.load(opened.handle, opened.status)?, Vec::new());
                wire::put_list(&mut lists, &[loaded.image]);
                wire::put_list(&mut lists, &loaded.segments);
                [added, given].iter().for_each(|list| wire::put_list(&mut lists, list));
                return Ok(Successor { loaded, executable: (file, whole_path), lists });
            };
            let line = line
                .split(|byte| matches!(byte, b'\n' | 0))
                .next()
                .unwrap_or_default()
                .trim_ascii_start();
            let (interpreter, option) =
                line.split_at(line.iter().position(|it| b" \t".contains(it)).unwrap_or(line.len()));
            let script = if added.is_empty() { [&path[..], &[0]].concat() } else { added };
            let words = [interpreter, option.trim_ascii()].into_iter().filter(|it| !it.is_empty());
            added = words.flat_map(|word| [word, &[0]].concat()).chain(script).collect();
            (path, descriptor) = (
                Some(interpreter).filter(|it| !it.is_empty()).ok_or(ENOEXEC)?.into(),
                AT_FDCWD as u64,
            );
        }
        Err(ELOOP)
    }

    fn load(&mut self, handle: perdure_fs::Handle, status: Status) -> Result<Arc<Loaded>> {
        let key = |it: &Status| (it.node, it.size_bytes, it.modified_ns, it.changed_ns);
        let loaded = match self.state.images.iter().position(|it| key(&it.status) == key(&status)) {
            Some(at) => self.state.images.remove(at),
            None => Arc::new(self.read_image(handle, status)?),
        };
        self.state.images.insert(0, loaded.clone());
        self.state.images.truncate(KEPT_IMAGES);
        Ok(loaded)
    }

    fn read_image(&self, handle: perdure_fs::Handle, status: Status) -> Result<Loaded> {
        // It passes through this process's memory, whose exhaustion would end every other.
        let room_bytes = call::count(0).map_err(of_refusal)?.free_pages * PAGE_BYTES / 4;
        let mut start = [0; 4];
        self.server.volume.read(handle, Some(0), &mut start)?;
        if start != *b"\x7fELF" {
            return Err(ENOEXEC);
        } else if status.size_bytes > room_bytes.min(MAX_FILE_BYTES) {
            return Err(ENOMEM);
        }
        let mut bytes = vec![0; status.size_bytes as usize];
        self.server.volume.read(handle, Some(0), &mut bytes)?;
        let Executable { file, segments } = Executable::parse(&bytes)
            .map_err(|why| if why == DYNAMIC { ELIBACC } else { ENOEXEC })?;
        let shift = if file.ehdr.e_type == ET_DYN { ANYWHERE } else { 0 };
        let object =
            call::create(Description { tie: process::own(), ..Description::data(view::END) });
        let (object, mut placed) = (Owned(object.map_err(of_refusal)?), Vec::new());
        for segment in &segments {
            let (pages, rights) = (segment.pages(), segment.rights);
            let fits = if shift == 0 {
                pages.start >= 0x1_0000 && pages.end < SLOT_BYTES
            } else {
                pages.end < 64 * SLOT_BYTES
            };
            if !fits || segments.len() > 32 {
                return Err(ENOEXEC);
            }
            call::write(object.0, segment.address + shift, segment.bytes).map_err(of_refusal)?;
            let protection = PROT_READ
                | (u32::from(rights.has(Rights::WRITE)) * PROT_WRITE)
                | (u32::from(rights.has(Rights::EXECUTE)) * PROT_EXEC);
            placed.push([pages.start + shift, pages.end + shift, protection.into()]);
        }
        call::grant(object.0, self.server.context, Rights::READ).map_err(of_refusal)?;
        let mut loads = file.segments().into_iter().flatten().filter(|it| it.p_type == PT_LOAD);
        let within = loads.find(|it| file.ehdr.e_phoff.wrapping_sub(it.p_offset) < it.p_filesz);
        let headers = within
            .map_or(0, |it| (it.p_vaddr + shift).wrapping_add(file.ehdr.e_phoff - it.p_offset));
        let (entry, header_count) =
            (file.ehdr.e_entry.wrapping_add(shift), file.ehdr.e_phnum.into());
        let image = Image { object: object.0, entry, headers, header_count };
        Ok(Loaded { status, image, segments: placed, _object: object })
    }
}
