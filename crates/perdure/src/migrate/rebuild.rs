//! Making the new objects: first room for every value, then the values, then the closures' work.

use super::declare::Closure;
use super::fields::Record;
use super::old::{Likenesses, OldValue};
use super::place::Move;
use super::plan::{Conversion, Plan, Step};
use super::rows::{Rows, Stack};
use super::{refusal, scan::Scan, walk::Run};
use crate::{Error, ErrorKind, Lifetime, ObjectId, Result, WriteTx};
use alloc::{collections::BTreeMap, format, vec::Vec};
use perdure_engine::Foreign;
use perdure_format::{RawPointer, header::Tie, schema::Shape};

const COPY_STEP_BYTES: u64 = 64 << 10;

pub(super) struct Rebuild {
    pub plan: Plan,
    /// By old ID.
    pub moves: BTreeMap<ObjectId, Move>,
    pub likenesses: Likenesses,
    scratch: ObjectId,
}

impl Rebuild {
    /// Makes an empty successor with the same lifetime for each of the `affected` objects.
    pub fn new(tx: &mut WriteTx, scan: &Scan, plan: Plan, affected: &[ObjectId]) -> Result<Self> {
        let scratch = tx.create_object(Lifetime::Persistent)?;
        let mut moves = BTreeMap::<ObjectId, Move>::new();
        let mut waiting = affected.to_vec();
        while let Some(&first) = waiting.first() {
            let mut later = Vec::new();
            for &old in &waiting {
                check_movable(tx, scan, old)?;
                let owner = match scan.owners.get(&old) {
                    Some(owner) if affected.binary_search(owner).is_ok() => {
                        let Some(moved) = moves.get(owner) else {
                            later.push(old);
                            continue;
                        };
                        Some(moved.new)
                    }
                    owner => owner.copied(),
                };
                let tie = match (tx.session.scope(old)?.tie(), owner) {
                    (Tie::Object(_), Some(owner)) => Tie::Object(owner),
                    (tie, _) => tie,
                };
                let new = tx.session.create_with_tie(tie, owner)?;
                let types = scan.types[&old].iter().map(|at| plan.stored[*at]).collect();
                let rows = Rows::list(tx, old, scratch)?;
                moves.insert(old, Move { old, new, rows, types, placed: Stack::default() });
            }
            if later.len() == waiting.len() {
                return Err(Error::damaged(first, "its ties run in a circle"));
            }
            waiting = later;
        }
        Ok(Self { plan, moves, likenesses: Likenesses::default(), scratch })
    }

