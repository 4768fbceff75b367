//! Views, arrays, and whatever else the package must first take apart.

use super::{Known, Object, Saver, simple};
use crate::failure::Outcome;
use crate::hooks;
use crate::view::View;
use perdure::doc::raw;
use perdure_format::atom::Tag;
use perdure_format::document::{Class, Kind, Word};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

/// A smaller array lies in its document, and is copied when it is read: that takes less time than
/// mapping it would, and a file of its own would mostly be waste.
const MAPPED_ARRAY_BYTES: usize = 4096;

/// What `perdure._hooks.reduce` makes of an object, by the numbers that it gives.
mod reduced {
    pub const PLAIN: u8 = 0;
    pub const DIGITS: u8 = 1;
    pub const ATOM: u8 = 2;
    pub const SET: u8 = 3;
    pub const FROZEN_SET: u8 = 4;
    pub const INSTANCE: u8 = 5;
    pub const IMMUTABLE_INSTANCE: u8 = 6;
    pub const ARRAY: u8 = 7;
    pub const LATE_LINK: u8 = 8;
}

impl<'py> Saver<'_, 'py> {
    #[inline(never)]
    pub(super) fn unusual(
        &mut self,
        value: &Object<'py>,
        known: Option<Known>,
    ) -> Outcome<(Word, Option<Known>)> {
        let (kind, parts) = match value.cast::<View>().map(Bound::get) {
            Ok(view) if view.is_live_in(self.identity) => {
                return Ok((view.word_for(self.tx, self.document)?, None));
            }
            Ok(view) => (reduced::PLAIN, view.plain(self.py)?),
            Err(_) => hooks::reduce(self.py)?.call1((value,))?.extract()?,
        };
        let mut map =
            |class, is_immutable| self.map(parts.cast().map_err(PyErr::from)?, class, is_immutable);
        let word = match kind {
            reduced::SET => map(Class::Set, false)?,
            reduced::FROZEN_SET => map(Class::FrozenSet, false)?,
            reduced::INSTANCE => map(Class::Instance, false)?,
            reduced::IMMUTABLE_INSTANCE => map(Class::Instance, true)?,
            reduced::DIGITS => {
                self.writer()?.blob(Kind::BigInt, parts.extract::<PyBackedStr>()?.as_bytes())?
            }
            reduced::ATOM => self
                .writer()?
                .blob(Kind::Atom, &parts.extract::<PyBackedBytes>().map_err(PyErr::from)?)?,
            reduced::ARRAY => return self.array(&parts, known),
            reduced::LATE_LINK => {
                let (name, pointer): (PyBackedStr, PyBackedStr) = parts.extract()?;
                self.writer()?.new_late_link(&name, &pointer)?
            }
            _ => match simple(&mut self.writer()?, &parts)? {
                Some(word) => word,
                None => self.make(&parts, true)?,
            },
        };
        Ok((word, (word.is(Kind::List) || word.is(Kind::Map)).then_some(Known::Container(word))))
    }

    fn array(
        &mut self,
        parts: &Object<'py>,
        known: Option<Known>,
    ) -> Outcome<(Word, Option<Known>)> {
        let (description, bytes): (PyBackedStr, PyBuffer<u8>) = parts.extract()?;
        let (py, length) = (self.py, bytes.len_bytes());
        if length < MAPPED_ARRAY_BYTES {
            let lengths = [description.len(), length].map(|length| (length as u32).to_le_bytes());
            let parts = [
                &[Tag::Array as u8][..],
                &lengths[0],
                description.as_bytes(),
                &lengths[1],
                &bytes.to_vec(py)?,
            ];
            return Ok((self.writer()?.joined(Kind::Atom, &parts)?, None));
        }
        let mut copied = Ok(());
        let object = match known {
            Some(Known::Array(object)) => object,
            _ => raw::create_buffer(self.tx, self.document, length as u64, |room| {
                copied = bytes.copy_to_slice(py, room)
            })?,
        };
        copied?;
        Ok((self.writer()?.new_buffer(object, &description)?, Some(Known::Array(object))))
    }
}
