//! The key-value store.

use crate::btrees::{assert_same, bound};
use crate::common::{Scratch, scaled};
use crate::{fails, used_bytes};
use fastrand::Rng;
use perdure::kv::{Kv, PutOptions};
use perdure::{
    CopyOptions, Error, ErrorKind, Medium, ReadTx, Result, Store, UnpackOptions, WriteTx,
};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::{fs, ops::RangeBounds};

const LARGE_BYTES: usize = 1 << 20;
const INDEXES: [&str; 2] = ["a", "b"];

#[derive(Clone, Default)]
struct Record {
    value: Vec<u8>,
    partition: &'static str,
    secondary_keys: [BTreeSet<Vec<u8>>; 2],
}

type Twin = BTreeMap<Vec<u8>, Record>;

/// Few different bytes, so that keys repeat, and are prefixes of each other.
fn key(random: &mut Rng, most_bytes: usize) -> Vec<u8> {
    (0..random.usize(..=most_bytes)).map(|_| [0, 1, 255][random.usize(..3)]).collect()
}

fn put_one(tx: &mut WriteTx, kv: Kv, twin: &mut Twin, random: &mut Rng) -> Result<()> {
    let length = match random.u32(..600) {
        0 => LARGE_BYTES - 2 + random.usize(..4),
        1..100 => random.usize(240..270),
        _ => random.usize(..20),
    };
    let (name, secondary) = (key(random, 7), [key(random, 3), key(random, 3)]);
    let (is_new, mut options) = (!twin.contains_key(&name), PutOptions::new());
    let record = twin.entry(name.clone()).or_default();
    record.value = vec![random.u8(..); length];
    if let Some(partition) = ["", "p", "q"].get(random.usize(..9)) {
        (options, record.partition) = (options.partition(partition), partition);
    }
    if let at @ 0..2 = random.usize(..4) {
        let given = &secondary[..random.usize(..=2)];
        record.secondary_keys[at] = given.iter().cloned().collect();
        options = if given.is_empty() { options.unindexed(INDEXES[at]) } else { options };
        options = given.iter().fold(options, |all, key| all.indexed(INDEXES[at], key));
    }
    let said = match random.bool() {
        true => kv.put_with(tx, &name, &record.value, &options)?,
        false => kv.put_from(tx, &name, &*record.value, &options)?,
    };
    assert_eq!(said, is_new);
    Ok(())
}

fn compare(tx: &ReadTx, kv: Kv, twin: &Twin, random: &mut Rng) -> Result<()> {
    assert_eq!(kv.len(tx)?, twin.len());
    for key in (0..50).map(|_| key(random, 8)).chain(twin.keys().cloned()) {
        assert!(kv.get(tx, &key)? == twin.get(&key).map(|it| &*it.value), "{key:?}");
    }
    for _ in 0..6 {
        let (from, to) = (key(random, 3), key(random, 3));
        let range = (bound(random, &*from), bound(random, &*to));
        let is_within = |key: &[u8]| RangeBounds::<[u8]>::contains(&range, key);
        let ours =
            kv.scan(tx, range)?.map(Result::unwrap).map(|it| (it.key(), it.value().unwrap()));
        let within = twin.iter().filter(|it| is_within(it.0));
        assert_same(random, ours, within.map(|(key, it)| (&**key, &*it.value)));
        for (at, name) in INDEXES.into_iter().enumerate() {
            let mut expected = BTreeSet::new();
            for (key, it) in twin {
                let within = it.secondary_keys[at].iter().filter(|key| is_within(key));
                expected.extend(within.map(|by| (by.clone(), &**key, &*it.value)));
            }
            let ours = kv.index(tx, name)?.scan(tx, range)?.map(Result::unwrap);
            let ours = ours.map(|it| (it.secondary_key().to_vec(), it.key(), it.value().unwrap()));
            assert_same(random, ours, expected.into_iter());
        }
    }
    Ok(())
}

/// Verifies the store, and counts the values in each partition's object.
fn small_values(store: &Store, kv: Kv) -> Result<BTreeMap<String, usize>> {
    assert_eq!(store.check()?.problems.first().map(|it| &it.message), None);
    for id in parts(store, kv)? {
        assert_eq!(store.leaks(id)?, []);
    }
    store.read(|tx| {
        let count = |(name, id)| {
            let survey = perdure::dynamic::session(tx).scope(id)?.survey()?;
            Ok((name, survey.allocations().filter(|it| it.of.0 != 0).count() - 1))
        };
        kv.partitions(tx)?.into_iter().map(count).collect()
    })
}

