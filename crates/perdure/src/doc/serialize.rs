//! Writing anything that serde can serialize, in the shapes that JSON would give it.

use super::Builder;
use crate::{Error, ErrorKind, Result};
use alloc::{format, string::ToString};
use core::fmt;
use serde::ser::{self, Serialize};

impl Builder<'_> {
    /// Writes a whole value. A map's keys must be strings or integers; an integer becomes its text.
    pub fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value
            .serialize(Output { builder: self, is_key: false, ends: 0 })
            .map_err(|Failure(error)| error)
    }
}

#[derive(Debug)]
struct Failure(Error);

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl core::error::Error for Failure {}

impl ser::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Error::new(ErrorKind::InvalidInput, format!("cannot store the value: {message}")))
    }
}

type Outcome<T = ()> = Result<T, Failure>;

struct Output<'b, 't> {
    builder: &'b mut Builder<'t>,
    is_key: bool,
    /// How many containers the value has opened: two for a variant, which is a map with one key.
    ends: u8,
}

impl<'t> Output<'_, 't> {
    fn write(&mut self, write: impl FnOnce(&mut Builder<'t>) -> Result<()>) -> Outcome {
        if self.is_key {
            return Err(ser::Error::custom("a map's keys must be strings or integers"));
        }
        write(self.builder).map_err(Failure)
    }

    fn integer<N: TryInto<i64> + fmt::Display + Copy>(mut self, value: N) -> Outcome {
        match value.try_into() {
            _ if self.is_key => self.key(&value.to_string()),
            Ok(small) => self.write(|builder| builder.int(small)),
            Err(_) => self.write(|builder| builder.big_int(&value.to_string())),
        }
    }

    fn key(&mut self, key: &str) -> Outcome {
        self.builder.key(key).map_err(Failure)
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        self.builder.value(value).map_err(Failure)
    }

    fn begin(mut self, begin: fn(&mut Builder<'t>) -> Result<()>) -> Outcome<Self> {
        self.write(begin).map(|()| Self { ends: self.ends + 1, ..self })
    }

    fn variant(self, name: &str) -> Outcome<Self> {
        let mut map = self.begin(Builder::begin_map)?;
        map.key(name).map(|()| map)
    }

    fn close(mut self) -> Outcome {
        (0..self.ends).try_for_each(|_| self.write(Builder::end))
    }
}

macro_rules! integers {
    ($($method:ident $of:ty)*) => {$(
        fn $method(self, value: $of) -> Outcome {
            self.integer(value)
        }
    )*};
}

impl ser::Serializer for Output<'_, '_> {
    type Ok = ();
    type Error = Failure;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    integers!(serialize_i8 i8 serialize_i16 i16 serialize_i32 i32 serialize_i64 i64 serialize_i128 i128);
    integers!(serialize_u8 u8 serialize_u16 u16 serialize_u32 u32 serialize_u64 u64 serialize_u128 u128);

    fn serialize_bool(mut self, value: bool) -> Outcome {
        self.write(|builder| builder.bool(value))
    }

    fn serialize_f32(self, value: f32) -> Outcome {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(mut self, value: f64) -> Outcome {
        self.write(|builder| builder.float(value))
    }

    fn serialize_char(self, value: char) -> Outcome {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(mut self, value: &str) -> Outcome {
        if self.is_key { self.key(value) } else { self.write(|builder| builder.string(value)) }
    }

    fn serialize_bytes(self, value: &[u8]) -> Outcome {
        self.collect_seq(value)
    }

    fn serialize_none(self) -> Outcome {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self)
    }

    fn serialize_unit(mut self) -> Outcome {
        self.write(Builder::null)
    }

    fn serialize_unit_struct(self, _: &str) -> Outcome {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Outcome {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Outcome {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Outcome {
        let mut map = self.variant(variant)?;
        map.item(value).and_then(|()| map.close())
    }

    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self> {
        self.begin(Builder::begin_list)
    }

    fn serialize_tuple(self, _: usize) -> Outcome<Self> {
        self.begin(Builder::begin_list)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Outcome<Self> {
        self.begin(Builder::begin_list)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &str, _: usize) -> Outcome<Self> {
        self.variant(variant)?.begin(Builder::begin_list)
    }

    fn serialize_map(self, _: Option<usize>) -> Outcome<Self> {
        self.begin(Builder::begin_map)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Outcome<Self> {
        self.begin(Builder::begin_map)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, variant: &str, _: usize) -> Outcome<Self> {
        self.variant(variant)?.begin(Builder::begin_map)
    }
}

macro_rules! compounds {
    ($($compound:ident::$method:ident($($key:ident)?);)*) => {$(
        impl ser::$compound for Output<'_, '_> {
            type Ok = ();
            type Error = Failure;

            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Outcome {
                $(self.key($key)?;)?
                self.item(value)
            }

            fn end(self) -> Outcome {
                self.close()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(key);
    SerializeStructVariant::serialize_field(key);
}

impl ser::SerializeMap for Output<'_, '_> {
    type Ok = ();
    type Error = Failure;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Outcome {
        key.serialize(Output { builder: self.builder, is_key: true, ends: 0 })
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        self.item(value)
    }

    fn end(self) -> Outcome {
        self.close()
    }
}
