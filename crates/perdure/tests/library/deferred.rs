use crate::common::{Scratch, scaled};
use perdure::{Error, Handle, Medium, PVec, Store, WriteTx};
use std::time::{Duration, Instant};

const MARK: u64 = u64::from_le_bytes(*b"deferred");

fn file_holds_mark(scratch: &Scratch, place: Handle<u64>) -> bool {
    let bytes = std::fs::read(scratch.path().join(format!("objects/{}", place.object()))).unwrap();
    bytes.windows(8).any(|word| word == MARK.to_le_bytes())
}

#[test]
fn a_deferred_commit_is_seen_at_once_but_reaches_its_file_only_after_a_sync() {
    let scratch = Scratch::new(Medium::Disk);
    let open = || scratch.options().sync_interval(Duration::MAX).open(scratch.path()).unwrap();
    let finishers: [fn(Store, &Store); 3] = [
        |_writer, other| other.sync().unwrap(),
        |writer, _| drop(writer),
        |_writer, other| other.write(|tx| tx.put("/durable", "", &1)).unwrap(),
    ];
    for (at, finish) in finishers.into_iter().enumerate() {
        let (writer, other) = (open(), open());
        let place = writer.write(|tx| tx.create(&format!("/{at}"), 0u64)).unwrap();
        assert_eq!(other.read(|tx| Ok(*tx.get(place)?)).unwrap(), 0);
        writer.write_deferred(|tx| tx.set(place, MARK)).unwrap();
        for reader in [&writer, &other, &open()] {
            assert_eq!(reader.read(|tx| Ok(*tx.get(place)?)).unwrap(), MARK);
        }
        assert!(!file_holds_mark(&scratch, place));
        let kept = (at != 1).then(|| writer.clone());
        finish(writer, &other);
        assert!(file_holds_mark(&scratch, place));
        drop(kept);
    }
}

#[test]
fn an_idle_writer_syncs_by_itself() {
    let scratch = Scratch::new(Medium::Disk);
    let store =
        scratch.options().sync_interval(Duration::from_millis(200)).open(scratch.path()).unwrap();
    let place = store.write(|tx| tx.create("/word", 0u64)).unwrap();
    store.write_deferred(|tx| tx.set(place, MARK)).unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while !file_holds_mark(&scratch, place) {
        assert!(Instant::now() < deadline, "the commit was never synced");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn stores_that_mix_deferred_and_durable_commits_agree_with_a_model() {
    for seed in 0..scaled(4) as u64 {
        let (scratch, mut rng) = (Scratch::new(Medium::Disk), fastrand::Rng::with_seed(seed));
        // The log wraps often, and mappings are evicted often.
        let options =
            scratch.options().redo_bytes(512 << (seed % 4)).mappings(2 + seed as usize % 2 * 8);
        let open = || options.clone().sync_interval(Duration::MAX).open(scratch.path()).unwrap();
        let mut stores = [(); 3].map(|()| open());
        let lists = [0, 1, 2].map(|at| {
            stores[0].write(|tx| tx.create(&format!("/{at}"), PVec::<u64>::new())).unwrap()
        });
        let mut model = [(); 3].map(|()| Vec::new());
        for round in 0..1500 {
            // One store often makes several commits in a row, and so keeps its private pages.
            let who = if rng.u8(..4) == 0 { rng.usize(..3) } else { round / 50 % 3 };
            let (which, aborts, value, grows) =
                (rng.usize(..3), rng.u8(..8) == 0, rng.u64(..), rng.u8(..10) == 0);
            let (list, mut next) = (lists[which], model[which].clone());
            let at = (!next.is_empty() && !grows)
                .then(|| rng.usize(..next.len()).min(rng.usize(..2) * 9999));
            match at {
                Some(at) => next[at] = value,
                None => next.extend([value; 100]),
            }
            let body = |tx: &mut WriteTx| {
                match at {
                    Some(at) => tx.set(list.get(tx, at)?.unwrap(), value)?,
                    None => list.extend_from_slice(tx, &[value; 100])?,
                }
                if aborts { Err(Error::other("no")) } else { Ok(()) }
            };
            let outcome = if rng.u8(..6) == 0 {
                stores[who].write(body)
            } else {
                stores[who].write_deferred(body)
            };
            assert_eq!(outcome.is_err(), aborts, "{outcome:?}");
            if !aborts {
                model[which] = next;
            }
            match rng.u8(..100) {
                0 => stores[rng.usize(..3)] = open(),
                1 => stores[rng.usize(..3)].sync().unwrap(),
                2..40 => {
                    let which = rng.usize(..3);
                    let is_right = stores[rng.usize(..3)]
                        .read(|tx| Ok(tx.get(lists[which])?.as_slice()? == model[which]));
                    assert!(is_right.unwrap(), "seed {seed}, round {round}");
                }
                _ => {}
            }
        }
        assert!(stores[0].check().unwrap().problems.is_empty());
        drop(stores);
        let reopened = open()
            .read(|tx| lists.iter().map(|list| Ok(tx.get(*list)?.as_slice()?.to_vec())).collect());
        assert!(reopened == Ok(model.to_vec()), "seed {seed}");
    }
}

#[test]
fn patches_are_not_replayed_into_a_file_that_deletion_has_cut_short() {
    let scratch = Scratch::new(Medium::Disk);
    let open = || scratch.options().sync_interval(Duration::MAX).open(scratch.path()).unwrap();
    let (steady, deleter) = (open(), open());
    let count = steady.write(|tx| tx.create("/count", 0u64)).unwrap();
    for _ in 0..scaled(30) {
        let made = steady.write(|tx| {
            let object = tx.create_object(perdure::Lifetime::Persistent)?;
            tx.set_root(object, [0u64; 2000])
        });
        let [near, far] = [0, 1999].map(|at| made.as_ref().unwrap().get(at).unwrap());
        // From the second commit on, it keeps its private pages.
        (0..3).for_each(|value| steady.write(|tx| tx.set(near, value)).unwrap());
        std::thread::scope(|threads| {
            let deletion = threads
                .spawn(|| deleter.write(|tx| tx.set(far, 1).and(tx.delete_object(far.object()))));
            // Committing during the deletion's sync, it reads that record and misses none.
            while !deletion.is_finished() {
                steady.write_deferred(|tx| tx.update(count, |count| *count += 1)).unwrap();
            }
            deletion.join().unwrap().unwrap();
        });
        crate::fails(perdure::ErrorKind::NotFound, steady.read(|tx| tx.get(near).map(drop)));
    }
}
