//! A volume as it was at one moment.

mod check;
mod export;

use crate::layout::*;
use crate::raw::attach::{read_superblock, take_opening};
use crate::raw::state::GATE;
use crate::raw::{Area, Tx, log};
use crate::records::node;
use crate::{BLOCK_BYTES, Caller, Entry, Errno, Node, Parts, Place, Status, Volume};
use alloc::{boxed::Box, collections::BTreeMap, vec, vec::Vec};
use core::cell::{Cell, RefCell};
use core::sync::atomic::Ordering::SeqCst;
use perdure_engine::platform::{File, Tokens};
use perdure_engine::{Error, ErrorKind, RawPin, Result, Store};

/// 1 GiB of lines.
const KEPT_GROUPS: usize = 1 << 15;

/// The two objects of a volume that hold anything once its logs are applied.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Part {
    Lines,
    Blocks,
}

impl Part {
    pub const ALL: [Self; 2] = [Self::Lines, Self::Blocks];
}

enum Origin {
    Pinned(Volume, RawPin),
    /// Its gate is closed for as long as the image lasts.
    Halted(Volume),
    AtRest {
        files: [Box<dyn File>; 2],
        /// What the logs have that the object may lack.
        patches: BTreeMap<u32, Line>,
        _opening: Option<Box<dyn Tokens>>,
    },
    /// All its lines have been read, and its blocks cannot be.
    Released,
}

pub struct Image {
    pub(crate) superblock: Superblock,
    parts: Parts,
    origin: Origin,
    blocks: u64,
    /// The groups of lines that have been read.
    groups: RefCell<Vec<Option<Box<[Line]>>>>,
    loads: Cell<usize>,
}

impl Drop for Origin {
    fn drop(&mut self) {
        if let Self::Halted(volume) = self {
            volume.state.word(GATE).store(0, SeqCst);
        }
    }
}

impl Image {
    fn of(volume: Volume, origin: impl FnOnce(Volume) -> Origin) -> Self {
        let groups = RefCell::new(vec![None; volume.groups(Area::Lines) as usize]);
        let (superblock, parts, blocks) =
            (volume.superblock, volume.parts, volume.count(Area::Blocks));
        Self { superblock, parts, blocks, groups, loads: Cell::new(0), origin: origin(volume) }
    }

    /// As a snapshot has it. Writers go on.
    pub fn pinned(volume: Volume, pin: RawPin) -> Result<Self> {
        volume.learn_of_pins()?;
        Ok(Self::of(volume, |volume| Origin::Pinned(volume, pin)))
    }

    /// As it is now. Writers wait until it is dropped.
    pub fn halted(volume: Volume) -> Result<Self> {
        core::mem::forget(volume.close_gate()?);
        Ok(Self::of(volume, Origin::Halted))
    }

    /// As its objects have it, for those who cannot attach. It changes nothing.
    pub fn at_rest(store: &Store, parts: Parts, files: [Box<dyn File>; 3]) -> Result<Self> {
        let opening = match (!store.is_served()).then(|| take_opening(store, parts, false)) {
            // A copy of a store need have no control file.
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => None,
            taken => taken.transpose()?,
        };
        if opening.as_ref().map_or(Ok(false), |it| it.is_taken(parts.attached_token()))? {
            let message = "the volume is in use, and only those who may write to the store can \
                           read it meanwhile";
            return Err(Error::new(ErrorKind::PermissionDenied, message));
        }
        let [head, lines, blocks] = files;
        let (superblock, mut patches) = (read_superblock(parts, &*lines)?, BTreeMap::new());
        log::replay(&*head, &*lines, superblock, |batch| {
            patches.extend(batch.numbers.into_iter().zip(batch.lines));
            Ok(())
        })?;
        let logged = patches.last_key_value().map_or(0, |(line, _)| u64::from(line / GROUP) + 1);
        let groups = superblock.groups_in(lines.length()?).max(logged);
        Ok(Self {
            superblock,
            parts,
            blocks: blocks_in(blocks.length()?, groups),
            groups: RefCell::new(vec![None; groups as usize]),
            loads: Cell::new(0),
            origin: Origin::AtRest { files: [lines, blocks], patches, _opening: opening },
        })
    }

