mod inspection;
mod migration;
mod run_time;

use crate::common::{MEDIA, Scratch, scaled};
use crate::fails;
use crate::twins::{Dice, Twin, for_each_twin};
use perdure::{Error, ErrorKind, Handle, Medium, PBox, PDeque, PMap, PRbMap, PSet, PString, PVec};
use perdure::{Persistent, Store};

#[derive(Persistent, Default)]
#[repr(C)]
struct Shelf {
    numbers: PVec<u32>,
    words: PVec<PString>,
    squares: PMap<u64, u64>,
}

#[track_caller]
fn assert_sound<T>(store: &Store, it: Handle<T>) {
    let problems = store.check().unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");
    assert_eq!(store.leaks(it.object()).unwrap(), []);
}

/// How many allocations an object has, besides its own tables.
fn allocations<T>(store: &Store, it: Handle<T>) -> usize {
    let count = store.read(|tx| {
        let survey = perdure::dynamic::session(tx).scope(it.object())?.survey()?;
        Ok(survey.allocations().filter(|allocation| allocation.of.0 != 0).count())
    });
    count.unwrap()
}

fn agrees_with_std_through_aborts_and_reopenings<T: Twin>() {
    for (seed, medium) in (0..scaled(3) as u64).zip(MEDIA.into_iter().cycle()) {
        let (scratch, rng) = (Scratch::new(medium), fastrand::Rng::with_seed(seed));
        let mut dice = Dice { rng, growth: 0, keys: [600, 30, 200][seed as usize % 3] };
        let (mut store, mut model) = (scratch.open(), T::Model::default());
        let it = store.write(|tx| tx.create("/it", T::default())).unwrap();
        for round in 0..125 {
            dice.growth = [90, 50, 10, 30, 80][round / 25];
            let (mut next, aborts) = (model.clone(), dice.rng.u8(..4) == 0);
            let outcome = store.write(|tx| {
                (0..dice.rng.usize(..80))
                    .try_for_each(|_| T::step(it, tx, &mut next, &mut dice))?;
                if aborts { Err(Error::other("changed my mind")) } else { Ok(()) }
            });
            if aborts {
                fails(ErrorKind::Other, outcome);
            } else {
                outcome.unwrap();
                model = next;
            }
            if round % 20 == 0 {
                drop(store);
                store = scratch.open();
            }
            let found = store.read(|tx| T::read(tx.get(it)?)).unwrap();
            assert!(found == model, "seed {seed}, round {round}");
            assert_sound(&store, it);
        }
        assert!(allocations(&store, it) > 1);
        store
            .write(
                |tx| {
                    if seed % 3 == 2 { tx.set(it, T::default()) } else { T::drain(it, tx, &model) }
                },
            )
            .unwrap();
        assert_eq!(allocations(&store, it), 1, "only the root may be left");
        assert_sound(&store, it);
    }
}

for_each_twin!(agrees_with_std_through_aborts_and_reopenings);

/// A transaction on disk fails once it has changed more than its limit, which is far less than
/// the map's buckets take.
#[test]
fn a_large_map_grows_and_shrinks_in_small_steps() {
    const KEYS: u32 = 66_000;
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.options().transaction_bytes(384 << 10).open(scratch.path()).unwrap();
    let set = store.write(|tx| {
        let set = tx.create("/set", PSet::<u32>::new())?;
        set.extend(tx, 0..KEYS - 1000).map(|()| set)
    });
    let set = set.unwrap();
    for key in KEYS - 1000..KEYS {
        assert!(store.write_deferred(|tx| set.insert(tx, &key)).unwrap());
    }
    assert_sound(&store, set);
    drop(store);

    let store = scratch.open();
    let full = allocations(&store, set) - KEYS as usize;
    store.write(|tx| set.retain(tx, |key| Ok(key % 16 == 0))).unwrap();
    assert_sound(&store, set);
    assert!(allocations(&store, set) - KEYS as usize / 16 < full / 3, "segments must go");
    let has = |key| store.read(|tx| tx.get(set)?.contains(&key)).unwrap();
    assert!((0..KEYS).all(|key| has(key) == (key % 16 == 0)));
    store.write(|tx| set.retain(tx, |_| Ok(false))).unwrap();
    assert_eq!(allocations(&store, set), 1);
}

