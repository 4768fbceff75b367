//! Changing rows and indexes. The caller has seen to it that no constraint is broken.

use super::definition::{Definition, Index, SqlTable};
use super::raw::{Opened, Place, Record, Sorter, Span, numeral_bit};
use crate::collections::btree::{Run, Writer};
use crate::typed::item::{Item, Of};
use crate::{Handle, Result, WriteTx};
use alloc::{borrow::ToOwned, vec::Vec};
use perdure_engine::{Editor, Layout};

const BATCH_ROWS: usize = 256;

#[inline]
fn layout(editor: &mut Editor<'_>, record_bytes: usize) -> Result<Layout> {
    Of::<u8>::IT.layout(editor, record_bytes.next_multiple_of(8) as u64)
}

fn allocate(editor: &mut Editor<'_>, record: Record<'_>) -> Result<u64> {
    let layout = layout(editor, record.bytes().len())?;
    let at = editor.allocate(layout)?;
    let (room, padding) = editor.fill(at, layout.bytes)?.split_at_mut(record.bytes().len());
    room.copy_from_slice(record.bytes());
    padding.fill(0);
    Ok(at)
}

/// Writes only from the first word that differs to the last, since all that is written is logged.
fn overwrite(editor: &mut Editor<'_>, at: u64, new: &[u8]) -> Result<()> {
    let old = editor.scope().bytes(at, new.len().next_multiple_of(8) as u64)?.as_chunks::<8>().0;
    let ((whole, rest), mut last) = (new.as_chunks::<8>(), [0; 8]);
    last[..rest.len()].copy_from_slice(rest);
    let word = |number: usize| whole.get(number).unwrap_or(&last);
    let differs = |number: &usize| old[*number] != *word(*number);
    let Some(first) = (0..old.len()).find(differs) else { return Ok(()) };
    let changed = first..(0..old.len()).rfind(differs).unwrap_or(first) + 1;
    let room = editor.write(at + 8 * first as u64, 8 * changed.len() as u64)?;
    room.as_chunks_mut().0.iter_mut().zip(changed).for_each(|(out, number)| *out = *word(number));
    Ok(())
}

/// An index's value for a row. The tree of rows has only the first word of it.
#[inline]
fn value_for(place: Place, out: &mut [u8]) {
    let words = [place.at.to_le_bytes(), place.rowid.to_le_bytes()];
    out.copy_from_slice(&words.as_flattened()[..out.len()]);
}

#[inline]
fn point(tree: Writer<'_>, editor: &mut Editor<'_>, key: &[u8], to: Place) -> Result<()> {
    tree.put(editor, key, |out| value_for(to, out)).map(drop)
}

impl Opened {
    #[inline]
    fn handle(self) -> Handle<SqlTable> {
        Handle::new(self.object, self.root, false)
    }

