//! The B-tree map and set, beside their twins in `std`.

use crate::common::{Scratch, scaled};
use fastrand::Rng;
use perdure::dynamic::btree::{BTree, map_type, set_type};
use perdure::dynamic::{self, Item, Type};
use perdure::{
    Error, ErrorKind, Handle, Key, Medium, Migration, PBTreeMap, PBTreeSet, PBytes, PString,
    Persistent, Ptr, Result, Store, WriteTx,
};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, RangeBounds};
use std::{borrow::Borrow, fmt::Debug, fs};

pub fn bound<T>(random: &mut Rng, key: T) -> Bound<T> {
    match random.u8(..5) {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Included(key),
        _ => Bound::Excluded(key),
    }
}

/// Takes from both ends at random, until they meet.
pub fn assert_same<T: PartialEq + Debug>(
    random: &mut Rng,
    mut ours: impl DoubleEndedIterator<Item = T>,
    mut twin: impl DoubleEndedIterator<Item = T>,
) {
    let share = random.u8(..3);
    loop {
        let (one, other) = match random.u8(..2) < share {
            true => (ours.next(), twin.next()),
            false => (ours.next_back(), twin.next_back()),
        };
        assert_eq!(one, other);
        if one.is_none() {
            return assert!(ours.next().is_none() && ours.next_back().is_none());
        }
    }
}

/// Verifies the store, and the order of the tree that is the root of `/tree`.
fn verify<T: Persistent>(store: &Store) -> Result<()> {
    let id = store.read(|tx| {
        let (id, of) = (tx.lookup("/tree")?, Type::of::<T>());
        let scope = dynamic::session(tx).scope(id)?;
        BTree::of(of.root()).unwrap().reader().verify(scope, of.root().root_in(scope)?)?;
        Ok(id)
    })?;
    assert_eq!(store.check()?.problems.first().map(|it| &it.message), None);
    assert_eq!(store.leaks(id)?, []);
    Ok(())
}

fn allocations(store: &Store) -> usize {
    let count = store.read(|tx| {
        let survey = dynamic::session(tx).scope(tx.lookup("/tree")?)?.survey()?;
        Ok(survey.allocations().filter(|it| it.of.0 != 0).count())
    });
    count.unwrap()
}

/// Grows a map to several levels and shrinks it to nothing.
fn map_agrees<K: Key, O: Borrow<K::Borrowed> + Ord + Clone + Debug>(
    seed: u64,
    key: impl Fn(&mut Rng) -> O,
) where
    K::Borrowed: PartialEq + Debug,
{
    for (round, medium) in (0..scaled(2) as u64).zip([Medium::Memory, Medium::Disk].iter().cycle())
    {
        let (scratch, random) = (Scratch::new(*medium), &mut Rng::with_seed(seed * 1000 + round));
        let (mut store, mut twin) = (scratch.open(), BTreeMap::<O, String>::new());
        let map = store.write(|tx| tx.create("/tree", PBTreeMap::<K, PString>::new())).unwrap();
        for step in 0.. {
            let (mut next, aborts, is_growing) = (twin.clone(), random.u8(..5) == 0, step < 16);
            let outcome = store.write(|tx| {
                for _ in 0..800 {
                    let mut key = key(random);
                    if random.u8(..10) < if is_growing { 9 } else { 1 } {
                        let text = "v".repeat(random.usize(..30));
                        map.insert(tx, key.borrow(), PString::new())?.set(tx, &text)?;
                        next.insert(key, text);
                        continue;
                    }
                    if random.u8(..8) != 0 {
                        let near = next.range::<O, _>(&key..).next().or(next.first_key_value());
                        key = near.map_or(key.clone(), |it| it.0.clone());
                    }
                    assert_eq!(map.remove(tx, key.borrow())?, next.remove::<O>(&key).is_some());
                }
                if step % 8 == 7 && step > 16 {
                    map.retain(tx, |_, value| Ok(value.len() % 3 != 0))?;
                    next.retain(|_, value| value.len() % 3 != 0);
                }
                if aborts { Err(Error::other("abort")) } else { Ok(()) }
            });
            match outcome {
                Ok(()) => twin = next,
                Err(error) => assert_eq!(error.kind(), ErrorKind::Other, "{error}"),
            }
            if step % 4 == 0 {
                drop(store);
                store = scratch.open();
                verify::<PBTreeMap<K, PString>>(&store).unwrap();
            }
            let compared = store.read(|tx| {
                let map = tx.get(map)?;
                assert_eq!(map.len(), twin.len());
                for key in (0..100).map(|_| key(random)).chain(twin.keys().step_by(9).cloned()) {
                    let found = map.get(key.borrow())?.map(|it| it.as_str().unwrap());
                    assert_eq!(found, twin.get::<O>(&key).map(String::as_str));
                }
                for _ in 0..4 {
                    let [start, end] = [key(random), key(random)].map(|key| bound(random, key));
                    let ours = map.range::<O>((start.clone(), end.clone())).map(Result::unwrap);
                    let range = (start, end);
                    let within = twin.iter().filter(|it| range.contains(it.0));
                    assert_same(
                        random,
                        ours.map(|(key, value)| (key, value.as_str().unwrap())),
                        within.map(|(key, value)| (key.borrow(), value.as_str())),
                    );
                }
                Ok(())
            });
            compared.unwrap();
            if twin.is_empty() && !is_growing {
                break;
            }
        }
        assert_eq!(allocations(&store), 1, "an empty map owns nothing");
    }
}