/// The second group starts at 2^24 buckets, and a map keeps two buckets for each key.
#[test]
#[ignore = "takes 700 MB, so only `cargo xtask soak` runs it"]
fn a_huge_map_grows_into_a_second_group_of_buckets_and_back() {
    const KEYS: u32 = (1 << 23) + 100_000;
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    let set = store.write(|tx| {
        let set = tx.create("/set", PSet::<u32>::new())?;
        set.extend(tx, 0..KEYS).map(|()| set)
    });
    let set = set.unwrap();
    let holds_those_below = |end: u32| {
        let read = store.read(|tx| {
            let set = tx.get(set)?;
            assert_eq!((set.len(), set.iter().flatten().count()), (end as usize, end as usize));
            (0..KEYS).try_for_each(|key| set.contains(&key).map(|it| assert_eq!(it, key < end)))
        });
        read.unwrap();
        assert_sound(&store, set);
        allocations(&store, set) - end as usize
    };
    // The root, the list of groups, and the groups with their segments.
    assert!(holds_those_below(KEYS) > 2 + 2 + 4096);
    const LEFT: u32 = 4_000_000;
    store.write(|tx| set.retain(tx, |key| Ok(*key < LEFT))).unwrap();
    assert!(holds_those_below(LEFT) < 2 + 1 + 4096);
}

#[test]
fn a_deque_keeps_its_items_in_place_and_gives_room_back() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let made = store.write(|tx| {
        let deque = tx.create("/deque", PDeque::<u64>::new())?;
        let middle = deque.push_back(tx, 7)?;
        for number in 0..20_000 {
            deque.push_front(tx, number)?;
            deque.push_back(tx, number)?;
        }
        assert_eq!(deque.get(tx, 20_000)?, Some(middle));
        for number in (0..20_000).rev() {
            assert_eq!([deque.pop_front(tx)?, deque.pop_back(tx)?], [Some(number); 2]);
        }
        assert_eq!((deque.get(tx, 0)?, *tx.get(middle)?), (Some(middle), 7));
        let survey = perdure::dynamic::session(tx).scope(deque.object())?.survey()?;
        let typed = survey.allocations().filter(|allocation| allocation.of.0 != 0);
        assert!(typed.map(|allocation| allocation.bytes).sum::<u64>() < 1400);
        Ok(deque)
    });
    assert_sound(&store, made.unwrap());
}

