//! Sleeping on a word that another process changes.

use crate::fails;
use crate::site::{DISK, MEMORY, PATIENCE, Site};
use perdure::security::Rights::{Read, ReadWrite};
use perdure::stream::Word;
use perdure::{ErrorKind, Result};
use std::time::{Duration, Instant};

/// With no wakes, each round would take the second after which a sleeper looks by itself.
fn play_rounds(site: Site, is_deferred: bool) -> Result<()> {
    let store = &site.store;
    let (ping, pong) =
        store.write(|tx| Ok((tx.create("/ping", 0u32)?, tx.create("/pong", 0u32)?)))?;
    let context = if site.daemon.is_some() { "client" } else { "" };
    if site.daemon.is_some() {
        site.context(context, &[("/ping", Read), ("/pong", ReadWrite)])?;
    }
    let _other = site.ready(context, &["answer-words"]);
    let (mut own, mut awaited) = (Word::new(store, ping), Word::new(store, pong));
    fails(ErrorKind::Timeout, awaited.wait(0, Duration::from_millis(5)));
    let start = Instant::now();
    for round in 1..=60 {
        std::thread::sleep(Duration::from_millis(1));
        match is_deferred {
            true => store.write_deferred(|tx| tx.set(ping, round))?,
            false => store.write(|tx| tx.set(ping, round))?,
        }
        own.wake()?;
        assert_eq!(awaited.wait(round - 1, PATIENCE)?, round);
        assert!(start.elapsed() < PATIENCE, "wakes are lost");
    }
    Ok(())
}

#[test]
fn a_wake_reaches_another_process() -> Result<()> {
    play_rounds(Site::embedded(MEMORY), false)?;
    play_rounds(Site::served(MEMORY), false)
}

#[test]
fn a_wake_follows_a_commit_on_disk() -> Result<()> {
    play_rounds(Site::embedded(DISK), false)?;
    play_rounds(Site::served(DISK), false)
}

#[test]
fn a_wake_follows_a_deferred_commit_on_disk() -> Result<()> {
    play_rounds(Site::embedded(DISK), true)?;
    play_rounds(Site::served(DISK), true)
}

#[test]
fn a_change_with_no_wake_is_noticed() -> Result<()> {
    let site = Site::embedded(MEMORY);
    let (ping, pong) =
        site.store.write(|tx| Ok((tx.create("/ping", 0u32)?, tx.create("/pong", 0u32)?)))?;
    let _other = site.ready("", &["answer-words"]);
    std::thread::sleep(Duration::from_millis(20));
    site.store.write(|tx| tx.set(ping, 9))?;
    assert_eq!(Word::new(&site.store, pong).wait(0, PATIENCE)?, 9);
    Ok(())
}
