//! Savepoints. While one is set, old bytes are also kept in memory, and going back to it writes them
//! as one more change. So the logs, the sums and the snapshots need know nothing of it.

use super::{Before, Session};
use crate::view::Access;
use crate::{Error, ErrorKind, Result, Scope};
use alloc::{collections::BTreeMap, vec::Vec};
use core::cell::{Cell, RefCell};
use perdure_format::{ObjectId, header};

#[derive(Default)]
pub(crate) struct Savepoints {
    are_set: Cell<bool>,
    /// Once memory has been freed, what is allocated may have been in use at a savepoint.
    pub has_freed: Cell<bool>,
    record: RefCell<Record>,
}

#[derive(Default)]
struct Record {
    /// How many steps there were at each.
    marks: Vec<usize>,
    /// The step that made each of the drafts that came after the first savepoint.
    made: BTreeMap<ObjectId, usize>,
    steps: Vec<Step>,
    old_bytes: Vec<u8>,
}

enum Step {
    Change {
        id: ObjectId,
        offset: u64,
        length: usize,
    },
    Creation(ObjectId),
    Deletion {
        id: ObjectId,
        was_draft: bool,
    },
    /// A note of a name was added.
    Name,
}

impl Savepoints {
    #[inline]
    pub fn are_set(&self) -> bool {
        self.are_set.get()
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.are_set.replace(false) {
            let Record { marks, made, steps, old_bytes } = self.record.get_mut();
            made.clear();
            marks.clear();
            steps.clear();
            steps.shrink_to(1 << 12);
            old_bytes.clear();
            old_bytes.shrink_to(1 << 16);
        }
    }

    pub fn note_creation(&mut self, id: ObjectId) {
        if self.are_set() {
            let Record { made, steps, .. } = self.record.get_mut();
            made.insert(id, steps.len());
            steps.push(Step::Creation(id));
        }
    }

    pub fn note_name(&mut self) {
        let step = self.are_set().then_some(Step::Name);
        self.record.get_mut().steps.extend(step);
    }

    pub fn note_deletion(&self, id: ObjectId, was_draft: bool) {
        self.record
            .borrow_mut()
            .steps
            .extend(self.are_set().then_some(Step::Deletion { id, was_draft }));
    }
}

impl Scope<'_> {
    #[cold]
    pub(crate) fn remember_for_savepoints(
        self,
        offset: u64,
        length: u64,
        before: Before,
    ) -> Result<()> {
        let savepoints = &self.session.savepoints;
        let Record { marks, made, steps, old_bytes } = &mut *savepoints.record.borrow_mut();
        let is_newer = made.get(&self.id()) >= marks.last();
        // An object keeps the size that it has grown to, and the sum that goes with it.
        let stays = [header::RESERVED, header::SUM].contains(&offset);
        if is_newer || stays || before == Before::Free && !savepoints.has_freed.get() {
            return Ok(());
        }
        let old = self.bytes(offset, length)?;
        let no_room = |_| Error::new(ErrorKind::TooLarge, "not enough memory for a savepoint");
        old_bytes.try_reserve(old.len()).map_err(no_room)?;
        old_bytes.extend_from_slice(old);
        steps.push(Step::Change { id: self.id(), offset, length: old.len() });
        Ok(())
    }
}

impl Session {
    /// Sets a savepoint in a transaction that writes, and says how many were set before it.
    pub fn set_savepoint(&mut self) -> Result<usize> {
        self.check_writing()?;
        if !self.savepoints.are_set.replace(true) {
            self.savepoints.has_freed.set(false);
        }
        let Record { marks, steps, .. } = self.savepoints.record.get_mut();
        marks.push(steps.len());
        Ok(marks.len() - 1)
    }

    /// Forgets a savepoint and all later ones, and keeps what has changed since.
    pub fn release_savepoint(&mut self, number: usize) {
        self.savepoints.record.get_mut().marks.truncate(number);
        if number == 0 {
            self.savepoints.clear();
        }
    }

    /// Undoes all since a savepoint, and forgets it. Locks stay. A doomed transaction stays so: the
    /// change that failed may have left its session half changed too.
    pub fn roll_back_to(&mut self, number: usize) -> Result<()> {
        let mut record = self.savepoints.record.take();
        self.savepoints.are_set.set(false);
        let undone = self.check_writing().and_then(|()| self.undo(&mut record, number));
        self.savepoints.record.replace(record);
        self.savepoints.are_set.set(true);
        self.release_savepoint(number);
        undone.map_err(|error| self.doom(error))
    }

    fn undo(&mut self, record: &mut Record, number: usize) -> Result<()> {
        let Some(&mark) = record.marks.get(number) else { return Ok(()) };
        // What becomes free here may be allocated again, and was perhaps in use when we began.
        self.note_free();
        for step in record.steps.drain(mark..).rev() {
            let is_newer = |id| record.made.get(id) >= Some(&mark);
            match &step {
                Step::Creation(id) => self.drop_draft(*id),
                Step::Name => drop(self.notes.names.pop()),
                Step::Deletion { id, .. } if is_newer(id) => {}
                Step::Deletion { was_draft: true, .. } => {
                    let message = "cannot go back to a savepoint past the deletion of a new object";
                    return Err(Error::new(ErrorKind::Unsupported, message));
                }
                Step::Deletion { id, .. } => {
                    self.view.find_touched(*id).inspect(|it| it.access.set(Access::Written));
                }
                Step::Change { id, offset, length } => {
                    let start = record.old_bytes.len() - length;
                    if !is_newer(id) {
                        self.edit(*id)?.put_back(*offset, &record.old_bytes[start..])?;
                    }
                    record.old_bytes.truncate(start);
                }
            }
        }
        self.view.forget_translations();
        Ok(())
    }
}
