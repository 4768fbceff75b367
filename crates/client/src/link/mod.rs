//! A session's link to the daemon.

mod attachment;
mod commit;
mod files;
mod locks;
mod reconnect;
mod wait;

use crate::remote::Shared;
use crate::slot::{SEEN_EPOCH, WAITING, WRITE};
use crate::tokens::UserTokens;
use crate::wire::{CHUNK_BYTES, Holders, Request};
use attachment::Attachment;
use perdure_engine::platform::{File, Open, Tokens};
use perdure_engine::served::board::{self, Field};
use perdure_engine::served::{Commit, Entry, Link, Notes, Uncommitted};
use perdure_engine::{Holder, PinStatus, Result, Watched};
use perdure_format::ObjectId;
use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

/// How many pins a session remembers its credit for.
const KEPT_CREDITS: usize = 16;

pub(crate) struct SessionLink {
    state: RefCell<State>,
    tokens: OnceCell<UserTokens>,
}

struct State {
    shared: Arc<Shared>,
    attachment: Option<Attachment>,
    /// One that has been hung up on, and has lanes. It goes when the transaction ends.
    parked: Option<Attachment>,
    connections: u64,
    /// The seats that the transaction has locked.
    held: Vec<u32>,
    is_writing: bool,
    /// It has tried for a lock, so there is something to release.
    is_active: bool,
    has_hung_up: bool,
    contest: wait::Contest,
    files: files::Files,
    /// A pin, and how many chunks the daemon has allowed for it that are not used yet.
    credits: Vec<(u64, u64)>,
}

impl SessionLink {
    /// It connects when it first needs to.
    pub fn new(shared: Arc<Shared>) -> Self {
        let state = State {
            shared,
            attachment: None,
            parked: None,
            connections: 0,
            held: Vec::new(),
            is_writing: false,
            is_active: false,
            has_hung_up: false,
            contest: wait::Contest::default(),
            files: files::Files::default(),
            credits: Vec::new(),
        };
        Self { state: RefCell::new(state), tokens: OnceCell::new() }
    }

    fn tell(&self, request: &Request) -> Result<()> {
        self.state.borrow_mut().ask(request).map(|((), _)| ())
    }

    fn look<T: Default>(&self, at: impl FnOnce(&Attachment) -> T) -> T {
        self.state.borrow().attachment.as_ref().map(at).unwrap_or_default()
    }
}

impl Link for SessionLink {
    fn begin(&self, is_writer: bool) {
        self.state.borrow_mut().contest.begin(is_writer);
    }

    fn lock(&self, id: ObjectId, is_exclusive: bool) -> Result<bool> {
        self.state.borrow_mut().lock(id, is_exclusive)
    }

    fn may_write(&self, id: ObjectId) -> bool {
        let attachment = &mut self.state.borrow_mut().attachment;
        attachment
            .as_mut()
            .is_some_and(|it| it.find(id).is_some_and(|at| it.seats[at as usize].may_write))
    }

    fn limit_waits(&self, patience_ns: u64, gives_way: bool) {
        self.state.borrow_mut().contest.limit(patience_ns, gives_way);
    }

    fn is_waited_for(&self) -> bool {
        let State { attachment, held, .. } = &mut *self.state.borrow_mut();
        let Some(it) = attachment else { return true };
        it.has_news() && it.read_news().is_err()
            || it.is_evicted
            || held.iter().any(|&at| {
                let seat = &it.seats[at as usize];
                // Peers that it does not know of may be waiting, or the daemon itself.
                seat.held & WRITE != 0
                    && (seat.fresh_at != Some(it.missed)
                        || it.peer_with(at, WAITING).next().is_some())
            })
    }

    fn release_all(&self) {
        self.state.borrow_mut().release_all();
    }

    fn back_off(&self) {
        let State { contest, shared, .. } = &mut *self.state.borrow_mut();
        contest.back_off(&shared.address.linux);
    }

    fn connections(&self) -> u64 {
        self.state.borrow().connections
    }

    fn line(&self) -> Option<(Arc<Watched>, u64)> {
        self.look(|it| Some((it.board.clone(), it.serial)))
    }

    fn hang_up(&self) {
        self.state.borrow_mut().hang_up();
    }

    fn has_hung_up(&self) -> bool {
        self.state.borrow().has_hung_up
    }

    fn tokens(&self) -> Result<&dyn Tokens> {
        if let Some(tokens) = self.tokens.get() {
            return Ok(tokens);
        }
        let tokens = UserTokens::new(&self.state.borrow().shared)?;
        Ok(self.tokens.get_or_init(|| tokens))
    }

