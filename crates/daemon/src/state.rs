//! What the daemon knows.

use crate::pins::Pin;
use perdure::ObjectId;
use perdure::security::loans::Loans;
use perdure::security::policy::{OWNER, Policy};
use perdure::security::tree::Tree;
use perdure_client::slot::{self, WRITE};
use perdure_client::wire::Refusal;
use perdure_engine::Watched;
use perdure_format::ledger::Principal;
use perdure_linux::{FileTokens, Unforked};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::{fmt, fs, time::Instant};

/// Who is at the other end of a connection.
#[derive(Clone)]
pub(crate) struct Client {
    pub user: u32,
    pub process_id: u32,
    pub principal: Principal,
    pub context: Option<String>,
}

impl Client {
    /// The owner, unless it has asked to be held to a context.
    pub fn is_unbound(&self) -> bool {
        self.principal == Principal { user: OWNER, context: 0 }
    }
}

impl fmt::Display for Client {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "user {}", self.user)?;
        self.context.iter().try_for_each(|context| write!(out, " in context {context:?}"))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub index: u32,
    pub is_writer: bool,
    /// It gets no file of the object until it has joined again.
    pub is_evicted: bool,
}

pub(crate) struct Session {
    pub client: Client,
    pub slot: Watched,
    /// For its peers.
    pub slot_file: fs::File,
    pub notices: Unforked,
    pub seats: HashMap<ObjectId, Seat>,
    pub is_forced: bool,
    pub has_drawn: bool,
    pub pin: Option<Pin>,
    /// Held while it commits, and while it is settled or forced.
    pub busy: Arc<Mutex<()>>,
}

impl Session {
    pub fn flag(&self, id: ObjectId) -> u8 {
        self.seats.get(&id).map_or(0, |seat| slot::flag(&self.slot, seat.index))
    }

    pub fn may_write(&self, id: ObjectId) -> bool {
        self.seats.get(&id).is_some_and(|seat| seat.is_writer && !seat.is_evicted)
    }

    pub fn is_writing(&self, id: ObjectId) -> bool {
        self.seats.get(&id).is_some_and(|seat| seat.is_writer) && self.flag(id) & WRITE != 0
    }

    pub fn written(&self) -> impl Iterator<Item = ObjectId> {
        self.seats.keys().copied().filter(|id| self.is_writing(*id))
    }
}

/// What one user holds.
#[derive(Default)]
pub(crate) struct Usage {
    pub connections: usize,
    pub seats: usize,
    /// The long requests that it is sending, or that are being carried out.
    pub request_bytes: usize,
}

#[derive(Default)]
pub(crate) struct State {
    pub policy: Policy,
    pub tree: Tree,
    pub loans: Loans,
    /// How many records the loans' file and the ledger have.
    pub loan_records: usize,
    pub ledger_records: usize,
    pub commits_under_way: usize,
    pub sessions: HashMap<u64, Session>,
    /// The sessions whose flags count, for each object.
    pub seated: HashMap<ObjectId, Vec<u64>>,
    /// The lines of the board that have been used, and are free.
    pub free_lines: Vec<usize>,
    pub usage: HashMap<u32, Usage>,
    pub token_files: BTreeMap<u32, FileTokens>,
    /// Nobody may lock these until they have new files.
    pub replacing: HashSet<ObjectId>,
    /// When a reader was evicted, since it must not be back before the writer is.
    pub evicted_at: HashMap<(ObjectId, Principal), Instant>,
    /// When a pool was first and last wanted by a writer while others only read it.
    pub contested_at: HashMap<ObjectId, (Instant, Instant)>,
    pub objects_made: u64,
    /// Nobody may write while an earlier daemon's readers are about.
    pub is_taking_over: bool,
    pub is_stopping: bool,
    pub needs_review: bool,
    pub needs_sweep: bool,
}

impl State {
    /// A session that may still ask for things.
    pub fn session(&mut self, serial: u64) -> Result<&mut Session, Refusal> {
        self.sessions.get_mut(&serial).filter(|it| !it.is_forced).ok_or(Refusal::Ended)
    }

    pub fn members(&self, id: ObjectId) -> impl Iterator<Item = (u64, &Session)> {
        let serials = self.seated.get(&id).into_iter().flatten();
        serials.filter_map(|serial| Some((*serial, self.sessions.get(serial)?)))
    }

    pub fn unseat(&mut self, id: ObjectId, goes: impl Fn(u64) -> bool) {
        let Some(serials) = self.seated.get_mut(&id) else { return };
        serials.retain(|serial| !goes(*serial));
        if serials.is_empty() {
            self.seated.remove(&id);
        }
    }
}
