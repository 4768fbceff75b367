//! An object's values as text, up to a limit: a document as JSON, anything else as in Rust.

use super::values;
use super::walk::Walk;
use crate::collections::common::Allowance;
use crate::doc::{JsonStyle, raw::is_document};
use crate::{Error, ReadTx, Result};
use alloc::{format, string::String};
use core::fmt::{self, Write};
use perdure_engine::{Foreign, Scope};
use perdure_format::RawPointer;
use perdure_format::schema::{Field, Schema, Shape, TypeRef};

/// How many values deep the text goes, which bounds the stack.
const MAX_DEPTH: usize = 32;

pub(super) struct Bounded {
    pub text: String,
    pub limit_bytes: usize,
    pub is_cut: bool,
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let mut fits = text.len().min(self.limit_bytes - self.text.len());
        while !text.is_char_boundary(fits) {
            fits -= 1;
        }
        self.text.push_str(&text[..fits]);
        self.is_cut |= fits < text.len();
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}

/// The root, then each value that nothing owns, which is where pointers lead. `is_walked` says that
/// the walk got to its end, and so knows which those are.
pub(super) fn write(
    tx: &ReadTx,
    walk: &Walk<'_, '_>,
    is_walked: bool,
    out: &mut Bounded,
) -> Result<()> {
    let (scope, heap) = (walk.scope, walk.heap);
    if is_document(scope)? {
        let style = JsonStyle::new().pretty(true);
        return tx.write_json(&format!("{:?}", scope.id()), "", &style, out);
    }
    let is_pool = super::pools::for_each_value(scope, |piece, value, address| {
        let Some(schema) = piece.schema(value.of) else { return Ok(()) };
        let allowance = Allowance::of(piece.scope);
        let mut printer = Printer { scope: piece.scope, out, allowance, is_in_pool: true };
        printer.say(format_args!("{address:#x} = "))?;
        match value.bytes.checked_div(schema.get(0).bytes) {
            Some(count @ 2..) => printer.items(schema, 0, value.offset, count, 0)?,
            _ => printer.value(schema, 0, value.offset, 0)?,
        }
        printer.say("\n")
    })?;
    if is_pool {
        return Ok(());
    }
    let mut printer = Printer { scope, out, allowance: Allowance::of(scope), is_in_pool: false };
    let others = heap.survey.allocations().filter(|it| is_walked && !walk.is_claimed(it.offset));
    for (at, of) in scope.root().into_iter().chain(others.map(|it| (it.offset, it.of))) {
        if let Some(schema) = heap.schema(of) {
            printer.say(format_args!("@{at} = "))?;
            printer.value(schema, 0, at, 0)?;
            printer.say("\n")?;
        }
    }
    Ok(())
}

struct Printer<'t, 'o> {
    scope: Scope<'t>,
    out: &'o mut Bounded,
    allowance: Allowance,
    is_in_pool: bool,
}

/// The text of a C string, if nothing but zeros follows it.
fn terminated(bytes: &[u8]) -> Option<&str> {
    let (text, rest) = bytes.split_at(bytes.iter().position(|byte| *byte == 0)?);
    let is_text = |text: &&str| !text.contains(|it: char| it.is_control() && !it.is_whitespace());
    str::from_utf8(text).ok().filter(is_text).filter(|_| rest.iter().all(|byte| *byte == 0))
}

impl Printer<'_, '_> {
    fn say(&mut self, what: impl fmt::Display) -> Result<()> {
        write!(self.out, "{what}").map_err(Error::other)
    }

    fn value(&mut self, schema: &Schema, of: TypeRef, at: u64, depth: usize) -> Result<()> {
        let (scope, bytes) = (self.scope, schema.get(of).bytes);
        let number = || values::unsigned(scope, at, bytes);
        scope.bytes(at, bytes)?;
        match &schema.get(of).shape {
            _ if depth > MAX_DEPTH => self.say("…"),
            Shape::Unit => self.say("()"),
            Shape::Bool => self.say(values::boolean(scope, at)?),
            Shape::Char => self.say(format_args!("{:?}", values::character(scope, at)?)),
            Shape::Unsigned => self.say(number()?),
            Shape::Signed => self.say(values::signed(scope.bytes(at, bytes)?)),
            Shape::Float if bytes == 4 => {
                self.say(format_args!("{:?}", f32::from_bits(number()? as u32)))
            }
            Shape::Float => self.say(format_args!("{:?}", f64::from_bits(number()? as u64))),
            Shape::String => self.say(format_args!("{:?}", values::string(scope, at)?.as_str()?)),
            Shape::Bytes => {
                let bytes = values::string(scope, at)?.as_bytes()?;
                self.say(format_args!("b\"{}\"", bytes.escape_ascii()))
            }
            Shape::Address(_) => self.say(format_args!("{:#x}", number()?)),
            Shape::Pointer(_) => self.pointer(RawPointer(scope.word(at)?)),
            Shape::Box(item) => match scope.word(at)? {
                0 => self.say("empty"),
                offset => self.value(schema, *item, offset, depth + 1),
            },
            Shape::Vec(item) => {
                let [items, length, _] = values::vector(scope, at, schema.get(*item).bytes)?;
                self.items(schema, *item, items, length, depth)
            }
            Shape::Array(item) => {
                self.items(schema, *item, at, bytes / schema.get(*item).bytes, depth)
            }
            Shape::Collection(_) => self.collection(schema, of, at, depth),
            Shape::Struct { name, fields } => self.fields(schema, name, fields, at, depth),
            Shape::Enum { tag_bytes, variants, .. } => {
                let variant = values::variant(scope, at, *tag_bytes, variants)?;
                self.fields(schema, &variant.name, &variant.fields, at, depth)
            }
            Shape::Opaque { name } => self.say(name.escape_debug()),
        }
    }

