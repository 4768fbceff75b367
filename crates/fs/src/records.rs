//! What a line can hold. Lines refer to each other by number, and 0 is none.
//!
//! Only an inode starts with a word whose fourth byte is [`INODE_TAG`], whatever users write. So a
//! [`Node`] whose line has been reused is never taken for a file.

use crate::{BLOCK_BYTES, Node, Status, mode};
use bytemuck::{Pod, Zeroable};

pub(crate) const INODE_TAG: u8 = 0xff;
/// Sixteen to this power is more blocks than the longest file has.
pub(crate) const MAX_HEIGHT: u32 = 13;

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Inode {
    pub mode: u16,
    /// The height of the block map in the low half, and flags in the high.
    pub shape: u8,
    pub tag: u8,
    pub generation: u32,
    pub links: u32,
    pub uid: u32,
    pub gid: u32,
    /// The block map of a file, the table of a directory or the text of a symbolic link.
    pub content: u32,
    /// For a directory, the line of its entry. For a device, its number.
    pub size: u64,
    pub accessed_ns: i64,
    pub modified_ns: i64,
    pub changed_ns: i64,
    /// For a directory, the line of its parent.
    pub blocks: u32,
    /// The table of its extended attributes.
    pub attributes: u32,
}

/// It is in a table of untidy inodes, since it has no name or is to be trimmed.
pub(crate) const LISTED: u8 = 0x10;
/// Its blocks past the end are to be freed, once nobody has it mapped.
pub(crate) const TRIM: u8 = 0x20;
/// It has never had a name, and may get one.
pub(crate) const LINKABLE: u8 = 0x40;

impl Inode {
    #[inline]
    pub fn kind(&self) -> u32 {
        u32::from(self.mode) & mode::KIND
    }

    #[inline]
    pub fn is_directory(&self) -> bool {
        self.kind() == mode::DIRECTORY
    }

    #[inline]
    pub fn height(&self) -> u32 {
        u32::from(self.shape & 15).min(MAX_HEIGHT)
    }

    #[inline]
    pub fn has(&self, flag: u8) -> bool {
        self.shape & flag != 0
    }

    #[inline]
    pub fn set(&mut self, flag: u8, is_set: bool) {
        self.shape = if is_set { self.shape | flag } else { self.shape & !flag };
    }
}

/// An inode, and where it lies.
#[derive(Clone, Copy)]
pub(crate) struct File {
    pub line: u32,
    pub inode: Inode,
}

impl core::ops::Deref for File {
    type Target = Inode;

    #[inline]
    fn deref(&self) -> &Inode {
        &self.inode
    }
}

impl core::ops::DerefMut for File {
    #[inline]
    fn deref_mut(&mut self) -> &mut Inode {
        &mut self.inode
    }
}

#[inline]
pub(crate) fn node(line: u32, generation: u32) -> Node {
    Node(u64::from(generation) << 32 | u64::from(line))
}

impl File {
    #[inline]
    pub fn node(&self) -> Node {
        node(self.line, self.generation)
    }

    #[inline]
    pub fn status(&self) -> Status {
        let (size_bytes, stored_bytes, device) = match self.kind() {
            mode::DIRECTORY => (BLOCK_BYTES, 0, 0),
            mode::CHARACTER | mode::BLOCK => (0, 0, self.size),
            _ => (self.size, u64::from(self.blocks) * BLOCK_BYTES, 0),
        };
        let Inode { links, uid, gid, accessed_ns, modified_ns, changed_ns, .. } = self.inode;
        let (node, mode) = (self.node(), self.mode.into());
        Status {
            node,
            mode,
            links,
            uid,
            gid,
            size_bytes,
            stored_bytes,
            device,
            accessed_ns,
            modified_ns,
            changed_ns,
        }
    }
}

pub(crate) const NAME_START_BYTES: usize = 50;

/// An entry of a directory, or an extended attribute.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Name {
    /// The text that holds the rest of a long name.
    pub rest: u32,
    /// An inode, or the text of an attribute's value.
    pub target: u32,
    /// The inode's generation, or the value's length.
    pub detail: u32,
    /// The top four bits of the inode's mode.
    pub kind: u8,
    pub length: u8,
    pub start: [u8; NAME_START_BYTES],
}

pub(crate) const TEXT_BYTES: usize = 60;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Text {
    pub next: u32,
    pub bytes: [u8; TEXT_BYTES],
}

/// A node of a block map or of a table.
pub(crate) type Children = [u32; 16];
/// In a table, marks a pointer to a node. Others lead to buckets.
pub(crate) const BRANCH: u32 = 1 << 31;
/// In a block map, marks a block that is taken, and reads as zeros whatever it holds.
pub(crate) const UNWRITTEN: u32 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Slot {
    pub line: u32,
    pub hash: u32,
}

impl Slot {
    /// The order of a table.
    #[inline]
    pub fn key(self) -> u64 {
        u64::from(self.hash) << 31 | u64::from(self.line & !BRANCH)
    }
}

pub(crate) type Bucket = [Slot; 8];
