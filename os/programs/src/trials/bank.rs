//! Transfers between accounts, on every processor, by a persistent thread.

use alloc::{format, string::String, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use perdure::{ReadTx, Result, Store, WriteTx};
use perdure_runtime::kernel::{as_error, call, cpu, start, thread, view};
use perdure_runtime::{eprintln, println};

/// Each is a document, and so an object, of its own.
const ACCOUNTS: u64 = 8;
const LEDGER: &str = "/bank/ledger";

fn account(number: u64) -> String {
    format!("/bank/{number}")
}

fn get(tx: &ReadTx, name: &str, pointer: &str) -> Result<i64> {
    Ok(tx.document(name)?.at(pointer)?.as_i64().unwrap())
}

fn add(tx: &mut WriteTx, name: &str, pointer: &str, amount: i64) -> Result<i64> {
    let sum = get(tx, name, pointer)? + amount;
    tx.put(name, pointer, &sum).map(|()| sum)
}

/// An account is its balance, and how many transfers it has begun.
pub fn open() -> Result<()> {
    perdure_runtime::store()?
        .write(|tx| (0..ACCOUNTS).try_for_each(|it| tx.put(&account(it), "", &[1000, 0][..])))
}

pub fn work() -> Result<()> {
    let (store, me) = (perdure_runtime::store()?, call::identify());
    // These words are in its view, and it maps nothing to find them.
    let [lives, context, view, ..] = view::kept_words().unwrap();
    assert_eq!(start::is_resumed(), lives.load(SeqCst) != 0);
    for (word, id) in [(context, me.context), (view, me.view)] {
        assert_eq!(word.swap(id.low, SeqCst), if start::is_resumed() { id.low } else { 0 });
    }
    let life = lives.fetch_add(1, SeqCst) + 1;
    cpu::flush(lives);
    cpu::fence();
    store.write(|tx| tx.put(LEDGER, "", &[life][..]))?;
    let teller = |_| {
        let store = store.clone();
        thread::request_core(move |cpu| transfer(&store, life << 8 | cpu as u64, cpu).unwrap())
            .map_err(as_error)
    };
    (0..me.cpus).map(teller).collect::<Result<Vec<_>>>()?.into_iter().for_each(|it| _ = it.join());
    Ok(())
}

fn transfer(store: &Store, seed: u64, cpu: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    for made in 1u64.. {
        let (from, to, amount) =
            (random.u64(..ACCOUNTS), random.u64(..ACCOUNTS), random.i64(1..100));
        let count = store.write(|tx| {
            add(tx, &account(from), "/0", -amount)?;
            let count = add(tx, &account(from), "/1", 1)?;
            add(tx, &account(to), "/0", amount).map(|_| count)
        })?;
        if made % 16 == 0 {
            eprintln!("committed {cpu} {from} {count}");
        }
    }
    Ok(())
}

/// Prints the total, once the tellers have been seen at work.
pub fn audit() -> Result<()> {
    let store = perdure_runtime::store()?;
    let sum = |tx: &ReadTx, pointer| {
        (0..ACCOUNTS).map(|it| get(tx, &account(it), pointer)).sum::<Result<i64>>()
    };
    let transfers = store.read(|tx| sum(tx, "/1"))?;
    assert!(crate::support::soon(|| store.read(|tx| sum(tx, "/1")).unwrap() > transfers + 20));
    let (total, life) = store.read(|tx| Ok((sum(tx, "/0")?, get(tx, LEDGER, "/0")?)))?;
    assert_eq!(sum(&*store.snapshot()?, "/0")?, total);
    println!("total {total} in life {life}");
    Ok(())
}
