//! Who has an inode open. These lines are volatile, and change in the same batches as the rest.

use crate::raw::{Area, Tx, state::VOLATILE};
use crate::records::{Children, File};
use crate::{Errno, Handle, Result, open};
use bytemuck::{Pod, Zeroable};

/// The first line of the table of open inodes, and how many chains it has.
const TABLE: u32 = VOLATILE | 64;
const CHAINS: u32 = 256 * 16;
/// No other volatile record starts so.
pub(crate) const DESCRIPTION_TAG: u32 = 0xffff_ffff;
pub(crate) const HANDLE_LINE_BITS: u32 = 24;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Users {
    pub next: u32,
    pub inode: u32,
    pub handles: u32,
    /// How many of the handles stand for mappings.
    pub mappings: u32,
    /// The chain of its advisory locks.
    pub locks: u32,
    pub spare: [u32; 7],
    /// Bytes that were cut off while it was mapped, and are yet to be zeroed: the first, and the end.
    pub uncleared: [u64; 2],
}

impl Users {
    /// Whether the file keeps blocks past its end, and they are all zeros.
    pub fn is_mapped_and_clear(&self) -> bool {
        self.mappings != 0 && self.uncleared[0] >= self.uncleared[1]
    }
}

/// What a [`Handle`] stands for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Description {
    pub tag: u32,
    pub generation: u32,
    pub users: u32,
    pub inode: u32,
    pub flags: u32,
    pub is_mapping: u32,
    /// It is closed once nobody has this token.
    pub holder: u64,
    pub cursor: u64,
    spare: [u64; 3],
}

impl Description {
    #[inline]
    pub fn reads(&self) -> bool {
        self.flags & open::PATH == 0
            && matches!(self.flags & open::ACCESS, open::READ_ONLY | open::READ_WRITE)
    }

    #[inline]
    pub fn writes(&self) -> bool {
        self.flags & open::PATH == 0
            && matches!(self.flags & open::ACCESS, open::WRITE_ONLY | open::READ_WRITE)
    }
}

impl Handle {
    #[inline]
    pub(crate) fn new(line: u32, generation: u32) -> Self {
        Self(u64::from(generation) << HANDLE_LINE_BITS | u64::from(line & !VOLATILE))
    }

    #[inline]
    pub(crate) fn line(self) -> u32 {
        (self.0 as u32 % (1 << HANDLE_LINE_BITS)) | VOLATILE
    }
}

/// Inodes that lie together have their chains in one line.
#[inline]
fn chain_of(inode: u32) -> (u32, usize) {
    let chain = (inode / 2).wrapping_add(inode / (2 * CHAINS) * 149) % CHAINS;
    (TABLE + chain / 16, chain as usize % 16)
}

impl Tx<'_> {
    #[inline]
    pub fn users_of(&mut self, inode: u32) -> Result<Option<(u32, Users)>> {
        let (table, at) = chain_of(inode);
        let mut line = self.child(table, at)?;
        while line != 0 {
            let users: Users = self.get(line)?;
            if users.inode == inode {
                return Ok(Some((line, users)));
            }
            line = users.next;
        }
        Ok(None)
    }

    #[inline]
    pub fn description(&mut self, handle: Handle) -> Result<Description> {
        let line = handle.line();
        match self.get::<Description>(line) {
            Ok(it) if it.tag == DESCRIPTION_TAG && Handle::new(line, it.generation) == handle => {
                Ok(it)
            }
            Ok(_) | Err(Errno::IO) => Err(Errno::BADF),
            Err(errno) => Err(errno),
        }
    }

    pub fn new_handle(&mut self, file: &File, flags: u32, is_mapping: bool) -> Result<Handle> {
        let (users_line, mut users) = match self.users_of(file.line)? {
            Some(found) => found,
            None => {
                let (line, (table, at)) = (self.allocate(Area::Volatile)?, chain_of(file.line));
                let next = core::mem::replace(&mut self.edit::<Children>(table)?[at], line);
                (line, Users { next, inode: file.line, ..Users::zeroed() })
            }
        };
        users.handles = users.handles.wrapping_add(1);
        users.mappings = users.mappings.wrapping_add(is_mapping.into());
        self.put(users_line, users)?;
        let (line, generation) = (self.allocate(Area::Volatile)?, self.new_generation()?);
        let description = Description {
            tag: DESCRIPTION_TAG,
            generation,
            users: users_line,
            inode: file.line,
            flags,
            is_mapping: is_mapping.into(),
            holder: self.volume()?.token()?,
            ..Description::zeroed()
        };
        self.put(line, description).map(|()| Handle::new(line, generation))
    }

    /// Its locks must be gone, and all of the file's if it is the last.
    pub fn free_handle(&mut self, handle: Handle, description: &Description) -> Result<()> {
        self.put(handle.line(), Description::zeroed())?;
        self.free(Area::Volatile, handle.line())?;
        let mut users: Users = self.get(description.users)?;
        users.handles = users.handles.wrapping_sub(1);
        users.mappings = users.mappings.wrapping_sub(description.is_mapping);
        if users.handles != 0 {
            return self.put(description.users, users);
        }
        let (table, at) = chain_of(users.inode);
        let mut line = self.child(table, at)?;
        if line == description.users {
            self.edit::<Children>(table)?[at] = users.next;
        }
        while line != description.users {
            let earlier: Users = if line == 0 { Err(Errno::IO) } else { self.get(line) }?;
            if earlier.next == description.users {
                self.put(line, Users { next: users.next, ..earlier })?;
            }
            line = earlier.next;
        }
        self.free(Area::Volatile, description.users)
    }
}