#[test]
fn maps_of_numbers_agree_with_std() {
    map_agrees::<i64, i64>(1, |random| random.i64(-30_000..30_000) << (random.u8(..2) * 40));
    map_agrees::<u128, u128>(2, |random| random.u128(..40_000) << 60);
}

#[test]
fn extending_agrees_with_std_in_any_order() -> Result<()> {
    let (scratch, random) = (Scratch::new(Medium::Memory), &mut Rng::with_seed(7));
    let (store, mut twin, mut top) = (scratch.open(), BTreeMap::new(), -5000);
    let map = store.write(|tx| tx.create("/tree", PBTreeMap::<i64, [u64; 5]>::new()))?;
    let set = store.write(|tx| tx.create("/set", PBTreeSet::<i64>::new()))?;
    for (round, strays_per_mille) in [0, 2, 500, 0, 30, 1000, 0].into_iter().enumerate() {
        let before = top;
        let entries = Vec::from_iter((0..3000).map(|_| {
            let is_stray = random.u32(..1000) < strays_per_mille;
            top += i64::from(!is_stray);
            (top - if is_stray { random.i64(0..200) } else { 0 }, [random.u64(..); 5])
        }));
        // The first key of a round is one that the round before has.
        let entries = [&[(before, [0; 5])], &entries[..]].concat();
        let outcome = store.write(|tx| {
            map.extend(tx, entries.iter().copied())?;
            set.extend(tx, entries.iter().map(|entry| entry.0))?;
            if round == 3 { Err(Error::other("abort")) } else { Ok(()) }
        });
        assert_eq!(outcome.is_err(), round == 3);
        twin.extend(entries.into_iter().filter(|_| outcome.is_ok()));
        verify::<PBTreeMap<i64, [u64; 5]>>(&store)?;
        store.read(|tx| {
            assert_same(random, tx.get(map)?.keys().map(Result::unwrap), twin.keys());
            assert_same(random, tx.get(set)?.iter().map(Result::unwrap), twin.keys());
            let values = tx.get(map)?.values().map(|value| *value.unwrap());
            assert_same(random, values, twin.values().copied());
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn values_that_own_memory_are_replaced_and_popped() -> Result<()> {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| {
        let map = tx.create("/tree", PBTreeMap::<PString, PString>::new())?;
        for key in ["a", "b", "c"] {
            map.insert(tx, key, PString::new())?.set(tx, &key.repeat(40))?;
        }
        map.extend(tx, [("c", PString::new())])?;
        let first = map.pop_first_with(tx, |key, value| Ok((key.to_owned(), value.len())))?;
        let last = map.pop_last_with(tx, |key, value| Ok((key.to_owned(), value.len())))?;
        assert_eq!([first, last], [Some(("a".into(), 40)), Some(("c".into(), 0))]);
        assert!(map.pop_last_with::<()>(tx, |_, _| Err(Error::other("no"))).is_err());
        assert_eq!(tx.get(map)?.len(), 1);
        Ok(())
    })?;
    verify::<PBTreeMap<PString, PString>>(&store)
}

#[test]
fn maps_of_strings_agree_with_std() {
    map_agrees::<PString, String>(3, |random| format!("https://æ/{}", random.u32(..50_000)));
    map_agrees::<PBytes, Vec<u8>>(4, |random| {
        let mut key = vec![0; if random.u8(..100) == 0 { random.usize(..9000) } else { 0 }];
        key.extend((0..random.usize(..12)).map(|_| [0, 1, 255][random.usize(..3)]));
        key
    });
}

#[test]
fn a_set_agrees_with_std() -> Result<()> {
    for medium in [Medium::Memory, Medium::Disk] {
        let (scratch, random) = (Scratch::new(medium), &mut Rng::with_seed(5));
        let set = scratch.open().write(|tx| tx.create("/tree", PBTreeSet::<u16>::new()))?;
        let mut twin = BTreeSet::new();
        for step in 0..scaled(12) {
            let (store, mut next) = (scratch.open(), twin.clone());
            let outcome = store.write(|tx| {
                for _ in 0..2000 {
                    match (random.u8(..10), random.u16(..20_000)) {
                        (0, _) => assert_eq!(set.pop_first(tx)?, next.pop_first()),
                        (1, _) => assert_eq!(set.pop_last(tx)?, next.pop_last()),
                        (2, key) => assert_eq!(set.remove(tx, &key)?, next.remove(&key)),
                        (3, key) => assert_eq!(tx.get(set)?.contains(&key)?, next.contains(&key)),
                        (_, key) => assert_eq!(set.insert(tx, &key)?, next.insert(key)),
                    }
                }
                set.retain(tx, |key| Ok(key % 50 != 0))?;
                next.retain(|key| key % 50 != 0);
                if step % 4 == 3 { Err(Error::other("abort")) } else { Ok(()) }
            });
            assert_eq!(outcome.is_ok(), step % 4 != 3);
            twin = if outcome.is_ok() { next } else { twin };
            verify::<PBTreeSet<u16>>(&store)?;
            store.read(|tx| {
                let set = tx.get(set)?;
                assert_same(random, set.into_iter().map(Result::unwrap), twin.iter());
                assert_same(random, set.range(70..=900).map(Result::unwrap), twin.range(70..=900));
                Ok(())
            })?;
        }
        scratch.open().write(|tx| set.clear(tx))?;
        assert_eq!(allocations(&scratch.open()), 1);
    }
    Ok(())
}

#[test]
fn ascending_keys_fill_their_nodes_and_sparse_nodes_merge() -> Result<()> {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let map = store.write(|tx| tx.create("/tree", PBTreeMap::<u32, u32>::new()))?;
    store.write(|tx| (0..64 * 200).try_for_each(|key| map.insert(tx, &key, key).map(drop)))?;
    // A node is three allocations, and 200 leaves need five nodes above them.
    assert_eq!(allocations(&store), 1 + 3 * 205);
    store.write(|tx| map.retain(tx, |key, _| Ok(key % 64 == 0)))?;
    assert!(allocations(&store) <= 1 + 3 * 14, "{}", allocations(&store));
    verify::<PBTreeMap<u32, u32>>(&store)?;
    store.write(|tx| {
        assert_eq!((map.pop_first(tx)?, map.pop_last(tx)?), (Some((0, 0)), Some((12_736, 12_736))));
        let kept = map.get_or_insert(tx, &64, 1)?;
        assert_eq!(*tx.get(kept)?, 64);
        Ok(())
    })
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Folder {
    folders: PBTreeMap<PString, Folder>,
    tags: PBTreeSet<char>,
    owner: Ptr<u64>,
}

#[test]
fn trees_nest_and_hold_pointers() -> Result<()> {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let top = store.write(|tx| {
        let (owner, top) = (tx.create("/owner", 7u64)?, tx.create("/tree", Folder::default())?);
        for (outer, inner) in (0..3000).map(|at| ((at % 100).to_string(), at.to_string())) {
            let outer = top.at(|it| &it.folders).get_or_insert(tx, &outer, Folder::default())?;
            let inner = outer.at(|it| &it.folders).insert(tx, &inner, Folder::default())?;
            inner.at(|it| &it.tags).insert(tx, &'ß')?;
            tx.point(inner.at(|it| &it.owner), owner)?;
        }
        Ok(top)
    })?;
    store.read(|tx| {
        let outer = tx.get(top)?.at(|it| &it.folders).get("42")?.unwrap();
        let (name, inner) = outer.at(|it| &it.folders).last_key_value()?.unwrap();
        assert_eq!((name, inner.at(|it| &it.tags).first()?), ("942", Some(&'ß')));
        assert_eq!(*inner.follow(|it| &it.owner)?.unwrap(), 7);
        Ok(())
    })?;
    assert!(store.check()?.problems.is_empty() && store.leaks(top.object())?.is_empty());
    store.write(|tx| top.at(|it| &it.folders).retain(tx, |_, _| Ok(false)))?;
    assert_eq!(allocations(&store), 1);
    Ok(())
}

#[test]
fn values_migrate_to_another_size() -> Result<()> {
    macro_rules! version {
        ($module:ident { $($field:ident),* }) => {
            mod $module {
                #[derive(perdure::Persistent)]
                #[repr(C)]
                pub struct Score { $(pub $field: u64),* }
            }
        };
    }
    version!(old { points });
    version!(new { level, points });
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let map = store.write(|tx| tx.create("/tree", PBTreeMap::<u128, old::Score>::new()))?;
    let insert =
        |tx: &mut WriteTx, points: u64| map.insert(tx, &points.into(), old::Score { points });
    store.write(|tx| (0..500).try_for_each(|points| insert(tx, points).map(drop)))?;
    store.migrate(&Migration::of::<new::Score>().add("level", 3u64))?;
    store.write(|tx| {
        let map = tx.open::<PBTreeMap<u128, new::Score>>("/tree")?.handle();
        map.insert(tx, &500, new::Score { level: 3, points: 500 })?;
        let found = tx.get(map)?.iter().map(Result::unwrap).map(|(k, v)| (*k, v.level, v.points));
        assert!(found.eq((0..=500).map(|points| (points.into(), 3, points))));
        Ok(())
    })?;
    verify::<PBTreeMap<u128, new::Score>>(&store)
}

#[test]
fn a_described_tree_is_the_rust_one() -> Result<()> {
    let of = map_type(&Type::of::<i32>(), &Type::of::<PString>())?;
    assert_eq!(of.schema(), Type::of::<PBTreeMap<i32, PString>>().schema());
    assert_eq!(set_type(&Type::of::<u8>())?.schema(), Type::of::<PBTreeSet<u8>>().schema());
    let nested = map_type(&Type::of::<PString>(), &Type::of::<Folder>())?;
    assert_eq!(nested.schema(), Type::of::<PBTreeMap<PString, Folder>>().schema());
    assert!(set_type(&Type::of::<f64>()).is_err() && BTree::of(Type::of::<u8>().root()).is_none());

    let (scratch, tree) = (Scratch::new(Medium::Memory), BTree::of(of.root()).unwrap());
    assert_eq!((tree.key().name(), tree.value().unwrap().bytes()), ("i32".into(), 16));
    let store = scratch.open();
    let map = store.write(|tx| tx.create("/tree", PBTreeMap::<i32, PString>::new()))?;
    store.write(|tx| {
        (0..200)
            .try_for_each(|key| map.insert(tx, &key, PString::new())?.set(tx, &"x".repeat(40)))?;
        let editor = &mut dynamic::session_mut(tx).edit(map.object())?;
        let at = of.root().root_in(editor.scope())?;
        for key in -300..100i32 {
            assert_eq!(tree.entry(editor, at, &key.to_le_bytes())?.1, key < 0);
            assert!(key < 0 || tree.remove(editor, at, &key.to_le_bytes())?);
        }
        assert!(tree.entry(editor, at, b"x").is_err());
        let after = Bound::Excluded(&[255; 4][..]);
        let (key, _) = tree.reader().nearest(editor.scope(), at, after, false)?.unwrap();
        assert_eq!(key, 100i32.to_le_bytes());
        assert!(tx.get(map)?.keys().map(|key| *key.unwrap()).eq((-300..0).chain(100..200)));
        Ok(())
    })?;
    verify::<PBTreeMap<i32, PString>>(&store)?;
    store.write(|tx| {
        let editor = &mut dynamic::session_mut(tx).edit(map.object())?;
        tree.clear(editor, of.root().root_in(editor.scope())?)
    })?;
    assert_eq!(allocations(&store), 1);
    Ok(())
}

/// Reads and changes a map in every way, whatever fails, and says whether anything did.
fn exercise(store: &Store, map: Handle<PBTreeMap<PString, u64>>) -> bool {
    let read = store.read(|tx| {
        let map = tx.get(map)?;
        let found = (0..40).filter(|key| map.get(&(key * 13).to_string()).is_err()).count();
        let walked = map.iter().chain(map.range("2".."7").rev()).filter(Result::is_err).count();
        Ok(found + walked)
    });
    type Change<'a> = &'a dyn Fn(&mut WriteTx) -> Result<()>;
    let changes: [Change<'_>; 3] = [
        &|tx| (0..150).try_for_each(|key| map.insert(tx, &format!("{}+", key * 3), 0).map(drop)),
        &|tx| map.retain(tx, |_, value| Ok(*value % 8 == 0)),
        &|tx| map.clear(tx),
    ];
    let fails = |change: &&Change<'_>| {
        let aborted = store.write(|tx| change(tx).and(Err::<(), _>(Error::other("abort"))));
        aborted.unwrap_err().kind() != ErrorKind::Other
    };
    changes.iter().filter(fails).count() != 0 || read != Ok(0)
}

#[test]
fn damaged_nodes_give_errors_and_no_panic_or_hang() -> Result<()> {
    use std::os::unix::fs::FileExt;
    let (scratch, random) = (Scratch::new(Medium::Memory), &mut Rng::with_seed(6));
    let store = scratch.open();
    let map = store.write(|tx| {
        let map = tx.create("/tree", PBTreeMap::<PString, u64>::new())?;
        (0..500).try_for_each(|key| map.insert(tx, &key.to_string(), key).map(drop)).map(|()| map)
    })?;
    assert!(!exercise(&store, map));
    let nodes = store.read(|tx| {
        let scope = dynamic::session(tx).scope(map.object())?;
        let root = scope.word(scope.root().unwrap().0)?;
        let [children, count] = *scope.get::<[u64; 2]>(root)?;
        Ok([scope.slice::<u64>(children, count)?, &[root]].concat())
    })?;
    let path = scratch.path().join(perdure_format::files::object(map.object()));
    let (sound, file) = (fs::read(&path).unwrap(), fs::File::options().write(true).open(path));
    let (file, mut noticed, tries) = (file.unwrap(), 0, scaled(1500));
    let word = |at: u64| u64::from_le_bytes(sound[at as usize..][..8].try_into().unwrap());
    for _ in 0..tries {
        let node = nodes[random.usize(..nodes.len())];
        let at = match (random.u8(..3), word(node + random.u64(..4) * 24)) {
            (0, column @ 1..) => column + random.u64(..8) * 8,
            _ => node + random.u64(..16) * 8,
        };
        let other = nodes[random.usize(..nodes.len())];
        let (near, any) = (word(at).wrapping_add_signed(random.i64(-2..3)), random.u64(..));
        let bad = [0, u64::MAX, other, near, any, any >> 50, word(at) ^ 1 << (any % 64)];
        file.write_all_at(&bad[random.usize(..bad.len())].to_le_bytes(), at).unwrap();
        noticed += usize::from(exercise(&store, map));
        file.write_all_at(&sound, 0).unwrap();
    }
    assert!(noticed > tries / 4, "only {noticed} were noticed");
    Ok(())
}
