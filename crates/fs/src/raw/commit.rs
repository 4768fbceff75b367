//! Committing a batch, and finishing a dead process's.

use super::line::{load, store};
use super::state::{self, FAILED, GATE, HOLDER, LOCK_COUNT, PIN_COUNT, PIN_EPOCH, VOLATILE};
use super::tx::{Tx, Write, note};
use super::{Area, wait::Wait};
use crate::layout::{BATCH_LINES, GROUP, LINE_BYTES, LOG_LINES, LOG_NUMBERS, Line};
use crate::{Errno, Result, Volume};
use core::sync::atomic::{AtomicU64, Ordering::*, fence};
use perdure_engine::Medium;

#[inline]
fn release(lock: &AtomicU64, lane: usize, is_changed: bool) {
    let version = lock.load(Relaxed);
    if version & HOLDER == lane as u64 + 1 {
        lock.store((version & !HOLDER).wrapping_add(u64::from(is_changed) << 8), Release);
    }
}

impl Volume {
    /// Says whether it committed. If not, it has changed nothing.
    pub(super) fn commit(&self, tx: &mut Tx<'_>) -> Result<bool> {
        let is_stored = tx.writes.iter().any(|write| write.number & VOLATILE == 0);
        tx.data.iter().try_for_each(|(at, data)| self.check_data(*at, data.length()))?;
        self.enter_lane(tx, is_stored)?;
        let (lane, locks) = (tx.lane, state::locks(&self.state));
        let is_valid = self.lock_and_validate(tx);
        if is_valid {
            if is_stored && self.state.word(PIN_COUNT).load(Relaxed) != 0 {
                self.save_for_pins(tx);
            }
            // Whoever sees one of these stores must see the locks too.
            fence(Release);
            tx.data.iter().for_each(|&(offset, data)| self.store_data(offset as usize, data));
            if self.medium == Medium::Disk && !tx.data.is_empty() {
                self.mark_data_dirty();
            }
            self.store_lines(lane, &tx.writes, is_stored);
            // These go first, since a line that was only locked may share a lock with one.
            for write in tx.writes.iter().filter(|write| write.is_changed) {
                release(&locks[state::lock_of(write.number)], lane, true);
            }
        }
        for write in tx.writes.iter().filter(|write| !(is_valid && write.is_changed)) {
            release(&locks[state::lock_of(write.number)], lane, false);
        }
        state::lane(&self.state, lane).owner.store(0, Release);
        // The next attempt need not read the line that was in its way, so it is waited for here.
        for write in tx.writes.iter().filter(|_| !is_valid) {
            self.wait_for_lock(&locks[state::lock_of(write.number)])?;
        }
        Ok(is_valid)
    }

    #[inline]
    fn enter_lane(&self, tx: &mut Tx<'_>, is_stored: bool) -> Result<()> {
        let (token, mut wait) = (self.token()?, Wait::new(self));
        loop {
            let owner = state::lane(&self.state, tx.lane).owner;
            if owner.compare_exchange(0, token, SeqCst, Relaxed).is_err() {
                // Those who work at the same time end up in different lanes, and stay there.
                if wait.pause()? {
                    self.repair_if_dead(tx.lane)?;
                }
                tx.lane = (tx.lane + 1) % self.superblock.lanes;
                self.member.lane_hint().store(tx.lane as u8, Relaxed);
                continue;
            }
            if !is_stored {
                return Ok(());
            }
            let [gate, failed, epoch] = [GATE, FAILED, PIN_EPOCH].map(|at| self.state.word(at));
            let keeper = if tx.gate.is_some() { 0 } else { gate.load(SeqCst) };
            let knows_pins = epoch.load(SeqCst) == self.store.pin_epoch();
            if keeper == 0 && knows_pins && failed.load(Relaxed) == 0 {
                return Ok(());
            }
            owner.store(0, Release);
            if keeper != 0 {
                self.wait_for_holder(gate, keeper, &mut wait)?;
            } else if !knows_pins {
                tx.gate = None;
                self.learn_of_pins()?;
            } else {
                return Err(Errno::IO);
            }
        }
    }

    #[inline]
    fn lock_and_validate(&self, tx: &Tx<'_>) -> bool {
        let (locks, mine) = (state::locks(&self.state), tx.lane as u64 + 1);
        let is_locked = tx.writes.iter().all(|write| {
            let lock = &locks[state::lock_of(write.number)];
            let version = lock.load(Relaxed);
            match version & HOLDER {
                0 => lock.compare_exchange(version, version | mine, SeqCst, Relaxed).is_ok(),
                holder => holder == mine,
            }
        });
        fence(Acquire);
        is_locked
            && tx.reads().all(|read| {
                let at = read as usize % LOCK_COUNT;
                let version = locks[at].load(SeqCst);
                note(at, version) == read && (version & HOLDER == 0 || version & HOLDER == mine)
            })
    }