    fn open(&self, entry: Entry, how: Open) -> Result<Box<dyn File>> {
        self.state.borrow_mut().open(entry, how)
    }

    fn open_log(&self, lane: usize) -> Result<Box<dyn File>> {
        let state = &mut *self.state.borrow_mut();
        let ((), mut files) = state.ask(&Request::OpenLog { lane: lane as u32 })?;
        state.attached()?.has_lanes |= lane != 0;
        Ok(state.shared.address.linux.adopt(files.next_file()?, "an undo log", Open::Write))
    }

    fn draw(&self, token: u64, is_volatile: bool, is_tied: bool) -> Result<ObjectId> {
        self.state.borrow_mut().draw(token, is_volatile, is_tied)
    }

    fn place(&self, token: u64, drafts: &[ObjectId]) -> Result<()> {
        self.state.borrow_mut().place(token, drafts)
    }

    fn remove(&self, entry: Entry) -> Result<()> {
        self.state.borrow_mut().remove(entry)
    }

    fn commit(&self, commit: Commit<'_>, notes: &Notes) -> Result<(), Uncommitted> {
        self.state.borrow_mut().commit(commit, notes)
    }

    fn confirm(&self, salt: u64) -> Result<(), Uncommitted> {
        self.state.borrow_mut().confirm(salt)
    }

    fn empty_redo_log(&self) -> Result<()> {
        self.tell(&Request::EmptyRedoLog)
    }

    fn sweep(&self) -> Result<()> {
        self.tell(&Request::Sweep)
    }

    fn review(&self) -> Result<()> {
        self.tell(&Request::Review)
    }

    fn holders(&self) -> Result<(Vec<Holder>, Vec<PinStatus>)> {
        let (Holders { locks, pins }, _) = self.state.borrow_mut().ask(&Request::Holders)?;
        let ids = |all: Vec<u128>| all.into_iter().map(ObjectId::from_bits).collect();
        let locks = locks.into_iter().map(|(process_id, reads, writes)| Holder {
            process_id: process_id.into(),
            reads: ids(reads),
            writes: ids(writes),
        });
        let pins = pins.into_iter().map(|(process_id, used, limit, has_expired)| PinStatus {
            process_id: process_id.into(),
            used_bytes: used * CHUNK_BYTES,
            limit_bytes: limit * CHUNK_BYTES,
            has_expired,
        });
        Ok((locks.collect(), pins.collect()))
    }

    fn take_pin(&self, limit_chunks: u64) -> Result<u64> {
        Ok(self.state.borrow_mut().ask(&Request::TakePin { limit_chunks })?.0)
    }

    fn release_pin(&self) -> Result<()> {
        self.state.borrow_mut().tell_if_connected(&Request::ReleasePin)
    }

    fn has_own_pin(&self, pin: u64) -> bool {
        self.look(|it| it.field(Field::Pin) == pin)
    }

    fn open_past(&self, id: ObjectId) -> Result<Box<dyn File>> {
        self.state.borrow_mut().open_past(id)
    }

    fn outwait(&self, id: ObjectId, epoch: u64) -> Result<()> {
        self.state.borrow_mut().outwait(id, epoch)
    }

    fn pins(&self, epoch: u64) -> Vec<(usize, u64)> {
        self.look(|it| {
            let pin = |line| (line, it.board.load(board::offset(line, Field::Pin)));
            let all = (0..board::line_count(&it.board)).map(pin);
            all.filter(|(_, pin)| (1..=epoch).contains(pin)).collect()
        })
    }

    fn holds_pin(&self, line: usize, pin: u64) -> bool {
        self.look(|it| it.board.load(board::offset(line, Field::Pin)) == pin)
    }

    fn charge_pin(&self, pin: u64, chunks: u64) -> Result<bool> {
        let state = &mut *self.state.borrow_mut();
        let known = state.credits.iter().position(|(of, _)| *of == pin);
        let mut credit = known.map_or(0, |at| state.credits.remove(at).1);
        if credit < chunks {
            credit += state.ask::<u64>(&Request::Charge { pin, chunks: chunks - credit })?.0;
        }
        state.credits.truncate(KEPT_CREDITS);
        state.credits.insert(0, (pin, credit.saturating_sub(chunks)));
        Ok(credit >= chunks)
    }

    fn expire_pin(&self, pin: u64) -> Result<()> {
        self.tell(&Request::Expire { pin })
    }

    fn set_seen_epoch(&self, epoch: u64) {
        self.look(|it| it.slot.store(SEEN_EPOCH, epoch));
    }
}
