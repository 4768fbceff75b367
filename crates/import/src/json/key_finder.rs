//! A sink that picks the `--key` field out of one record.

use std::convert::Infallible;

use crate::Sink;
use crate::error::excerpt;
use crate::limits::MAX_KEY_BYTES;

#[derive(Clone, Copy)]
enum Found {
    Nothing,
    Key,
    Unusable(&'static str),
}

pub(super) struct KeyFinder<'a> {
    field: &'a str,
    depth: usize,
    value_is_key: bool,
    found: Found,
    key: String,
}

impl<'a> KeyFinder<'a> {
    pub fn new(field: &'a str) -> Self {
        Self { field, depth: 0, value_is_key: false, found: Found::Nothing, key: String::new() }
    }

    /// The key of the record just parsed, or why it has none.
    pub fn take_key(&mut self) -> Result<&str, String> {
        match std::mem::replace(&mut self.found, Found::Nothing) {
            Found::Key => Ok(&self.key),
            Found::Nothing => {
                Err(format!("this record lacks the --key field {}", excerpt(self.field)))
            }
            Found::Unusable(kind) => Err(format!(
                "the --key field {} is {kind} in this record; it must be a string or an integer",
                excerpt(self.field)
            )),
        }
    }

    fn usable(&mut self, text: &str) -> Result<(), Infallible> {
        if std::mem::take(&mut self.value_is_key) {
            self.found = Found::Key;
            self.key.clear();
            // An overlong key is refused later; copy only enough of it for that.
            self.key.extend(text.chars().take(MAX_KEY_BYTES + 1));
        }
        Ok(())
    }

    fn unusable(&mut self, kind: &'static str) -> Result<(), Infallible> {
        if std::mem::take(&mut self.value_is_key) {
            self.found = Found::Unusable(kind);
        }
        Ok(())
    }
}

impl Sink for KeyFinder<'_> {
    type Error = Infallible;

    fn null(&mut self) -> Result<(), Infallible> {
        self.unusable("null")
    }

    fn bool(&mut self, _: bool) -> Result<(), Infallible> {
        self.unusable("a boolean")
    }

    fn int(&mut self, value: i64) -> Result<(), Infallible> {
        if self.value_is_key { self.usable(&value.to_string()) } else { Ok(()) }
    }

    fn big_int(&mut self, decimal: &str) -> Result<(), Infallible> {
        self.usable(decimal)
    }

    fn float(&mut self, _: f64) -> Result<(), Infallible> {
        self.unusable("a float")
    }

    fn string(&mut self, value: &str) -> Result<(), Infallible> {
        self.usable(value)
    }

    fn begin_list(&mut self) -> Result<(), Infallible> {
        self.depth += 1;
        self.unusable("a list")
    }

    fn begin_map(&mut self) -> Result<(), Infallible> {
        self.depth += 1;
        self.unusable("a map")
    }

    fn key(&mut self, key: &str) -> Result<(), Infallible> {
        self.value_is_key = self.depth == 1 && key == self.field;
        Ok(())
    }

    fn end(&mut self) -> Result<(), Infallible> {
        self.depth -= 1;
        Ok(())
    }

    fn unique_key(&mut self, key: &str) -> Result<Option<u64>, Infallible> {
        self.key(key).map(|()| None)
    }
}
