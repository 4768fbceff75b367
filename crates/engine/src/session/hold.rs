//! Holds, which keep objects from the garbage collector, and the collector's side of them.
//!
//! A hold is a shared token, taken while its object is locked. The collector tests it under the
//! object's write lock, so none is taken between that test and the deletion.

use super::Session;
use crate::lock::token;
use crate::platform::{ForkMark, Tokens};
use crate::served::Entry;
use crate::{Error, ErrorKind, Result};
use alloc::{boxed::Box, collections::BTreeMap, format, sync::Arc};
use perdure_format::ObjectId;
use perdure_format::header::{FROZEN, FROZEN_WITH_TAIL};
use spin::mutex::SpinMutex;

/// The holds that one session gave out. They share a descriptor, and may outlive the session.
pub(super) struct Holds {
    counted: SpinMutex<Counted>,
    forks: ForkMark,
}

struct Counted {
    tokens: Box<dyn Tokens>,
    counts: BTreeMap<u64, u64>,
}

pub struct Hold {
    holds: Arc<Holds>,
    token: u64,
}

impl Drop for Hold {
    fn drop(&mut self) {
        // A forked child has no token to release, and its copy of the mutex may be locked for good.
        if self.holds.forks.is_inherited() {
            return;
        }
        let Counted { tokens, counts } = &mut *self.holds.counted.lock();
        if let Some(count @ 2..) = counts.remove(&self.token) {
            counts.insert(self.token, count - 1);
        } else {
            // Should this fail, the token goes with its descriptor.
            let _ = tokens.release(self.token);
        }
    }
}

/// The right to collect garbage, which one thread has at a time.
pub struct Collector(#[expect(dead_code, reason = "held until dropped")] Box<dyn Tokens>);

impl Session {
    pub fn hold(&self, id: ObjectId) -> Result<Hold> {
        if self.pin.is_some() {
            let message = "a snapshot cannot hold an object, which may be gone by now: use `read`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.scope(id)?;
        let holds = match self.holds.get() {
            Some(holds) => holds,
            None => {
                let tokens = self.store.platform.tokens(false)?;
                let counted = SpinMutex::new(Counted { tokens, counts: BTreeMap::new() });
                self.holds.get_or_init(|| Arc::new(Holds { counted, forks: self.forks }))
            }
        };
        let (token, mut counted) = (token::hold(id), holds.counted.lock());
        if !counted.counts.contains_key(&token) && !counted.tokens.try_take(token, false)? {
            return Err(token::locked_out());
        }
        *counted.counts.entry(token).or_default() += 1;
        Ok(Hold { holds: holds.clone(), token })
    }

    /// The answer lasts only while the object is locked for writing.
    pub fn is_held(&self, id: ObjectId) -> Result<bool> {
        // A snapshot reads a volume through its users' state, which would go with it.
        let has_tail = || self.scope(id).is_ok_and(|it| it.header(FROZEN) == FROZEN_WITH_TAIL);
        Ok(self.is_taken(token::hold(id))? || self.notice_pins() && has_tail() && self.is_pinned())
    }

    /// Waits for any other collector, and removes the drafts of processes that died.
    pub fn become_collector(&self) -> Result<Collector> {
        self.check_writing()?;
        if self.link.is_some() {
            // This also tells a client that the store is not its own to collect.
            self.sweep()?;
        }
        let (platform, timeout_ns) = (&*self.store.platform, self.store.settings.timeout_ns);
        let Some(tokens) = token::take_within(platform, token::COLLECTOR, timeout_ns, 2_000_000)?
        else {
            let message =
                format!("another gc is running on {}: let it finish", platform.location());
            return Err(Error::new(ErrorKind::Timeout, message));
        };
        // What cannot be removed now, on a full disk say, must not keep the rest from being freed.
        let _ = self.link.is_none().then(|| self.sweep());
        Ok(Collector(tokens))
    }

    /// Shortens the transaction's waits. With `gives_way` it is the one to lose any deadlock.
    pub fn limit_waits(&self, patience_ns: u64, gives_way: bool) -> Result<()> {
        if let Some(link) = &self.link {
            link.limit_waits(patience_ns, gives_way);
            return Ok(());
        }
        self.as_member(|member, _| {
            member.limit_waits(&self.store, patience_ns, gives_way);
            Ok(())
        })
    }

    /// Locks an object for writing without mapping it. A failure does not doom the transaction.
    pub fn try_lock(&self, id: ObjectId) -> Result<()> {
        self.check_writing()?;
        if let Some(link) = &self.link {
            return match self.drafts.contains(&id) {
                true => Ok(()),
                false => link.lock(id, true).map(|is_replaced| self.notice_files(id, is_replaced)),
            };
        }
        self.as_member(|member, control| member.try_exclude(&self.store, control, id))
    }

    /// Removes at once a file that holds no live object, or one too damaged to be deleted in the
    /// usual way. Says whether it was such a file.
    pub fn discard(&self, id: ObjectId) -> Result<bool> {
        self.try_lock(id)?;
        match self.scope(id) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => {
                // A snapshot may need a deleted object, and any commit that unnamed it must last.
                if error.kind() == ErrorKind::NotFound && self.is_pinned() {
                    return Ok(false);
                }
                self.drain_log()?;
                self.remove_file(id, Entry::Object(id));
                Ok(true)
            }
            other => other.map(|_| false),
        }
    }
}
