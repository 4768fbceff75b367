//! A volume as one process has it, and the making of a new one.

use crate::layout::{MAX_LANES, ROOT, Superblock, TAIL_START};
use crate::raw::state::{self, VOLATILE};
use crate::raw::{Area, log, member::Member, pins::Saved};
use crate::records::{INODE_TAG, Inode, node};
use crate::{BLOCK_BYTES, Errno, Node, Part, Result, mode};
use alloc::{string::String, sync::Arc, vec};
use bytemuck::Zeroable;
use core::sync::atomic::{AtomicU8, AtomicU64};
use core::{fmt, str::FromStr};
use perdure_engine::platform::{File, Platform};
use perdure_engine::{Medium, Region, Store};
use perdure_format::{ObjectId, files};
use spin::mutex::SpinMutex;

/// A volume's objects.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Parts {
    /// It bears the name, owns the other two, and holds the log of syncs.
    pub head: ObjectId,
    pub lines: ObjectId,
    pub blocks: ObjectId,
}

impl Parts {
    pub fn id(self, part: Part) -> ObjectId {
        match part {
            Part::Lines => self.lines,
            Part::Blocks => self.blocks,
        }
    }
}

impl fmt::Display for Parts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}-{}", self.head, self.lines, self.blocks)
    }
}

impl FromStr for Parts {
    type Err = Errno;

    fn from_str(text: &str) -> Result<Self> {
        let mut ids = text.splitn(3, '-').map(ObjectId::from_hex);
        let mut next = || ids.next().flatten().ok_or(Errno::INVAL);
        Ok(Self { head: next()?, lines: next()?, blocks: next()? })
    }
}

pub struct Volume {
    pub(crate) store: Arc<Store>,
    pub(crate) parts: Parts,
    pub(crate) medium: Medium,
    pub(crate) superblock: Superblock,
    pub(crate) state: Region,
    /// The object, or on disk its working copy.
    pub(crate) lines: Region,
    pub(crate) blocks: Region,
    pub(crate) member: Member,
    pub(crate) saved: SpinMutex<Saved>,
}

/// The stored lines and the volatile ones that there were at some moment.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lines<'v>([&'v [[AtomicU64; 8]]; 2]);

impl<'v> Lines<'v> {
    #[inline(always)]
    pub fn get(&self, number: u32) -> Option<&'v [AtomicU64; 8]> {
        self.0[usize::from(number & VOLATILE != 0)].get((number & !VOLATILE) as usize)
    }
}

/// Writes an empty volume into the files of its new head and lines. Its blocks need nothing.
pub fn format(
    store: &Store,
    [head, lines]: [&dyn File; 2],
    (uid, gid): (u32, u32),
    lanes: usize,
) -> perdure_engine::Result<()> {
    let (platform, lanes) = (store.platform(), lanes.clamp(1, MAX_LANES));
    let (superblock, now_ns) =
        (Superblock { seed: platform.random()? as u64, lanes }, platform.wall_clock_ns());
    let root = Inode {
        mode: (mode::DIRECTORY | 0o755) as u16,
        tag: INODE_TAG,
        links: 2,
        uid,
        gid,
        accessed_ns: now_ns,
        modified_ns: now_ns,
        changed_ns: now_ns,
        blocks: ROOT,
        ..Inode::zeroed()
    };
    lines.reserve(superblock.lines_end(1))?;
    lines.write_at(TAIL_START, &superblock.encode())?;
    lines.write_at(superblock.line_offset(ROOT) as u64, bytemuck::bytes_of(&root))?;
    if store.medium() == Medium::Disk {
        // A sync into space that is only reserved costs more than one that overwrites.
        head.write_at(TAIL_START, &vec![0; (log::usual_end(superblock) - TAIL_START) as usize])?;
    }
    Ok(())
}

impl Volume {
    pub fn parts(&self) -> Parts {
        self.parts
    }

    #[inline]
    pub fn root(&self) -> Node {
        node(ROOT, 0)
    }

    pub fn medium(&self) -> Medium {
        self.medium
    }

    /// The file that holds the blocks, from the store's directory.
    pub fn data_path(&self) -> String {
        files::object(self.parts.blocks)
    }

    /// The bytes of a [`Run`](crate::Run), where they lie.
    pub fn bytes(&self, data_offset: u64, length: usize) -> Result<&[AtomicU8]> {
        self.check_data(data_offset, length)?;
        Ok(self.blocks.bytes(data_offset as usize, length))
    }

    #[inline]
    pub(crate) fn platform(&self) -> &dyn Platform {
        self.store.platform()
    }

    #[inline]
    pub(crate) fn all_lines(&self) -> Lines<'_> {
        Lines([
            self.lines.lines(self.superblock.line_offset(0), self.count(Area::Lines) as usize),
            self.state.lines(state::volatile_offset(0), self.count(Area::Volatile) as usize),
        ])
    }

    pub(crate) fn line(&self, number: u32) -> Result<&[AtomicU64; 8]> {
        self.all_lines().get(number).ok_or(Errno::IO)
    }

    #[inline]
    pub(crate) fn check_data(&self, offset: u64, length: usize) -> Result<()> {
        let end = self.count(Area::Blocks).saturating_mul(BLOCK_BYTES).saturating_add(TAIL_START);
        let is_inside = offset >= TAIL_START
            && offset.saturating_add(length as u64) <= end.min(self.blocks.length() as u64);
        if is_inside { Ok(()) } else { Err(Errno::IO) }
    }
}
