//! Printing a value as JSON, through links, with no recursion and a bound on repetition.

use super::container::Container;
use super::print::{self, unwritable, write_float, write_string};
use super::slot::Slot;
use super::{Value, path};
use crate::table::{self, Table};
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result};
use alloc::{format, string::String, string::ToString, vec::Vec};
use core::fmt::Write;
use hashbrown::{HashMap, HashSet};
use perdure_engine::Scope;
use perdure_format::document::{Class, Meaning, Word, shape};

/// Deeper levels are indented no further, or a deep chain's output would be mostly spaces.
const MAX_INDENT: usize = 40;

/// How [`ReadTx::write_json`] prints.
#[derive(Clone, Debug)]
#[must_use]
pub struct JsonStyle {
    pub(crate) pretty: bool,
    pub(crate) depth: usize,
    expansion_bytes: u64,
}

impl Default for JsonStyle {
    fn default() -> Self {
        Self { pretty: false, depth: usize::MAX, expansion_bytes: 64 << 20 }
    }
}

impl JsonStyle {
    /// On one line, to any depth.
    pub fn new() -> Self {
        Self::default()
    }

    /// With each value on a line of its own, indented.
    pub fn pretty(self, pretty: bool) -> Self {
        Self { pretty, ..self }
    }

    /// Opens only this many levels of lists and maps. Deeper ones print as a `$ref`.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// A value that many links lead to is printed once for each, which can multiply without end.
    /// Printing fails once it has read this much more than the objects hold. 64 MiB by default.
    pub fn expansion_bytes(self, expansion_bytes: u64) -> Self {
        Self { expansion_bytes, ..self }
    }
}

impl ReadTx {
    /// Prints the value at `pointer` in the document `name` as JSON, following links.
    ///
    /// A link that closes a cycle prints as `{"$ref": "id:HEX#POINTER"}`, and a float that JSON
    /// lacks as `{"$float": "NaN"}`, `"inf"` or `"-inf"`. Bytes and Python's other values print
    /// likewise, as `{"$bytes": "BASE64"}` and so on. A [table](crate::table) prints as the list of
    /// its rows.
    pub fn write_json(
        &self,
        name: &str,
        pointer: &str,
        style: &JsonStyle,
        out: &mut dyn Write,
    ) -> Result<()> {
        if let Ok(table) = Table::open(self, name) {
            let written = table::json::write(self, table, pointer, style, out);
            return written.map_err(|error| error.context(name));
        }
        let root = self.document_root(name)?;
        let value = root
            .descend(path::steps(pointer)?.suggesting())
            .map_err(|error| error.context(name))?;
        write_slot(value, (root.scope.id(), pointer), style, out)
    }

    /// [`write_json`](Self::write_json) into a string, on one line.
    pub fn to_json(&self, name: &str, pointer: &str) -> Result<String> {
        let mut json = String::new();
        self.write_json(name, pointer, &JsonStyle::new(), &mut json).map(|()| json)
    }
}

/// `origin` is where the value is, for any `$ref`.
#[doc(hidden)]
pub fn write_slot(
    value: Slot<'_>,
    origin: (ObjectId, &str),
    style: &JsonStyle,
    out: &mut dyn Write,
) -> Result<()> {
    let (open, depths, objects) = Default::default();
    let allowance_bytes = style.expansion_bytes;
    Printer { out, style, origin, open, depths, objects, allowance_bytes }.print(value)
}

/// A container that is being printed.
struct Open<'t> {
    scope: Scope<'t>,
    container: Container,
    /// The position after the value that is being printed.
    next: u64,
    is_started: bool,
}

struct Printer<'t, 'o> {
    out: &'o mut dyn Write,
    style: &'o JsonStyle,
    origin: (ObjectId, &'o str),
    open: Vec<Open<'t>>,
    /// Where each open container is in `open`.
    depths: HashMap<(ObjectId, u64), usize>,
    objects: HashSet<ObjectId>,
    allowance_bytes: u64,
}

fn is_set(container: &Container) -> bool {
    matches!(container.node.class, Class::Set | Class::FrozenSet)
}

fn brackets(container: &Container) -> [&'static str; 2] {
    if container.node.is_list() || is_set(container) { ["[", "]"] } else { ["{", "}"] }
}

impl<'t> Printer<'t, '_> {
    fn print(&mut self, value: Slot<'t>) -> Result<()> {
        self.enter(value)?;
        while let Some(top) = self.open.last_mut() {
            let (scope, container, position) = (top.scope, top.container, top.next);
            if position == container.positions() {
                let is_started = top.is_started;
                self.open.pop();
                self.depths.remove(&(scope.id(), container.offset));
                self.new_line(is_started)?;
                self.write(brackets(&container)[1])?;
                continue;
            }
            top.next += 1;
            let key = container.key(scope, position)?;
            if key.is_some_and(|key| key.word == Word::REMOVED) {
                self.spend(8)?;
                continue;
            }
            if core::mem::replace(&mut top.is_started, true) {
                self.write(",")?;
            }
            self.new_line(true)?;
            if let Some(member) = key.filter(|_| is_set(&container)) {
                self.enter_scalar(member)?;
                continue;
            }
            if let Some(key) = key.map(print::key_text).transpose()? {
                // Shorter keys are shared between records, so the objects' size does not cover them.
                self.spend(key.len().saturating_sub(shape::MAX_KEY_BYTES))?;
                write_string(self.out, &key).map_err(unwritable)?;
                self.write(if self.style.pretty { ": " } else { ":" })?;
            }
            let value = container.value(scope, position)?.followed();
            self.enter(value.map_err(|error| self.locate(error))?)?;
        }
        Ok(())
    }