    /// Lets any writers go on. From then on its blocks may be out of reach.
    pub fn release(&mut self) -> Result<()> {
        if !matches!(self.origin, Origin::Halted(_)) {
            return Ok(());
        }
        (0..self.line_groups()).try_for_each(|group| self.load_line(group * GROUP).map(drop))?;
        self.origin = Origin::Released;
        Ok(())
    }

    fn line_groups(&self) -> u32 {
        self.groups.borrow().len() as u32
    }

    /// Whole chunks of 4 KiB.
    fn read(&self, part: Part, offset: u64, out: &mut [u8]) -> Result<()> {
        let first = offset / BLOCK_BYTES;
        match &self.origin {
            Origin::Pinned(volume, _) | Origin::Halted(volume) => {
                let region = if part == Part::Lines { &volume.lines } else { &volume.blocks };
                if offset as usize + out.len() > region.length() {
                    let message = "the volume has outgrown this process's address space";
                    return Err(Error::new(ErrorKind::TooLarge, message));
                }
                volume.read_chunks(part, first, out);
            }
            Origin::AtRest { files, .. } => {
                let count = files[part as usize].read_at(offset, out)?;
                out[count..].fill(0);
            }
            Origin::Released => return Err(Errno::STALE.into()),
        }
        match &self.origin {
            Origin::Pinned(volume, pin) => {
                volume.store.roll_back(*pin, self.parts.id(part), first, out)
            }
            _ => Ok(()),
        }
    }

    fn read_group(&self, group: u32) -> Result<Box<[Line]>> {
        let (mut lines, first) = (vec![[0; 8]; GROUP as usize], group * GROUP);
        let offset = self.superblock.line_offset(first) as u64;
        self.read(Part::Lines, offset, bytemuck::cast_slice_mut(&mut lines))?;
        if let Origin::AtRest { patches, .. } = &self.origin {
            for (number, line) in patches.range(first..first + GROUP) {
                lines[(number - first) as usize] = *line;
            }
        }
        Ok(lines.into())
    }

    fn load_line(&self, number: u32) -> Result<Line> {
        let groups = &mut *self.groups.borrow_mut();
        // Only a halted volume must be kept whole, and that one is the user's own.
        if self.loads.get() >= KEPT_GROUPS
            && !matches!(self.origin, Origin::Halted(_) | Origin::Released)
        {
            groups.fill(None);
            self.loads.set(0);
        }
        let group =
            groups.get_mut((number / GROUP) as usize).ok_or_else(|| self.points_outside())?;
        let lines = match group {
            Some(lines) => lines,
            None => {
                self.loads.update(|count| count + 1);
                group.insert(self.read_group(number / GROUP)?)
            }
        };
        Ok(lines[(number % GROUP) as usize])
    }

    fn points_outside(&self) -> Error {
        Error::damaged(self.parts.head, "it points past the end of its files")
    }

    pub(crate) fn line(&self, number: u32) -> crate::Result<Line> {
        Ok(self.load_line(number)?)
    }

    pub(crate) fn read_blocks(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let (start, end) = (offset / BLOCK_BYTES * BLOCK_BYTES, offset + out.len() as u64);
        if end > TAIL_START + self.blocks * BLOCK_BYTES {
            return Err(self.points_outside());
        }
        let mut whole = vec![0; (end.next_multiple_of(BLOCK_BYTES) - start) as usize];
        self.read(Part::Blocks, start, &mut whole)?;
        out.copy_from_slice(&whole[(offset - start) as usize..][..out.len()]);
        Ok(())
    }

    pub fn root(&self) -> Node {
        node(ROOT, 0)
    }

    pub fn status(&self, caller: &Caller<'_>, place: Place<'_>) -> crate::Result<Status> {
        Ok(Tx::of_image(self).look_up(caller, place)?.status())
    }

    pub fn read_link(&self, caller: &Caller<'_>, place: Place<'_>) -> crate::Result<Vec<u8>> {
        Tx::of_image(self).read_link(caller, place)
    }

    pub fn list(&self, node: Node, each: impl FnMut(Entry<'_>) -> bool) -> crate::Result<()> {
        crate::calls::list(0, |cookie| Tx::of_image(self).entries(node, cookie), each)
    }

    /// It may read less than there is.
    pub fn read_at(&self, node: Node, offset: u64, out: &mut [u8]) -> crate::Result<usize> {
        let mut tx = Tx::of_image(self);
        tx.file(node).and_then(|file| tx.read_file(&file, offset, out))
    }
}
