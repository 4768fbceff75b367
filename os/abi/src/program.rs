//! How a program's ELF file is laid out in a view. The kernel does so for the first, and the
//! runtime for the rest.

use crate::view::{self, ENTRY_BYTES, Entry, SLOT_BYTES, SLOTS};
use crate::{Id, PAGE_BYTES, Rights};
use alloc::vec::Vec;
use bytemuck::{Pod, Zeroable};
use elf::{ElfBytes, abi, endian::LittleEndian};

/// All of this lies in one slot.
pub const BASE: u64 = SLOT_BYTES;
/// The program's own view, which it edits there.
pub const VIEW: u64 = BASE + (768 << 20);
pub const VIEW_BYTES: u64 = 2 * SLOTS * ENTRY_BYTES;
/// Where a persistent program finds its data as it was in the file.
pub const PRISTINE: u64 = BASE + (512 << 20);
const MAX_IMAGE_BYTES: u64 = 256 << 20;
pub const STACK_BYTES: u64 = 8 << 20;
/// The stack ends here, and a [`Greeting`] and the arguments begin.
pub const GREETING: u64 = VIEW - (4 << 20);
pub const GREETING_BYTES: u64 = 2 << 20;
/// Entries from this number on are the program's to chain.
pub const FIRST_FREE_ENTRY: u64 = SLOTS + 16;

/// It is followed by the arguments, each with a zero after it.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Greeting {
    pub text: Id,
    /// It holds the data, the stack and this.
    pub memory: Id,
    pub data: u64,
    pub data_bytes: u64,
    pub is_persistent: u64,
    pub argument_bytes: u64,
}

pub struct Segment<'a> {
    pub address: u64,
    /// The rest, up to `memory_bytes`, is zeros.
    pub bytes: &'a [u8],
    pub memory_bytes: u64,
    pub rights: Rights,
}

impl Segment<'_> {
    pub fn pages(&self) -> core::ops::Range<u64> {
        let end = (self.address + self.memory_bytes).next_multiple_of(PAGE_BYTES);
        self.address / PAGE_BYTES * PAGE_BYTES..end
    }
}

pub const DYNAMIC: &str = "it is linked dynamically";

/// A static x86-64 executable.
pub struct Executable<'a> {
    pub file: ElfBytes<'a, LittleEndian>,
    pub segments: Vec<Segment<'a>>,
}

impl<'a> Executable<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, &'static str> {
        let file = ElfBytes::minimal_parse(bytes).map_err(|_| "it is not an ELF file")?;
        if file.ehdr.e_machine != abi::EM_X86_64 || file.ehdr.class != elf::file::Class::ELF64 {
            return Err("it is not for x86-64");
        }
        let mut segments = Vec::new();
        for header in file.segments().into_iter().flatten() {
            if header.p_type == abi::PT_INTERP {
                return Err(DYNAMIC);
            } else if header.p_type != abi::PT_LOAD || header.p_memsz == 0 {
                continue;
            }
            let bytes = file.segment_data(&header).map_err(|_| "it is cut short")?;
            if header.p_vaddr.saturating_add(header.p_memsz) > view::END
                || header.p_filesz > header.p_memsz
            {
                return Err("a segment of it is out of bounds");
            }
            let right = |flag, right| if header.p_flags & flag != 0 { right } else { Rights::NONE };
            let rights =
                Rights::READ | right(abi::PF_W, Rights::WRITE) | right(abi::PF_X, Rights::EXECUTE);
            segments.push(Segment {
                address: header.p_vaddr,
                bytes,
                memory_bytes: header.p_memsz,
                rights,
            });
        }
        if segments.is_empty() {
            Err("it has nothing to load")
        } else {
            Ok(Self { file, segments })
        }
    }
}

/// A program for our kernel. It is loaded as two objects, in both of which an offset is an address
/// less [`BASE`]: its *text*, which processes share, and its *memory*, which each has a copy of.
pub struct Layout<'a> {
    pub entry: u64,
    segments: Vec<Segment<'a>>,
}

