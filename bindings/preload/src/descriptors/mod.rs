//! What each descriptor stands for.
//!
//! The kernel must not give a volume's descriptor to another file, so each is open there too. A
//! *private* one is the only descriptor of its handle anywhere, and the kernel has a placeholder.
//! Before it is duplicated or inherited, it becomes *shared*: see [`sharing`].

mod placeholders;
pub mod sharing;

pub use placeholders::{note_hole, release_spares};

use crate::calls::locks;
use crate::interpose::{Answer, HOST, require};
use crate::process::{signals::Busy, with_volume};
use perdure_fs::{Caller, Errno, Handle, Node, Opened, Volume};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU64, Ordering::*};

const SLOT_COUNT: usize = 1 << 18;

/// It may have been inherited: the kernel has yet to be asked.
const UNSEEN: u8 = 0;
/// Any other file, or none.
const ON_HOST: u8 = 1;
/// Closed as far as the program knows, with its placeholder kept for the next `open`.
const SPARE: u8 = 2;
const PRIVATE: u8 = 3;
const SHARED: u8 = 4;
/// Private or shared, and some thread is sharing, closing or replacing it.
const CLAIMED: u8 = 5;

struct Slot {
    state: AtomicU8,
    /// Of a private descriptor. The kernel knows it of the others.
    closes_on_exec: AtomicBool,
    handle: AtomicU64,
    node: AtomicU64,
}

static SLOTS: [Slot; SLOT_COUNT] = [const {
    Slot {
        state: AtomicU8::new(UNSEEN),
        closes_on_exec: AtomicBool::new(false),
        handle: AtomicU64::new(0),
        node: AtomicU64::new(0),
    }
}; SLOT_COUNT];

/// No descriptor above this has been the volume's.
static HIGHEST: AtomicI32 = AtomicI32::new(-1);

#[derive(Clone, Copy)]
pub struct File {
    pub handle: Handle,
    pub node: Node,
}

#[inline]
fn slot(fd: c_int) -> Answer<&'static Slot> {
    SLOTS.get(fd as usize).ok_or(HOST)
}

fn set_state(fd: c_int, state: u8) {
    _ = slot(fd).map(|slot| slot.state.store(state, Release));
}

#[inline]
fn fill(fd: c_int, file: File, state: u8) -> Answer {
    let slot = slot(fd).map_err(|_| Errno(libc::EMFILE))?;
    slot.handle.store(file.handle.0, Relaxed);
    slot.node.store(file.node.0, Relaxed);
    if fd > HIGHEST.load(Relaxed) {
        HIGHEST.fetch_max(fd, SeqCst);
    }
    slot.state.store(state, Release);
    Ok(fd as usize)
}

#[inline]
pub fn file(fd: c_int) -> Answer<File> {
    let slot = slot(fd)?;
    match slot.state.load(Acquire) {
        ON_HOST => Err(HOST),
        SPARE => Err(Errno::BADF),
        UNSEEN => recognise(fd, slot),
        _ => Ok(File {
            handle: Handle(slot.handle.load(Relaxed)),
            node: Node(slot.node.load(Relaxed)),
        }),
    }
}

#[cold]
fn recognise(fd: c_int, slot: &Slot) -> Answer<File> {
    match sharing::inherited(fd) {
        Ok(file) => fill(fd, file, SHARED).map(|_| file),
        Err(HOST) => {
            _ = slot.state.compare_exchange(UNSEEN, ON_HOST, Relaxed, Relaxed);
            Err(HOST)
        }
        failed => failed,
    }
}

#[inline]
pub fn on_file<T>(fd: c_int, act: impl FnOnce(&Volume, &Caller, File) -> Answer<T>) -> Answer<T> {
    let file = file(fd)?;
    with_volume(|volume, caller| act(volume, caller, file))
}

/// As [`on_file`], for calls that refuse a descriptor opened with `O_PATH`.
pub fn on_opened<T>(
    fd: c_int,
    act: impl FnOnce(&Volume, &Caller, Opened) -> Answer<T>,
) -> Answer<T> {
    on_file(fd, |volume, caller, file| {
        let opened = volume.opened(file.handle)?;
        require(opened.flags & perdure_fs::open::PATH == 0, Errno::BADF)?;
        act(volume, caller, opened)
    })
}

