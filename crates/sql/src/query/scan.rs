//! A cursor. It takes rows a batch at a time, and between calls borrows nothing from the store, so
//! the table may change under it: it then finds each row again by its rowid.

use super::{Entered, KeyKind, Layout, Operator, Path, Plan, Rows, Test, reading::Reading};
use crate::ffi::{Answer, Argument};
use crate::readers::Reader;
use crate::tables::Scan;
use crate::versions::Stamp;
use crate::{Cell, Failure, Outcome};
use perdure::ReadTx;
use perdure::table::raw::{Place, Sorter};
use std::rc::Rc;

/// Many queries want few rows, so batches start small. They stay so where each row is a cache miss.
const FIRST_BATCH: usize = 16;
const LARGEST_BATCH: usize = 256;
/// Sorted rows lie all over, and the processor fetches only so many at once.
const SORTED_BATCH: usize = 32;

pub struct RowScan<R: Rows> {
    table: Rc<R>,
    running: Option<Running<R>>,
    tests: Vec<Test>,
    batch: Vec<Place>,
    next: usize,
    /// `None` if it has been deleted since.
    current: Option<Place>,
    rowid: i64,
    stamp: Stamp,
    /// What the table's version was when the batch, and the current row, were found.
    batch_version: u64,
    current_version: u64,
    /// A column's cells of the batch's first rows, read in one go. That halves the cost of each.
    numbers: Vec<Cell<'static>>,
    numbered: Option<usize>,
    /// Added to a row's offset, it gives what is likely to be read a batch later. Null if unknown.
    ahead: *const u8,
    json: String,
    /// How the link knows of it, if it is part of a statement that writes.
    reader: Option<Reader>,
}

struct Running<R: Rows> {
    plan: Rc<Plan>,
    walk: R::Walk,
    identity: [u64; 3],
    has_more: bool,
    batch_rows: usize,
    most_rows: usize,
    sorts: bool,
    /// With the version that its rows were found in.
    sorter: Option<(Sorter, u64)>,
}

impl<R: Rows> RowScan<R> {
    pub fn new(table: Rc<R>) -> Self {
        table.lookups().inspect(|lookups| lookups.open());
        Self {
            table,
            running: None,
            tests: Vec::new(),
            batch: Vec::new(),
            next: 0,
            current: None,
            rowid: 0,
            stamp: Stamp::DOCUMENTS,
            batch_version: 0,
            current_version: 0,
            numbers: Vec::new(),
            numbered: None,
            ahead: std::ptr::null(),
            json: String::new(),
            reader: None,
        }
    }

    #[inline(always)]
    fn version(&self) -> u64 {
        self.table.link().versions.of(self.stamp)
    }

    fn begin(&mut self, tx: &ReadTx, plan: &Rc<Plan>, arguments: &mut [Argument]) -> Outcome {
        let Entered { stamp, identity } = self.table.enter(tx)?;
        let (table, layout) = (&*self.table, self.table.layout());
        self.tests.clear();
        for (term, argument) in plan.terms.iter().zip(arguments) {
            self.tests.push(Test::new(term, layout.nature(term.column).0, argument)?);
        }
        let can_seek = |at: usize| {
            let Test { column, has_doubts, is_plain, is_idle, .. } = self.tests[at];
            !is_idle && (!has_doubts || table.can_seek_in_doubt(column, is_plain))
        };
        let chosen;
        let path = match layout.serial == plan.serial && (0..self.tests.len()).all(can_seek) {
            true => &plan.path,
            false => {
                chosen = Path::choose(&layout, &plan.terms, &can_seek, &plan.order, plan.limit);
                &chosen
            }
        };
        // An `UPDATE` that has been promised one row stops after the first.
        if plan.is_single && !path.is_single && table.link().database.is_writing() {
            return Err(Failure::outdated(table.label()));
        }
        let is_scattered = layout.keys[path.key].kind == KeyKind::Index;
        if is_scattered && plan.terms.iter().all(|term| term.operator != Operator::In) {
            path.terms().for_each(|at| self.tests[at].is_served = true);
        }
        if !plan.is_single && self.reader.is_none() {
            self.reader = table.link().add_reader(Reader::of(table, identity));
        }
        let most_rows = if is_scattered { FIRST_BATCH } else { LARGEST_BATCH };
        let (walk, batch_rows) = (table.walk(&layout, path, &self.tests), FIRST_BATCH);
        let mut running = Running {
            plan: plan.clone(),
            walk,
            identity,
            has_more: true,
            batch_rows,
            most_rows,
            sorts: !path.is_ordered,
            sorter: None,
        };
        self.stamp = stamp;
        self.batch_version = self.version();
        match self.look_up(tx, (&layout, path), identity)? {
            Some(found) => {
                (self.batch, running.has_more) = (found, false);
                self.sift(tx, &running)?;
            }
            None => self.pull(tx, &mut running)?,
        }
        if !path.is_ordered {
            self.gather(tx, &mut running)?;
        } else if plan.is_wide {
            self.table.prefetch(tx, &running.walk, &self.batch[..self.batch.len().min(1)], true);
        }
        self.running = Some(running);
        Ok(())
    }

