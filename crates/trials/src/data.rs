//! Counters, runs of bytes, documents and chains of objects.

use perdure::{
    Error, Handle, Lifetime, ObjectId, PVec, Persistent, Ptr, ReadTx, Result, Store, WriteTx,
};

/// Sets a counter, making it if need be.
pub fn set(tx: &mut WriteTx, name: &str, value: u64) -> Result<()> {
    if tx.exists(name)? {
        tx.set(tx.open::<u64>(name)?.handle(), value)
    } else {
        tx.create(name, value).map(drop)
    }
}

/// One transaction for each step.
pub fn count_up(store: &Store, name: &str, times: u64) -> Result<()> {
    let counter = store.read(|tx| Ok(tx.open::<u64>(name)?.handle()))?;
    (0..times).try_for_each(|_| store.write(|tx| tx.update(counter, |value| *value += 1)))
}

/// Makes a counter that holds 1.
pub fn create(tx: &mut WriteTx, name: &str, lifetime: Lifetime) -> Result<ObjectId> {
    let object = tx.create_object(lifetime)?;
    tx.set_root(object, 1u64)?;
    tx.bind(name, object).map(|()| object)
}

/// Makes a counter that goes with this process, and another that goes with the first.
pub fn set_mortal(store: &Store, name: &str, tied_name: &str) -> Result<()> {
    store.write(|tx| {
        let owner = create(tx, name, Lifetime::Process)?;
        create(tx, tied_name, Lifetime::TiedTo(owner)).map(drop)
    })
}

pub fn delete(store: &Store, name: &str) -> Result<()> {
    store.write(|tx| {
        let object = tx.lookup(name)?;
        tx.remove(name)?;
        tx.delete_object(object)
    })
}

pub fn bytes<'t>(tx: &'t ReadTx, name: &str) -> Result<&'t [u8]> {
    tx.open::<PVec<u8>>(name)?.as_slice()
}

/// Reads every byte, and gives each run of equal ones as `COUNTxBYTE`.
pub fn runs(bytes: &[u8]) -> String {
    let runs = bytes.chunk_by(u8::eq).map(|run| format!("{}x{}", run.len(), run[0]));
    runs.collect::<Vec<_>>().join(" ")
}

fn vector(tx: &mut WriteTx, name: &str) -> Result<Handle<PVec<u8>>> {
    if tx.exists(name)? {
        Ok(tx.open::<PVec<u8>>(name)?.handle())
    } else {
        tx.create(name, PVec::new())
    }
}

pub fn append(store: &Store, name: &str, count: usize, byte: u8) -> Result<()> {
    store.write(|tx| vector(tx, name)?.extend_from_slice(tx, &vec![byte; count]))
}

/// Changes every byte in place, which takes room in a log but none in the object.
pub fn overwrite(store: &Store, name: &str, byte: u8) -> Result<()> {
    store.write(|tx| {
        let vector = vector(tx, name)?;
        let bytes = tx.get(vector)?.as_slice()?;
        let Some(first) = bytes.first() else { return Ok(()) };
        let offset = perdure::dynamic::session(tx).scope(vector.object())?.offset_of(first);
        let count = bytes.len() as u64;
        // As one range, since a record for each byte would take many times the room.
        let mut editor = perdure::dynamic::session_mut(tx).edit(vector.object())?;
        editor.write(offset, count).map(|bytes| bytes.fill(byte))
    })
}

/// Makes a counter that holds 1, in an object that also holds this many bytes.
pub fn make_large(store: &Store, name: &str, size_bytes: usize) -> Result<()> {
    store.write(|tx| {
        let object = create(tx, name, Lifetime::Persistent)?;
        tx.alloc(object, PVec::<u8>::new())?.reserve(tx, size_bytes)
    })
}

/// Bulk-loads a list of strings of about 100 bytes.
pub fn load(store: &Store, name: &str, count: u64) -> Result<ObjectId> {
    store.load(name, false, |list| {
        list.begin_list()?;
        (0..count).try_for_each(|at| list.string(&format!("{at:0100}")))?;
        list.end()
    })
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Link {
    position: u64,
    next: Ptr<Link>,
}

pub fn make_chain(store: &Store, count: u64) -> Result<()> {
    store.write(|tx| {
        let mut last = tx.create("/chain", Link::default())?;
        for position in 1..count {
            let object = tx.create_object(Lifetime::Persistent)?;
            let link = tx.set_root(object, Link { position, next: Ptr::null() })?;
            tx.point(last.at(|link| &link.next), link)?;
            last = link;
        }
        Ok(())
    })
}

fn count_link(link: &Link, count: &mut u64) -> Result<()> {
    if link.position != *count {
        return Err(Error::other(format!("link {count} says it is {}", link.position)));
    }
    *count += 1;
    Ok(())
}

/// Keeps a reference to every link, and reads them only at the end.
pub fn walk(store: &Store) -> Result<u64> {
    store.read(|tx| {
        let (mut links, mut next, mut count) = (Vec::new(), Some(tx.open::<Link>("/chain")?), 0);
        while let Some(link) = next {
            links.push(link);
            next = link.follow(|link| &link.next)?;
        }
        links.iter().try_for_each(|link| count_link(link, &mut count)).map(|()| count)
    })
}

pub fn walk_releasing(store: &Store) -> Result<u64> {
    store.read(|tx| {
        let (mut next, mut count) = (Some(tx.open::<Link>("/chain")?.handle()), 0);
        while let Some(link) = next {
            count_link(tx.get(link)?.into_ref(), &mut count)?;
            next = tx.follow(link.at(|link| &link.next))?;
            tx.release();
        }
        Ok(count)
    })
}
