//! A process's standing in a volume. Its token is in whatever it holds, and ends when it does.

use crate::{Parts, Result, Volume};
use alloc::{boxed::Box, vec::Vec};
use core::sync::atomic::{AtomicU8, AtomicU64, Ordering::*};
use perdure_engine::platform::Platform;
use perdure_engine::{Error, ErrorKind, token};
use perdure_format::checksum;
use spin::mutex::SpinMutex;

impl Parts {
    /// Exclusive while a process attaches. Shared by those who read the objects as they lie.
    pub(crate) fn opening_token(self) -> u64 {
        token::claim(self.lines)
    }

    /// Shared by all who are attached.
    pub(crate) fn attached_token(self) -> u64 {
        token::claim(self.blocks)
    }
}

pub(crate) struct Member {
    token: AtomicU64,
    forks: &'static AtomicU64,
    /// The count of forks, plus one, under which a thread set out to take the token, and took it.
    joining: AtomicU64,
    joined: AtomicU64,
    kept: SpinMutex<Vec<Box<dyn Send>>>,
    /// The lane that each thread last used. Threads are told apart by where their stacks lie.
    lanes: [AtomicU8; 64],
}

impl Member {
    pub fn new(platform: &dyn Platform) -> Self {
        Self {
            token: AtomicU64::new(0),
            forks: platform.forks(),
            joining: AtomicU64::new(0),
            joined: AtomicU64::new(0),
            kept: SpinMutex::default(),
            lanes: [const { AtomicU8::new(0) }; 64],
        }
    }

    #[inline]
    pub fn lane_hint(&self) -> &AtomicU8 {
        let here = 0u8;
        let stack = core::ptr::from_ref(&here).addr() as u64 >> 20;
        &self.lanes[checksum::mix(stack) as usize % self.lanes.len()]
    }
}

impl Volume {
    /// Changes in the child of a fork.
    pub fn forks(&self) -> u64 {
        self.member.forks.load(Relaxed)
    }

    #[inline]
    pub(crate) fn token(&self) -> Result<u64> {
        if self.member.joined.load(Acquire) != self.member.forks.load(Relaxed) + 1 {
            self.join()?;
        }
        Ok(self.member.token.load(Relaxed))
    }

    /// A forked child does this again.
    #[cold]
    pub(crate) fn join(&self) -> perdure_engine::Result<()> {
        let Member { joining, joined, forks, .. } = &self.member;
        let forks = forks.load(Relaxed) + 1;
        while joined.load(Acquire) != forks {
            if joining.swap(forks, AcqRel) == forks {
                self.platform().pause(20_000);
                continue;
            }
            self.take_tokens().inspect_err(|_| joining.store(0, Release))?;
            joined.store(forks, Release);
        }
        Ok(())
    }

    fn take_tokens(&self) -> perdure_engine::Result<()> {
        let (platform, tokens) = (self.platform(), self.platform().tokens(true)?);
        for shared in [token::VOLUMES, self.parts.attached_token(), token::hold(self.parts.head)] {
            if !tokens.try_take(shared, false)? {
                let message = "another program has locked the store's control file";
                return Err(Error::new(ErrorKind::Io, message));
            }
        }
        // A daemon takes its token and then looks for ours, so one of the two sees the other.
        if tokens.is_taken(token::DAEMON)? {
            let message =
                "a daemon serves the store, and lends its volumes to nobody: stop it first";
            return Err(Error::new(ErrorKind::PermissionDenied, message));
        }
        let token = token::take_unique(platform, &*tokens)?;
        let keeper = platform.keep_tokens(tokens)?;
        // No waiting: after a fork, the thread that holds the lock may be gone.
        match self.member.kept.try_lock() {
            Some(mut kept) => kept.push(keeper),
            None => core::mem::forget(keeper),
        }
        self.member.token.store(token, Relaxed);
        Ok(())
    }

    /// Once this is false it stays so.
    pub(crate) fn is_alive(&self, token: u64) -> Result<bool> {
        if token >> 62 != 0 || token >> 56 == 0 {
            return Ok(false);
        }
        Ok(token == self.token()? || self.platform().is_taken(token)?)
    }
}