    /// The rows for an equality that has been asked for again and again, with no index.
    fn look_up(
        &mut self,
        tx: &ReadTx,
        (layout, path): (&Layout, &Path),
        identity: [u64; 3],
    ) -> Outcome<Option<Vec<Place>>> {
        let (table, json) = (&*self.table, &mut self.json);
        let test = self
            .tests
            .iter()
            .find(|test| matches!(test.operator, Operator::Equal | Operator::Is) && !test.is_idle);
        let (true, Some(test), Some(lookups)) = (path.is_whole_table(), test, table.lookups())
        else {
            return Ok(None);
        };
        let found = lookups.find(test, (identity, self.batch_version), &mut |add| {
            let (mut walk, mut has_more) = (table.walk(layout, &Path::default(), &[]), true);
            while has_more {
                let mut rows = Vec::with_capacity(LARGEST_BATCH);
                has_more = table.take(tx, &mut walk, LARGEST_BATCH, &mut rows)?;
                for place in rows {
                    add(
                        Reading { table, tx, walk: &walk }.cell(place, test.column, json)?.cell,
                        place,
                    );
                }
            }
            Ok(())
        })?;
        Ok(found.map(|rows| if path.is_reverse { rows.into_iter().rev().collect() } else { rows }))
    }

    fn sift(&mut self, tx: &ReadTx, running: &Running<R>) -> Outcome {
        let reading = Reading { table: &*self.table, tx, walk: &running.walk };
        reading.sift(self.tests.iter().filter(|it| !it.is_served), &mut self.batch, &mut self.json)
    }

    /// Fills the batch from the walk. It stays empty only at the end.
    fn pull(&mut self, tx: &ReadTx, running: &mut Running<R>) -> Outcome {
        self.batch.clear();
        while self.batch.is_empty() && running.has_more {
            let (walk, most) = (&mut running.walk, running.batch_rows);
            running.has_more = self.table.take(tx, walk, most, &mut self.batch)?;
            running.batch_rows = running.most_rows.min(2 * most);
            match self.batch[..] {
                // By rowid, rows mostly lie in order.
                [first, .., last]
                    if most > FIRST_BATCH && self.tests.is_empty() && !running.sorts =>
                {
                    let span = last.at.wrapping_sub(first.at) as usize;
                    let base = self.table.base(tx, &running.walk);
                    self.ahead = if base.is_null() { base } else { base.wrapping_add(span) };
                }
                _ => self.table.prefetch(tx, &running.walk, &self.batch, false),
            }
            self.sift(tx, running)?;
        }
        Ok(())
    }

    /// Moves the batch, and all the rows after it, to a sorter.
    fn gather(&mut self, tx: &ReadTx, running: &mut Running<R>) -> Outcome {
        let (mut sorter, mut key) = (Sorter::default(), Vec::new());
        while !self.batch.is_empty() {
            let reading = Reading { table: &*self.table, tx, walk: &running.walk };
            for &place in &self.batch {
                key.clear();
                reading.key(&running.plan.order, place, &mut key, &mut self.json)?;
                sorter.push(&key, place)?;
            }
            self.pull(tx, running)?;
        }
        running.sorter = Some((sorter, self.batch_version));
        Ok(())
    }

    /// Goes on in a transaction, which may be a later one.
    fn resume<T>(
        &mut self,
        step: impl FnOnce(&mut Self, &ReadTx, &mut Running<R>) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        let (table, Some(mut running)) = (self.table.clone(), self.running.take()) else {
            return Ok(None);
        };
        let outcome = table.link().read(|tx| {
            if table.enter(tx)?.identity != running.identity {
                let name = table.label();
                return Err(Failure::new(format!("{name} was rearranged while it was being read")));
            }
            step(self, tx, &mut running)
        });
        self.running = Some(running);
        outcome.map(Some)
    }