    #[inline]
    fn rows(self) -> Writer<'static> {
        self.handle().at(|it| &it.rows).writer()
    }

    #[inline]
    fn entries(self, editor: &Editor<'_>, index: usize) -> Result<Writer<'static>> {
        Ok(self.index(editor.scope(), index)?.handle().at(|it| &it.entries).writer())
    }

    fn note_numerals(self, editor: &mut Editor<'_>, record: Record<'_>) -> Result<()> {
        let old = self.stored(editor.scope())?.numerals;
        let mut new = old;
        for column in (0..self.columns).filter(|column| old & numeral_bit(*column) == 0) {
            new |= record.cell(column)?.numeral().map_or(0, |_| numeral_bit(column));
        }
        if new == old {
            Ok(())
        } else {
            editor.set(self.handle().at(|it| &it.numerals).offset, &new)
        }
    }

    pub fn set_highest_rowid(self, tx: &mut WriteTx, rowid: i64) -> Result<()> {
        tx.set(self.handle().at(|it| &it.highest_rowid), rowid)
    }

    /// Takes the row `old` out, or puts `new` in, or both.
    pub fn replace(
        self,
        tx: &mut WriteTx,
        definition: &Definition,
        old: Option<Place>,
        new: Option<Record<'_>>,
    ) -> Result<()> {
        self.handle().change(tx, |editor| {
            let old_bytes = old.map(|old| self.record(editor.scope(), old.at)).transpose()?;
            let old_bytes = old_bytes.map_or(0, |record| record.bytes().len());
            let fits = |new: Record<'_>| new.bytes().len().div_ceil(8) == old_bytes.div_ceil(8);
            let kept = old.filter(|_| new.is_some_and(fits)).map(|old| old.at);
            let at = match (new, kept) {
                (Some(new), None) => allocate(editor, new)?,
                _ => kept.unwrap_or(0),
            };
            let rowids = [old.map(|old| old.rowid), new.map(Record::rowid)];
            let (place, stays) = (
                Place { rowid: rowids[1].unwrap_or(0), at },
                kept.is_some() && rowids[0] == rowids[1],
            );
            let (mut old_key, mut new_key) = (Vec::new(), Vec::new());
            for (number, index) in definition.indexes.iter().enumerate() {
                if let Some(old) = old {
                    self.record(editor.scope(), old.at)?.key(index, &mut old_key)?;
                }
                new.map(|new| new.key(index, &mut new_key)).transpose()?;
                let keys = (old.map(|_| &old_key[..]), new.map(|_| &new_key[..]));
                if !stays || keys.0 != keys.1 {
                    repoint(self.entries(editor, number)?, editor, keys, place)?;
                }
            }
            if !stays {
                let [old, new] = rowids.map(|rowid| rowid.map(i64::to_le_bytes));
                let keys = (old.as_ref().map(|it| &it[..]), new.as_ref().map(|it| &it[..]));
                repoint(self.rows(), editor, keys, place)?;
            }
            match (old, new) {
                (_, Some(new)) if kept.is_some() => overwrite(editor, at, new.bytes())?,
                (Some(old), _) => {
                    layout(editor, old_bytes).and_then(|it| editor.free(old.at, it))?
                }
                (None, _) => {}
            }
            new.map_or(Ok(()), |new| self.note_numerals(editor, new))
        })
    }

    /// Builds an index, and puts it first. If it is unique and two rows have one key, this changes
    /// nothing and says `false`.
    pub fn add_index(self, tx: &mut WriteTx, index: &Index) -> Result<bool> {
        let mut sorter = self.sort_for(&mut tx.session.edit(self.object)?, index)?;
        if index.unique.is_some() {
            let (mut last, mut is_unique) = (Vec::new(), true);
            self.each_key(&mut tx.session.edit(self.object)?, index, &mut sorter, |_, key, _| {
                is_unique &= last != key;
                key.clone_into(&mut last);
                Ok(())
            })?;
            if !is_unique {
                return Ok(false);
            }
        }
        tx.whole(|tx| {
            self.renew_version(tx)?;
            let tree = index.store(tx, self.handle(), 0)?.at(|it| &it.entries).writer();
            let (editor, mut run) = (&mut tx.session.edit(self.object)?, Run::default());
            self.each_key(editor, index, &mut sorter, |editor, key, place| {
                let is_admitted = run.admits(tree.reader.form, key);
                if run.is_full() || !is_admitted {
                    run.flush(editor, tree)?;
                }
                if !is_admitted {
                    return point(tree, editor, key, place);
                }
                value_for(place, run.push(key, 16));
                Ok(())
            })?;
            run.flush(editor, tree).map(|()| true)
        })
    }

    pub fn remove_index(self, tx: &mut WriteTx, index: usize) -> Result<()> {
        tx.whole(|tx| {
            self.renew_version(tx)?;
            self.handle().at(|it| &it.indexes).remove(tx, index)
        })
    }

    fn renew_version(self, tx: &mut WriteTx) -> Result<()> {
        tx.set(self.handle().at(|it| &it.version), tx.session.random())
    }

    /// A row's key in an index, less its rowid.
    fn encode(self, editor: &Editor<'_>, index: &Index, at: u64, key: &mut Vec<u8>) -> Result<()> {
        let record = self.record(editor.scope(), at)?;
        let mut parts = index.parts.iter();
        parts.try_for_each(|part| record.cell(part.column as usize).map(|it| it.encode(*part, key)))
    }

    fn sort_for(self, editor: &mut Editor<'_>, index: &Index) -> Result<Sorter> {
        let (mut sorter, mut span, mut has_more) = (Sorter::default(), Span::ALL, true);
        let (mut batch, mut key) = (Vec::new(), Vec::new());
        while has_more {
            has_more =
                self.take(editor.scope(), (None, false), &mut span, BATCH_ROWS, &mut batch)?;
            batch.iter().for_each(|place| editor.scope().prefetch(place.at));
            for place in batch.drain(..) {
                key.clear();
                self.encode(editor, index, place.at, &mut key)?;
                sorter.push(&key, place)?;
            }
        }
        Ok(sorter)
    }

    /// Gives `visit` each row's key and record, in order.
    fn each_key(
        self,
        editor: &mut Editor<'_>,
        index: &Index,
        sorter: &mut Sorter,
        mut visit: impl FnMut(&mut Editor<'_>, &[u8], Place) -> Result<()>,
    ) -> Result<()> {
        let (mut batch, mut key) = (Vec::new(), Vec::new());
        sorter.rewind();
        loop {
            let key_of = &mut |it: Place, key: &mut _| self.encode(editor, index, it.at, key);
            sorter.take(BATCH_ROWS / 8, key_of, &mut batch)?;
            if batch.is_empty() {
                return Ok(());
            }
            batch.iter().for_each(|place| editor.scope().prefetch_value(place.at, 64));
            for place in batch.drain(..) {
                self.record(editor.scope(), place.at)?.key(index, &mut key)?;
                visit(editor, &key, place)?;
            }
        }
    }
}

/// Takes a row's old key out of a tree, and makes its new one lead to its place.
#[inline]
fn repoint(
    tree: Writer<'_>,
    editor: &mut Editor<'_>,
    (old, new): (Option<&[u8]>, Option<&[u8]>),
    to: Place,
) -> Result<()> {
    if let Some(key) = old.filter(|_| old != new) {
        tree.remove_found(editor, key)?;
    }
    new.map_or(Ok(()), |key| point(tree, editor, key, to))
}
