//! A connection's link to its store: one transaction of Perdure's for all of its tables.
//!
//! That begins with the first read or write. It ends with SQLite's transaction if a table has
//! joined that, and otherwise when the last cursor closes. SQLite tells each table that has joined
//! of each savepoint and of the end, so hearing of one again changes nothing.

use crate::ffi::{self, Database};
use crate::joiner::Joiner;
use crate::readers::{Reader, Readers};
use crate::tables::Removals;
use crate::versions::Versions;
use crate::{Failure, Location, Outcome, catalog};
use libsqlite3_sys as c;
use perdure::dynamic::Transaction;
use perdure::{ReadTx, WriteTx};
use perdure_engine::Mode;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub struct Link {
    pub database: Database,
    pub offered: RefCell<catalog::Offered>,
    pub versions: Versions,
    pub readers: Readers,
    state: RefCell<State>,
    cursors: Cell<usize>,
    has_joined: Cell<bool>,
    joiner: Joiner,
    refusal: Cell<Option<Failure>>,
}

struct State {
    location: Location,
    transaction: Option<Transaction>,
    running: Option<Mode>,
    /// How many savepoints SQLite has, and how many of those came before a change, and so are set.
    savepoints: usize,
    set_savepoints: usize,
    removals: Option<Removals>,
    /// Why the transaction is over, though SQLite's is not.
    failure: Option<Failure>,
}

impl Link {
    pub fn install(database: Database, location: Location) -> Outcome<Rc<Self>> {
        let link = Rc::new(Self {
            offered: RefCell::new(catalog::Offered::new(&database)),
            database,
            state: RefCell::new(State::new(location)),
            versions: Versions::new(),
            readers: Readers::default(),
            cursors: Cell::new(0),
            has_joined: Cell::new(false),
            joiner: Joiner::default(),
            refusal: Cell::new(None),
        });
        ffi::install(&link).map(|()| link)
    }

    pub fn move_to(&self, location: Location) -> Outcome {
        if self.has_joined.get() || self.cursors.get() != 0 {
            return Err(Failure::new("cannot open a store while a transaction is using another"));
        }
        let mut state = State::new(location);
        state.has_store(false)?;
        self.state.replace(state);
        self.versions.next_epoch();
        Ok(())
    }

    /// Keeps why a table could not be connected, since SQLite passes on only the message.
    pub fn note_refusal(&self, failure: &Failure) {
        self.refusal.set(Some(failure.clone()));
    }

    pub fn take_refusal(&self) -> Option<Failure> {
        self.refusal.take()
    }

    /// Opens the store if it is there, or may be made, and says whether it is open.
    pub fn has_store(&self, may_create: bool) -> Outcome<bool> {
        self.state.borrow_mut().has_store(may_create)
    }

    #[inline]
    pub fn read<T>(&self, body: impl FnOnce(&ReadTx) -> Outcome<T>) -> Outcome<T> {
        let state = &mut *self.state.borrow_mut();
        let outcome = state.enter(Mode::Read).and_then(|it| body(it.reader()));
        outcome.map_err(|failure| self.survive(state, failure))
    }

    /// [`read`](Self::read), from a table whose [version](Versions::of) is that of the last one.
    #[inline(always)]
    pub fn read_on(&self, body: impl FnOnce(&ReadTx) -> Outcome) -> Outcome {
        let state = &mut *self.state.borrow_mut();
        let Some(transaction) = &mut state.transaction else { return Err(no_store()) };
        body(transaction.reader()).map_err(|failure| self.survive(state, failure))
    }

    /// [`read`](Self::read), from outside any cursor.
    pub fn glance<T>(&self, body: impl FnOnce(&ReadTx) -> Outcome<T>) -> Outcome<T> {
        let outcome = self.read(body);
        self.rest();
        outcome
    }

    #[inline]
    pub fn write<T>(&self, body: impl FnOnce(&mut WriteTx) -> Outcome<T>) -> Outcome<T> {
        let state = &mut *self.state.borrow_mut();
        let outcome = state.enter(Mode::Write).and_then(|it| body(it.writer()));
        outcome.map_err(|failure| self.survive(state, failure))
    }

    /// Adds to the items that are yet to leave a list, and says `false` if there are none for it.
    pub fn also_remove(&self, add: impl FnOnce(&mut Removals) -> bool) -> bool {
        self.state.borrow_mut().removals.as_mut().is_some_and(add)
    }

    /// They go before the store is next used.
    pub fn remove_later(&self, removals: Removals) {
        self.versions.note_removals(removals.list);
        self.state.borrow_mut().removals = Some(removals);
    }

    /// `None` unless the statement that is running writes.
    #[inline]
    pub fn add_reader(&self, reader: Reader) -> Option<Reader> {
        let writes = self.has_joined.get() && self.database.is_writing();
        writes.then_some(reader).inspect(|reader| self.readers.add(*reader))
    }

    /// A doomed transaction ends at once, since others may be waiting for it.
    #[cold]
    fn survive(&self, state: &mut State, failure: Failure) -> Failure {
        if state.transaction.as_mut().is_some_and(|it| it.session().is_doomed()) {
            self.abort(state);
            state.failure = self.has_joined.get().then(|| failure.clone());
        }
        failure
    }

    #[inline]
    fn abort(&self, state: &mut State) {
        if let (Some(transaction), Some(_)) = (&mut state.transaction, state.running.take()) {
            transaction.session().abort();
            (state.set_savepoints, state.removals) = (0, None);
            self.versions.next_epoch();
        }
    }

    #[inline]
    fn rest(&self) {
        if self.cursors.get() == 0 && !self.has_joined.get() {
            self.abort(&mut self.state.borrow_mut());
        }
    }

