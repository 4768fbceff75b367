//! The hash map and the ordered map.

use crate::border::{Address, Buffer, Out, Slice, given, offer};
use crate::error::{Status, invalid};
use crate::tx::{Tx, act, ask, fetch};
use crate::types::{self, Described};
use perdure::dynamic::{Describer, Item, KeyForm, Parameter, Part};
use perdure::dynamic::{btree::BTree, hash_map::Cursor, hash_map::HashMap};
use perdure::{Error, ErrorKind, PBTreeMap, PMap, Persistent, Result};
use perdure_format::schema::TypeRef;
use std::ffi::{c_int, c_void};
use std::{ops::Bound, ptr::null_mut};

/// A type of map, taken apart once.
#[derive(Clone, Copy)]
pub struct MapType {
    bytes: u64,
    value: Part<'static>,
    structure: Structure,
}

#[derive(Clone, Copy)]
enum Structure {
    Hash(HashMap<'static>),
    Ordered(BTree<'static>),
}

fn map_type(described: Described, is_ordered: bool) -> Result<&'static MapType> {
    let of = types::for_object(described)?;
    let found = given(described, "type")?.as_map.get_or_init(|| {
        let (value, structure) = match HashMap::of(of) {
            Some(map) => (map.value()?, Structure::Hash(map)),
            None => BTree::of(of).and_then(|it| Some((it.value()?, Structure::Ordered(it))))?,
        };
        Some(MapType { bytes: of.bytes(), value, structure })
    });
    let found =
        found.as_ref().filter(|it| matches!(it.structure, Structure::Ordered(_)) == is_ordered);
    found.ok_or_else(|| {
        let maker = if is_ordered { "perdure_btree_of" } else { "perdure_map_of" };
        invalid(format!("`type` must come from {maker}, and is `{}`", of.name()))
    })
}

fn describe<T: Persistent>(describer: &mut Describer, arguments: &[TypeRef]) -> Result<TypeRef> {
    let key = describer.finish(arguments[0]).ok();
    if key.and_then(|key| KeyForm::of(key.schema(), 0)).is_none() {
        return Err(invalid("a map's key is a string, bytes, an integer or an array of bytes"));
    }
    Ok(describer.generic::<T>(arguments))
}

fn get(tx: &mut Tx, map: Address, of: &MapType, key: &[u8]) -> Result<*mut c_void> {
    let mut addresses = tx.addresses();
    let (scope, at) = addresses.find(map, of.bytes, 8, "map")?;
    let found = match of.structure {
        Structure::Hash(map) => map.get(scope, at, key),
        Structure::Ordered(map) => {
            map.form().check(key).and_then(|()| map.reader().get(scope, at, key))
        }
    };
    found?
        .map_or(Ok(null_mut()), |at| addresses.give(scope, at, of.value.bytes(), of.value.align()))
}

fn put(
    tx: &mut Tx,
    map: Address,
    of: &MapType,
    key: &[u8],
    is_new: Out<'_, bool>,
) -> Result<*mut c_void> {
    let (key, place) = (tx.apart(key)?, tx.place(map, of.bytes, 8, "map")?);
    let (value, was_absent) = tx.change(place, |editor| {
        let entry = match of.structure {
            Structure::Hash(map) => map.entry(editor, place.offset, &key),
            Structure::Ordered(map) => map.entry(editor, place.offset, &key),
        }?;
        editor.write(entry.0, of.value.bytes()).map(|_| entry)
    })?;
    offer(is_new, was_absent);
    tx.beside(place, value, of.value.bytes())
}

fn remove(tx: &mut Tx, map: Address, of: &MapType, key: &[u8]) -> Result<()> {
    let (key, place) = (tx.apart(key)?, tx.place(map, of.bytes, 8, "map")?);
    let was_there = tx.change(place, |editor| match of.structure {
        Structure::Hash(map) => map.remove(editor, place.offset, &key),
        Structure::Ordered(map) => map.remove(editor, place.offset, &key),
    })?;
    if was_there { Ok(()) } else { Err(Error::new(ErrorKind::NotFound, "the map has no such key")) }
}

#[unsafe(no_mangle)]
extern "C" fn perdure_map_of(key: Described, value: Described) -> Described {
    types::collection("map", describe::<PMap<Parameter<0>, Parameter<1>>>, key, value)
}

#[unsafe(no_mangle)]
extern "C" fn perdure_btree_of(key: Described, value: Described) -> Described {
    types::collection("btree", describe::<PBTreeMap<Parameter<0>, Parameter<1>>>, key, value)
}

macro_rules! keyed {
    ($is_ordered:literal: $get:ident, $put:ident, $remove:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $get(
            tx: Option<&mut Tx>,
            map: Address,
            of: Described,
            key: Buffer,
            size: usize,
        ) -> *mut c_void {
            ask(tx, null_mut(), |tx| {
                get(tx, map, map_type(of, $is_ordered)?, key.get(size, "key")?)
            })
        }

        #[unsafe(no_mangle)]
        extern "C" fn $put(
            tx: Option<&mut Tx>,
            map: Address,
            of: Described,
            key: Buffer,
            size: usize,
            is_new: Out<'_, bool>,
        ) -> *mut c_void {
            fetch(tx, |tx| put(tx, map, map_type(of, $is_ordered)?, key.get(size, "key")?, is_new))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $remove(
            tx: Option<&mut Tx>,
            map: Address,
            of: Described,
            key: Buffer,
            size: usize,
        ) -> Status {
            act(tx, |tx| remove(tx, map, map_type(of, $is_ordered)?, key.get(size, "key")?))
        }
    };
}

keyed!(false: perdure_map_get, perdure_map_put, perdure_map_remove);
keyed!(true: perdure_btree_get, perdure_btree_put, perdure_btree_remove);

#[unsafe(no_mangle)]
extern "C" fn perdure_map_next(
    tx: Option<&mut Tx>,
    map: Address,
    of: Described,
    cursor: Option<&mut [u64; 6]>,
    key: Out<'_, Slice>,
) -> *mut c_void {
    ask(tx, null_mut(), |tx| {
        let (of, words, mut addresses) =
            (map_type(of, false)?, given(cursor, "cursor")?, tx.addresses());
        let (scope, at) = addresses.find(map, of.bytes, 8, "map")?;
        let Structure::Hash(map) = of.structure else { return Ok(null_mut()) };
        let mut cursor = Cursor { bucket: words[0], node: words[1], count: words[2] };
        let Some(entry) = map.next(scope, at, &mut cursor)? else { return Ok(null_mut()) };
        words[..3].copy_from_slice(&[cursor.bucket, cursor.node, cursor.count]);
        offer(key, entry.key.into());
        addresses.give(scope, entry.value, of.value.bytes(), of.value.align())
    })
}

/// The bound that one of the header's ways to seek stands for, and whether it looks backwards.
pub fn seeking(how: c_int, key: &Slice) -> Result<(Bound<&[u8]>, bool)> {
    let bound = match how {
        1 | 2 => Bound::Unbounded,
        3 | 4 => Bound::Included(key.get("key")?),
        5 | 6 => Bound::Excluded(key.get("key")?),
        _ => return Err(invalid(format!("there is no way {how} to seek"))),
    };
    Ok((bound, how % 2 == 0))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_btree_seek(
    tx: Option<&mut Tx>,
    map: Address,
    of: Described,
    how: c_int,
    key: Option<&mut Slice>,
) -> *mut c_void {
    ask(tx, null_mut(), |tx| {
        let (of, key, mut addresses) = (map_type(of, true)?, given(key, "key")?, tx.addresses());
        let (scope, at) = addresses.find(map, of.bytes, 8, "map")?;
        let Structure::Ordered(map) = of.structure else { return Ok(null_mut()) };
        let (bound, is_reverse) = seeking(how, key)?;
        if let Bound::Included(from) | Bound::Excluded(from) = bound {
            map.form().check(from)?;
        }
        let found = map.reader().nearest(scope, at, bound, is_reverse)?;
        let Some((found, value)) = found else { return Ok(null_mut()) };
        *key = found.into();
        addresses.give(scope, value, of.value.bytes(), of.value.align())
    })
}
