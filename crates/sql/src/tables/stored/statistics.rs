//! How many rows share a value of each index, from a look at a few hundred of them.

use crate::query::{BY_ROWID, Key, KeyKind, Layout, ROWID};
use perdure::Result;
use perdure::table::raw::{Definition, Index, Opened, Part, Span};
use perdure_engine::Scope;
use std::ops::Bound::{Included, Unbounded};

/// With no more different values than this, they are counted.
const FEW_VALUES: usize = 32;
/// How many rows are looked at, at each end of an index.
const SAMPLE_ROWS: usize = 128;

pub fn layout(
    scope: Scope<'_>,
    table: Opened,
    definition: &Definition,
    serial: u64,
) -> Result<Layout> {
    let rows = table.vitals(scope)?.rows;
    let mut keys = vec![Key::unique("rowid", KeyKind::Rows, Some(BY_ROWID))];
    for (number, index) in definition.indexes.iter().enumerate() {
        let sampler = Sampler { scope, table, number, rows: rows as f64 };
        let estimate = |count| match index.unique.is_some() && count == index.parts.len() {
            true => Ok(1.0),
            false => sampler.rows_per_value(&index.parts[..count]),
        };
        let is_alias = |part: &Part| definition.alias == Some(part.column as usize);
        let planned =
            |part: &Part| if is_alias(part) { Part { column: ROWID, ..*part } } else { *part };
        keys.push(Key {
            name: name_of(definition, index),
            parts: index.parts.iter().map(planned).collect(),
            is_unique: index.unique.is_some(),
            kind: KeyKind::Index,
            rows_per_value: (1..=index.parts.len()).map(estimate).collect::<Result<_>>()?,
        });
    }
    let columns = definition.columns.iter().map(|it| (it.affinity, it.collation)).collect();
    Ok(Layout { columns, alias: definition.alias, keys, rows, can_sort: true, serial })
}

fn name_of(definition: &Definition, index: &Index) -> String {
    let columns = index.parts.iter().map(|part| &*definition.columns[part.column as usize].name);
    match &*index.name {
        "" if index.is_primary => "primary key".into(),
        "" => format!("unique {}", Vec::from_iter(columns).join(", ")),
        name => name.into(),
    }
}

struct Sampler<'t> {
    scope: Scope<'t>,
    table: Opened,
    number: usize,
    rows: f64,
}

impl Sampler<'_> {
    /// The values of `parts` in the first rows from one end of a span.
    fn values(
        &self,
        parts: &[Part],
        mut span: Span,
        is_reverse: bool,
        most: usize,
    ) -> Result<Vec<Vec<u8>>> {
        let mut rows = Vec::new();
        self.table.take(self.scope, (Some(self.number), is_reverse), &mut span, most, &mut rows)?;
        let value = |at| {
            let (record, mut value) = (self.table.record(self.scope, at)?, Vec::new());
            for part in parts {
                record.cell(part.column as usize)?.encode(*part, &mut value);
            }
            Ok(value)
        };
        rows.iter().map(|place| value(place.at)).collect()
    }

    fn rows_per_value(&self, parts: &[Part]) -> Result<f64> {
        let mut from = Vec::new();
        for count in 0..=FEW_VALUES {
            let first = self.values(parts, Span::Between(Included(from), Unbounded), false, 1)?;
            match first.first().and_then(|value| Span::after(value)) {
                Some(next) => from = next,
                None => return Ok((self.rows / count.max(1) as f64).max(1.0)),
            }
        }
        // Nulls gather at one end, and are seldom what is looked for.
        let mut least = self.rows / FEW_VALUES as f64;
        for is_reverse in [false, true] {
            let mut values = self.values(parts, Span::ALL, is_reverse, SAMPLE_ROWS)?;
            let rows = values.len() as f64;
            values.dedup();
            if values.len() > 1 {
                least = least.min(rows / values.len() as f64);
            }
        }
        Ok(least.max(1.0))
    }
}
