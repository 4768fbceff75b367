//! Attaching to a volume. The first to do so after a restart recovers it.

use super::state::{self, *};
use super::{Area, line, log, member::Member};
use crate::layout::*;
use crate::{BLOCK_BYTES, Parts, Volume};
use alloc::{boxed::Box, format, sync::Arc};
use core::sync::atomic::Ordering::SeqCst;
use perdure_engine::platform::{File, Open, Platform, Tokens};
use perdure_engine::{Error, ErrorKind, Medium, Region, Result, Store};
use perdure_format::{MAX_OBJECT_BYTES, files};

/// The room to grow that a process with a limit on its address space gets.
const SMALL_WINDOW_BYTES: u64 = 256 << 20;

pub(crate) fn read_superblock(parts: Parts, lines: &dyn File) -> Result<Superblock> {
    let mut bytes = [0; 32];
    lines.read_at(TAIL_START, &mut bytes)?;
    Superblock::decode(&bytes).ok_or_else(|| Error::damaged(parts.head, "its superblock is broken"))
}

pub(crate) fn take_opening(
    store: &Store,
    parts: Parts,
    exclusive: bool,
) -> Result<Box<dyn Tokens>> {
    let platform = store.platform();
    let (tokens, start_ns) = (platform.tokens(exclusive)?, platform.now_ns());
    while !tokens.try_take(parts.opening_token(), exclusive)? {
        if platform.now_ns() - start_ns > store.settings().timeout_ns {
            let message = "another process is still opening or reading the volume: let it finish";
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        platform.pause(50_000);
    }
    Ok(tokens)
}

fn map(file: &dyn File, most_bytes: u64) -> Result<Region> {
    Region::map(file, most_bytes as usize).or_else(|_| {
        let window_bytes = file.length()? * 3 / 2 + SMALL_WINDOW_BYTES;
        Region::map(file, window_bytes.min(most_bytes) as usize)
    })
}

struct Files {
    head: Box<dyn File>,
    object: Box<dyn File>,
    blocks: Box<dyn File>,
    state: Box<dyn File>,
    /// On disk.
    working_copy: Option<Box<dyn File>>,
    superblock: Superblock,
}

impl Files {
    fn lines(&self) -> &dyn File {
        self.working_copy.as_deref().unwrap_or(&*self.object)
    }

    /// The words that the state starts with, if it is whole and its files are as long as it says.
    fn header(&self) -> Result<Option<[u64; 32]>> {
        let mut header = [0; 32];
        self.state.read_at(0, bytemuck::bytes_of_mut(&mut header))?;
        let [groups, blocks, volatile] =
            [LINE_GROUPS, BLOCKS, VOLATILE_GROUPS].map(|at| header[at / 8]);
        let is_whole = header[READY / 8] == self.ready_mark()
            && (1..=MAX_LINE_GROUPS).contains(&groups)
            && (1..=MAX_VOLATILE_GROUPS).contains(&volatile)
            && self.state.length()? >= state::length(volatile)
            && self.lines().length()? >= self.superblock.lines_end(groups)
            && blocks_in(self.blocks.length()?, groups) >= blocks;
        Ok(is_whole.then_some(header))
    }

    /// Why there is no [`header`](Self::header), though others are attached.
    fn explain_header(&self, parts: Parts) -> Result<Error> {
        let mut mark = [0; 8];
        self.state.read_at(READY as u64, &mut mark)?;
        if READY_IN_OTHER_LAYOUTS.contains(&u64::from_le_bytes(mark)) {
            let message = "another release of Perdure is using the volume, and the two cannot \
                           share it: end what uses it, or use that release";
            return Ok(Error::new(ErrorKind::Unsupported, message));
        }
        let what = "its files were cut short or removed while in use: end what uses it";
        Ok(Error::damaged(parts.head, what))
    }

    fn ready_mark(&self) -> u64 {
        if self.working_copy.is_some() { READY_ON_DISK } else { READY_IN_PLACE }
    }

    /// Recovers the objects, and makes the state anew, all but its mark of readiness.
    fn start_afresh(&self, platform: &dyn Platform) -> Result<()> {
        let Self { head, object, superblock, .. } = self;
        self.state.truncate(0)?;
        // Commits read the store's epoch there, and no session need have made room for it.
        platform.open(files::CONTROL, Open::Write)?.reserve(BLOCK_BYTES)?;
        log::recover(platform, &**head, &**object, *superblock)?;
        let groups = superblock.groups_in(object.length()?);
        if let Some(copy) = &self.working_copy {
            head.reserve(log::capacity(*superblock, groups))?;
            copy.truncate(0)?;
            copy.copy_from(&**object, superblock.lines_end(groups))?;
        }
        self.state.reserve(state::length(1))?;
        let blocks = blocks_in(self.blocks.length()?, groups);
        let words = [
            (LINE_GROUPS, groups),
            (BLOCKS, blocks),
            (VOLATILE_GROUPS, 1),
            (PIN_EPOCH, u64::MAX),
            (LOG_END, log::FIRST_RECORD),
        ];
        words.iter().try_for_each(|(at, word)| self.state.write_at(*at as u64, &word.to_le_bytes()))
    }
}

impl Volume {
    /// An error unless this process can attach to the store's volumes.
    pub fn check_store(store: &Store) -> Result<()> {
        if store.is_direct() {
            return Ok(());
        }
        let message = format!(
            "a volume is for those who may write to its store's directory, with no daemon between: \
             open {} as such a user, or use a mount of the volume",
            store.platform().location()
        );
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }

    pub fn attach(store: Arc<Store>, parts: Parts) -> Result<Self> {
        Self::check_store(&store)?;
        let (platform, medium) = (store.platform(), store.medium());
        let opening = take_opening(&store, parts, true)?;
        let open = |id| platform.open(&files::object(id), Open::Write);
        // Tools that copy a store may leave out its empty directories.
        let companion = |id| {
            let open = || platform.open(&files::companion(id), Open::Create);
            open().or_else(|_| platform.make_directory(files::VOLATILE).and_then(|()| open()))
        };
        let (head, object, blocks) = (open(parts.head)?, open(parts.lines)?, open(parts.blocks)?);
        let files = Files {
            superblock: read_superblock(parts, &*object)?,
            head,
            object,
            blocks,
            state: companion(parts.head)?,
            working_copy: (medium == Medium::Disk).then(|| companion(parts.lines)).transpose()?,
        };
        let (header, mut boot) = (files.header()?, None);
        // While anybody is attached, the machine cannot have restarted.
        if !opening.is_taken(parts.attached_token())? {
            // A disk that was pulled out and mounted again has lost writes too.
            let now: [u64; 2] = bytemuck::cast(platform.boot_id()? ^ platform.mount_id()?);
            if !header.is_some_and(|it| it[BOOT / 8..][..2] == now && it[FAILED / 8] == 0) {
                files.start_afresh(platform)?;
                boot = Some(now);
            }
        } else if header.is_none() {
            return Err(files.explain_header(parts)?);
        }
        let volume = Self {
            state: map(&*files.state, state::length(MAX_VOLATILE_GROUPS))?,
            lines: map(files.lines(), files.superblock.lines_end(MAX_LINE_GROUPS))?,
            blocks: map(&*files.blocks, MAX_OBJECT_BYTES - BLOCK_BYTES)?,
            superblock: files.superblock,
            member: Member::new(platform),
            saved: Default::default(),
            medium,
            parts,
            store,
        };
        volume.join()?;
        if let Some(boot) = boot {
            volume.finish_state(boot, files.ready_mark())?;
            drop(opening);
            // Files that were open when the machine stopped. Damage here is for `check` to report.
            let _ = volume.reap();
        }
        Ok(volume)
    }

    fn finish_state(&self, boot: [u64; 2], mark: u64) -> Result<()> {
        for lane in 0..self.superblock.lanes {
            state::lane(&self.state, lane).serial.store(self.platform().random()? as u64, SeqCst);
        }
        if self.medium == Medium::Disk {
            for bitmap in (0..self.groups(Area::Blocks)).map(block_bitmap) {
                line::store(self.line(bitmap + 1)?, line::load(self.line(bitmap)?));
            }
        }
        for (at, word) in [(BOOT, boot[0]), (BOOT + 8, boot[1]), (READY, mark)] {
            self.state.word(at).store(word, SeqCst);
        }
        Ok(())
    }
}