/// The part of a layout that outlasts its file.
#[derive(Clone)]
pub struct Plan {
    pub entry: u64,
    parts: Vec<(core::ops::Range<u64>, Rights)>,
}

impl<'a> Layout<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, &'static str> {
        let Executable { file, segments } = Executable::parse(bytes)?;
        let fits =
            |it: &Segment<'_>| it.address >= BASE && it.pages().end <= BASE + MAX_IMAGE_BYTES;
        if segments.len() > 8 || !segments.iter().all(fits) {
            return Err("it was not built for this kernel: `cargo xtask program` does that");
        }
        Ok(Self { entry: file.ehdr.e_entry, segments })
    }

    /// The offsets and bytes of the text, or of the memory.
    pub fn contents(&self, of_memory: bool) -> impl Iterator<Item = (u64, &'a [u8])> {
        let chosen = move |it: &&Segment<'_>| it.rights.has(Rights::WRITE) == of_memory;
        self.segments.iter().filter(chosen).map(|it| (it.address - BASE, it.bytes))
    }

    pub fn plan(&self) -> Plan {
        let parts = self.segments.iter().map(|it| (it.pages(), it.rights)).collect();
        Plan { entry: self.entry, parts }
    }
}

impl Plan {
    /// The length of both objects.
    pub const OBJECT_BYTES: u64 = SLOT_BYTES;

    /// The entries of a new view, each with its offset there.
    pub fn entries(&self, [text, memory, view, pristine]: [Id; 4]) -> Vec<(u64, Entry)> {
        let part = |pages: core::ops::Range<u64>, object, rights| Entry {
            offset: pages.start - BASE,
            ..Entry::new(pages.start, pages.end - pages.start, object, rights)
        };
        let stack = GREETING - STACK_BYTES..GREETING + GREETING_BYTES;
        let mut entries = alloc::vec![part(stack, memory, Rights::READ_WRITE)];
        entries.extend(self.parts.iter().map(|(pages, rights)| {
            part(pages.clone(), if rights.has(Rights::WRITE) { memory } else { text }, *rights)
        }));
        entries.push(Entry::new(VIEW, VIEW_BYTES, view, Rights::READ_WRITE));
        if pristine != Id::NONE {
            entries.push(Entry::new(PRISTINE, MAX_IMAGE_BYTES, pristine, Rights::READ));
        }
        let count = entries.len() as u64;
        let number = |at| if at == 0 { BASE / SLOT_BYTES } else { SLOTS + at };
        let next = |at| if at + 1 == count { 0 } else { number(at + 1) };
        let chain = |(at, entry)| (number(at) * ENTRY_BYTES, Entry { next: next(at), ..entry });
        (0..).zip(entries).map(chain).collect()
    }

    /// What goes at [`GREETING`]. `None` if the arguments are too long, or hold a zero.
    pub fn greeting(
        &self,
        [text, memory]: [Id; 2],
        is_persistent: bool,
        arguments: &[&str],
    ) -> Option<Vec<u8>> {
        let data = || self.parts.iter().filter(|it| it.1.has(Rights::WRITE)).map(|it| &it.0);
        let start = data().map(|it| it.start).min().unwrap_or(BASE);
        let greeting = Greeting {
            text,
            memory,
            data: start,
            data_bytes: data().map(|it| it.end).max().unwrap_or(BASE) - start,
            is_persistent: is_persistent.into(),
            argument_bytes: arguments.iter().map(|it| it.len() as u64 + 1).sum(),
        };
        let mut bytes = Vec::from(bytemuck::bytes_of(&greeting));
        arguments.iter().for_each(|it| bytes.extend(it.bytes().chain([0])));
        let is_sound = !arguments.iter().any(|it| it.contains('\0'));
        (is_sound && bytes.len() as u64 <= GREETING_BYTES).then_some(bytes)
    }
}