fn parts(store: &Store, kv: Kv) -> Result<Vec<perdure::ObjectId>> {
    let (partitions, indexes) = store.read(|tx| Ok((kv.partitions(tx)?, kv.indexes(tx)?)))?;
    let others = partitions.iter().map(|it| it.1).chain(indexes.iter().map(|it| it.1.object()));
    Ok(others.chain([kv.object()]).collect())
}

fn object_bytes(scratch: &Scratch) -> Vec<u64> {
    let files = fs::read_dir(scratch.path().join("objects")).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().len()).collect()
}

fn filled(store: &Store, twin: &mut Twin, random: &mut Rng) -> Result<Kv> {
    store.write(|tx| {
        let kv = Kv::create(tx, "/kv")?;
        (0..300).try_for_each(|_| put_one(tx, kv, twin, random)).map(|()| kv)
    })
}

#[test]
fn it_agrees_with_std_and_gives_its_space_back() -> Result<()> {
    let mut given_back = 0;
    for (seed, medium) in (0..scaled(2) as u64).zip([Medium::Memory, Medium::Disk].iter().cycle()) {
        let (scratch, random, mut twin) =
            (Scratch::new(*medium), &mut Rng::with_seed(seed), Twin::new());
        let kv = filled(&scratch.open(), &mut twin, random)?;
        for step in 0..12 {
            let (store, mut next) = (scratch.open(), twin.clone());
            let outcome = store.write(|tx| {
                for _ in 0..400 {
                    let key = key(random, 7);
                    match random.u8(..4) {
                        0 => assert_eq!(kv.delete(tx, &key)?, next.remove(&key).is_some()),
                        _ => put_one(tx, kv, &mut next, random)?,
                    }
                }
                if step % 4 == 1 { Err(Error::other("abort")) } else { Ok(()) }
            });
            match outcome {
                Ok(()) => twin = next,
                Err(error) => assert_eq!(error.kind(), ErrorKind::Other, "{error}"),
            }
            store.read(|tx| compare(tx, kv, &twin, random))?;
            let small = || twin.values().filter(|it| it.value.len() < LARGE_BYTES);
            for (partition, count) in small_values(&store, kv)? {
                assert_eq!(count, small().filter(|it| it.partition == partition).count());
            }
            assert_eq!(object_bytes(&scratch).len(), 7 + twin.len() - small().count());
        }
        let store = scratch.open();
        store.write(|tx| twin.keys().try_for_each(|key| kv.delete(tx, key).map(drop)))?;
        store.read(|tx| compare(tx, kv, &Twin::new(), random))?;
        assert_eq!(small_values(&store, kv)?.values().sum::<usize>(), 0);
        let before: u64 = object_bytes(&scratch).iter().sum();
        store.gc()?;
        let left = object_bytes(&scratch);
        assert_eq!(left.len(), 7);
        given_back += before - left.iter().sum::<u64>();
        // A table that was made after a long value keeps its file long, but free.
        let used: u64 = parts(&store, kv)?.into_iter().map(|id| used_bytes(&store, id)).sum();
        assert!(used < 32 << 10, "{used}");
        store.write(|tx| kv.remove_index(tx, "a").map(|was_there| assert!(was_there)))?;
        fails(ErrorKind::NotFound, store.read(|tx| kv.index(tx, "a")));
        assert_eq!(object_bytes(&scratch).len(), 6);
    }
    assert!(given_back > 256 << 10, "{given_back}");
    Ok(())
}

#[test]
fn a_value_of_the_same_size_stays_in_place() -> Result<()> {
    let scratch = Scratch::new(Medium::Memory);
    scratch.open().write(|tx| {
        let kv = Kv::create(tx, "/kv")?;
        let mut place = |value: &[u8]| {
            kv.put(tx, b"key", value)?;
            Ok::<_, Error>(kv.get(tx, b"key")?.unwrap().as_ptr())
        };
        let first = place(&[1; 100])?;
        assert!(place(&[2; 103])? == first && place(&[3; 104])? != first);
        Ok(())
    })
}

