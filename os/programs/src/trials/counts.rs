//! What things cost, in system calls and entries of the shared logs.

use crate::support::{data, finish, spawn};
use perdure::{Persistent, Ptr, Result};
use perdure_runtime::kernel::abi::Counts;
use perdure_runtime::kernel::{call, clock};
use perdure_runtime::println;

const TIMES: u64 = 10_000;

#[derive(Persistent, Default)]
#[repr(C)]
struct Node {
    value: u64,
    next: Ptr<Node>,
}

/// It runs once beforehand, to map what it needs.
fn count(what: &str, times: u64, mut run: impl FnMut() -> Result<()>) -> Result<()> {
    let look = || call::count(0).unwrap();
    let mut last = look();
    for times in [times.min(100), times] {
        clock::sleep_ns(20_000_000);
        look();
        last = look();
        (0..times).try_for_each(|_| run())?;
    }
    let Counts { calls, faults, logged, .. } = look();
    let (calls, faults, logged) =
        (calls - last.calls - 1, faults - last.faults, logged - last.logged);
    println!("{times} {what}: {calls} calls, {faults} faults, {logged} log entries");
    Ok(())
}

pub fn report() -> Result<()> {
    let store = perdure_runtime::store()?;
    let first = store.write(|tx| {
        let (first, second) =
            (tx.create("/first", Node::default())?, tx.create("/second", Node::default())?);
        tx.point(first.at(|it| &it.next), second)?;
        tx.point(second.at(|it| &it.next), first).map(|()| first)
    })?;
    store.read(|tx| {
        let mut node = tx.get(first)?;
        count("pointers across objects", TIMES, || {
            node.follow(|it| &it.next).map(|next| node = next.unwrap())
        })
    })?;
    count("read transactions", TIMES, || store.read(|tx| tx.get(first).map(drop)))?;
    count("write transactions", TIMES, || store.write(|tx| tx.set(first.at(|it| &it.value), 1)))?;
    let object = data(1);
    count("lookups in the object table", TIMES, || Ok(_ = call::describe(object).unwrap()))?;
    count("objects made and deleted", 100, || {
        call::delete(data(1)).unwrap();
        Ok(())
    })?;
    count("processes", 100, || Ok(_ = finish(spawn(&["nothing"], None))))
}
