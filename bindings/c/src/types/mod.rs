//! Types as C describes them. A description is made once and never freed, and becomes a schema
//! when it is first used, by which time all the types that it refers to can be asked for.

mod compile;

use crate::border::{Context, Text, given};
use crate::error::{guard_or, invalid};
use crate::maps::MapType;
use compile::Compiler;
use perdure::dynamic::{Describer, Part, Type};
use perdure::{PBytes, PString, Result};
use perdure_format::schema::{Shape, TypeRef};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{OnceLock, PoisonError, RwLock};

/// A `const perdure_type *`.
pub type Described = Option<&'static Description>;

pub struct Description {
    kind: Kind,
    /// The type, and whether it has a native pointer in it.
    compiled: OnceLock<Result<(Type, bool)>>,
    pub as_map: OnceLock<Option<MapType>>,
    /// What has been made of it, by the place of the constructor in [`WRAPPERS`].
    wrapped: [OnceLock<&'static Description>; WRAPPERS.len()],
}

/// Adds a collection, given the types of its keys and values.
pub type Collection = fn(&mut Describer, &[TypeRef]) -> Result<TypeRef>;

#[derive(Clone)]
pub enum Kind {
    Builtin(fn() -> Type),
    Wrapper(usize, &'static Description),
    Array(&'static Description, u64),
    Collection(Collection, [&'static Description; 2]),
    Record(Record),
}

/// A struct, or with a tag an enum.
#[derive(Clone)]
pub struct Record {
    name: String,
    bytes: u64,
    align: u64,
    tag_bytes: u8,
    describe: extern "C" fn(&mut Members, Context),
    context: Context,
}

/// `perdure_members`.
#[derive(Default)]
pub struct Members(Vec<Result<Member>>);

enum Member {
    Field { name: String, offset: u64, bytes: u64, of: &'static Description },
    Variant { name: String, tag: u64 },
}

type Wrap = fn(TypeRef) -> Shape;
const WRAPPERS: [(Wrap, u64); 4] =
    [(Shape::Pointer, 8), (Shape::Box, 8), (Shape::Vec, 24), (Shape::Address, 8)];

macro_rules! builtin {
    ($($of:ty),*) => { [$(Description::new(Kind::Builtin(Type::of::<$of>))),*] };
}

/// In the order of the header's numbers.
static BUILTIN: [Description; 16] = builtin!(
    bool, u8, u16, u32, u64, u128, i8, i16, i32, i64, i128, f32, f64, char, PString, PBytes
);

impl Description {
    const fn new(kind: Kind) -> Self {
        Self {
            kind,
            compiled: OnceLock::new(),
            as_map: OnceLock::new(),
            wrapped: [const { OnceLock::new() }; WRAPPERS.len()],
        }
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    fn compile(&'static self) -> Result<&'static (Type, bool)> {
        let compiled = self.compiled.get_or_init(|| {
            let mut compiler = Compiler::default();
            let of = compiler.add(self).and_then(|at| compiler.describer.finish(at))?;
            let is_native =
                of.schema().types.iter().any(|it| matches!(it.shape, Shape::Address(_)));
            Ok((of, is_native))
        });
        compiled.as_ref().map_err(Clone::clone)
    }
}

/// The argument `type`, which may hold native pointers.
pub fn for_pool(of: Described) -> Result<&'static Type> {
    Ok(&given(of, "type")?.compile()?.0)
}

/// The argument `type`, for a value in an ordinary object.
#[inline]
pub fn for_object(of: Described) -> Result<Part<'static>> {
    match given(of, "type")?.compile()? {
        (of, false) => Ok(of.root()),
        (of, true) => Err(invalid(format!(
            "`{}` holds native pointers, which only a pool can: open one with perdure_pool_open, \
             or use perdure_ptr",
            of.root().name()
        ))),
    }
}

/// The one description with this key, so that asking for it in a loop takes no memory.
fn intern(key: (&'static str, usize, usize), kind: Kind) -> Described {
    type Made = BTreeMap<(&'static str, usize, usize), &'static Description>;
    static MADE: RwLock<Made> = RwLock::new(BTreeMap::new());
    let known = MADE.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
    known.or_else(|| {
        let made = &mut *MADE.write().unwrap_or_else(PoisonError::into_inner);
        Some(*made.entry(key).or_insert_with(|| Box::leak(Box::new(Description::new(kind)))))
    })
}

pub fn collection(
    name: &'static str,
    add: Collection,
    key: Described,
    value: Described,
) -> Described {
    guard_or(None, || {
        let (key, value) = (given(key, "key")?, given(value, "value")?);
        Ok(intern((name, key.key(), value.key()), Kind::Collection(add, [key, value])))
    })
}

fn wrap(place: usize, inner: Described) -> Described {
    guard_or(None, || {
        let inner = given(inner, "type")?;
        let make = || &*Box::leak(Box::new(Description::new(Kind::Wrapper(place, inner))));
        Ok(Some(*inner.wrapped[place].get_or_init(make)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_ptr_to(of: Described) -> Described {
    wrap(0, of)
}

#[unsafe(no_mangle)]
extern "C" fn perdure_box_of(of: Described) -> Described {
    wrap(1, of)
}

#[unsafe(no_mangle)]
extern "C" fn perdure_vec_of(of: Described) -> Described {
    wrap(2, of)
}

#[unsafe(no_mangle)]
extern "C" fn perdure_address_of(of: Described) -> Described {
    wrap(3, of)
}

#[unsafe(no_mangle)]
extern "C" fn perdure_array_of(of: Described, count: usize) -> Described {
    guard_or(None, || {
        let of = given(of, "type")?;
        Ok(intern(("array", of.key(), count), Kind::Array(of, count as u64)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_type_builtin(number: c_int) -> Described {
    guard_or(None, || {
        let found = BUILTIN.get(number as usize);
        found.map(Some).ok_or_else(|| invalid(format!("there is no built-in type {number}")))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_type_define(
    slot: Option<&AtomicPtr<Description>>,
    name: Text,
    size: usize,
    align: usize,
    tag_size: usize,
    describe: Option<extern "C" fn(&mut Members, Context)>,
    context: Context,
) -> *const Description {
    guard_or(std::ptr::null(), || {
        let slot = given(slot, "slot")?;
        if slot.load(Ordering::Acquire).is_null() {
            if !align.is_power_of_two() || ![0, 1, 2, 4, 8].contains(&tag_size) {
                return Err(invalid("an alignment is a power of two, and a tag at most 8 bytes"));
            }
            let (name, describe) = (name.get("name")?.into(), given(describe, "describe")?);
            let (bytes, align, tag_bytes) = (size as u64, align as u64, tag_size as u8);
            let record = Record { name, bytes, align, tag_bytes, describe, context };
            let new = Box::into_raw(Box::new(Description::new(Kind::Record(record))));
            let null = std::ptr::null_mut();
            if slot.compare_exchange(null, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: another thread came first, so nobody else has seen this one.
                drop(unsafe { Box::from_raw(new) });
            }
        }
        Ok(slot.load(Ordering::Acquire))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_type_field(
    members: Option<&mut Members>,
    name: Text,
    offset: usize,
    size: usize,
    of: Described,
) {
    let field = name.get("name").and_then(|name| {
        let of = of.ok_or_else(|| invalid(format!("the type of `{name}` is NULL")))?;
        Ok(Member::Field { name: name.into(), offset: offset as u64, bytes: size as u64, of })
    });
    if let Some(members) = members {
        members.0.push(field);
    }
}

#[unsafe(no_mangle)]
extern "C" fn perdure_type_variant(members: Option<&mut Members>, name: Text, tag: u64) {
    if let Some(members) = members {
        members.0.push(name.get("name").map(|name| Member::Variant { name: name.into(), tag }));
    }
}

#[unsafe(no_mangle)]
extern "C" fn perdure_type_size(of: Described) -> usize {
    guard_or(0, || Ok(for_pool(of)?.schema().get(0).bytes as usize))
}
