//! A session: one transaction at a time, and what is worth keeping between them.

mod abort;
mod backlog;
mod claims;
mod commit;
mod copy;
mod direct;
mod disk;
mod files;
mod frozen;
mod hold;
mod journal;
mod lane;
mod lazy;
mod lease;
mod lifetime;
mod names;
mod savepoint;
mod served;
mod shrink;
mod sweep;
mod touch;

pub use claims::Claims;
pub use copy::NewObject;
pub use hold::{Collector, Hold};
pub(crate) use journal::{Before, PAGE_BYTES};
pub use lane::Lane;
pub use lazy::{FindSource, Source};
pub use lifetime::Lifetime;
pub use sweep::sweep_files;

use crate::lock::{Control, Guest, Holder, Member, token};
use crate::log::redo::RedoLog;
use crate::platform::{File, ForkMark, Tokens};
use crate::served::{Link, Notes};
use crate::snapshot::{Pin, Pins};
use crate::view::View;
use crate::{Error, ErrorKind, Result, Store};
use alloc::{
    boxed::Box, collections::BTreeMap, collections::BTreeSet, format, sync::Arc, vec::Vec,
};
use backlog::Backlog;
use core::any::{Any, TypeId};
use core::cell::{Cell, OnceCell, RefCell};
use journal::Journal;
use perdure_format::{ObjectId, checksum::mix};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mode {
    Read,
    Write,
}

enum Locks {
    Member(Member),
    Guest(Guest),
    /// The session's link has them.
    Served,
    /// The session has let its tokens go, so that others repair its work as they would a dead one's.
    Abandoned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    Running(Mode),
    /// A change failed half way, or a lock was refused. All that is left is to abort.
    Doomed,
}

pub struct Session {
    pub(crate) store: Arc<Store>,
    pub(crate) view: View,
    state: Cell<State>,
    failure: RefCell<Option<Error>>,
    locks: RefCell<Locks>,
    pub(crate) link: Option<Box<dyn Link>>,
    /// What the session's files date from: a count of connections, or of replaced objects.
    era: Cell<u64>,
    notes: Notes,
    journal: RefCell<Journal>,
    pub(crate) savepoints: savepoint::Savepoints,
    /// The objects that the transaction made, and the token that their files' names carry.
    drafts: BTreeSet<ObjectId>,
    draft_token: Cell<Option<u64>>,
    /// The drafts whose size and content sum are final.
    sealed: RefCell<BTreeSet<ObjectId>>,
    /// Whether a commit has moved them to their final names.
    drafts_are_placed: bool,
    /// The files that were last written to, the latest last.
    files: RefCell<Vec<(ObjectId, Box<dyn File>)>>,
    pub(crate) schemas: RefCell<BTreeMap<TypeId, Arc<[u8]>>>,
    redo: OnceCell<RedoLog>,
    pub(crate) backlog: RefCell<Backlog>,
    /// Whether this transaction's commit is to be deferred, and whether any has been.
    is_deferred: bool,
    has_deferred: bool,
    is_in_doubt: bool,
    /// How much of existing objects this transaction may change on disk.
    pub transaction_bytes: u64,
    /// Objects are read into memory, so that no file that is cut short can raise a signal.
    pub is_wary: bool,
    stays_local: Cell<bool>,
    pub(crate) pins: Pins,
    /// The session's own snapshot, and how much of it is in memory.
    pub(crate) pin: Option<Pin>,
    pub(crate) copied_bytes: Cell<u64>,
    pub(crate) has_swept: bool,
    holds: OnceCell<Arc<hold::Holds>>,
    pub(crate) edits: Cell<u64>,
    forks: ForkMark,
    random: Cell<u64>,
    host: Arc<dyn Any + Send + Sync>,
}

