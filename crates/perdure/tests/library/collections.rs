use crate::common::{MEDIA, Scratch, scaled};
use crate::fails;
use perdure::{Error, ErrorKind, Handle, Medium, PBox, PMap, PString, PVec, Persistent};
use perdure::{ReadTx, Result, WriteTx};
use std::collections::BTreeMap;

#[derive(Persistent, Default)]
#[repr(C)]
struct Shelf {
    numbers: PVec<u32>,
    words: PVec<PString>,
    lists: PMap<PString, PVec<u64>>,
    squares: PMap<u64, u64>,
}

#[derive(Default, Clone, PartialEq, Debug)]
struct Model {
    numbers: Vec<u32>,
    words: Vec<String>,
    lists: BTreeMap<String, Vec<u64>>,
    squares: BTreeMap<u64, u64>,
}

fn contents(tx: &ReadTx) -> Result<Model> {
    let shelf = tx.open::<Shelf>("/shelf")?;
    let words = shelf.at(|it| &it.words).iter()?.map(|word| Ok(word.as_str()?.to_owned()));
    let lists = shelf.at(|it| &it.lists).iter().map(|entry| {
        let (key, list) = entry?;
        Ok((key.as_str()?.to_owned(), list.as_slice()?.to_vec()))
    });
    let squares = shelf.at(|it| &it.squares).iter().map(|entry| entry.map(|(k, v)| (*k, *v)));
    let model = Model {
        numbers: shelf.at(|it| &it.numbers).as_slice()?.to_vec(),
        words: words.collect::<Result<_>>()?,
        lists: lists.collect::<Result<_>>()?,
        squares: squares.collect::<Result<_>>()?,
    };
    assert_eq!((shelf.lists.len(), shelf.squares.len()), (model.lists.len(), model.squares.len()));
    Ok(model)
}

fn step(
    tx: &mut WriteTx,
    shelf: Handle<Shelf>,
    model: &mut Model,
    rng: &mut fastrand::Rng,
) -> Result<()> {
    let (numbers, words) = (shelf.at(|it| &it.numbers), shelf.at(|it| &it.words));
    let (lists, squares) = (shelf.at(|it| &it.lists), shelf.at(|it| &it.squares));
    let key = format!("{}{}", "é".repeat(rng.usize(..12)), rng.u8(..10));
    let number = rng.u64(..3000);
    match rng.u8(..14) {
        0 => {
            let more: Vec<_> = (0..rng.u32(..600)).collect();
            model.numbers.extend(&more);
            numbers.extend_from_slice(tx, &more)?;
        }
        1 => assert_eq!(numbers.pop(tx)?, model.numbers.pop()),
        2 if rng.u8(..4) == 0 => {
            model.numbers.clear();
            numbers.clear(tx)?;
        }
        3 | 4 => {
            let (at, word) = (rng.usize(..=model.words.len()), "w".repeat(rng.usize(..400)));
            words.insert(tx, at, PString::new())?.set(tx, &word)?;
            model.words.insert(at, word);
        }
        5 if !model.words.is_empty() => {
            let at = rng.usize(..model.words.len());
            model.words.remove(at);
            words.remove(tx, at)?;
        }
        6 => {
            model.words.truncate(number as usize / 10);
            words.truncate(tx, number as usize / 10)?;
        }
        7 | 8 => {
            lists.get_or_insert(tx, &key, PVec::new())?.push(tx, number)?;
            model.lists.entry(key).or_default().push(number);
        }
        9 => assert_eq!(lists.remove(tx, &key)?, model.lists.remove(&key).is_some()),
        10 => assert_eq!(squares.remove(tx, &number)?, model.squares.remove(&number).is_some()),
        _ => {
            let found = tx.get(squares)?.get(&number)?.map(|value| *value);
            let value = rng.u64(..);
            assert_eq!(found, model.squares.insert(number, value));
            squares.insert(tx, &number, value)?;
        }
    }
    Ok(())
}

#[test]
fn collections_agree_with_std_through_aborts_and_reopenings() {
    for (seed, medium) in (0..scaled(3) as u64).zip(MEDIA.into_iter().cycle()) {
        let (scratch, mut rng) = (Scratch::new(medium), fastrand::Rng::with_seed(seed));
        let (mut store, mut model) = (scratch.open(), Model::default());
        let shelf = store.write(|tx| tx.create("/shelf", Shelf::default())).unwrap();
        for round in 0..300 {
            let (mut next, aborts) = (model.clone(), rng.u8(..4) == 0);
            let outcome = store.write(|tx| {
                (0..rng.usize(..60)).try_for_each(|_| step(tx, shelf, &mut next, &mut rng))?;
                if aborts { Err(Error::other("changed my mind")) } else { Ok(()) }
            });
            if aborts {
                fails(ErrorKind::Other, outcome);
            } else {
                outcome.unwrap();
                model = next;
            }
            if round % 50 == 0 {
                drop(store);
                store = scratch.open();
            }
            assert!(store.read(|tx| contents(tx)).unwrap() == model, "seed {seed}, round {round}");
        }
        assert!(model.squares.len() > 600, "the map must have outgrown one segment");
    }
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
        numbers.push(tx, 1).map(drop)
    });
    outcome.unwrap();
    let huge = scratch.open().write(|tx| {
        tx.open::<Shelf>("/shelf")?.handle().at(|it| &it.numbers).reserve(tx, usize::MAX)
    });
    fails(ErrorKind::TooLarge, huge);
    assert_eq!(scratch.open().read(|tx| contents(tx)).unwrap().numbers, [1]);
}
