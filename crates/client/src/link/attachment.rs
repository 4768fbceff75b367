//! One connection's session at the daemon: its slot, its seats, and what it knows of its peers.

use crate::line::{Failure, Line};
use crate::remote::Shared;
use crate::slot::{self, MOST_SEATS, READ, SLOT_BYTES, WAITING, WRITE};
use crate::wire::{self, Attached, Notice, Request, Seated};
use hashbrown::HashMap;
use perdure_engine::platform::Tokens;
use perdure_engine::served::board::{self, BOARD_BYTES, Field, IDLE, OPEN, STATE_BYTES};
use perdure_engine::{Error, ErrorKind, Published, Result, Watched};
use perdure_format::ObjectId;
use perdure_linux::{FileTokens, Unforked, plain_file, sockets};
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::{fs, sync::Arc};

#[derive(Clone)]
pub(super) struct Peer {
    pub slot: Arc<Watched>,
    pub who: wire::Peer,
}

impl Peer {
    /// What it says that it holds, as far as its rights go.
    #[inline]
    pub fn flag(&self) -> u8 {
        let flag = slot::flag(&self.slot, self.who.seat);
        if self.who.is_writer { flag } else { flag & (READ | WAITING) }
    }
}

pub(super) struct Seat {
    pub id: ObjectId,
    /// [`READ`] and [`WRITE`], as far as the transaction has them.
    pub held: u8,
    pub is_writer: bool,
    pub may_write: bool,
    /// The count of misses at which `peers` was fetched.
    pub fresh_at: Option<u64>,
    pub edition: Option<u64>,
    /// Until the session has been told.
    pub is_replaced: bool,
    pub peers: Vec<Peer>,
}

pub(super) struct Attachment {
    pub line: Line,
    notices: Unforked,
    pub serial: u64,
    pub board: Arc<Watched>,
    news_offset: usize,
    pub slot: Published,
    state: Published,
    /// Whoever takes over from the daemon tells by this that the session lives.
    _alive: FileTokens,
    news: u64,
    pub missed: u64,
    evictions: u64,
    /// It has lost a read lock since this was last cleared.
    pub is_evicted: bool,
    pub seats: Vec<Seat>,
    by_id: HashMap<ObjectId, u32>,
    last_found: u32,
    pub slots: HashMap<u64, Arc<Watched>>,
    /// The file that came with the last seat that was fetched, and whether it is writable.
    pub arrived: Option<(ObjectId, bool, fs::File)>,
    pub commits: u64,
    /// Other threads may be writing under its locks, so only a release says that it is idle.
    pub has_lanes: bool,
}

impl Attachment {
    pub fn new(shared: &Shared, mut line: Line) -> Result<Self, Failure> {
        let (Attached { serial }, mut files) = line.ask(&shared.address, &Request::Attach, &[])?;
        let mut next = |name| files.next_file().map(|file| plain_file(file.into(), name));
        let board = Arc::new(Watched::map(&*next("the daemon's board")?, BOARD_BYTES)?);
        let slot = Published::map(&*next("a slot")?, SLOT_BYTES)?;
        let state = Published::map(&*next("a session's state")?, STATE_BYTES)?;
        let (notices, alive) =
            (files.next()?, FileTokens::new(files.next()?, shared.address.socket.clone()));
        alive.try_take(0, false)?;
        Ok(Self {
            line,
            notices,
            serial,
            board,
            news_offset: board::offset(board::line_of(serial), Field::News),
            slot,
            state,
            _alive: alive,
            news: 0,
            missed: 0,
            evictions: 0,
            is_evicted: false,
            seats: Vec::new(),
            by_id: HashMap::new(),
            last_found: 0,
            slots: HashMap::new(),
            arrived: None,
            commits: 0,
            has_lanes: false,
        })
    }

    #[inline]
    pub fn field(&self, field: Field) -> u64 {
        self.board.load(board::offset(board::line_of(self.serial), field))
    }

    pub fn is_gone(&self, serial: u64) -> bool {
        self.board.load(board::offset(board::line_of(serial), Field::Serial)) != serial
    }

    pub fn is_open(&self) -> bool {
        self.field(Field::Standing) == OPEN && !self.is_gone(self.serial) && !self.line.is_broken
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        self.board.load(self.news_offset) != self.news
    }

    /// News that ends the session stays news, so that no lock gets past it.
    #[cold]
    pub fn read_news(&mut self) -> Result<(), Failure> {
        let news = self.board.load(self.news_offset);
        if !self.is_open() {
            return Err(Failure::Ended);
        }
        // Before the notices, so that one from before a miss is never taken for current.
        self.missed = self.field(Field::Missed);
        self.notice_evictions();
        let mut bytes = [0; 64];
        while let Ok((count @ 1.., files)) =
            sockets::receive_with_descriptors(&self.notices, &mut bytes)
        {
            let Some(Notice { seat, peer }) = wire::decode(&bytes[..count]) else { continue };
            let file = files.into_iter().next().and_then(|it| it.into_owned().ok());
            let slot = file.and_then(|file| self.map_slot(peer.serial, file.into()).ok());
            let Some(mut peers) =
                self.seats.get_mut(seat as usize).map(|it| std::mem::take(&mut it.peers))
            else {
                continue;
            };
            // One from before the seat was fetched may know less than that did.
            let was_writer =
                peers.iter().any(|it| it.who.serial == peer.serial && it.who.is_writer);
            let who = wire::Peer { is_writer: peer.is_writer || was_writer, ..peer };
            peers.retain(|it| it.who.serial != peer.serial && !self.is_gone(it.who.serial));
            let seat = &mut self.seats[seat as usize];
            seat.fresh_at = seat.fresh_at.filter(|_| slot.is_some());
            peers.extend(slot.map(|slot| Peer { slot, who }));
            seat.peers = peers;
        }
        self.news = news;
        Ok(())
    }

