//! A migration's use of memory. One test, because the measure is that of the whole process.

#[allow(dead_code)]
mod common;

use perdure::{Medium, Migration, PBox, PVec, Persistent, Result};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Persistent)]
#[repr(C)]
struct Was {
    number: u32,
    payload: PBox<[u8; 260]>,
}

#[derive(Persistent)]
#[repr(C)]
struct Is {
    payload: PBox<[u8; 260]>,
    twice: u64,
}

/// Memory that no file backs, and that the system therefore cannot take back.
fn anonymous_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn memory_does_not_grow_with_the_object() -> Result<()> {
    // 60 MB. Sixteen bytes of memory for each allocation would be 3 MB.
    const COUNT: u32 = 200_000;
    let scratch = common::Scratch::new(Medium::Disk);
    let store = scratch.options().transaction_bytes(64 << 10).open(scratch.path())?;
    store.write(|tx| {
        let list = tx.create("/list", PVec::<Was>::new())?;
        (0..COUNT).try_for_each(|number| {
            let item = list.push(tx, Was { number, payload: PBox::new() })?;
            item.at(|it| &it.payload).set(tx, [number as u8; 260]).map(drop)
        })
    })?;
    let (before_kib, peak_kib) = (anonymous_kib(), AtomicU64::new(0));
    let migration = Migration::of::<Is>().renamed_from("Was").drop("number");
    store.migrate(&migration.fill(&["twice"], |tx, old, new| {
        let number = *tx.get(old.field::<u32>("number")?)?;
        if number % 10_000 == 0 {
            peak_kib.fetch_max(anonymous_kib(), Relaxed);
        }
        tx.set(new.at(|it| &it.twice), 2 * u64::from(number))
    }))?;
    let peak_kib = peak_kib.into_inner();
    println!("from {before_kib} KiB to {peak_kib} KiB");
    assert!((1..before_kib + 2048).contains(&peak_kib));
    store.read(|tx| {
        let list = tx.open::<PVec<Is>>("/list")?;
        assert_eq!(list.len(), COUNT as usize);
        for (number, item) in (0..).zip(list.iter()?) {
            let payload = item.at(|it| &it.payload).get()?.unwrap();
            assert_eq!((item.twice, payload[259]), (2 * number, number as u8));
        }
        Ok(())
    })
}
