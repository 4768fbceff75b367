//! A Python object as the key of a map.

use crate::hooks;
use perdure::doc::raw::{Container, Key};
use perdure_engine::Scope;
use perdure_format::document::Word;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyInt, PyString};

pub struct GivenKey<'a> {
    identity: Identity<'a>,
    spelling: Option<PyBackedBytes>,
    /// The identities that it had before its class was renamed or gained fields.
    former: Vec<PyBackedBytes>,
}

enum Identity<'a> {
    Borrowed(Key<'a>),
    Text(String),
    Atom(PyBackedBytes),
}

#[inline]
fn small_int(value: &Bound<'_, PyAny>) -> Option<Word> {
    value.cast_exact::<PyInt>().ok()?.extract().ok().and_then(Word::int)
}

impl<'a> GivenKey<'a> {
    /// `None` if the object is hashable, but nothing like it can be stored and `is_for_storing`
    /// is not set.
    #[inline]
    pub fn of(key: &'a Bound<'_, PyAny>, is_for_storing: bool) -> PyResult<Option<Self>> {
        let text = key.cast_exact::<PyString>().ok().and_then(|text| text.to_str().ok());
        let plain =
            text.map(|text| Key::text(text.as_bytes())).or_else(|| small_int(key).map(Key::Inline));
        match plain {
            Some(key) => Ok(Some(Self {
                identity: Identity::Borrowed(key),
                spelling: None,
                former: Vec::new(),
            })),
            None => Self::encoded(key, is_for_storing),
        }
    }

    #[inline(never)]
    fn encoded(key: &Bound<'_, PyAny>, is_for_storing: bool) -> PyResult<Option<Self>> {
        let encoded = hooks::encode_key(key.py())?.call1((key, is_for_storing))?;
        let Some((identity, spelling, former)) =
            encoded.extract::<Option<(Bound<'_, PyAny>, Option<PyBackedBytes>, _)>>()?
        else {
            return Ok(None);
        };
        let identity = match (small_int(&identity), identity.cast_exact::<PyString>()) {
            (Some(word), _) => Identity::Borrowed(Key::Inline(word)),
            (_, Ok(text)) => Identity::Text(text.to_str()?.into()),
            _ => Identity::Atom(identity.extract()?),
        };
        Ok(Some(Self { identity, spelling, former }))
    }

    #[inline]
    pub fn for_storing(key: &'a Bound<'_, PyAny>) -> PyResult<Self> {
        Self::of(key, true).map(|key| key.expect("the hook raises for what cannot be stored"))
    }

    #[inline]
    pub fn key(&self) -> Key<'_> {
        match &self.identity {
            Identity::Borrowed(key) => *key,
            Identity::Text(text) => Key::text(text.as_bytes()),
            Identity::Atom(atom) => Key::Atom(atom),
        }
    }

    /// Its position in a map.
    #[inline]
    pub fn find(&self, scope: Scope<'_>, map: &Container) -> perdure::Result<Option<u64>> {
        map.find(scope, self.key_in(scope, map)?)
    }

    /// What it is known as in a map.
    #[inline]
    pub fn key_in(&self, scope: Scope<'_>, map: &Container) -> perdure::Result<Key<'_>> {
        for former in self.former.iter().map(|atom| Key::Atom(atom)) {
            if map.find(scope, former)?.is_some() {
                return Ok(former);
            }
        }
        Ok(self.key())
    }

    #[inline]
    pub fn spelling(&self) -> Option<&[u8]> {
        self.spelling.as_deref()
    }
}
