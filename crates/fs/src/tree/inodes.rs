//! Inodes, from their making to their freeing.
//!
//! A file that has lost its last name, or its end, may be open, or have more blocks than one batch
//! can free. It is then listed as *untidy*, in the batch that made it so, and freed in steps by its
//! last user or by whoever comes after.

use super::{names::Named, users::Users};
use crate::layout::{GROUP, UNTIDY_ROOTS};
use crate::raw::{Area, Tx, state::VOLATILE};
use crate::records::{Children, File, INODE_TAG, Inode, LINKABLE, LISTED, Slot, TRIM};
use crate::{BLOCK_BYTES, Caller, Errno, Node, Result, Volume, mode};
use bytemuck::Zeroable;

/// Times are left as they are if they are this recent, so that those who work in one directory, or
/// write to one file, do not all have to change its inode.
const TIME_GRAIN_NS: i64 = 1_000_000;

/// The root of the table that lists an inode, and its slot there.
pub(crate) fn untidy_slot(line: u32) -> (u32, Slot) {
    let root = UNTIDY_ROOTS[(line / GROUP) as usize % UNTIDY_ROOTS.len()];
    (root, Slot { line, hash: line.wrapping_mul(0x9e37_79b1) })
}

impl File {
    #[inline]
    pub fn touch(&mut self, now_ns: i64) {
        let age_ns = now_ns.wrapping_sub(self.modified_ns);
        if !(0..TIME_GRAIN_NS).contains(&age_ns) || self.changed_ns < self.modified_ns {
            (self.modified_ns, self.changed_ns) = (now_ns, now_ns);
        }
    }
}

impl Tx<'_> {
    /// For a line that the volume says is an inode.
    #[inline(always)]
    pub fn file_at(&mut self, line: u32) -> Result<File> {
        let inode: Inode = self.get(line)?;
        let is_inode = inode.tag == INODE_TAG && line & VOLATILE == 0;
        if is_inode { Ok(File { line, inode }) } else { Err(Errno::IO) }
    }

    #[inline(always)]
    pub fn file(&mut self, node: Node) -> Result<File> {
        // Bitmaps can hold any bits.
        match self.file_at(node.0 as u32) {
            Ok(file) if file.node() == node && file.line % 64 > 2 => Ok(file),
            Ok(_) | Err(Errno::IO) => Err(Errno::NOENT),
            Err(errno) => Err(errno),
        }
    }

    #[inline]
    pub fn save(&mut self, file: &File) -> Result<()> {
        self.update(file.line, file.inode)
    }

    /// An inode with no name, yet to be saved.
    pub fn new_file(&mut self, caller: &Caller<'_>, parent: &File, mut bits: u32) -> Result<File> {
        let inherits_group = u32::from(parent.mode) & mode::SET_GID != 0;
        let gid = if inherits_group { parent.gid } else { caller.gid };
        if bits & mode::KIND == mode::DIRECTORY {
            bits = bits & !(mode::SET_UID | mode::SET_GID) | u32::from(parent.mode) & mode::SET_GID;
        } else if bits & 0o010 != 0 && caller.is_checked && !caller.may_keep_set_gid(gid) {
            bits &= !mode::SET_GID;
        }
        let now_ns = self.now_ns()?;
        let inode = Inode {
            mode: bits as u16,
            tag: INODE_TAG,
            generation: self.new_generation()?,
            uid: caller.uid,
            gid,
            accessed_ns: now_ns,
            modified_ns: now_ns,
            changed_ns: now_ns,
            ..Inode::zeroed()
        };
        Ok(File { line: self.allocate(Area::Lines)?, inode })
    }

    /// Frees what the file no longer needs, as far as there is room, and saves or frees its inode.
    pub fn settle(&mut self, file: &mut File) -> Result<()> {
        if file.links == 0 || file.has(TRIM) {
            let is_done = match self.users_of(file.line)? {
                None if file.links == 0 => {
                    if self.empty(file)? {
                        self.set_listed(file, false)?;
                        self.put(file.line, Inode::zeroed())?;
                        return self.free(Area::Lines, file.line);
                    }
                    false
                }
                _ if !file.has(TRIM) => true,
                Some((line, mut users)) if users.mappings != 0 => {
                    let [first, end] = users.uncleared;
                    if first < end {
                        users.uncleared[0] = self.zero(file, first.max(file.size)..end)?;
                        self.put(line, users)?;
                    }
                    users.is_mapped_and_clear()
                }
                users => {
                    if let Some((line, _)) = users.filter(|it| it.1.uncleared != [0; 2]) {
                        self.edit::<Users>(line)?.uncleared = [0; 2];
                    }
                    let is_done =
                        self.free_blocks(file, file.size.div_ceil(BLOCK_BYTES)..u64::MAX)?;
                    file.set(TRIM, !is_done);
                    is_done
                }
            };
            if !is_done {
                self.leftover = Some(file.node());
            }
        }
        self.set_listed(file, file.links == 0 || file.has(TRIM))?;
        self.save(file)
    }

    /// Says whether it is empty by now.
    fn empty(&mut self, file: &mut File) -> Result<bool> {
        // Half freed, it must not get a name.
        file.set(LINKABLE, false);
        match file.kind() {
            mode::REGULAR if !self.free_blocks(file, 0..u64::MAX)? => return Ok(false),
            mode::SYMLINK if file.content != 0 && self.has_room() => {
                self.free_text(file.content, file.size as usize)?;
                (file.content, file.size) = (0, 0);
            }
            mode::SYMLINK if file.content != 0 => return Ok(false),
            _ => {}
        }
        while file.attributes != 0 && self.has_room() {
            let slot = *self.scan(file.attributes, 0, 1)?.first().ok_or(Errno::IO)?;
            let named = Named { slot, name: self.get(slot.line)? };
            self.free_text(named.name.target, named.name.detail as usize)?;
            file.attributes = self.remove_name(file.attributes, &named)?;
        }
        Ok(file.attributes == 0)
    }

    fn set_listed(&mut self, file: &mut File, is_listed: bool) -> Result<()> {
        if file.has(LISTED) != is_listed {
            let (root, slot) = untidy_slot(file.line);
            let mut line: Children = self.get(root)?;
            line[0] = match is_listed {
                true => self.insert(line[0], slot, true)?,
                false => self.remove(line[0], slot)?,
            };
            self.update(root, line)?;
            file.set(LISTED, is_listed);
        }
        Ok(())
    }
}

impl Volume {
    /// Frees all that can be freed of one file.
    #[cold]
    pub(crate) fn tidy(&self, node: Node) -> Result<()> {
        let step = |tx: &mut Tx<'_>| match tx.file(node) {
            Ok(mut file) => tx.settle(&mut file).map(|()| tx.leftover.take().is_some()),
            Err(Errno::NOENT) => Ok(false),
            Err(errno) => Err(errno),
        };
        while self.run(step)? {}
        Ok(())
    }

    /// Finishes what processes that died, or a machine that stopped, left untidy.
    pub(crate) fn tidy_all(&self) -> Result<()> {
        for root in UNTIDY_ROOTS {
            let mut from = 0;
            loop {
                let next = self.run(|tx| {
                    let table = tx.get::<Children>(root)?[0];
                    let Some(&slot) = tx.scan(table, from, 1)?.first() else { return Ok(None) };
                    Ok(Some((slot.key(), tx.file_at(slot.line)?.node())))
                })?;
                let Some((key, node)) = next else { break };
                if key < from {
                    return Err(Errno::IO);
                }
                self.tidy(node)?;
                from = key + 1;
            }
        }
        Ok(())
    }
}
