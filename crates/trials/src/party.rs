//! The other party to a gate, a stream or a word, or their daemon. It prints a line for each thing
//! that a test waits for, and the kind of the error that ends it.

#![forbid(unsafe_code)]

use perdure::gate::{Call, Gate, MAX_MESSAGE_BYTES, Service};
use perdure::security::Rights;
use perdure::stream::{Reader, Word, Writer};
use perdure::{Error, ErrorKind, Options, Result, Store};
use perdure_daemon::{Config, Limits};
use std::{path::Path, time::Duration};

const ENTRIES: [&str; 7] = ["echo", "who", "secret", "peek", "ignore", "huge", "stall"];

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let outcome = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [directory] => run_daemon(directory.as_ref()),
        [store, "", ref part @ ..] => Store::open(store).and_then(|store| play(&store, part)),
        [store, context, ref part @ ..] => {
            Options::new().context(context).open(store).and_then(|store| play(&store, part))
        }
        [] => Err(Error::other("usage: perdure-party DIRECTORY | STORE CONTEXT PART...")),
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        println!("{:?}", error.kind());
    }
}

fn run_daemon(directory: &Path) -> Result<()> {
    perdure_daemon::serve(Config {
        store: directory.join("store"),
        socket: directory.join("socket"),
        medium: None,
        patience: Duration::from_secs(5),
        limits: Limits { connections: 256, objects: 1024, snapshots: 8, snapshot_bytes: 1 << 30 },
    })
}

fn play(store: &Store, part: &[&str]) -> Result<()> {
    match *part {
        ["serve"] => serve(store),
        ["call", entry] => Gate::open(store, "/gate")?.call(entry, &[], &[]).map(drop),
        ["hold-reader"] => Reader::open(store, "/stream").map(|_reader| pause("ready")),
        ["write", text] => {
            let mut writer = Writer::open(store, "/stream")?;
            writer.send(text.as_bytes()).map(|()| pause("ready"))
        }
        // Record N is a hundred times the low byte of N.
        ["records", count] => {
            let (mut writer, count) = (Writer::open(store, "/stream")?, count.parse::<u64>());
            println!("ready");
            (0..count.map_err(Error::other)?).try_for_each(|at| writer.send(&[at as u8; 100]))
        }
        ["answer-words"] => answer_words(store),
        _ => Err(Error::other(format!("no part is called {part:?}"))),
    }
}

/// Goes on at the next line of input, or its end.
fn pause(saying: &str) {
    println!("{saying}");
    std::io::stdin().lines().next();
}

fn serve(store: &Store) -> Result<()> {
    let mut service = Service::open(store, "/gate", &ENTRIES)?;
    println!("ready");
    while let Some(call) = service.next(Duration::MAX)? {
        if let Err(error) = answer(store, call) {
            println!("{:?}", error.kind());
        }
    }
    Ok(())
}

fn answer(store: &Store, call: Call<'_>) -> Result<()> {
    let (bytes, pointers) = (call.bytes().to_vec(), call.pointers().to_vec());
    match call.entry() {
        "echo" => call.reply(&bytes, &pointers),
        "who" => {
            let caller = call.caller().clone();
            let text = format!("{} {} {:?}", caller.user, caller.process_id, caller.context);
            call.reply(text.as_bytes(), &[])
        }
        "secret" => {
            let (value, place) =
                store.read(|tx| tx.open::<u64>("/secret").map(|it| (*it, it.handle())))?;
            call.reply(&value.to_le_bytes(), &[place.into()])
        }
        "peek" => {
            let value = call.rights(pointers[0].object()).and_then(|rights| match rights {
                Rights::None => Err(Error::new(ErrorKind::PermissionDenied, "not yours")),
                _ => store.read(|tx| Ok(*tx.get(pointers[0].to::<u64>(tx)?)?)),
            });
            match value {
                Ok(value) => call.reply(&value.to_le_bytes(), &[]),
                Err(error) => call.fail(&error),
            }
        }
        "huge" => call.reply(&vec![0; MAX_MESSAGE_BYTES + 1], &[]),
        "stall" => {
            pause("stalled");
            call.reply(b"late", &[])
        }
        _ => Ok(()),
    }
}

/// Copies each new value of `/ping`, which it only reads, to `/pong`.
fn answer_words(store: &Store) -> Result<()> {
    let open = |name| store.read(|tx| Ok(tx.open::<u32>(name)?.handle()));
    let (ping, pong, mut seen) = (open("/ping")?, open("/pong")?, 0);
    let (mut awaited, mut own) = (Word::new(store, ping), Word::new(store, pong));
    println!("ready");
    loop {
        seen = awaited.wait(seen, Duration::from_secs(60))?;
        store.write(|tx| tx.set(pong, seen))?;
        own.wake()?;
    }
}
