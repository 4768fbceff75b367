//! A schema as bytes: unsigned LEB128 numbers, and texts that follow their length.

use super::{Field, Schema, Shape, Type, TypeRef, Variant};
use alloc::{string::String, vec::Vec};

impl Schema {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer(Vec::new());
        out.list(&self.types, Writer::of_type);
        out.0
    }

    /// Reads a schema, and refuses one that a walk over values could not trust.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        let schema = Self { types: input.list(Reader::of_type)? };
        (input.0.is_empty() && schema.is_sound()).then_some(schema)
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, number: impl Into<u64>) {
        let mut rest = number.into();
        while rest >= 0x80 {
            self.0.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.0.push(rest as u8);
    }

    fn text(&mut self, text: &str) {
        self.number(text.len() as u64);
        self.0.extend_from_slice(text.as_bytes());
    }

    fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.number(items.len() as u64);
        items.iter().for_each(|item| write(self, item));
    }

    fn fields(&mut self, fields: &[Field]) {
        self.list(fields, |out, field| {
            out.text(&field.name);
            out.number(field.offset);
            out.number(field.of);
        });
    }

    fn wrapper(&mut self, code: u8, inner: TypeRef) {
        self.number(code);
        self.number(inner);
    }

    fn of_type(&mut self, of: &Type) {
        self.number(of.bytes);
        self.number(of.align);
        match &of.shape {
            Shape::Unit => self.number(0u8),
            Shape::Bool => self.number(1u8),
            Shape::Char => self.number(2u8),
            Shape::Unsigned => self.number(3u8),
            Shape::Signed => self.number(4u8),
            Shape::Float => self.number(5u8),
            Shape::String => self.number(6u8),
            Shape::Pointer(inner) => self.wrapper(7, *inner),
            Shape::Box(inner) => self.wrapper(8, *inner),
            Shape::Vec(inner) => self.wrapper(9, *inner),
            Shape::Collection(inner) => self.wrapper(10, *inner),
            Shape::Array(inner) => self.wrapper(11, *inner),
            Shape::Struct { name, fields } => {
                self.number(12u8);
                self.text(name);
                self.fields(fields);
            }
            Shape::Enum { name, tag_bytes, variants } => {
                self.number(13u8);
                self.text(name);
                self.number(*tag_bytes);
                self.list(variants, |out, variant| {
                    out.text(&variant.name);
                    out.number(variant.tag);
                    out.fields(&variant.fields);
                });
            }
            Shape::Opaque { name } => {
                self.number(14u8);
                self.text(name);
            }
            Shape::Bytes => self.number(15u8),
            Shape::Address(inner) => self.wrapper(16, *inner),
        }
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn number<N: TryFrom<u64>>(&mut self) -> Option<N> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return number.try_into().ok();
            }
        }
        None
    }

    fn text(&mut self) -> Option<String> {
        let length: usize = self.number()?;
        core::str::from_utf8(self.0.split_off(..length)?).ok().map(String::from)
    }

    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number::<u32>()?).map(|_| read(self)).collect()
    }

    fn fields(&mut self) -> Option<Vec<Field>> {
        self.list(|input| {
            Some(Field { name: input.text()?, offset: input.number()?, of: input.number()? })
        })
    }

    fn variant(&mut self) -> Option<Variant> {
        Some(Variant { name: self.text()?, tag: self.number()?, fields: self.fields()? })
    }

    fn of_type(&mut self) -> Option<Type> {
        let (bytes, align) = (self.number()?, self.number()?);
        let shape = match self.number::<u8>()? {
            0 => Shape::Unit,
            1 => Shape::Bool,
            2 => Shape::Char,
            3 => Shape::Unsigned,
            4 => Shape::Signed,
            5 => Shape::Float,
            6 => Shape::String,
            7 => Shape::Pointer(self.number()?),
            8 => Shape::Box(self.number()?),
            9 => Shape::Vec(self.number()?),
            10 => Shape::Collection(self.number()?),
            11 => Shape::Array(self.number()?),
            12 => Shape::Struct { name: self.text()?, fields: self.fields()? },
            13 => Shape::Enum {
                name: self.text()?,
                tag_bytes: self.number()?,
                variants: self.list(Self::variant)?,
            },
            14 => Shape::Opaque { name: self.text()? },
            15 => Shape::Bytes,
            16 => Shape::Address(self.number()?),
            _ => return None,
        };
        Some(Type { bytes, align, shape })
    }
}
