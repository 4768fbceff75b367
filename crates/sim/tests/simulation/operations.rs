//! The kinds of operation. Each changes the store and the model side by side.
//!
//! Most act on the newest item, so that those in a sequence meet.

use crate::model::{DOCUMENT, Item, ItemModel, LEDGER, Model};
use perdure::dynamic::{session, session_mut};
use perdure::{Handle, Lifetime, Medium, ObjectId, Ptr, Result, WriteTx};
use std::{array, mem::offset_of};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operation {
    Write,
    Allocate,
    Free,
    Grow,
    Create,
    Link,
    Rename,
    Delete,
    /// Adds a string to the document.
    Put,
    /// Takes the document's first string away.
    Unset,
    /// Makes a volatile object, or changes the one there is.
    Volatile,
    /// Moves a whole list up by one, which needs an undo record as long as the list.
    Shift,
    /// Makes an object that grows as it is filled, and is cut back when it is published.
    CreateLarge,
    /// Makes enough objects for them to be synced all at once.
    CreateMany,
    /// Like `Write`, in a lane, while another lane changes the ledger and gives up.
    WriteInLanes,
    /// Several of the others, and then back to a savepoint before them.
    TakeBack,
    /// Makes what the others need.
    Populate,
}

use Operation::*;

/// Those that sequences of three are made of.
pub const BASIC: [Operation; 9] = [Write, Allocate, Free, Grow, Create, Link, Rename, Delete, Put];
/// Those that sequences of two are made of, besides.
pub const FURTHER: [Operation; 3] = [Unset, Volatile, Shift];

const MANY_OBJECTS: usize = 64;
const GROWTH_WORDS: u64 = 560;
const LONGEST_LIST: usize = 4000;

impl Operation {
    /// `stamp` differs for every operation of a run, and is not 0.
    pub fn perform(self, tx: &mut WriteTx, model: &mut Model, stamp: u64) -> Result<()> {
        if self == Populate {
            return populate(tx, model);
        }
        let by_age = |(_, item): &(&String, &ItemModel)| item.tag;
        let oldest = model.items.iter().min_by_key(by_age).expect("an item").0.clone();
        let newest = model.items.iter().max_by_key(by_age).expect("an item").0.clone();
        let stored = handle(tx, &newest)?;
        let item = model.items.get_mut(&newest).expect("an item");
        match self {
            WriteInLanes if session(tx).store().medium() != Medium::Disk => {
                let items = [handle(tx, &newest)?, handle(tx, &oldest)?];
                for name in [newest, oldest] {
                    model.items.get_mut(&name).expect("an item").counter = spread(stamp);
                }
                write_in_lanes(tx, items.map(Handle::object), spread(stamp))
            }
            Write | WriteInLanes => [newest, oldest].iter().try_for_each(|name| {
                model.items.get_mut(name).expect("an item").counter = spread(stamp);
                tx.set(handle(tx, name)?.at(|item| &item.counter), spread(stamp))
            }),
            Allocate => {
                let words = array::from_fn(|at| spread(stamp + 1000 * at as u64));
                item.boxed = Some(words);
                stored.at(|item| &item.boxed).set(tx, words).map(drop)
            }
            Free => {
                let holder = model.items.iter_mut().filter(|(_, item)| item.boxed.is_some());
                let Some((name, item)) = holder.max_by_key(|(_, item)| item.tag) else {
                    return Ok(());
                };
                item.boxed = None;
                handle(tx, name)?.at(|item| &item.boxed).clear(tx)
            }
            Grow if item.list.0.len() > LONGEST_LIST => {
                item.list.0.clear();
                stored.at(|item| &item.list).clear(tx)
            }
            Grow => {
                let words: Vec<_> = (0..GROWTH_WORDS).map(|at| spread(stamp << 16 | at)).collect();
                item.list.0.extend(&words);
                stored.at(|item| &item.list).extend_from_slice(tx, &words)
            }
            Create => create(tx, model, stamp).map(drop),
            Link => {
                model.items.get_mut(&oldest).expect("an item").link =
                    Some(model.items[&newest].tag);
                tx.point(handle(tx, &oldest)?.at(|item| &item.link), stored)
            }
            Rename => {
                let (name, item) = (format!("/renamed{stamp}"), item.clone());
                model.items.remove(&newest);
                model.items.insert(name.clone(), item);
                tx.rename(&newest, &name)
            }
            Delete if newest == oldest => Ok(()),
            Delete => {
                let tag = item.tag;
                model.items.remove(&newest);
                for (name, holder) in model.items.iter_mut().filter(|it| it.1.link == Some(tag)) {
                    holder.link = None;
                    tx.set(handle(tx, name)?.at(|item| &item.link), Ptr::null())?;
                }
                tx.remove(&newest)?;
                tx.delete_object(stored.object())
            }
            Put => {
                let text = format!("a string too long to be inline, number {stamp}");
                tx.put(DOCUMENT, "/-", &text)?;
                model.document.get_or_insert_default().push(text);
                Ok(())
            }
            Unset => match model.document.as_mut().filter(|texts| !texts.is_empty()) {
                Some(texts) => tx.unset(DOCUMENT, "/0").map(|()| drop(texts.remove(0))),
                None => Ok(()),
            },
            Volatile => volatile(tx, model, stamp),
            Shift => {
                item.list.0.insert(0, stamp);
                stored.at(|item| &item.list).insert(tx, 0, stamp).map(drop)
            }
            CreateLarge => {
                model.nameless += 1;
                let object = tx.create_object(Lifetime::Persistent)?;
                (0..16).try_for_each(|_| tx.alloc(object, [stamp; 64]).map(drop))
            }
            CreateMany => (0..MANY_OBJECTS).try_for_each(|_| {
                model.nameless += 1;
                let object = tx.create_object(Lifetime::Persistent)?;
                tx.set_root(object, stamp).map(drop)
            }),
            TakeBack => {
                let (savepoint, mut unreal) = (session_mut(tx).set_savepoint()?, model.clone());
                for (number, operation) in (1..).zip([Free, Allocate, Grow, Put, Delete, Create]) {
                    operation.perform(tx, &mut unreal, stamp + (number << 20))?;
                }
                session_mut(tx).roll_back_to(savepoint)
            }
            Populate => unreachable!(),
        }
    }
}