    #[inline]
    fn store_lines(&self, lane: usize, writes: &[Write], is_stored: bool) {
        let changed = || writes.iter().filter(|write| write.is_changed);
        if let [write] = writes
            && write.number & VOLATILE != 0
            && self.store_if_one_word(write)
        {
            return;
        }
        let (log, mut count) = (self.superblock.lane_log(lane), 0);
        let numbers = self.lines.words::<BATCH_LINES>(log + LOG_NUMBERS);
        let lines = self.lines.lines(log + LOG_LINES, BATCH_LINES);
        for write in changed() {
            numbers[count].store(write.number.into(), Relaxed);
            store(&lines[count], write.line);
            count += 1;
        }
        if is_stored && self.medium == Medium::Pmem {
            self.lines.flush(self.platform(), log + LOG_NUMBERS, count * 8);
            self.lines.flush(self.platform(), log + LOG_LINES, count * LINE_BYTES);
            // This also makes the file data durable, before the lines that show it.
            self.platform().fence();
        }
        if count != 0 {
            // The commit point.
            self.logged_count(lane, is_stored).store(count as u64, Release);
            self.apply(lane, changed().map(|write| (write.number, write.line)), is_stored);
        }
    }

    #[inline]
    fn logged_count(&self, lane: usize, is_stored: bool) -> &AtomicU64 {
        match is_stored {
            true => self.lines.word(self.superblock.lane_log(lane)),
            false => state::lane(&self.state, lane).volatile_count,
        }
    }

    /// One store is atomic as it is. Moving a file's cursor takes no more.
    #[inline]
    fn store_if_one_word(&self, write: &Write) -> bool {
        let Ok(words) = self.line(write.number) else { return false };
        let is_one =
            load(words).iter().zip(write.line).filter(|(old, new)| *old != new).count() < 2;
        if is_one {
            store(words, write.line);
        }
        is_one
    }

    /// Stores the lines of a batch whose log is whole, and empties the log.
    #[inline]
    fn apply(&self, lane: usize, lines: impl Iterator<Item = (u32, Line)>, is_stored: bool) {
        let (platform, log) = (self.platform(), self.superblock.lane_log(lane));
        let is_flushed = is_stored && self.medium == Medium::Pmem;
        if is_flushed {
            self.lines.flush(platform, log, 8);
            platform.fence();
        }
        fence(Release);
        let all = self.all_lines();
        for (number, line) in lines {
            let Some(words) = all.get(number) else { continue };
            store(words, line);
            if number & VOLATILE == 0 && is_flushed {
                self.lines.flush(platform, self.superblock.line_offset(number), LINE_BYTES);
            } else if number & VOLATILE == 0 && self.medium == Medium::Disk {
                self.mark_dirty(number);
            }
        }
        if is_flushed {
            platform.fence();
        }
        self.logged_count(lane, is_stored).store(0, Release);
        if is_flushed {
            // Or a restart would replay it over the batches that follow.
            self.lines.flush(platform, log, 8);
            platform.fence();
        }
    }

    /// Takes a dead process's place in a lane. If this one dies too, the next starts again.
    #[cold]
    pub(super) fn repair_if_dead(&self, lane: usize) -> Result<()> {
        let (owner, token) = (state::lane(&self.state, lane).owner, self.token()?);
        let holder = owner.load(SeqCst);
        if holder == 0 || self.is_alive(holder)? {
            return Ok(());
        }
        // Under a limit on its addresses, this process may not reach all the lines of the batch.
        for area in [Area::Lines, Area::Volatile] {
            self.line(area.bitmap(self.groups(area).saturating_sub(1)) + GROUP - 1)?;
        }
        if owner.compare_exchange(holder, token, SeqCst, Relaxed).is_err() {
            return Ok(());
        }
        let log = self.superblock.lane_log(lane);
        for is_stored in [true, false] {
            let count =
                (self.logged_count(lane, is_stored).load(Acquire) as usize).min(BATCH_LINES);
            let logged = (0..count).map(|at| {
                let number = self.lines.word(log + LOG_NUMBERS + at * 8).load(Relaxed) as u32;
                (number, load(self.lines.words(log + LOG_LINES + at * LINE_BYTES)))
            });
            self.apply(lane, logged, is_stored);
        }
        state::locks(&self.state).iter().for_each(|lock| release(lock, lane, true));
        owner.store(0, Release);
        Ok(())
    }
}