    /// Fills the new objects, and says how many stale pointers each had.
    pub fn run(
        &mut self,
        tx: &mut WriteTx,
        closures: &[Closure<'_>],
    ) -> Result<BTreeMap<ObjectId, u64>> {
        for one in self.moves.values_mut() {
            one.find_owners(tx, &self.plan)?;
            one.place(tx, &self.plan)?;
        }
        let (mut stale, mut buffer) = (BTreeMap::new(), Vec::new());
        self.for_each_part(tx, |tx, one, part, record| {
            if !self.convert(tx, one, part, record, &mut buffer)? {
                *stale.entry(one.new).or_default() += 1;
            }
            Ok(())
        })?;
        if !closures.is_empty() {
            self.for_each_part(tx, |tx, one, part, record| {
                let Some(record) = record else { return Ok(()) };
                let old = OldValue { rebuild: self, object: one.old, part, record };
                record.closures.iter().try_for_each(|at| closures[*at](tx, &old, one.new, part.to))
            })?;
            self.check_no_pointer_is_left(tx)?;
        }
        tx.delete_object(self.scratch).map(|()| stale)
    }

    /// What a value owns comes before the value, whose closure may then move or free it.
    fn for_each_part(
        &self,
        tx: &mut WriteTx,
        mut visit: impl FnMut(&mut WriteTx, &Move, Run, Option<&Record>) -> Result<()>,
    ) -> Result<()> {
        for one in self.moves.values() {
            let mut placed = one.placed;
            while let Some((_, row)) = one.rows.pop(tx, &mut placed)? {
                let mut visit =
                    |tx: &mut WriteTx, part, record: Option<&Record>| visit(tx, one, part, record);
                self.plan.walk(tx, one.old, row.run(&self.plan), &mut visit)?;
            }
        }
        Ok(())
    }

    /// Writes one part, and says whether it could: a stale pointer stays null.
    fn convert(
        &self,
        tx: &mut WriteTx,
        one: &Move,
        part: Run,
        record: Option<&Record>,
        buffer: &mut Vec<u8>,
    ) -> Result<bool> {
        let Conversion { old, ref step, .. } = self.plan.conversions[part.conversion];
        let (old_bytes, new_bytes) = self.plan.bytes(part.conversion);
        let scope = tx.session.scope(one.old)?;
        let copied = match *step {
            Step::Copy => 0..old_bytes * part.count,
            // The offset of what it owns was set when that was placed.
            Step::String(_) | Step::Vec(_) | Step::Chunk(_)
                if self.plan.owned(scope, part)?.is_some() =>
            {
                8..old_bytes
            }
            Step::String(_) => 0..old_bytes,
            Step::Widen => {
                let wide =
                    widen(&self.plan.catalog.get(old).shape, scope.bytes(part.from, old_bytes)?);
                return write(tx, one.new, part.to, &wide[..new_bytes as usize]).map(|()| true);
            }
            Step::Pointer(old, new) => {
                let pointer = RawPointer(scope.word(part.from)?);
                let Some(pointer) = self.pointer(tx, one, pointer, old, new)? else {
                    return Ok(false);
                };
                return write(tx, one.new, part.to, &pointer.0.to_le_bytes()).map(|()| true);
            }
            _ => 0..0,
        };
        for at in copied.clone().step_by(COPY_STEP_BYTES as usize) {
            let length = COPY_STEP_BYTES.min(copied.end - at);
            buffer.clear();
            buffer.extend_from_slice(tx.session.scope(one.old)?.bytes(part.from + at, length)?);
            write(tx, one.new, part.to + at, buffer)?;
        }
        for (at, bytes) in record.iter().flat_map(|record| &record.constants) {
            write(tx, one.new, part.to + at, bytes)?;
        }
        Ok(true)
    }

    fn check_no_pointer_is_left(&self, tx: &mut WriteTx) -> Result<()> {
        for one in self.moves.values() {
            tx.release();
            let is_old =
                |foreign| matches!(foreign, Foreign::Id(id) if self.moves.contains_key(&id));
            if tx.session.scope(one.new)?.foreigners()?.into_iter().any(|it| is_old(it.0)) {
                let why = "a closure points to an old value: point to what `OldValue::moved` gives";
                return Err(refusal(why.into()));
            }
        }
        Ok(())
    }
}

/// The top directory's ID is fixed, and a document's recorded types do not say where it points.
fn check_movable(tx: &WriteTx, scan: &Scan, id: ObjectId) -> Result<()> {
    let is_opaque = |at: &usize| matches!(scan.schemas[*at].get(0).shape, Shape::Opaque { .. });
    if id != tx.session.store().root() && !scan.types[&id].iter().any(is_opaque) {
        return Ok(());
    }
    let message = format!(
        "cannot migrate: object {id:?} is a document or the top directory, and is tied to an \
         object that changes or holds values that do: move those to an object of their own first"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

fn write(tx: &mut WriteTx, object: ObjectId, offset: u64, bytes: &[u8]) -> Result<()> {
    tx.session.edit(object)?.fill(offset, bytes.len() as u64).map(|out| out.copy_from_slice(bytes))
}

/// A number as the start of any wider one.
fn widen(shape: &Shape, narrow: &[u8]) -> [u8; 16] {
    let is_negative = *shape == Shape::Signed && narrow.last().is_some_and(|top| *top >= 0x80);
    let mut wide = [if is_negative { 0xff } else { 0 }; 16];
    match (shape, narrow.try_into()) {
        (Shape::Float, Ok(bits)) => {
            wide[..8].copy_from_slice(&f64::from(f32::from_le_bytes(bits)).to_le_bytes());
        }
        _ => wide[..narrow.len()].copy_from_slice(narrow),
    }
    wide
}