/// Gives a descriptor to what `open` opens, which does not run if there is none to be had.
#[inline]
pub fn add(closes_on_exec: bool, open: impl FnOnce() -> Answer<Opened>) -> Answer {
    let fd = placeholders::take()?;
    let opened = open().inspect_err(|_| placeholders::give_back(fd))?;
    slot(fd)?.closes_on_exec.store(closes_on_exec, Relaxed);
    fill(fd, File { handle: opened.handle, node: opened.status.node }, PRIVATE)?;
    if fd <= libc::STDERR_FILENO {
        // `perror` writes through a duplicate, unless it finds the descriptor to be read-only.
        sharing::share(fd).inspect_err(|_| _ = close(fd))?;
    }
    Ok(fd as usize)
}

/// A descriptor of the volume that no other thread can share, close or replace meanwhile.
struct Claim {
    slot: &'static Slot,
    file: File,
    is_shared: bool,
    _busy: Busy,
}

impl Claim {
    #[inline]
    fn new(fd: c_int) -> Answer<Self> {
        loop {
            file(fd)?;
            let (slot, _busy) = (slot(fd)?, Busy::begin());
            let state = slot.state.load(Relaxed);
            if matches!(state, PRIVATE | SHARED)
                && slot.state.compare_exchange(state, CLAIMED, Acquire, Relaxed).is_ok()
            {
                return Ok(Self { slot, file: file(fd)?, is_shared: state == SHARED, _busy });
            }
            std::thread::yield_now();
        }
    }

    fn release(self) {
        self.slot.state.store(if self.is_shared { SHARED } else { PRIVATE }, Release);
    }

    /// For when the descriptor is gone, and its slot has been given up.
    #[inline]
    fn close_handle(self) -> Answer {
        with_volume(|volume, _| {
            locks::drop_own(volume, self.file);
            match self.is_shared {
                true => volume.close_if_abandoned(self.file.handle).map(|_| 0),
                false => volume.close(self.file.handle).map(|_| 0),
            }
        })
    }
}

#[inline]
pub fn close(fd: c_int) -> Answer {
    let claim = Claim::new(fd).inspect_err(|errno| {
        if *errno == HOST {
            note_hole(fd);
        }
    })?;
    if claim.is_shared {
        placeholders::discard(fd);
    } else {
        placeholders::give_back(fd);
    }
    claim.close_handle()
}

/// Runs `duplicate`, which makes a copy of `from`, in place of `onto` if that is given.
pub fn duplicate(from: c_int, onto: Option<c_int>, duplicate: impl FnOnce() -> Answer) -> Answer {
    release_spares();
    let source = match sharing::share(from) {
        Err(HOST) => None,
        shared => Some(shared?),
    };
    require(source.is_none() || onto.is_none_or(|onto| slot(onto).is_ok()), Errno::BADF)?;
    let replaced = onto.filter(|onto| *onto != from).and_then(|onto| Claim::new(onto).ok());
    let new = match duplicate() {
        Ok(new) => new as c_int,
        failed => {
            replaced.into_iter().for_each(Claim::release);
            return failed;
        }
    };
    match source {
        Some(file) => _ = fill(new, file, SHARED).inspect_err(|_| placeholders::discard(new))?,
        None => set_state(new, ON_HOST),
    }
    replaced.map(Claim::close_handle);
    Ok(new as usize)
}

/// Reads the close-on-exec flag, or sets it. `HOST` if it is the kernel that keeps it.
pub fn close_on_exec(fd: c_int, new: Option<bool>) -> Answer {
    let claim = Claim::new(fd)?;
    let flag = &claim.slot.closes_on_exec;
    let answer = match new {
        _ if claim.is_shared => Err(HOST),
        Some(new) => Ok(0).inspect(|_| flag.store(new, Relaxed)),
        None => Ok(flag.load(Relaxed).into()),
    };
    claim.release();
    answer
}

/// The descriptors that are known to be the volume's.
pub fn all() -> impl Iterator<Item = c_int> {
    (0..=HIGHEST.load(SeqCst)).filter(|fd| SLOTS[*fd as usize].state.load(Acquire) >= PRIVATE)
}

/// For a descriptor that the kernel may have replaced, or made, without this library.
pub fn reconsider(fd: c_int) {
    set_state(fd, UNSEEN);
    _ = file(fd);
}

/// In a new child: what another thread opened during the fork is the parent's alone.
pub fn disown_private() {
    all().filter(|fd| SLOTS[*fd as usize].state.load(Relaxed) != SHARED).for_each(|fd| {
        set_state(fd, UNSEEN);
    });
}