    /// Prints a scalar, or opens a container.
    fn enter(&mut self, slot: Slot<'t>) -> Result<()> {
        let scope = slot.scope;
        if self.open.last().is_none_or(|top| top.scope.id() != scope.id())
            && self.objects.insert(scope.id())
        {
            self.allowance_bytes = self.allowance_bytes.saturating_add(scope.size());
        }
        match slot.container()? {
            Some(container) => self.spend(8).and_then(|()| self.enter_container(scope, container)),
            None => self.enter_scalar(slot),
        }
    }

    fn enter_scalar(&mut self, slot: Slot<'t>) -> Result<()> {
        let (value, bytes) = match slot.word.meaning() {
            Meaning::List(_) | Meaning::Map(_) | Meaning::Link(_) => return Err(slot.damaged()),
            Meaning::Atom(_) | Meaning::Alias(_) => (Value::of(slot)?, slot.atom()?.len()),
            Meaning::Buffer(_) => {
                let data = slot.buffer()?;
                if self.objects.insert(data.scope.id()) {
                    self.allowance_bytes = self.allowance_bytes.saturating_add(data.scope.size());
                }
                (Value::of(slot)?, data.length as usize)
            }
            Meaning::Text(_) | Meaning::BigInt(_) => (Value::of(slot)?, slot.text()?.len()),
            _ => (Value::of(slot)?, 0),
        };
        self.spend(bytes.max(7) + 1)?;
        let written = match value {
            Value::Null => self.out.write_str("null"),
            Value::Bool(value) => write!(self.out, "{value}"),
            Value::Int(value) => write!(self.out, "{value}"),
            Value::BigInt(digits) => self.out.write_str(digits),
            Value::Float(value) => write_float(self.out, value),
            Value::Str(text) => write_string(self.out, text),
            _ => return print::write_special(self.out, slot),
        };
        written.map_err(unwritable)
    }

    fn enter_container(&mut self, scope: Scope<'t>, container: Container) -> Result<()> {
        let depth = self.open.len();
        let first_depth = *self.depths.entry((scope.id(), container.offset)).or_insert(depth);
        self.open.push(Open { scope, container, next: 0, is_started: false });
        if first_depth == depth && (depth < self.style.depth || container.length() == 0) {
            return self.write(brackets(&container)[0]);
        }
        let reference = self.reference(first_depth)?;
        self.open.pop();
        if first_depth == depth {
            self.depths.remove(&(scope.id(), container.offset));
        } else {
            self.spend(reference.len())?;
        }
        self.write(if self.style.pretty { r#"{"$ref": "# } else { r#"{"$ref":"# })?;
        write_string(self.out, &reference).map_err(unwritable)?;
        self.write("}")
    }

    /// Names the value that is being printed at `depth`, from the nearest whole document among
    /// itself, if it is open, and the containers around it.
    fn reference(&self, depth: usize) -> Result<String> {
        let is_whole = |open: &Open<'_>| {
            Slot::root(open.scope).is_ok_and(|root| root.word == open.container.word())
        };
        let (from, mut reference) = match self.open.iter().take(depth + 1).rposition(is_whole) {
            Some(whole) => (whole, format!("{:?}#", self.open[whole].scope.id())),
            None => (0, format!("{:?}#{}", self.origin.0, self.origin.1)),
        };
        for open in &self.open[from..depth] {
            match open.container.key(open.scope, open.next - 1)? {
                Some(key) => path::push_step(&mut reference, &print::key_text(key)?),
                None => path::push_step(&mut reference, &(open.next - 1).to_string()),
            }
        }
        Ok(reference)
    }

    fn locate(&self, error: Error) -> Error {
        match self.reference(self.open.len()) {
            Ok(place) => error.context(format_args!("at {place}")),
            Err(_) => error,
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.allowance_bytes = self.allowance_bytes.checked_sub(bytes as u64).ok_or_else(|| {
            let limit = self.style.expansion_bytes;
            let message = format!(
                "links repeat over {limit} bytes of values: limit the depth, or ask for a part"
            );
            Error::new(ErrorKind::TooLarge, message)
        })?;
        Ok(())
    }

    fn new_line(&mut self, is_due: bool) -> Result<()> {
        if self.style.pretty && is_due {
            let width = 2 * self.open.len().min(MAX_INDENT);
            write!(self.out, "\n{:width$}", "").map_err(unwritable)?;
        }
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.out.write_str(text).map_err(unwritable)
    }
}