    fn pointer(&mut self, pointer: RawPointer) -> Result<()> {
        match (pointer.index(), pointer.offset()) {
            (0, 0) => self.say("null"),
            (0, offset) => self.say(format_args!("-> @{offset}")),
            (index, offset) => match self.scope.foreign(index)?.0 {
                Foreign::Free => Err(self.scope.damaged("a pointer uses a free entry")),
                Foreign::Late(late) => self.say(format_args!("-> late {:?}", late.name)),
                Foreign::Id(id) | Foreign::Dependent(id) => {
                    self.say(format_args!("-> {id:?}@{offset}"))
                }
            },
        }
    }

    fn line(&mut self, depth: usize) -> Result<()> {
        self.say(format_args!("\n{:1$}", "", 2 * depth))
    }

    fn items(
        &mut self,
        schema: &Schema,
        of: TypeRef,
        at: u64,
        count: u64,
        depth: usize,
    ) -> Result<()> {
        let item = schema.get(of);
        if self.is_in_pool
            && matches!((&item.shape, item.bytes), (Shape::Unsigned, 1))
            && let Some(text) = terminated(self.scope.bytes(at, count)?)
        {
            return self.say(format_args!("{text:?}"));
        }
        let is_inline =
            count == 0 || matches!(item.shape, Shape::Unsigned | Shape::Signed | Shape::Float);
        self.say("[")?;
        for index in 0..count {
            if index != 0 {
                self.say(if is_inline { ", " } else { "," })?;
            }
            if !is_inline {
                self.line(depth + 1)?;
            }
            self.value(schema, of, at + index * item.bytes, depth + 1)?;
        }
        if !is_inline {
            self.line(depth)?;
        }
        self.say("]")
    }

    /// A map or a set in braces, and a deque as a list.
    fn collection(&mut self, schema: &Schema, of: TypeRef, at: u64, depth: usize) -> Result<()> {
        let (scope, collection) = (self.scope, values::collection(self.scope, schema, of)?);
        collection.verify(scope, at, &mut self.allowance)?;
        let [open, close] = if collection.key.is_some() { ['{', '}'] } else { ['[', ']'] };
        self.say(open)?;
        for entry in collection.entries(scope, at)? {
            let entry = entry?;
            self.line(depth + 1)?;
            if let Some(key) = collection.key {
                self.key(&schema.get(key).shape, entry.key)?;
            }
            if let Some(value) = collection.value {
                self.say(if collection.key.is_some() { ": " } else { "" })?;
                self.value(schema, value, entry.value, depth + 1)?;
            }
            self.say(",")?;
        }
        if collection.len(scope, at)? != 0 {
            self.line(depth)?;
        }
        self.say(close)
    }

    fn key(&mut self, shape: &Shape, key: &[u8]) -> Result<()> {
        let invalid = || self.scope.damaged("a key is not of its type");
        match shape {
            Shape::String => {
                self.say(format_args!("{:?}", str::from_utf8(key).map_err(|_| invalid())?))
            }
            Shape::Bytes => self.say(format_args!("b\"{}\"", key.escape_ascii())),
            Shape::Char => {
                let character = char::from_u32(values::number(key) as u32).ok_or_else(invalid)?;
                self.say(format_args!("{character:?}"))
            }
            Shape::Unsigned => self.say(values::number(key)),
            Shape::Signed => self.say(values::signed(key)),
            _ => self.say(format_args!("{key:?}")),
        }
    }

    fn fields(
        &mut self,
        schema: &Schema,
        name: &str,
        fields: &[Field],
        at: u64,
        depth: usize,
    ) -> Result<()> {
        self.say(name.escape_debug())?;
        if fields.is_empty() {
            return Ok(());
        }
        self.say(" {")?;
        for field in fields {
            self.line(depth + 1)?;
            self.say(format_args!("{}: ", field.name.escape_debug()))?;
            self.value(schema, field.of, at + field.offset, depth + 1)?;
            self.say(",")?;
        }
        self.line(depth)?;
        self.say("}")
    }
}
