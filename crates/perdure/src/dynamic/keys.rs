//! What both kinds of map ask of keys whose type a schema describes.

use super::{KeyForm, Part};
use crate::{Error, ErrorKind, Result};
use alloc::format;
use perdure_engine::Stored;
use perdure_format::schema::Shape;

impl Part<'_> {
    pub(super) fn check_key_type(self) -> Result<()> {
        KeyForm::of(self.schema(), self.at()).map(drop).ok_or_else(|| {
            let name = self.name();
            let message =
                format!("a key is a string, an integer or an array of bytes, not `{name}`");
            Error::new(ErrorKind::InvalidInput, message)
        })
    }

    /// An error unless these bytes may be stored as a key of this type, whose form is `form`.
    #[inline]
    pub(super) fn check_new_key(self, form: KeyForm, key: &[u8]) -> Result<()> {
        form.check(key)?;
        if self.shape() == &Shape::Char && !char::is_valid(key) {
            return Err(Error::new(ErrorKind::InvalidInput, "this key is not a character"));
        }
        Ok(())
    }
}