/// Changes every byte of a word, so that a torn one shows.
fn spread(stamp: u64) -> u64 {
    stamp.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn write_in_lanes(tx: &mut WriteTx, items: [ObjectId; 2], counter: u64) -> Result<()> {
    let ledger = tx.lookup(LEDGER)?;
    let session = session_mut(tx);
    let mut places = Vec::new();
    for (id, field) in
        items.map(|id| (id, offset_of!(Item, counter))).into_iter().chain([(ledger, 0)])
    {
        places.push((id, session.edit(id)?.scope().root().expect("a root").0 + field as u64));
    }
    session.settle()?;
    let mut lanes = [session.lane(0)?, session.lane(1)?];
    for (lane, (id, at)) in [(1, places[0]), (0, places[2]), (1, places[1])] {
        lanes[lane].save(id, at, session.scope(id)?.bytes(at, 8)?)?;
        session.edit(id)?.init(at, &counter)?;
    }
    let bytes = |(id, at): &(ObjectId, u64)| session.scope(*id)?.bytes(*at, 8);
    lanes[1].end(places[..2].iter().map(bytes).collect::<Result<Vec<_>>>()?);
    for old in lanes[0].saved() {
        session.edit(old.id)?.fill(old.offset, 8)?.copy_from_slice(old.bytes);
    }
    lanes[0].end([session.scope(ledger)?.bytes(places[2].1, 8)?]);
    Ok(())
}

fn handle(tx: &WriteTx, name: &str) -> Result<Handle<Item>> {
    Ok(tx.open::<Item>(name)?.handle())
}

fn create(tx: &mut WriteTx, model: &mut Model, tag: u64) -> Result<Handle<Item>> {
    let name = format!("/item{tag}");
    model.items.insert(name.clone(), ItemModel { tag, ..ItemModel::default() });
    tx.create(&name, Item { tag, ..Item::default() })
}

fn volatile(tx: &mut WriteTx, model: &mut Model, stamp: u64) -> Result<()> {
    let name = "/volatile";
    if model.volatile.insert(name.into(), spread(stamp)).is_some() {
        return tx.set(tx.open::<u64>(name)?.handle(), spread(stamp));
    }
    let object = tx.create_object(Lifetime::Volatile)?;
    tx.set_root(object, spread(stamp))?;
    tx.bind(name, object)
}

fn populate(tx: &mut WriteTx, model: &mut Model) -> Result<()> {
    for tag in 1..=3 {
        create(tx, model, tag)?;
        Allocate.perform(tx, model, tag)?;
    }
    let texts = vec!["short".to_string(), "a string too long to be inline".into()];
    tx.put(DOCUMENT, "", &texts)?;
    (model.document, model.ledger) = (Some(texts), Some(0));
    tx.create(LEDGER, 0u64).map(drop)
}
