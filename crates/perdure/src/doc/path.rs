//! JSON Pointers (RFC 6901).

use super::{container::Container, slot::Slot};
use crate::spelling::{MOST_BYTES, MOST_CANDIDATES, nearest, suggesting};
use crate::{Error, ErrorKind, Result};
use alloc::{borrow::Cow, format, string::String};
use perdure_engine::Scope;
use perdure_format::document::Meaning;

/// The unescaped steps of a pointer.
#[derive(Clone)]
pub(crate) struct Steps<'a> {
    pointer: &'a str,
    /// Where the last step given out starts and ends, its slash included.
    last: (usize, usize),
    suggests: bool,
}

pub(crate) fn steps(pointer: &str) -> Result<Steps<'_>> {
    let why = if !pointer.is_empty() && !pointer.starts_with('/') {
        "it starts with `/`, as in `/cities/0/name`"
    } else if pointer.split('~').skip(1).any(|after| !after.starts_with(['0', '1'])) {
        "write `~0` for `~`, and `~1` for a `/` within a key"
    } else {
        return Ok(Steps { pointer, last: (0, 0), suggests: false });
    };
    Err(Error::new(ErrorKind::InvalidInput, format!("{pointer:?} is not a JSON Pointer: {why}")))
}

pub(crate) fn push_step(pointer: &mut String, step: &str) {
    pointer.push('/');
    pointer.push_str(&step.replace('~', "~0").replace('/', "~1"));
}

impl<'a> Iterator for Steps<'a> {
    type Item = Cow<'a, str>;

    fn next(&mut self) -> Option<Cow<'a, str>> {
        let start = self.last.1;
        let step = self.pointer.get(start + 1..)?.split('/').next()?;
        self.last = (start, start + 1 + step.len());
        Some(if step.contains('~') {
            step.replace("~1", "/").replace("~0", "~").into()
        } else {
            step.into()
        })
    }
}

impl<'a> Steps<'a> {
    /// For where a missing key is a mistake: its error then suggests a near one.
    pub fn suggesting(self) -> Self {
        Self { suggests: true, ..self }
    }

    /// The steps to the parent, and from there on. `None` for the whole document.
    pub fn split_last(self) -> Option<(Self, Self)> {
        let slash = self.pointer.rfind('/')?;
        Some((
            Self { pointer: &self.pointer[..slash], last: (0, 0), ..self },
            Self { last: (slash, slash), ..self },
        ))
    }

    /// What is left, as a pointer.
    pub fn rest(&self) -> &'a str {
        &self.pointer[self.last.1..]
    }

    /// Why `step`, which was just given out, leads nowhere from `parent`.
    #[cold]
    pub fn missing(&self, parent: Slot<'_>, step: &str) -> Error {
        let place = match &self.pointer[..self.last.0] {
            "" => "the top",
            pointer => pointer,
        };
        let why = match parent.container() {
            Ok(Some(list)) if list.node.is_list() => {
                format!("the list at {place} has {} items, and none is {step:?}", list.length())
            }
            Ok(Some(map)) => {
                let key = self.suggests.then(|| near_key(parent.scope, map, step)).flatten();
                suggesting(
                    format!("the map at {place} has no key {step:?}"),
                    key.map(|it| self.ending_in(it)),
                )
            }
            Ok(None) => format!("the value at {place} is not a list or map, so it has no {step:?}"),
            Err(damage) => return damage,
        };
        Error::new(ErrorKind::NotFound, why)
    }

    /// The pointer so far, with another last step.
    fn ending_in(&self, step: &str) -> String {
        let mut pointer = String::from(&self.pointer[..self.last.0]);
        push_step(&mut pointer, step);
        pointer
    }
}

fn near_key<'t>(scope: Scope<'t>, map: Container, typed: &str) -> Option<&'t str> {
    let count = Some(map.positions()).filter(|count| *count <= MOST_CANDIDATES)?;
    // The word gives a key's length, so a long one is not read.
    let is_short = |key: &Slot<'_>| match key.word.meaning() {
        Meaning::ShortText(_) => true,
        Meaning::Text(blob) => blob.bytes.is_some_and(|bytes| bytes <= MOST_BYTES as u64),
        _ => false,
    };
    let keys = (0..count).map_while(|position| map.key(scope, position).ok()?);
    nearest(typed, keys.filter(is_short).filter_map(|key| key.text().ok()))
}
