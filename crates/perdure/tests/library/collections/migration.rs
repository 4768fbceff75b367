//! Every kind of collection, when the type of what it holds changes.

use super::assert_sound;
use crate::{common::Scratch, fails};
use perdure::{ErrorKind, Medium, Migration, PBTreeMap, PBTreeSet, PDeque, PMap, PRbMap, PSet};
use perdure::{PString, Persistent, Ptr, Ref, Result};

macro_rules! version {
    ($module:ident, $number:ty $(, $added:ident)?) => {
        mod $module {
            use super::*;

            /// Zeros are no value of it, and a deque has zeros before its first item.
            #[derive(Persistent, Default)]
            #[repr(u8)]
            pub enum Mark {
                #[default]
                Only = 1,
            }

            #[derive(Persistent, Default)]
            #[repr(C)]
            pub struct Item {
                pub mark: Mark,
                $(pub $added: u128,)?
                pub number: $number,
                pub name: PString,
            }

            #[derive(Persistent, Default)]
            #[repr(C)]
            pub struct All {
                pub map: PMap<u32, Item>,
                pub set: PSet<PString>,
                pub deque: PDeque<Item>,
                pub numbers: PDeque<$number>,
                pub red_black: PRbMap<$number, Item>,
                pub tree: PBTreeMap<u32, Item>,
                pub tree_set: PBTreeSet<u32>,
                pub second: Ptr<Item>,
            }
        }
    };
}

version!(old, i16);
version!(new, i64, extra);

const COUNT: u32 = 200;

fn name(number: i64) -> String {
    format!("a name on the heap, {number}")
}

#[test]
fn each_is_carried_over_when_its_values_grow() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let filled = store.write(|tx| {
        let all = tx.create("/all", old::All::default())?;
        for key in 0..COUNT {
            let number = key as i16 - 50;
            let item = || old::Item { number, ..Default::default() };
            for place in [
                all.at(|it| &it.map).insert(tx, &key, item())?,
                all.at(|it| &it.deque).push_front(tx, item())?,
                all.at(|it| &it.red_black).insert(tx, &number, item())?,
                all.at(|it| &it.tree).insert(tx, &key, item())?,
            ] {
                place.at(|it| &it.name).set(tx, &name(number.into()))?;
            }
            all.at(|it| &it.numbers).push_front(tx, number)?;
            all.at(|it| &it.set).insert(tx, &name(number.into()))?;
            all.at(|it| &it.tree_set).insert(tx, &key)?;
        }
        let second = all.at(|it| &it.deque).get(tx, 1)?;
        tx.point(all.at(|it| &it.second), second)
    });
    filled.unwrap();
    store.migrate(&Migration::of::<new::Item>().add("extra", 5u128).and::<new::All>()).unwrap();

    let number = |item: Ref<'_, new::Item>| -> Result<i64> {
        assert_eq!((item.extra, item.at(|it| &it.name).as_str()?), (5, &*name(item.number)));
        Ok(item.number)
    };
    let used = store.write(|tx| {
        let all = tx.open::<new::All>("/all")?;
        for key in 0..COUNT {
            let (expected, index) = (i64::from(key) - 50, (COUNT - 1 - key) as usize);
            for item in [
                all.at(|it| &it.map).get(&key)?,
                all.at(|it| &it.deque).get(index)?,
                all.at(|it| &it.red_black).get(&expected)?,
                all.at(|it| &it.tree).get(&key)?,
            ] {
                assert_eq!(number(item.unwrap())?, expected);
            }
            assert_eq!(*all.at(|it| &it.numbers).get(index)?.unwrap(), expected);
            assert!(all.at(|it| &it.set).contains(&name(expected))?);
            assert!(all.at(|it| &it.tree_set).contains(&key)?);
        }
        assert_eq!(number(all.follow(|it| &it.second)?.unwrap())?, i64::from(COUNT) - 52);
        let all = all.handle();
        for key in 0..COUNT {
            all.at(|it| &it.deque).pop_back_with(tx, number)?;
            all.at(|it| &it.deque).push_front(tx, new::Item::default())?;
            all.at(|it| &it.red_black).pop_first_with(tx, |_, item| number(item))?;
            assert!(
                all.at(|it| &it.map).remove(tx, &key)? && all.at(|it| &it.tree).remove(tx, &key)?
            );
        }
        tx.point(all.at(|it| &it.second), None).map(|()| all)
    });
    assert_sound(&store, used.unwrap());
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Holder<T> {
    held: T,
}

fn refusal<Old: Persistent + Default, New: Persistent>() -> String {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| tx.create("/holder", Holder::<Old>::default())).unwrap();
    fails(ErrorKind::TypeMismatch, store.migrate(&Migration::of::<Holder<New>>()))
}

#[test]
fn another_kind_or_keys_that_would_be_lost_are_refused() {
    for (message, stored) in [
        (refusal::<PMap<u32, u8>, PMap<u64, u8>>(), "PMap<u32, u8>"),
        (refusal::<PSet<u32>, PSet<u64>>(), "PSet<u32>"),
        (refusal::<PRbMap<u32, u8>, PRbMap<i32, u8>>(), "PRbMap<u32, u8>"),
        (refusal::<PBTreeMap<u32, u8>, PBTreeMap<u64, u8>>(), "PBTreeMap<u32, u8>"),
        (refusal::<PBTreeSet<u32>, PBTreeSet<u64>>(), "PBTreeSet<u32>"),
        (refusal::<PMap<u32, u8>, PRbMap<u32, u8>>(), "PMap<u32, u8>"),
    ] {
        assert!(
            message.contains(&format!("stored as `{stored}`")) && message.contains(".fill"),
            "{message}"
        );
    }
}