impl Session {
    /// Joins the store, recovering it if no other session has it open. `host` is the caller's own.
    pub fn new(store: Arc<Store>, host: Arc<dyn Any + Send + Sync>) -> Result<Self> {
        let (forks, random) = (ForkMark::new(&*store.platform), store.platform.random()? as u64);
        let link = store.platform.daemon().map(|daemon| daemon.link()).transpose()?;
        let locks = match &store.control {
            _ if link.is_some() => Locks::Served,
            Some(control) => Locks::Member(Member::join(&store, control)?),
            None => Locks::Guest(Guest::join(&store)?),
        };
        Ok(Self {
            store,
            view: View::default(),
            state: Cell::new(State::Idle),
            failure: RefCell::default(),
            locks: RefCell::new(locks),
            link,
            era: Cell::new(0),
            notes: Notes::default(),
            journal: RefCell::default(),
            savepoints: Default::default(),
            drafts: BTreeSet::new(),
            draft_token: Cell::new(None),
            sealed: RefCell::default(),
            drafts_are_placed: false,
            files: RefCell::default(),
            schemas: RefCell::default(),
            redo: OnceCell::new(),
            backlog: RefCell::default(),
            is_deferred: false,
            has_deferred: false,
            is_in_doubt: false,
            transaction_bytes: 0,
            is_wary: false,
            stays_local: Cell::new(false),
            pins: Pins::default(),
            pin: None,
            copied_bytes: Cell::new(0),
            has_swept: false,
            holds: Default::default(),
            edits: Cell::new(0),
            forks,
            random: Cell::new(random),
            host,
        })
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn host(&self) -> &(dyn Any + Send + Sync) {
        &*self.host
    }

    /// A number that nobody outside the process can guess.
    #[inline]
    pub fn random(&self) -> u64 {
        self.random.set(self.random.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        mix(mix(self.random.get()))
    }

    /// False after a failed commit and in the child of a fork: drop it, and make another.
    #[inline]
    pub fn is_usable(&mut self) -> bool {
        !matches!(self.locks.get_mut(), Locks::Abandoned) && !self.is_inherited()
    }

    /// Such a session can only ever read its snapshot.
    #[inline]
    pub fn is_snapshot(&self) -> bool {
        self.pin.is_some()
    }

    #[inline]
    fn is_inherited(&self) -> bool {
        self.forks.is_inherited()
    }

    /// Starts a transaction on a usable session that has none.
    #[inline]
    pub fn begin(&mut self, mode: Mode) -> Result<()> {
        assert!(self.state.get() == State::Idle, "a transaction is running");
        self.run_as(mode)
    }

    /// Lets a transaction that has only read so far write. It keeps its locks, and from now on
    /// may have to give way.
    pub fn start_writing(&mut self) -> Result<()> {
        self.check_running()?;
        self.run_as(Mode::Write)
    }

    #[inline]
    fn run_as(&mut self, mode: Mode) -> Result<()> {
        if mode == Mode::Write && !self.has_swept {
            self.prepare_to_write()?;
        }
        if let Locks::Member(member) = self.locks.get_mut() {
            member.begin(mode == Mode::Write);
        } else if let Some(link) = &self.link {
            link.begin(mode == Mode::Write);
        }
        (self.is_deferred, self.transaction_bytes) = (false, self.store.settings.transaction_bytes);
        self.stays_local.set(false);
        self.state.set(State::Running(mode));
        Ok(())
    }

    #[cold]
    fn prepare_to_write(&mut self) -> Result<()> {
        if let Some(error) = &self.store.lack_of_room {
            return Err(error.clone().context("the store only reads until it is opened again"));
        }
        let why = match self.locks.get_mut() {
            _ if self.store.settings.read_only => "it was opened read-only",
            _ if self.pin.is_some() => "this is a snapshot",
            Locks::Guest(_) => "this user or mount may only read it",
            _ => {
                // Rubbish that cannot be removed now only takes space, until the next try.
                let _ = self.link.is_none().then(|| self.sweep());
                self.has_swept = true;
                return Ok(());
            }
        };
        let message =
            format!("cannot change the store at {}: {why}", self.store.platform.location());
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }

    /// Whether the transaction had to give way to another, and should be run again.
    pub fn has_lost_conflict(&self) -> bool {
        self.failure.borrow().as_ref().is_some_and(|error| error.kind() == ErrorKind::Conflict)
    }

    /// Whether all that is left for the transaction is to abort.
    pub fn is_doomed(&self) -> bool {
        self.state.get() == State::Doomed
    }

    /// Goes up with every change, so that a caller can tell whether a failure left one half done.
    #[inline]
    pub fn edits(&self) -> u64 {
        self.edits.get()
    }

    /// Makes sure that the transaction cannot commit, even if its owner ignores the error.
    #[cold]
    pub fn doom(&self, error: Error) -> Error {
        self.state.set(State::Doomed);
        self.failure.borrow_mut().get_or_insert(error).clone()
    }

    #[inline]
    pub(crate) fn check_writing(&self) -> Result<()> {
        if self.state.get() == State::Running(Mode::Write) && !self.is_inherited() {
            return Ok(());
        }
        Err(self.refusal())
    }

    #[inline]
    pub(crate) fn check_running(&self) -> Result<()> {
        if matches!(self.state.get(), State::Running(_)) && !self.is_inherited() {
            return Ok(());
        }
        Err(self.refusal())
    }

    #[cold]
    pub(crate) fn refusal(&self) -> Error {
        let message = match self.state.get() {
            _ if self.is_inherited() => "a transaction does not carry over into a forked child",
            State::Running(_) => "this transaction only reads",
            _ => "no transaction is running",
        };
        let failure = self.failure.borrow().clone();
        failure.unwrap_or_else(|| Error::new(ErrorKind::InvalidInput, message))
    }

    #[inline]
    pub(crate) fn as_member<T>(
        &self,
        act: impl FnOnce(&mut Member, &Control) -> Result<T>,
    ) -> Result<T> {
        match (&mut *self.locks.borrow_mut(), &self.store.control) {
            (Locks::Member(member), Some(control)) => act(member, control),
            _ => Err(self.refusal()),
        }
    }

    pub(crate) fn slot(&self) -> Result<usize> {
        self.as_member(|member, _| Ok(member.slot()))
    }

    fn with_tokens<T>(&self, act: impl FnOnce(&dyn Tokens) -> Result<T>) -> Result<T> {
        match (&*self.locks.borrow(), &self.link) {
            (Locks::Member(member), _) => act(member.tokens()),
            (Locks::Guest(guest), _) => act(guest.tokens()),
            (Locks::Served, Some(link)) => act(link.tokens()?),
            _ => Err(self.refusal()),
        }
    }

    /// A token that is held for as long as the tokens are kept, and has never been before.
    pub fn unique_token(&self) -> Result<(u64, Box<dyn Tokens>)> {
        let tokens = self.store.platform.tokens(true)?;
        token::take_unique(&*self.store.platform, &*tokens).map(|token| (token, tokens))
    }

    /// Whether any other holder has this token.
    pub fn is_taken(&self, token: u64) -> Result<bool> {
        self.with_tokens(|tokens| tokens.is_taken(token))
    }

    /// The other sessions that hold locks. A guest cannot tell, and gets `None`.
    pub fn holders(&self) -> Result<Option<Vec<Holder>>> {
        if self.store.control.is_none() {
            return self.link.as_ref().map(|link| Ok(link.holders()?.0)).transpose();
        }
        let objects = self.store.objects()?;
        self.as_member(|member, control| member.holders(control, &objects)).map(Some)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.abort();
        self.view.clear(&self.store);
        if self.is_usable() {
            // What is left undone here, the next session to join does.
            if self.has_deferred {
                let _ = self.drain_log();
            }
            if self.pin.is_some() {
                let _ = self.end_snapshot();
            }
            let _ = self.as_member(|member, control| member.leave(&self.store, control));
        }
    }
}
