//! The engine's tokens: a table in a volatile object, which every process changes for itself.
//!
//! A row counts while its process lives. To take a token, a holder adds a row and then looks for one
//! that conflicts, so of two that race at least one sees the other and withdraws. No step needs a
//! lock, so a death leaves nothing half done.

use crate::kernel::view::Window;
use crate::kernel::{Mutex, as_error, call, process};
use alloc::boxed::Box;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use perdure::{Error, ErrorKind, Result};
use perdure_abi::{Description, Id, Refusal, Rights};
use perdure_engine::platform::Tokens;

const ROWS: u64 = 1 << 16;
const ROW_BYTES: u64 = 32;
/// A row's first word is one of these, and above that a count of its uses.
const FREE: u64 = 0;
const FILLING: u64 = 1;
const SHARED: u64 = 2;
const EXCLUSIVE: u64 = 3;
const MODE: u64 = 3;

static TABLE: Mutex<Option<&'static Window>> = Mutex::new(None);
static HOLDERS: AtomicU64 = AtomicU64::new(0);

pub struct Holder {
    table: &'static Window,
    /// The numbers of its process, and of it there.
    name: [u64; 2],
}

#[derive(Clone, Copy)]
struct Row {
    number: u64,
    state: u64,
    holder: [u64; 2],
    token: u64,
}

fn table() -> Result<&'static Window, Refusal> {
    let mut known = TABLE.lock();
    if let Some(table) = *known {
        return Ok(table);
    }
    let wanted = Description {
        id: Id::of_name("tokens"),
        owner: Id::STORE,
        ..Description::data(ROWS * ROW_BYTES)
    };
    match call::create(wanted) {
        Ok(_) | Err(Refusal::Exists) => {}
        Err(refusal) => return Err(refusal),
    }
    Ok(known.insert(Box::leak(Box::new(Window::new(
        wanted.id,
        wanted.length,
        Rights::READ_WRITE,
    )?))))
}

impl Holder {
    pub fn new() -> Result<Self> {
        Ok(Self {
            table: table().map_err(as_error)?,
            name: [process::own().low, HOLDERS.fetch_add(1, SeqCst)],
        })
    }

    fn word(&self, row: u64, at: u64) -> &AtomicU64 {
        self.table.word((row * ROW_BYTES + at * 8) as usize)
    }

    /// Row 0 has the number of the last that has been used.
    fn numbers(&self) -> core::ops::RangeInclusive<u64> {
        1..=self.word(0, 0).load(SeqCst).min(ROWS - 1)
    }

    fn rows(&self) -> impl Iterator<Item = Row> {
        self.numbers().filter_map(|number| {
            let state = Some(self.word(number, 0).load(SeqCst)).filter(|it| it & MODE >= SHARED)?;
            let [process, holder, token] = [1, 2, 3].map(|at| self.word(number, at).load(SeqCst));
            let is_whole = self.word(number, 0).load(SeqCst) == state;
            is_whole.then_some(Row { number, state, holder: [process, holder], token })
        })
    }

    fn free(&self, row: Row) {
        let _ =
            self.word(row.number, 0).compare_exchange(row.state, row.state & !MODE, SeqCst, SeqCst);
    }

    fn lives(&self, row: &Row) -> bool {
        let has_ended = process::has_ended(Id::numbered(row.holder[0]));
        has_ended.then(|| self.free(*row)).is_none()
    }

    fn add(&self, token: u64, mode: u64) -> Result<Row> {
        loop {
            for number in self.numbers() {
                let claim =
                    |state: u64| (state & MODE == FREE).then_some(state + MODE + 1 + FILLING);
                if let Ok(old) = self.word(number, 0).fetch_update(SeqCst, SeqCst, claim) {
                    let [process, holder] = self.name;
                    (1..)
                        .zip([process, holder, token])
                        .for_each(|(at, it)| self.word(number, at).store(it, SeqCst));
                    let state = old + MODE + 1 + mode;
                    self.word(number, 0).store(state, SeqCst);
                    return Ok(Row { number, state, holder: self.name, token });
                }
            }
            // The table grows in steps, and only if none of its rows is a dead process's.
            if self.rows().filter(|row| !self.lives(row)).count() == 0
                && self.word(0, 0).fetch_add(32, SeqCst) >= ROWS
            {
                return Err(Error::new(
                    ErrorKind::TooLarge,
                    "too many sessions and holds are open",
                ));
            }
        }
    }

    /// Whether another holder keeps this one from taking it.
    pub fn is_barred(&self, token: u64, exclusive: bool) -> bool {
        let mut others = self.rows().filter(|row| row.token == token && row.holder != self.name);
        others.any(|row| (exclusive || row.state & MODE == EXCLUSIVE) && self.lives(&row))
    }

    fn free_own(&self, is_meant: impl Fn(&Row) -> bool) {
        self.rows()
            .filter(|row| row.holder == self.name && is_meant(row))
            .for_each(|row| self.free(row));
    }
}

impl Tokens for Holder {
    fn try_take(&self, token: u64, exclusive: bool) -> Result<bool> {
        if self.is_barred(token, exclusive) {
            return Ok(false);
        }
        let new = self.add(token, if exclusive { EXCLUSIVE } else { SHARED })?;
        let is_taken = !self.is_barred(token, exclusive);
        self.free_own(|row| row.token == token && (row.number == new.number) != is_taken);
        Ok(is_taken)
    }

    fn release(&self, token: u64) -> Result<()> {
        self.free_own(|row| row.token == token);
        Ok(())
    }

    fn is_taken(&self, token: u64) -> Result<bool> {
        Ok(self.is_barred(token, true))
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.free_own(|_| true);
    }
}