#[test]
fn sets_compare_and_ordered_maps_pop() {
    let scratch = Scratch::new(Medium::Memory);
    let outcome = scratch.open().write(|tx| {
        let sets = tx.create("/sets", <[PSet<char>; 3]>::default())?;
        for (at, letters) in ["abc", "ab", "cd"].into_iter().enumerate() {
            sets.get(at).unwrap().extend(tx, letters.chars())?;
        }
        let sets = tx.get(sets)?;
        let [abc, ab, cd] = [0, 1, 2].map(|at| sets.at(|sets| &sets[at]));
        assert!(ab.is_subset(abc)? && abc.is_superset(ab)? && !cd.is_subset(abc)?);
        assert!(ab.is_disjoint(cd)? && !abc.is_disjoint(cd)?);

        let map = tx.create("/map", PRbMap::<PString, u8>::new())?;
        map.extend(tx, [("b", 2), ("c", 3), ("a", 1)])?;
        assert_eq!(map.pop_first(tx)?, Some(("a".into(), 1)));
        assert_eq!(map.pop_last(tx)?, Some(("c".into(), 3)));

        let words = tx.create("/words", PVec::<i8>::new())?;
        words.extend(tx, [3, -2, 2, -1, -3])?;
        words.sort_by_key(tx, |number| Ok(number.abs()))?;
        assert_eq!(tx.get(words)?.as_slice()?, [-1, -2, 2, 3, -3]);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn freed_memory_is_used_again() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let shelf = store.write(|tx| tx.create("/shelf", Shelf::default())).unwrap();
    let file = scratch.path().join(format!("objects/{}", shelf.object()));
    let sizes = (0..40).map(|round| {
        store
            .write(|tx| {
                tx.set(shelf, Shelf::default())?;
                (0..2000).try_for_each(|at| {
                    let word = shelf.at(|it| &it.words).push(tx, PString::new())?;
                    word.set(tx, &"x".repeat(20 + (at + round * 7) % 500))?;
                    shelf.at(|it| &it.squares).insert(tx, &(at as u64), 0).map(drop)
                })
            })
            .unwrap();
        std::fs::metadata(&file).unwrap().len()
    });
    let sizes: Vec<_> = sizes.collect();
    assert!(sizes[39] <= 2 * sizes[0], "{sizes:?}");
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Chain {
    next: PBox<Chain>,
}

#[test]
fn a_long_chain_of_boxes_is_freed_without_a_stack() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let (first, last) = store
        .write(|tx| {
            let first = tx.create("/chain", Chain::default())?;
            let grow = |link: Handle<Chain>, _| link.at(|it| &it.next).set(tx, Chain::default());
            Ok((first, (0..300_000).try_fold(first, grow)?))
        })
        .unwrap();
    store.write(|tx| first.at(|it| &it.next).clear(tx)).unwrap();
    assert!(store.read(|tx| Ok(tx.get(first)?.next.is_empty())).unwrap());
    fails(ErrorKind::Stale, store.write(|tx| tx.free(last)));
}

#[test]
fn misuse_is_an_error_that_changes_nothing() {
    let scratch = Scratch::new(Medium::Memory);
    let outcome = scratch.open().write(|tx| {
        let shelf = tx.create("/shelf", Shelf::default())?;
        let numbers = shelf.at(|it| &it.numbers);
        fails(ErrorKind::InvalidInput, numbers.insert(tx, 1, 5));
        fails(ErrorKind::InvalidInput, numbers.remove(tx, 0));
        fails(ErrorKind::InvalidInput, tx.free(shelf));
        let value = tx.alloc(shelf.object(), 7u64)?;
        tx.free(value)?;
        fails(ErrorKind::Stale, tx.free(value));
        let deque = tx.create("/deque", PDeque::<u8>::new())?;
        deque.extend(tx, [1, 2])?;
        fails(ErrorKind::InvalidInput, deque.swap(tx, 0, 2));
        let refuse_second = |item: u8| if item == 1 { Ok(false) } else { Err(Error::other("no")) };
        fails(ErrorKind::Other, deque.retain(tx, |item| refuse_second(*item)));
        fails(ErrorKind::Other, deque.pop_back_with(tx, |item| refuse_second(*item)));
        assert_eq!(tx.get(deque)?.len(), 2);
        numbers.push(tx, 1)?;
        fails(ErrorKind::InvalidInput, numbers.swap(tx, 0, 1));
        fails(ErrorKind::InvalidInput, numbers.swap_remove(tx, 1));
        Ok(())
    });
    outcome.unwrap();
    let huge = scratch.open().write(|tx| {
        tx.open::<Shelf>("/shelf")?.handle().at(|it| &it.numbers).reserve(tx, usize::MAX)
    });
    fails(ErrorKind::TooLarge, huge);
    let numbers =
        |tx: &perdure::ReadTx| Twin::read(tx.open::<Shelf>("/shelf")?.at(|it| &it.numbers));
    assert_eq!(scratch.open().read(|tx| numbers(tx)).unwrap(), [1]);
}
