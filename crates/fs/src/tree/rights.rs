//! Modes and owners, by Linux's rules. User 0 has every capability, and nobody else has any.

use crate::records::Inode;
use crate::{Caller, Errno, Result, mode};

pub(crate) const READ: u32 = 4;
pub(crate) const WRITE: u32 = 2;
pub(crate) const SEARCH: u32 = 1;

impl Caller<'_> {
    /// One whom nothing is refused, and whose `/` is the volume's.
    pub const fn trusted(uid: u32, gid: u32) -> Self {
        Self { uid, gid, groups: &[], is_checked: false, is_confined: true }
    }

    #[inline]
    pub(crate) fn is_privileged(&self) -> bool {
        self.uid == 0 || !self.is_checked
    }

    #[inline]
    pub(crate) fn is_in(&self, gid: u32) -> bool {
        self.gid == gid || self.groups.contains(&gid)
    }

    pub(crate) fn may_keep_set_gid(&self, gid: u32) -> bool {
        self.is_privileged() || self.is_in(gid)
    }

    pub(crate) fn must_own(&self, file: &Inode) -> Result<()> {
        if self.is_privileged() || self.uid == file.uid { Ok(()) } else { Err(Errno::PERM) }
    }

    #[inline(always)]
    pub(crate) fn may(&self, file: &Inode, wanted: u32) -> Result<()> {
        self.may_by(file.mode.into(), (file.uid, file.gid), wanted)
    }

    #[inline(always)]
    pub(crate) fn may_by(&self, bits: u32, (uid, gid): (u32, u32), wanted: u32) -> Result<()> {
        let granted = if self.is_privileged() {
            READ | WRITE
                | u32::from(
                    bits & mode::KIND == mode::DIRECTORY || bits & 0o111 != 0 || !self.is_checked,
                )
        } else if self.uid == uid {
            bits >> 6
        } else if self.is_in(gid) {
            bits >> 3
        } else {
            bits
        };
        if wanted & !granted & 7 == 0 { Ok(()) } else { Err(Errno::ACCES) }
    }

    #[inline]
    pub(crate) fn may_add_to(&self, directory: &Inode) -> Result<()> {
        if directory.links == 0 { Err(Errno::NOENT) } else { self.may(directory, WRITE | SEARCH) }
    }

    #[inline]
    pub(crate) fn may_remove(&self, directory: &Inode, file: &Inode) -> Result<()> {
        self.may(directory, WRITE | SEARCH)?;
        match u32::from(directory.mode) & mode::STICKY {
            0 => Ok(()),
            _ => self.must_own(file).or(self.must_own(directory)),
        }
    }

    /// The set-ID bits that a file loses when this caller changes its owner or contents.
    pub(crate) fn lost_bits(&self, file: &Inode) -> u16 {
        let keeps_group = file.mode & 0o010 == 0 && self.may_keep_set_gid(file.gid);
        file.mode & (mode::SET_UID | if keeps_group { 0 } else { mode::SET_GID }) as u16
    }

    #[inline]
    pub(crate) fn note_writing(&self, file: &mut Inode) {
        if self.uid != 0 && u32::from(file.mode) & (mode::SET_UID | mode::SET_GID) != 0 {
            file.mode &= !self.lost_bits(file);
        }
    }
}