#[test]
fn a_value_that_cannot_be_reached_is_an_error_for_that_value_alone() -> Result<()> {
    let scratch = Scratch::new(Medium::Memory);
    let (kv, secret) = scratch.open().write(|tx| {
        let kv = Kv::create(tx, "/kv")?;
        kv.put_with(tx, b"a", b"1", &PutOptions::new().partition("secret").indexed("by", b"x"))?;
        kv.put(tx, b"b", b"2")?;
        Ok((kv, kv.partition(tx, "secret")?))
    })?;
    let path = scratch.path().join(perdure_format::files::object(secret));
    fs::write(&path, [0; 4096]).unwrap();
    scratch.open().write(|tx| {
        fails(ErrorKind::Damaged, kv.get(tx, b"a"));
        fails(ErrorKind::Damaged, kv.put(tx, b"a", b"must not land in another partition"));
        let seen = kv.scan(tx, ..)?.map(Result::unwrap).map(|it| (it.key(), it.value().ok()));
        assert_eq!(Vec::from_iter(seen), [(&b"a"[..], None), (b"b", Some(&b"2"[..]))]);
        assert_eq!(kv.index(tx, "by")?.get(tx, b"x")?.next().unwrap()?.key(), b"a");
        assert!(kv.contains_key(tx, b"a")? && kv.partitions(tx)?.len() == 2);
        kv.put(tx, b"c", b"3")
    })?;
    fs::remove_file(path).unwrap();
    scratch.open().write(|tx| {
        assert!(kv.delete(tx, b"a")? && kv.index(tx, "by")?.scan(tx, ..)?.next().is_none());
        Ok(())
    })
}

#[test]
fn copies_and_packs_are_independent_and_gc_takes_a_removed_store() -> Result<()> {
    let (scratch, random, mut twin) =
        (Scratch::new(Medium::Disk), &mut Rng::with_seed(9), Twin::new());
    let store = scratch.open();
    let kv = filled(&store, &mut twin, random)?;
    twin.insert(b"large".into(), Record { value: vec![1; LARGE_BYTES], ..Record::default() });
    for key in [b"large", b"later"] {
        store.write(|tx| kv.put(tx, key, &twin[&b"large"[..]].value))?;
    }
    store.write(|tx| kv.delete(tx, b"later"))?;
    let (mut pack, snapshot) = (Vec::new(), store.snapshot()?);
    store.pack("/kv", &mut pack)?;
    store.unpack(&pack[..], "/copies/unpacked", UnpackOptions::new())?;
    store.write(|tx| tx.copy("/kv", "/copies/deep", CopyOptions::new().deep(true)))?;
    store.write(|tx| tx.copy("/kv", "/copies/plain", CopyOptions::new()))?;
    store.write(|tx| twin.keys().try_for_each(|key| kv.delete(tx, key).map(drop)))?;
    compare(&snapshot, kv, &twin, random)?;
    drop(snapshot);
    store.write(|tx| tx.remove("/kv"))?;
    store.gc()?;
    for name in ["/copies/unpacked", "/copies/deep", "/copies/plain"] {
        let copy = store.read(|tx| Kv::open(tx, name))?;
        store.read(|tx| compare(tx, copy, &twin, random))?;
        store.write(|tx| twin.keys().try_for_each(|key| copy.delete(tx, key).map(drop)))?;
        small_values(&store, copy)?;
    }
    store.write(|tx| tx.remove_all("/copies"))?;
    store.gc()?;
    assert_eq!(object_bytes(&scratch).len(), 1);
    Ok(())
}

