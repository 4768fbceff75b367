//! Going through an old value and its new place side by side.

use super::fields::Record;
use super::plan::{ConversionRef, Plan, Step};
use crate::typed::describe::read_tag;
use crate::{ObjectId, ReadTx, Result, WriteTx};
use perdure_engine::Scope;

/// Values that lie side by side, in an old object and in its successor.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub conversion: ConversionRef,
    pub from: u64,
    pub to: u64,
    pub count: u64,
}

/// What a box, vector or string owns.
pub(super) struct Owned {
    pub conversion: ConversionRef,
    pub offset: u64,
    /// The values before this are not in use.
    pub first: u64,
    pub length: u64,
    pub capacity: u64,
}

impl Plan {
    /// Visits each part, and each struct and enum after its fields. A run of more than one is
    /// visited only if it can be copied. Recurses only by value, to a depth that schemas bound.
    pub fn walk(
        &self,
        tx: &mut WriteTx,
        old: ObjectId,
        run: Run,
        visit: &mut impl FnMut(&mut WriteTx, Run, Option<&Record>) -> Result<()>,
    ) -> Result<()> {
        let (step, bytes) = (&self.conversions[run.conversion].step, self.bytes(run.conversion));
        match *step {
            Step::Copy => return visit(tx, run, None),
            Step::Array(conversion) => {
                let count = run.count * (bytes.0 / self.bytes(conversion).0);
                return self.walk(tx, old, Run { conversion, count, ..run }, visit);
            }
            _ => {}
        }
        for index in 0..run.count {
            let (from, to) = (run.from + index * bytes.0, run.to + index * bytes.1);
            let record = record_at(tx, old, step, from)?;
            for field in record.iter().flat_map(|record| &record.carried) {
                let (from, to) = (from + field.from, to + field.to);
                self.walk(
                    tx,
                    old,
                    Run { conversion: field.conversion, from, to, count: 1 },
                    visit,
                )?;
            }
            visit(tx, Run { from, to, count: 1, ..run }, record)?;
        }
        Ok(())
    }

    pub fn owned(&self, scope: Scope<'_>, run: Run) -> Result<Option<Owned>> {
        let (conversion, [offset, length, capacity]) = match self.conversions[run.conversion].step {
            Step::Box(item) => match scope.word(run.from)? {
                0 => return Ok(None),
                offset => (item, [offset, 1, 1]),
            },
            Step::Vec(item) | Step::Chunk(item) => (item, *scope.get(run.from)?),
            Step::String(item) => match *scope.get::<[u64; 2]>(run.from)? {
                [offset, length] if length >> 56 == 0 => (item, [offset, length, length]),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let first = match self.conversions[run.conversion].step {
            Step::Chunk(_) => scope.word(run.from + 24)?,
            _ => 0,
        };
        if first > length || length > capacity {
            return Err(scope.damaged("a vector is longer than its room"));
        }
        Ok((capacity != 0).then_some(Owned { conversion, offset, first, length, capacity }))
    }
}

/// How the struct at `at` is converted, or the variant that the enum there has.
pub(super) fn record_at<'p>(
    tx: &ReadTx,
    old: ObjectId,
    step: &'p Step,
    at: u64,
) -> Result<Option<&'p Record>> {
    match step {
        Step::Struct(record) => Ok(Some(record)),
        Step::Enum(tag_bytes, variants) => {
            let scope = tx.session.scope(old)?;
            let tag = read_tag(scope.bytes(at, u64::from(*tag_bytes))?);
            let unknown = || scope.damaged(format_args!("offset {at} holds no variant {tag}"));
            variants.get(&tag).ok_or_else(unknown)?.as_ref().map(Some).map_err(Clone::clone)
        }
        _ => Ok(None),
    }
}
