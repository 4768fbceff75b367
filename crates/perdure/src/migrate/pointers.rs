//! Following a value from its old place to its new one.

use super::place::Move;
use super::plan::{Conversion, Step};
use super::rebuild::Rebuild;
use super::walk::{Run, record_at};
use super::{refusal, scan::named_id};
use crate::{Error, ReadTx, Result, WriteTx};
use alloc::{format, string::String};
use perdure_engine::{Foreign, LateName};
use perdure_format::{RawPointer, schema::TypeRef};

/// A value's new place.
pub(super) struct Found<'p> {
    pub offset: u64,
    /// Its new type, unless it lies within something whose layout stays as it is.
    pub of: Option<TypeRef>,
    /// The innermost field that it is in.
    pub field: Option<(TypeRef, &'p str)>,
}

impl Rebuild {
    /// What a pointer to an `old` becomes as a pointer to a `new`, or `None` if it was stale.
    pub fn pointer(
        &self,
        tx: &mut WriteTx,
        holder: &Move,
        pointer: RawPointer,
        old: TypeRef,
        new: TypeRef,
    ) -> Result<Option<RawPointer>> {
        let scope = tx.session.scope(holder.old)?;
        let (target, writable) = match pointer.index() {
            0 if pointer.is_null() => return Ok(Some(pointer)),
            0 => (holder.old, true),
            index => match scope.foreign(index)? {
                (Foreign::Id(target), writable) => (target, writable),
                (Foreign::Late(late), _) => {
                    let moved = named_id(late).and_then(|id| self.moves.get(&id));
                    let name = moved.map_or(late.name.into(), |to| format!("{:?}", to.new));
                    let resolver = String::from(late.resolver);
                    let late = LateName { resolver: &resolver, name: &name };
                    return tx.session.edit(holder.new)?.late_pointer_to(late).map(Some);
                }
                (Foreign::Dependent(_) | Foreign::Free, _) => {
                    return Err(scope.damaged("a pointer uses a tie or a free entry"));
                }
            },
        };
        let (moved, offset) = (self.moves.get(&target), pointer.offset());
        // A root's type is checked when it is followed, and a deleted object stays deleted.
        let is_unchecked =
            offset == 0 || moved.is_none() && (old == new || !tx.is_alive(target)?);
        let found = match moved {
            _ if is_unchecked => Found { offset, of: Some(new), field: None },
            None => Found { offset, of: None, field: None },
            Some(moved) => {
                let bytes = self.plan.catalog.get(old).bytes;
                match self.locate(tx, moved, offset, bytes, &|of| of == old)? {
                    Some(found) => found,
                    None => return Ok(None),
                }
            }
        };
        match found.of.unwrap_or(old) {
            of if of == new => {}
            // Only a stale pointer finds the old layout where nothing changes.
            _ if found.of.is_none() && self.plan.renewed[old as usize] != old => return Ok(None),
            of => return Err(self.wrong_target(holder, &found, of, new)),
        }
        let target = moved.map_or(target, |moved| moved.new);
        tx.session.edit(holder.new)?.pointer_to(target, found.offset, writable).map(Some)
    }

    fn wrong_target(
        &self,
        holder: &Move,
        found: &Found<'_>,
        is: TypeRef,
        wanted: TypeRef,
    ) -> Error {
        let name = |of| self.plan.catalog.name_of(of);
        let place = found.field.map_or("a value".into(), |(owner, field)| {
            format!("field `{field}` of `{}`", name(owner))
        });
        let (holder, is, wanted) = (holder.old, name(is), name(wanted));
        refusal(format!(
            "a `Ptr<{wanted}>` in object {holder:?} would lead to {place}, which is a `{is}`: \
             make it a `Ptr<{is}>`, and name the type that holds it with {}",
            self.plan.advice.name("and", "include")
        ))
    }

    /// The new place of the value at an old offset, whose type `is_target` knows. `None` if no
    /// such value is there, and an error if it is dropped.
    pub fn locate(
        &self,
        tx: &ReadTx,
        moved: &Move,
        mut offset: u64,
        bytes: u64,
        is_target: &dyn Fn(TypeRef) -> bool,
    ) -> Result<Option<Found<'_>>> {
        let mut is_owner = false;
        // What was not carried over has, some owners up, a dropped field to name.
        for _ in 0..moved.rows.count {
            let Some((_, row)) = moved.rows.around(tx, offset)? else { break };
            if row.new != 0 {
                let is_target = |of| !is_owner && is_target(of);
                let found = self.descend(
                    tx,
                    moved,
                    row.run(&self.plan),
                    offset..offset + bytes,
                    &is_target,
                )?;
                return Ok(found.filter(|_| !is_owner));
            }
            (offset, is_owner) = (row.owner, true);
        }
        Ok(None)
    }

    fn descend(
        &self,
        tx: &ReadTx,
        moved: &Move,
        mut run: Run,
        place: core::ops::Range<u64>,
        is_target: &dyn Fn(TypeRef) -> bool,
    ) -> Result<Option<Found<'_>>> {
        let mut field = None;
        loop {
            let Conversion { old, new, ref step } = self.plan.conversions[run.conversion];
            let (old_bytes, new_bytes) = self.plan.bytes(run.conversion);
            let Some(distance) = place.start.checked_sub(run.from) else { return Ok(None) };
            let (index, within) = (distance / old_bytes, distance % old_bytes);
            if index >= run.count {
                return Ok(None);
            }
            let (from, to) = (run.from + index * old_bytes, run.to + index * new_bytes);
            if within == 0 && is_target(old) {
                return Ok(Some(Found { offset: to, of: Some(new), field }));
            }
            if old == new {
                let fits = place.end <= from + old_bytes;
                return Ok(fits.then_some(Found { offset: to + within, of: None, field }));
            }
            if let Step::Array(conversion) = *step {
                run =
                    Run { conversion, from, to, count: old_bytes / self.plan.bytes(conversion).0 };
                continue;
            }
            let Some(record) = record_at(tx, moved.old, step, from)? else { return Ok(None) };
            if let Some((_, what)) = record.dropped.iter().find(|it| it.0.contains(&within)) {
                return Err(refusal(format!(
                    "a pointer leads into {what} in object {:?}, which is not carried over: clear \
                     or drop the pointer, or keep the field",
                    moved.old
                )));
            }
            let around = record
                .carried
                .iter()
                .find(|it| (it.from..it.from + self.plan.bytes(it.conversion).0).contains(&within));
            let Some(part) = around else { return Ok(None) };
            field = Some((new, part.name.as_str()));
            let (from, to) = (from + part.from, to + part.to);
            run = Run { conversion: part.conversion, from, to, count: 1 };
        }
    }
}