#[test]
fn a_load_takes_any_order_and_is_whole_or_absent() -> Result<()> {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.options().transaction_bytes(64 << 10).open(scratch.path())?;
    let mut keys: Vec<_> = (0..20_000u128).map(u128::to_be_bytes).collect();
    let load = |keys: &[[u8; 16]], replace, outcome: Result<()>| {
        Kv::load(&store, "/kv", replace, |loader| {
            keys.iter().try_for_each(|key| loader.put(key, &[key[15]; 100]).map(drop)).and(outcome)
        })
    };
    load(&keys, false, Ok(()))?;
    let bytes = object_bytes(&scratch).iter().sum::<u64>();
    assert!(bytes < 142 * 20_000, "{bytes}");
    fails(ErrorKind::AlreadyExists, load(&keys, false, Ok(())));
    fails(ErrorKind::Other, load(&keys[..5], true, Err(Error::other("half way"))));
    assert_eq!(store.read(|tx| Kv::open(tx, "/kv")?.len(tx))?, 20_000);
    let mut shuffled = keys.split_off(10_000).repeat(2);
    Rng::with_seed(1).shuffle(&mut shuffled);
    let kv = load(&shuffled, true, Ok(()))?;
    store.read(|tx| {
        let found = Kv::open(tx, "/kv")?.scan(tx, ..)?.map(Result::unwrap);
        let expected =
            (10_000..20_000u128).map(|key| (key.to_be_bytes().to_vec(), vec![key as u8; 100]));
        assert!(found.map(|it| (it.key().to_vec(), it.value().unwrap().to_vec())).eq(expected));
        Ok(())
    })?;
    assert_eq!(small_values(&store, kv)?[""], 10_000);
    Ok(())
}

#[test]
fn a_load_of_nearly_sorted_keys_agrees_with_std() -> Result<()> {
    let (scratch, random, mut twin) =
        (Scratch::new(Medium::Memory), &mut Rng::with_seed(4), Twin::new());
    let store = scratch.open();
    let kv = Kv::load(&store, "/kv", false, |loader| {
        for step in 0..9000u32 {
            let is_odd = step == 0 || step > 3000 && random.u8(..60) == 0;
            let back = if is_odd { random.u32(..=step.min(3)) } else { 0 };
            let mut key = (step - back).to_be_bytes().to_vec();
            key.resize(4 + (step - back) as usize % if step / 1000 == 5 { 1300 } else { 3 }, 0);
            let (is_new, value) = (!twin.contains_key(&key), step.to_string().into_bytes());
            let (record, mut options) = (twin.entry(key.clone()).or_default(), PutOptions::new());
            if step / 700 % 2 == 1 {
                (options, record.partition) = (options.partition("p"), "p");
            }
            if step % 2500 == 0 {
                options = options.indexed("a", b"x").indexed("b", b"x");
                record.secondary_keys.fill([b"x".into()].into());
            }
            let said = match is_odd {
                true if random.bool() => loader.put_from(&key, &*value, &options)?,
                _ => loader.put_with(&key, &value, &options)?,
            };
            assert_eq!(said, is_new);
            record.value = value;
        }
        Ok::<_, Error>(())
    })?;
    for (partition, count) in small_values(&store, kv)? {
        assert_eq!(count, twin.values().filter(|it| it.partition == partition).count());
    }
    store.read(|tx| compare(tx, kv, &twin, random))
}

/// Gives the bytes `at % 251`, a few at a time.
struct Pattern(usize);

impl Read for Pattern {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(70_001);
        buffer[..length].iter_mut().zip(self.0..).for_each(|(out, at)| *out = (at % 251) as u8);
        self.0 += length;
        Ok(length)
    }
}

#[test]
fn a_large_value_streams_in_with_no_log_and_its_object_goes_with_it() -> Result<()> {
    // In a soak, more than 32 bits can count.
    let length = if scaled(1) > 1 { (4 << 30) + 5 } else { (24 << 20) + 5 };
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.options().transaction_bytes(64 << 10).open(scratch.path())?;
    let (kv, plain) = (store.write(|tx| Kv::create(tx, "/kv"))?, PutOptions::new());
    store.write(|tx| kv.put_from(tx, b"big", Pattern(0).take(length), &plain))?;
    let ignored = store.write(|tx| {
        let directory = fs::File::open(scratch.path()).unwrap();
        let failing = Pattern(1).take(3 << 20).chain(directory);
        fails(ErrorKind::Io, kv.put_from(tx, b"big", failing, &plain));
        Ok(())
    });
    fails(ErrorKind::Io, ignored);
    store.read(|tx| {
        let (value, period) = (kv.get(tx, b"big")?.unwrap(), Vec::from_iter(0..251));
        assert_eq!(value.len() as u64, length);
        assert!(value.chunks(251).all(|chunk| period.starts_with(chunk)));
        Ok(())
    })?;
    small_values(&store, kv)?;
    assert!(object_bytes(&scratch).iter().sum::<u64>() < length + (64 << 10));
    store.write(|tx| kv.put(tx, b"big", b""))?;
    assert!(object_bytes(&scratch).iter().sum::<u64>() < 64 << 10);
    Ok(())
}
