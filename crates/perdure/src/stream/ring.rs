//! A stream's ring, and what its two ends have in common.
//!
//! Each end counts the bytes that it has moved in a word of its own. One that goes to sleep says so
//! first, and the other wakes it. Each holds a token, by which the other can tell that it has died.

use super::{LEAST_BYTES, MOST_BYTES, Stream};
use crate::dynamic::Transaction;
use crate::typed::describe::spec;
use crate::{Error, ErrorKind, ObjectId, Result, Store};
use alloc::{boxed::Box, format};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_engine::platform::{File, Open, Tokens};
use perdure_engine::{Hold, Mode, token};
use perdure_format::{checksum::mix, header, id_at, word_at};
use std::time::{Duration, Instant};

/// Which boot of the machine the ring is from. Any other's is empty.
const BOOT: usize = 0;
/// The ring's first page has these for each end, on cache lines apart. Its bytes follow.
#[derive(Clone, Copy)]
pub(super) struct End {
    /// 0 if nobody has it, and [`CLOSED`] if its last owner left in good order.
    pub token: usize,
    pub position: usize,
    pub sleeps: usize,
}
pub(super) const WRITER: End = End { token: 16, position: 128, sleeps: 256 };
pub(super) const READER: End = End { token: 24, position: 384, sleeps: 512 };
pub(super) const WORDS_BYTES: usize = 520;
pub(super) const BYTES: usize = 4096;
pub(super) const CLOSED: u64 = 1;

/// How often a sleeper looks whether the other end has died.
const WATCH: Duration = Duration::from_millis(250);
/// About what falling asleep and being woken costs.
pub(super) const SPIN: Duration = Duration::from_micros(50);

/// A position comes with a check, since the reader's system calls may tear a word.
#[inline]
pub(super) fn encode(position: u32) -> u64 {
    u64::from(position) | mix(position.into()) << 32
}

#[inline]
pub(super) fn decode(word: u64) -> Option<u32> {
    Some(word as u32).filter(|position| encode(*position) == word)
}

pub(super) struct Ring {
    pub store: Store,
    pub file: Box<dyn File>,
    /// Where the ring starts in the file.
    pub start: usize,
    pub capacity: u32,
    id: ObjectId,
    _hold: Hold,
    own: End,
    tokens: Box<dyn Tokens>,
    epoch: u64,
    forks: (&'static AtomicU64, u64),
}

impl Ring {
    /// Takes one end, and gives that end's position.
    pub fn open(store: &Store, id: ObjectId, own: End) -> Result<(Self, u32)> {
        let (epoch, platform) = (store.pool.store.rights_epoch(), store.pool.store.platform());
        // A reader maps nothing, since the writer could cut the file short under it. The lock
        // keeps two from taking the same end, and goes with the session.
        let mut session = store.pool.new_session()?;
        session.is_wary = own.token == READER.token;
        session.begin(Mode::Write)?;
        let scope = session.scope_alone(id)?;
        let capacity = scope.root_if(spec::<Stream>())?.map(|root| scope.word(root)).transpose()?;
        let is_sound =
            |it: &u64| it.is_power_of_two() && (LEAST_BYTES..=MOST_BYTES).contains(&(*it as usize));
        let Some(capacity) =
            capacity.filter(|it| is_sound(it) && scope.header(header::FROZEN) == 1)
        else {
            let message = format!("object {id:?} is not a stream");
            return Err(Error::new(ErrorKind::TypeMismatch, message));
        };
        let (hold, file) = (session.hold(id)?, session.open_file(id, Open::Write)?);
        let (start, mut words) = (scope.size(), [0; WORDS_BYTES]);
        file.reserve(start + BYTES as u64 + capacity)?;
        file.read_at(start, &mut words)?;
        let boot = ObjectId::from_bits(platform.boot_id()?);
        if id_at(&words, BOOT) != Some(boot) {
            words.fill(0);
            words[BOOT..][..16].copy_from_slice(&boot.to_bytes());
            file.write_at(start, &words)?;
        }
        let word = |at| word_at(&words, at).unwrap_or(0);
        if token::is_unique(word(own.token)) && session.is_taken(word(own.token))? {
            let role = if own.token == WRITER.token { "writer" } else { "reader" };
            let message = format!("stream {id:?} has a {role} already");
            return Err(Error::new(ErrorKind::AlreadyExists, message));
        }
        let position = decode(word(own.position)).ok_or_else(|| noise(id))?;
        let (token, tokens) = session.unique_token()?;
        file.write_at(start + own.token as u64, &token.to_le_bytes())?;
        let forks = (platform.forks(), platform.forks().load(Relaxed));
        let (store, start, capacity) = (store.clone(), start as usize, capacity as u32);
        let ring =
            Self { store, id, file, start, capacity, _hold: hold, own, tokens, epoch, forks };
        Ok((ring, position))
    }

    pub fn noise(&self) -> Error {
        noise(self.id)
    }

    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.forks.0.load(Relaxed) != self.forks.1
    }

    /// An error if the file is no longer the stream's.
    #[inline]
    pub fn check(&mut self) -> Result<()> {
        if self.store.pool.store.rights_epoch() == self.epoch && !self.is_inherited() {
            Ok(())
        } else {
            self.check_file()
        }
    }

    #[cold]
    fn check_file(&mut self) -> Result<()> {
        if self.is_inherited() {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "a stream's end does not carry over into a forked child",
            ));
        }
        let (epoch, id) = (self.store.pool.store.rights_epoch(), self.id);
        let mut transaction = Transaction::new(&self.store)?;
        transaction.begin(Mode::Read)?;
        if perdure_linux::inode(&*transaction.session().open_file(id, Open::Write)?)?
            != perdure_linux::inode(&*self.file)?
        {
            let message = format!(
                "rights on stream {id:?} have changed, and what was unread is lost: open it again"
            );
            return Err(Error::new(ErrorKind::Stale, message));
        }
        self.epoch = epoch;
        Ok(())
    }

    /// Whether the end that has this token was open, and its process has died.
    pub fn has_died(&self, token: u64) -> Result<bool> {
        Ok(token::is_unique(token) && !self.tokens.is_taken(token)?)
    }

    /// How long to sleep next.
    pub fn nap(&self, since: Instant, timeout: Duration, awaited: &str) -> Result<Duration> {
        let left = timeout
            .checked_sub(since.elapsed())
            .filter(|_| !self.store.pool.store.platform().is_interrupted());
        left.map(|left| left.min(WATCH)).ok_or_else(|| {
            Error::new(
                ErrorKind::Timeout,
                format!("waited {:.0?} for the stream's {awaited}", since.elapsed()),
            )
        })
    }

    pub fn default_timeout(&self) -> Duration {
        Duration::from_nanos(self.store.pool.store.settings().timeout_ns)
    }

    pub fn write_word(&self, at: usize, word: u64) -> Result<()> {
        self.file.write_at((self.start + at) as u64, &word.to_le_bytes())
    }

    /// Leaves in good order. If that fails, the other end takes it for a death.
    pub fn close(&self) -> bool {
        !self.is_inherited() && self.write_word(self.own.token, CLOSED).is_ok()
    }
}

fn noise(id: ObjectId) -> Error {
    Error::damaged(id, "its ring holds noise, or was cut short: replace the stream")
}