    pub fn notice_evictions(&mut self) {
        let evictions = self.field(Field::Evictions);
        self.is_evicted |= std::mem::replace(&mut self.evictions, evictions) != evictions;
    }

    fn map_slot(&mut self, serial: u64, file: fs::File) -> Result<Arc<Watched>> {
        if let Some(known) = self.slots.get(&serial) {
            return Ok(known.clone());
        }
        let slot = Arc::new(Watched::map(&*plain_file(file.into(), "a slot"), SLOT_BYTES)?);
        if self.slots.len() == self.slots.capacity() {
            self.forget_the_gone();
        }
        self.slots.insert(serial, slot.clone());
        Ok(slot)
    }

    fn forget_the_gone(&mut self) {
        let (mut slots, mut seats) =
            (std::mem::take(&mut self.slots), std::mem::take(&mut self.seats));
        let known = slots.len();
        slots.retain(|serial, _| !self.is_gone(*serial));
        if slots.len() != known {
            seats
                .iter_mut()
                .for_each(|it| it.peers.retain(|it| slots.contains_key(&it.who.serial)));
        }
        (self.slots, self.seats) = (slots, seats);
    }

    #[inline]
    pub fn find(&mut self, id: ObjectId) -> Option<u32> {
        if self.seats.get(self.last_found as usize).is_none_or(|seat| seat.id != id) {
            self.last_found = *self.by_id.get(&id)?;
        }
        Some(self.last_found)
    }

    /// The daemon hears of a new seat when it is first fetched.
    pub fn seat_for(&mut self, id: ObjectId) -> Result<u32> {
        if let Some(seat) = self.find(id) {
            return Ok(seat);
        } else if self.seats.len() == MOST_SEATS as usize {
            let message =
                format!("a transaction through a daemon may reach {MOST_SEATS} objects: split it");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        self.by_id.insert(id, self.seats.len() as u32);
        self.seats.push(Seat {
            id,
            held: 0,
            is_writer: false,
            may_write: false,
            fresh_at: None,
            edition: None,
            is_replaced: true,
            peers: Vec::new(),
        });
        Ok(self.seats.len() as u32 - 1)
    }

    #[inline]
    pub fn set_flag(&self, seat: u32, flag: u8) {
        self.slot.store_byte(slot::flag_offset(seat), flag);
    }

    #[inline]
    pub fn set_state(&self, state: u64) {
        self.state.store(0, state);
    }

    /// Sets a flag so that any peer that this session then finds idle will see it.
    #[inline]
    pub fn show(&self, seat: u32, flag: u8, is_writing: bool) {
        self.set_state(if is_writing || flag & WRITE != 0 {
            board::WRITING
        } else {
            board::READING
        });
        self.set_flag(seat, flag);
        fence(SeqCst);
    }

    /// Asks the daemon who else has an object, with `Join` or `Evict`. Says whether it could tell.
    #[cold]
    pub fn fetch(&mut self, shared: &Shared, at: u32, request: &Request) -> Result<bool, Failure> {
        let is_writer = !matches!(request, Request::Join { is_writer: false, .. });
        let (seated, mut files) = self.line.ask(&shared.address, request, &[])?;
        let Some(Seated { edition, may_write, peers: listed }) = seated else { return Ok(false) };
        let mut peers = Vec::new();
        for who in listed {
            let slot = match self.slots.get(&who.serial) {
                Some(known) => known.clone(),
                None => match self.line.ask(
                    &shared.address,
                    &Request::Slot { serial: who.serial },
                    &[],
                )? {
                    (true, mut files) => self.map_slot(who.serial, files.next_file()?)?,
                    (false, _) => continue,
                },
            };
            peers.push(Peer { slot, who });
        }
        let seat = &mut self.seats[at as usize];
        seat.is_replaced |= seat.edition.replace(edition) != Some(edition);
        (seat.is_writer, seat.may_write, seat.peers) = (is_writer, may_write, peers);
        seat.fresh_at = Some(self.missed);
        self.arrived = files.next_file().ok().map(|file| (seat.id, is_writer, file));
        Ok(true)
    }

    /// Makes sure that a seat's peers are all that could have missed a flag that is set by now.
    pub fn refresh(&mut self, shared: &Shared, at: u32, is_writer: bool) -> Result<bool, Failure> {
        if self.has_news() {
            self.read_news()?;
        }
        let mut peers = std::mem::take(&mut self.seats[at as usize].peers);
        peers.retain(|peer| !self.is_gone(peer.who.serial));
        let seat = &mut self.seats[at as usize];
        seat.peers = peers;
        if seat.fresh_at == Some(self.missed) && (seat.is_writer || !is_writer) {
            return Ok(true);
        }
        let join = Request::Join { id: seat.id.bits(), seat: at, is_writer };
        self.fetch(shared, at, &join)
    }

    /// A peer that is still there, and whose flag has any of these bits.
    pub fn peer_with(&self, seat: u32, bits: u8) -> impl Iterator<Item = &Peer> {
        let peers = self.seats[seat as usize].peers.iter();
        peers.filter(move |peer| peer.flag() & bits != 0 && !self.is_gone(peer.who.serial))
    }

    #[inline]
    pub fn release(&mut self, seats: &mut Vec<u32>) {
        while let Some(seat) = seats.pop() {
            self.seats[seat as usize].held = 0;
            self.set_flag(seat, 0);
        }
        self.set_state(IDLE);
        self.is_evicted = false;
    }
}
