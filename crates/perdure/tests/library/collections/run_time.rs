//! Collections of types that are described at run time, shared with Rust's.

use super::{allocations, assert_sound};
use crate::{common::Scratch, fails};
use perdure::dynamic::hash_map::{Cursor, HashMap, map_type, set_type};
use perdure::dynamic::vector::{Vector, vector_type};
use perdure::dynamic::{Type, session, session_mut};
use perdure::{ErrorKind, Key, Medium, PBytes, PMap, PSet, PString, PVec, Persistent, Ptr};

#[derive(Persistent)]
#[repr(C, align(32))]
struct Wide {
    flag: bool,
    next: Ptr<Wide>,
    others: PMap<u8, Wide>,
}

#[track_caller]
fn assert_is<T: Persistent>(described: perdure::Result<Type>) {
    assert_eq!(described.unwrap().schema(), Type::of::<T>().schema());
}

fn assert_described_alike<K: Key, V: Persistent>() {
    assert_is::<PVec<V>>(vector_type(&Type::of::<V>()));
    assert_is::<PSet<K>>(set_type(&Type::of::<K>()));
    assert_is::<PMap<K, V>>(map_type(&Type::of::<K>(), &Type::of::<V>()));
}

#[test]
fn their_schemas_are_those_of_the_derive() {
    assert_described_alike::<u64, u64>();
    assert_described_alike::<u8, u128>();
    assert_described_alike::<[u8; 3], u16>();
    assert_described_alike::<PString, PVec<PString>>();
    assert_described_alike::<PBytes, PMap<PBytes, u8>>();
    assert_described_alike::<u8, Wide>();
    assert_described_alike::<i128, Wide>();
    fails(ErrorKind::InvalidInput, map_type(&Type::of::<f32>(), &Type::of::<u8>()));
}

#[test]
fn both_sides_change_one_map_of_vectors() {
    type Lists = PMap<PString, PVec<u32>>;
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let lists = store.write(|tx| tx.create("/lists", Lists::new())).unwrap();
    let of = map_type(&Type::of::<PString>(), &vector_type(&Type::of::<u32>()).unwrap()).unwrap();
    let map = HashMap::of(of.root()).unwrap();
    let (item, key) = (map.value().unwrap().inner().unwrap(), |n: u32| format!("{n:020}"));
    let filled = store.write(|tx| {
        let editor = &mut session_mut(tx).edit(lists.object())?;
        let at = of.root().root_in(editor.scope())?;
        for number in 0..300u32 {
            let (list, is_new) = map.entry(editor, at, key(number % 100).as_bytes())?;
            assert_eq!(is_new, number < 100);
            let place = Vector::read(editor.scope(), list, item)?.insert(editor, 0)?;
            editor.set(place, &number)?;
        }
        fails(ErrorKind::InvalidInput, map.entry(editor, at, b"\xff"));
        Ok(at)
    });
    let at = filled.unwrap();
    assert_sound(&store, lists);
    let emptied = store.write(|tx| {
        assert_eq!(tx.get(lists)?.get(&key(7))?.unwrap().as_slice()?, [207, 107, 7]);
        assert!(lists.remove(tx, &key(7))?);
        lists.insert(tx, "from Rust", PVec::new())?.push(tx, 1)?;

        let (scope, mut cursor) = (session(tx).scope(lists.object())?, Cursor::default());
        let mut keys = Vec::new();
        while let Some(entry) = map.next(scope, at, &mut cursor)? {
            assert_eq!(map.get(scope, at, entry.key)?, Some(entry.value));
            keys.push(entry.key.to_vec());
        }
        assert_eq!((keys.len(), map.len(scope, at)?), (100, 100));
        let editor = &mut session_mut(tx).edit(lists.object())?;
        keys.iter().try_for_each(|key| map.remove(editor, at, key).map(|found| assert!(found)))
    });
    emptied.unwrap();
    assert_eq!(allocations(&store, lists), 1);
}
