//! A logging service, and its client. The journal is a document in the store, which a confined
//! client cannot touch. Through the gate it can add entries, and read those of its own context.

use alloc::{format, string::String, vec::Vec};
use core::time::Duration;
use perdure::{Error, ReadTx, Result, Store};
use perdure_runtime::kernel::abi::{Id, MAX_TRANSFER_BYTES, Refusal};
use perdure_runtime::kernel::as_error;
use perdure_runtime::kernel::gate::{self, Caller};
use perdure_runtime::{sleep, store, write};

const GATE: &str = "logger";
const JOURNAL: &str = "/logger/journal";
const MOST_ENTRY_BYTES: usize = 4096;

/// A message starts with one of these. A reply starts with whether it went well.
const LOG: u8 = b'l';
const READ: u8 = b'r';

pub fn run(arguments: &[&str]) -> Option<Result<()>> {
    Some(match arguments {
        ["serve"] => serve(),
        ["read"] => print_entries(),
        ["log", texts @ ..] if !texts.is_empty() => {
            texts.iter().try_for_each(|text| ask(LOG, text.as_bytes()).map(drop))
        }
        _ => return None,
    })
}

fn ask(verb: u8, rest: &[u8]) -> Result<Vec<u8>> {
    // The service may have been started a moment ago.
    for _ in 0..200 {
        match gate::enter(gate::named(GATE), &[&[verb], rest].concat(), MAX_TRANSFER_BYTES)
            .as_deref()
        {
            Err(Refusal::NotFound) => sleep(Duration::from_millis(10)),
            Err(refusal) => return Err(as_error(*refusal)),
            Ok([1, reply @ ..]) => return Ok(reply.into()),
            Ok(reply) => {
                return Err(Error::other(String::from_utf8_lossy(
                    reply.get(1..).unwrap_or_default(),
                )));
            }
        }
    }
    Err(Error::other("the service is not running: start it with `logger serve &`"))
}

fn print_entries() -> Result<()> {
    let mut next = 0u64.to_le_bytes();
    while let Some((after, lines)) =
        ask(READ, &next)?.split_first_chunk().filter(|it| *it.0 != next)
    {
        next = *after;
        write(lines);
    }
    Ok(())
}

fn serve() -> Result<()> {
    let store = store()?;
    store
        .write(|tx| if tx.exists(JOURNAL)? { Ok(()) } else { tx.put(JOURNAL, "", &[(); 0][..]) })?;
    let answer = move |caller, message: &[u8]| match answer(&store, caller, message) {
        Ok(reply) => [&[1], &reply[..]].concat(),
        Err(error) => format!("\0{error}").into(),
    };
    gate::open(Some(GATE), answer).map_err(|it| as_error(it).context("cannot open the gate"))?;
    loop {
        sleep(Duration::MAX);
    }
}

/// No part of an entry's author is the caller's own word.
fn answer(store: &Store, caller: Caller, message: &[u8]) -> Result<Vec<u8>> {
    let author = if caller.context == Id::ROOT {
        "root".into()
    } else {
        format!("{:x}", caller.context.low)
    };
    match message {
        [LOG, text @ ..] if text.len() <= MOST_ENTRY_BYTES => {
            // With a line break, a client could make up a line that bears another's name.
            let text = String::from_utf8_lossy(text).replace(char::is_control, " ");
            store.write(|tx| tx.put(JOURNAL, "/-", &[&author, &text][..])).map(|()| Vec::new())
        }
        [LOG, ..] => Err(Error::other(format!("an entry has {MOST_ENTRY_BYTES} bytes at most"))),
        [READ, first @ ..] => {
            let first = u64::from_le_bytes(first.try_into().map_err(Error::other)?);
            store.read(|tx| page(tx, &author, first as usize))
        }
        _ => Err(Error::other("the logger has no such call")),
    }
}

/// Where the next page starts, and the entries that the reader may see. The root sees all.
fn page(tx: &ReadTx, reader: &str, mut next: usize) -> Result<Vec<u8>> {
    let broken = || Error::other(format!("{JOURNAL} is not a list of authors and texts"));
    let (journal, mut lines) = (tx.document(JOURNAL)?.as_list().ok_or_else(broken)?, String::new());
    while let Some(entry) = journal.get(next)?.filter(|_| lines.len() < MAX_TRANSFER_BYTES / 2) {
        let (author, text) =
            entry.at("/0")?.as_str().zip(entry.at("/1")?.as_str()).ok_or_else(broken)?;
        if reader == author || reader == "root" {
            lines +=
                &format!("{author}: {}\n", text.chars().take(MOST_ENTRY_BYTES).collect::<String>());
        }
        next += 1;
    }
    Ok([&(next as u64).to_le_bytes(), lines.as_bytes()].concat())
}
