//! Memory: that it comes back, and what happens when the NVDIMM is full.

use crate::support::{assert_no_leak, finish, spawn};
use perdure_runtime::kernel::{call, process};

/// Every tenth child has a context of its own.
pub fn spawns(count: u64) {
    let run = |count| {
        for number in 0..count {
            let context = (number % 10 == 0).then(|| process::new_context().unwrap());
            assert_eq!(finish(spawn(&["nothing"], context)).status(), 0);
            context.map_or(Ok(()), call::delete).unwrap();
        }
    };
    run(100);
    assert_no_leak(0, || run(count));
}

/// Commits until the NVDIMM is full.
pub fn fill_up() -> perdure::Result<()> {
    let (store, text) = (perdure_runtime::store()?, "x".repeat(50_000));
    loop {
        store.write(|tx| tx.put("/list", "/-", &text))?;
    }
}