    /// Says whether the next batch has rows.
    #[inline(never)]
    fn refill(&mut self) -> Outcome<bool> {
        if self.running.as_ref().is_none_or(|it| !it.has_more && it.sorter.is_none()) {
            return Ok(false);
        }
        self.clear_batch();
        self.resume(|scan, tx, running| {
            scan.batch_version = scan.version();
            let Some((sorter, version)) = &mut running.sorter else {
                return scan.pull(tx, running);
            };
            let (table, walk, is_stale) =
                (&*scan.table, &running.walk, *version != scan.batch_version);
            let key_of = &mut |place, key: &mut Vec<u8>| {
                let place = if is_stale { table.relocate(tx, walk, place)? } else { Some(place) };
                let (reading, order) = (Reading { table, tx, walk }, &running.plan.order);
                place.map_or(Ok(()), |place| reading.key(order, place, key, &mut scan.json))
            };
            sorter.take(SORTED_BATCH, key_of, &mut scan.batch)?;
            table.prefetch(tx, walk, &scan.batch, false);
            scan.batch_version = *version;
            Ok(())
        })?;
        Ok(!self.batch.is_empty())
    }

    #[inline(always)]
    fn step_to(&mut self, place: Place) {
        if !self.ahead.is_null() {
            perdure_engine::prefetch(self.ahead.wrapping_add(place.at as usize));
        }
        self.next += 1;
        (self.current, self.rowid) = (Some(place), place.rowid);
        self.current_version = self.batch_version;
    }

    #[inline(never)]
    fn advance_slowly(&mut self) -> Outcome<bool> {
        while self.next < self.batch.len() || self.refill()? {
            self.step_to(self.batch[self.next]);
            if self.current_version == self.version() || self.relocate()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(never)]
    fn answer_from_row(&mut self, column: usize, answer: Answer) -> Outcome {
        let is_fresh = self.batch_version == self.version();
        if self.table.link().may_be_writing() && answer.is_unwanted() {
            return Ok(());
        } else if !is_fresh && self.current_version != self.version() {
            self.relocate()?;
        }
        let (Some(place), Some(running)) = (self.current, &self.running) else { return Ok(()) };
        let (table, walk, batch) = (&*self.table, &running.walk, &self.batch);
        let at = ((place, column as u32), batch.get(self.next));
        table.link().read_on(
            #[inline(always)]
            |tx| {
                if self.numbered.is_none() && is_fresh && batch.len() > FIRST_BATCH {
                    self.numbered = Some(column);
                    table.numbers(tx, walk, (batch, column), &mut self.numbers);
                }
                table.answer(tx, walk, at, &mut self.json, answer)
            },
        )
    }

    fn clear_batch(&mut self) {
        (self.next, self.numbered) = (0, None);
        self.batch.clear();
        self.numbers.clear();
        self.ahead = std::ptr::null();
    }

    /// Finds the current row again, and says whether it is still there and passes.
    #[cold]
    fn relocate(&mut self) -> Outcome<bool> {
        let passes = self.resume(|scan, tx, running| {
            let found = scan.current.map(|place| scan.table.relocate(tx, &running.walk, place));
            (scan.current, scan.current_version) = (found.transpose()?.flatten(), scan.version());
            let mut row = Vec::from_iter(scan.current);
            let reading = Reading { table: &*scan.table, tx, walk: &running.walk };
            reading.sift(&scan.tests, &mut row, &mut scan.json).map(|()| !row.is_empty())
        })?;
        Ok(passes == Some(true))
    }
}

impl<R: Rows> Scan for RowScan<R> {
    fn start(&mut self, plan: &Rc<Plan>, arguments: &mut [Argument]) -> Outcome {
        let table = self.table.clone();
        self.running = None;
        self.clear_batch();
        table.link().keep_reads_repeatable()?;
        table.link().read(|tx| self.begin(tx, plan, arguments))
    }

    #[inline]
    fn advance(&mut self) -> Outcome<bool> {
        match self.batch.get(self.next) {
            Some(&place) if self.batch_version == self.version() => {
                self.step_to(place);
                Ok(true)
            }
            _ => self.advance_slowly(),
        }
    }

    #[inline]
    fn answer(&mut self, column: usize, answer: Answer) -> Outcome {
        match self.numbers.get(self.next.wrapping_sub(1)) {
            Some(&cell)
                if self.numbered == Some(column) && self.batch_version == self.version() =>
            {
                answer.set(cell);
                Ok(())
            }
            _ => self.answer_from_row(column, answer),
        }
    }

    fn rowid(&self) -> i64 {
        self.current.inspect(|place| self.table.expect_change(*place, self.current_version));
        self.rowid
    }
}

impl<R: Rows> Drop for RowScan<R> {
    fn drop(&mut self) {
        self.table.lookups().inspect(|lookups| lookups.close());
        self.reader.inspect(|reader| self.table.link().readers.remove(*reader));
    }
}
