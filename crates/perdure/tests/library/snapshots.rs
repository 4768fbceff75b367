use crate::common::{MEDIA, Scratch, scaled};
use crate::fails;
use perdure::{Error, ErrorKind, Handle, Lifetime, Medium, PVec, ReadTx, Store};
use serde_json::json;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

const WORDS: usize = 20_000;

fn words(store: &Store, name: &str) -> Handle<PVec<i64>> {
    let made = store.write(|tx| {
        let words = tx.create(name, PVec::new())?;
        words.extend_from_slice(tx, &[1; WORDS]).map(|()| words)
    });
    made.unwrap()
}

fn add(
    tx: &mut perdure::WriteTx,
    words: Handle<PVec<i64>>,
    at: usize,
    amount: i64,
) -> perdure::Result<()> {
    tx.update(words.get(tx, at)?.unwrap(), |word| *word += amount)
}

fn sum(tx: &ReadTx, words: Handle<PVec<i64>>) -> perdure::Result<i64> {
    Ok(tx.get(words)?.as_slice()?.iter().sum())
}

fn side_files(scratch: &Scratch) -> usize {
    std::fs::read_dir(scratch.path().join("snapshots")).unwrap().count()
}

#[test]
fn each_snapshot_keeps_its_own_state_through_every_kind_of_change() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        // No wait is expected, so any that there is fails.
        let store = scratch.options().timeout(Duration::ZERO).open(scratch.path()).unwrap();
        store.write(|tx| tx.put("/doc", "", &json!({"list": []}))).unwrap();
        let mut taken = Vec::new();
        for round in 0..12 {
            let printed = store.read(|tx| tx.to_json("/doc", "")).unwrap();
            taken.push((
                store.snapshot().unwrap(),
                printed,
                store.read(|tx| tx.list("/")).unwrap(),
            ));
            let change = |tx: &mut perdure::WriteTx| match round % 4 {
                0 => tx.put("/doc", "/list/-", &vec!["a string that is not short"; 3000]),
                1 => tx.put("/doc", "/list", &[vec![round; 5000]]),
                2 => tx.put(&format!("/new/{round}"), "", &round),
                _ => {
                    tx.delete_object(tx.lookup("/doc")?)?;
                    tx.put("/doc", "", &json!({"list": [round]}))
                }
            };
            fails(
                ErrorKind::Other,
                store.write(|tx| change(tx).and(Err::<(), _>(Error::other("no")))),
            );
            if round % 3 == 0 { store.write_deferred(change) } else { store.write(change) }
                .unwrap();
        }
        for (snapshot, printed, names) in taken {
            assert!(snapshot.to_json("/doc", "").unwrap() == printed);
            assert_eq!(snapshot.list("/").unwrap(), names);
        }
        assert_eq!(side_files(&scratch), 0);
        assert!(store.check().unwrap().problems.is_empty());
    }
}

#[test]
fn a_transaction_under_way_is_left_out_whole() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        let [a, b] = ["/a", "/b"].map(|name| words(&store, name));
        let outcome = store.write(|tx| {
            add(tx, a, 5, 7)?;
            add(tx, a, 5, 7)?;
            let (snapshot, object) = (store.snapshot()?, tx.create_object(Lifetime::Persistent)?);
            add(tx, b, WORDS - 1, 7)?;
            assert_eq!([sum(&snapshot, a)?, sum(&snapshot, b)?], [WORDS as i64; 2]);
            Ok((snapshot, store.snapshot()?, tx.set_root(object, 1u8)?))
        });
        let (early, late, new) = outcome.unwrap();
        for snapshot in [early, late] {
            assert_eq!([a, b].map(|words| sum(&snapshot, words).unwrap()), [WORDS as i64; 2]);
            fails(ErrorKind::NotFound, snapshot.get(new));
        }
        assert_eq!(sum(&store.snapshot().unwrap(), a).unwrap(), WORDS as i64 + 14);
    }
}

#[test]
fn snapshots_taken_among_transfers_never_see_the_total_vary() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let (store, is_done) = (scratch.open(), AtomicBool::new(false));
        let accounts = ["/a", "/b", "/c"].map(|name| words(&store, name));
        let transfer = |seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            while !is_done.load(SeqCst) {
                let [from, to] = [(); 2].map(|()| (accounts[rng.usize(..3)], rng.usize(..WORDS)));
                let body =
                    |tx: &mut _| add(tx, from.0, from.1, -3).and_then(|()| add(tx, to.0, to.1, 3));
                if rng.bool() { store.write_deferred(body) } else { store.write(body) }.unwrap();
            }
        };
        let totals = std::thread::scope(|threads| {
            let _writers = [1, 2].map(|seed| threads.spawn(move || transfer(seed)));
            let total = |_| {
                let snapshot = store.snapshot()?;
                accounts.iter().map(|words| sum(&snapshot, *words)).sum()
            };
            let totals: perdure::Result<Vec<i64>> = (0..scaled(150)).map(total).collect();
            is_done.store(true, SeqCst);
            totals
        });
        assert!(totals.unwrap().iter().all(|total| *total == 3 * WORDS as i64));
        assert_eq!(side_files(&scratch), 0);
    }
}

#[test]
fn what_a_snapshot_costs_is_shown_bounded_and_returned() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.options().snapshot_bytes(64 << 10).open(scratch.path()).unwrap();
    let (changed, snapshot) = (words(&store, "/words"), store.snapshot().unwrap());
    let status = || store.status().unwrap().snapshots.unwrap();

    (0..1000).for_each(|_| store.write(|tx| add(tx, changed, WORDS / 2, 1)).unwrap());
    let [ref held] = status()[..] else { panic!("one snapshot is open") };
    assert_eq!((held.used_bytes, held.limit_bytes, held.has_expired), (8192, 64 << 10, false));
    assert_eq!(held.process_id, u64::from(std::process::id()));

    store.write(|tx| (0..WORDS).try_for_each(|at| add(tx, changed, at, 1))).unwrap();
    assert!(status()[0].has_expired);
    assert_eq!(side_files(&scratch), 0);
    assert!(fails(ErrorKind::Expired, sum(&snapshot, changed)).contains("65536"));
    drop(snapshot);
    assert!(status().is_empty());
}

#[test]
fn objects_made_after_a_snapshot_cost_it_one_chunk_each() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.options().snapshot_bytes(64 << 10).open(scratch.path()).unwrap();
    let (old, snapshot) = (words(&store, "/old"), store.snapshot().unwrap());
    let new = words(&store, "/new");
    store.write(|tx| (0..WORDS).try_for_each(|at| add(tx, new, at, 1))).unwrap();
    store.write(|tx| tx.delete_object(new.object())).unwrap();
    assert_eq!(sum(&snapshot, old).unwrap(), WORDS as i64);
}

#[test]
fn a_snapshot_swapped_into_a_transaction_is_not_lent_to_a_writer() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let (changed, mut snapshot) = (words(&store, "/words"), store.snapshot().unwrap());
    let swapped = store.read(|tx| {
        std::mem::swap(tx, &mut snapshot);
        Ok(())
    });
    swapped.and(store.write(|tx| add(tx, changed, 0, 1))).unwrap();
    assert_eq!(scratch.open().read(|tx| sum(tx, changed)).unwrap(), WORDS as i64 + 1);
}
