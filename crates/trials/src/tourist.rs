//! A program that uses the standard library and a store together, for running on our kernel.

use perdure::{Result, Store};
use std::process::Command;
use std::{env, fs, thread};

fn add(store: &Store, amount: i64) -> Result<()> {
    store.write(|tx| {
        let sum = tx.document("/tally")?.at("/0")?.as_i64().unwrap_or(0) + amount;
        tx.put("/tally", "/0", &sum)
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = Store::open(env::var("PERDURE_STORE")?)?;
    if env::args().nth(1).as_deref() == Some("die") {
        store.write(|tx| -> Result<()> {
            tx.put("/tally", "/0", &-1)?;
            std::process::abort()
        })?;
    }
    let amount = fs::read_to_string("/tmp/amount")?.trim().parse()?;
    let past = store.snapshot()?;
    thread::scope(|scope| {
        let adders =
            [(); 4].map(|()| scope.spawn(|| (0..25).try_for_each(|_| add(&store, amount))));
        adders.into_iter().try_for_each(|adder| adder.join().unwrap())
    })?;
    let child = Command::new(env::current_exe()?).arg("die").output()?;
    store.write(|tx| tx.put("/grown", "", &vec!["a line of text"; 20_000]))?;
    let now = store.read(|tx| tx.to_json("/tally", ""))?;
    fs::write("/tmp/report", format!("{} became {now}", past.to_json("/tally", "")?))?;
    println!("on {}, beside a child that ended by {}", store.medium(), child.status);
    Ok(())
}