    pub fn may_be_writing(&self) -> bool {
        self.has_joined.get()
    }

    pub fn open_cursor(&self) {
        self.cursors.set(self.cursors.get() + 1);
    }

    pub fn close_cursor(&self) {
        self.cursors.set(self.cursors.get() - 1);
        self.rest();
    }

    /// A table joins SQLite's transaction, if `lock` succeeds.
    pub fn join(&self, lock: impl FnOnce() -> Outcome) -> Outcome {
        lock().inspect(|()| self.has_joined.set(true)).inspect_err(|_| self.rest())
    }

    /// SQLite tells only the tables that are written to of a transaction's end, so one that has
    /// begun with a read is made to write nothing.
    #[inline]
    pub fn keep_reads_repeatable(&self) -> Outcome {
        if self.has_joined.get() || !self.database.is_in_transaction() {
            return Ok(());
        }
        self.joiner.run(&self.database)
    }

    /// Joins SQLite's transaction with every savepoint. It tells a table that it has just made of
    /// none, and one that it has dropped not even of the end.
    pub fn join_anyway(&self) -> Outcome {
        Joiner::run_afresh(&self.database)
    }

    /// A statement keeps its connection from closing, and all tables are disconnected first.
    pub fn forget_statement(&self) {
        self.joiner.forget(&self.database);
    }

    /// Runs where SQLite syncs, since that is the last step that may fail.
    pub fn commit(&self) -> Outcome {
        let state = &mut *self.state.borrow_mut();
        let committed = match (&state.failure, state.running) {
            (None, None) => return Ok(()),
            _ => state.enter(Mode::Read).and_then(|it| Ok(it.session().commit()?)),
        };
        self.abort(state);
        // Told that it is busy, SQLite would keep its transaction open for another try.
        committed.map_err(|failure| match failure.code() & 0xff {
            c::SQLITE_BUSY if !self.database.is_writing() => {
                Failure::with_code(c::SQLITE_ABORT_ROLLBACK, failure)
            }
            _ => failure,
        })
    }

    pub fn end(&self) -> Outcome {
        let state = &mut *self.state.borrow_mut();
        self.abort(state);
        (state.savepoints, state.failure) = (0, None);
        self.has_joined.set(false);
        Ok(())
    }

    /// Levels count from 0. Any lower ones that are new here date from before the first change.
    pub fn set_savepoint(&self, level: i32) -> Outcome {
        self.settle()?;
        let state = &mut *self.state.borrow_mut();
        state.savepoints = state.savepoints.max(level as usize + 1);
        Ok(())
    }

    pub fn release(&self, level: i32) -> Outcome {
        self.settle()?;
        let (state, level) = (&mut *self.state.borrow_mut(), level.max(0) as usize);
        if let Some(it) = state.transaction.as_mut().filter(|_| level < state.set_savepoints) {
            it.session().release_savepoint(level);
            state.set_savepoints = level;
        }
        state.savepoints = state.savepoints.min(level);
        Ok(())
    }

    /// Level −1 is a savepoint that began the transaction.
    pub fn roll_back_to(&self, level: i32) -> Outcome {
        let state = &mut *self.state.borrow_mut();
        (state.savepoints, state.removals) = ((level + 1) as usize, None);
        let (Some(it), Some(Mode::Write)) = (&mut state.transaction, state.running) else {
            return Ok(());
        };
        self.versions.next_epoch();
        let undone = match usize::try_from(level) {
            Ok(level) if level >= state.set_savepoints => return Ok(()),
            Ok(level) => it.session().roll_back_to(level),
            Err(_) => {
                it.session().release_savepoint(0);
                it.session().revert();
                Ok(())
            }
        };
        state.set_savepoints = level.max(0) as usize;
        undone.map_err(|error| self.survive(state, error.into()))
    }

    fn settle(&self) -> Outcome {
        let is_settled = self.state.borrow().removals.is_none();
        if is_settled { Ok(()) } else { self.read(|_| Ok(())) }
    }
}

#[cold]
fn no_store() -> Failure {
    Failure::new("there is no store yet")
}

impl State {
    fn new(location: Location) -> Self {
        Self {
            location,
            transaction: None,
            running: None,
            savepoints: 0,
            set_savepoints: 0,
            removals: None,
            failure: None,
        }
    }

    fn has_store(&mut self, may_create: bool) -> Outcome<bool> {
        if self.transaction.is_none() {
            let store = self.location.open(may_create)?;
            self.transaction = store.as_ref().map(Transaction::new).transpose()?;
        }
        Ok(self.transaction.is_some())
    }

    fn enter(&mut self, mode: Mode) -> Outcome<&mut Transaction> {
        if let Some(failure) = &self.failure {
            let message = format!("the transaction has been undone, so roll it back: {failure}");
            return Err(Failure::with_code(failure.code(), message));
        }
        self.has_store(false)?;
        let it = self.transaction.as_mut().ok_or_else(no_store)?;
        if self.running.is_none_or(|running| running == Mode::Read && mode == Mode::Write) {
            if self.running.is_none() { it.begin(mode) } else { it.session().start_writing() }?;
            self.running = Some(mode);
            if mode == Mode::Write && self.location.is_deferred {
                it.defer()?;
            }
        }
        if let Some(removals) = self.removals.take() {
            removals.apply(it.writer()).map_err(|error| it.session().doom(error))?;
        }
        while mode == Mode::Write && self.set_savepoints < self.savepoints {
            self.set_savepoints = it.session().set_savepoint()? + 1;
        }
        Ok(it)
    }
}
