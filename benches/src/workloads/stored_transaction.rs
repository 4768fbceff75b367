//! The transactions of `transaction.rs` in Perdure. Unlike PMDK's, they also take locks.

use std::path::Path;

use anyhow::{Result, bail};
use perdure::{Handle, Medium, Options, Persistent, Store};

use crate::harness::{Contestant, Round};

/// Aligned as PMDK's is, so that it covers no more cache lines than it must.
#[derive(Persistent, Clone, Copy)]
#[repr(C, align(64))]
struct Page([u64; 512]);

pub fn start(dir: &Path, kind: &str, medium: Medium, count: u64) -> Result<Contestant> {
    let store = Options::new().medium(medium).open(dir)?;
    let page = store.write(|tx| tx.create("/page", Page([0; 512])))?;
    let run = match kind {
        "empty" => empty,
        "word" => word,
        "page" => whole_page,
        "allocate" => allocate::<8>,
        "allocate-page" => allocate::<512>,
        _ => bail!("no transaction is called {kind}"),
    };
    Ok(Box::new(move || run(&store, page, count)))
}

fn first_word(page: Handle<Page>) -> Handle<u64> {
    page.at(|page| &page.0).get(0).expect("a page has words")
}

/// Times `count` calls of `commit`, and then reads the page's sum as the result.
fn changing(
    store: &Store,
    page: Handle<Page>,
    count: u64,
    commit: impl Fn() -> perdure::Result<()>,
) -> Result<Round> {
    let timed = Round::time(|| Ok((0..count).try_for_each(|_| commit()).map(|()| 0)?))?;
    Ok(Round { result: store.read(|tx| Ok(tx.get(page)?.0.iter().sum()))?, ..timed })
}

fn empty(store: &Store, _: Handle<Page>, count: u64) -> Result<Round> {
    Round::time(|| Ok((0..count).map(|_| store.write(|_| Ok(1))).sum::<perdure::Result<_>>()?))
}

fn word(store: &Store, page: Handle<Page>, count: u64) -> Result<Round> {
    let word = first_word(page);
    changing(store, page, count, || store.write(|tx| tx.update(word, |word| *word += 1)))
}

fn whole_page(store: &Store, page: Handle<Page>, count: u64) -> Result<Round> {
    changing(store, page, count, || {
        store.write(|tx| tx.update(page, |page| page.0 = [page.0[0] + 1; 512]))
    })
}

fn allocate<const WORDS: usize>(store: &Store, page: Handle<Page>, count: u64) -> Result<Round> {
    let mut blocks = Vec::with_capacity(count as usize);
    let timed = Round::time(|| {
        for index in 0..count {
            blocks.push(store.write(|tx| tx.alloc(page.object(), [index; WORDS]))?);
        }
        Ok(0)
    })?;
    let result = store.write(|tx| {
        blocks.iter().try_fold(0, |sum, &block| {
            let first = tx.get(block)?[0];
            tx.free(block).map(|()| sum + first)
        })
    })?;
    Ok(Round { result, ..timed })
}
