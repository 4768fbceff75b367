//! Counts how often it has been run, on Linux or on our kernel.

#![no_std]
#![no_main]

use perdure::Result;
use perdure_runtime::println;

fn run(_arguments: &[&str]) -> Result<()> {
    let count = perdure_runtime::store()?.write(|tx| {
        if !tx.exists("/runs")? {
            tx.create("/runs", 0u64)?;
        }
        let runs = tx.open::<u64>("/runs")?;
        let (place, count) = (runs.handle(), *runs + 1);
        tx.set(place, count).map(|()| count)
    })?;
    println!("run {count}");
    Ok(())
}

perdure_runtime::main!(run);
