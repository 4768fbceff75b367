use crate::common::{MEDIA, Scratch, scaled};
use crate::fails;
use perdure::{ErrorKind, Handle, Medium, PVec, Store};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{sync::Barrier, thread, time::Duration};

fn counters<const N: usize>(store: &Store) -> [Handle<i64>; N] {
    std::array::from_fn(|at| store.write(|tx| tx.create(&format!("/{at}"), 0i64)).unwrap())
}

fn value(store: &Store, place: Handle<i64>) -> i64 {
    store.read(|tx| Ok(*tx.get(place)?)).unwrap()
}

#[test]
fn a_panic_aborts() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        let [a, b] = counters(&store);
        let panicked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            store.write::<()>(|tx| {
                tx.set(a, 1)?;
                tx.set(b, 1)?;
                tx.create("/new", 1u8)?;
                panic!("in the middle");
            })
        }));
        assert!(panicked.is_err());
        assert_eq!([value(&scratch.open(), a), value(&store, b)], [0, 0]);
        assert!(!store.read(|tx| tx.exists("/new")).unwrap());
    }
}

#[test]
fn a_deadlock_runs_one_writer_again() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        let ([a, b], barrier, attempts) = (counters(&store), Barrier::new(2), AtomicUsize::new(0));
        let cross = |first, second| {
            let mut is_first_attempt = true;
            store.write(|tx| {
                attempts.fetch_add(1, SeqCst);
                tx.update(first, |value| *value += 1)?;
                if std::mem::take(&mut is_first_attempt) {
                    barrier.wait();
                }
                // Ignoring the conflict must not commit half a transaction.
                let _ = tx.update(second, |value| *value += 10);
                Ok(())
            })
        };
        thread::scope(|threads| {
            threads.spawn(|| cross(a, b).unwrap());
            cross(b, a).unwrap();
        });
        assert_eq!([value(&store, a), value(&store, b)], [11, 11]);
        assert!(attempts.into_inner() > 2);
    }
}

#[test]
fn threads_see_whole_transactions_and_all_make_progress() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        let (accounts, is_done) = (counters::<4>(&store), AtomicBool::new(false));
        let transfers = scaled(if medium == Medium::Disk { 300 } else { 20_000 });
        let transfer = |seed| {
            let (mut rng, mut moved) = (fastrand::Rng::with_seed(seed), [0; 4]);
            for _ in 0..transfers {
                let (from, to) = (rng.usize(..4), rng.usize(..4));
                let done = store.write(|tx| {
                    tx.set(accounts[from], *tx.get(accounts[from])? - 1)?;
                    tx.set(accounts[to], *tx.get(accounts[to])? + 1)
                });
                done.unwrap();
                moved[from] -= 1;
                moved[to] += 1;
            }
            moved
        };
        let audit = |seed| {
            let (mut rng, mut order) = (fastrand::Rng::with_seed(seed), accounts);
            while !is_done.load(SeqCst) {
                rng.shuffle(&mut order);
                let total = store.read(|tx| order.iter().map(|it| Ok(*tx.get(*it)?)).sum());
                assert_eq!(total, Ok(0i64));
            }
        };
        let moved = thread::scope(|threads| {
            let _auditors = [1, 2].map(|seed| threads.spawn(move || audit(seed)));
            let moved =
                [3, 4, 5].map(|seed| threads.spawn(move || transfer(seed))).map(|it| it.join());
            is_done.store(true, SeqCst);
            moved.map(Result::unwrap)
        });
        for (at, account) in accounts.into_iter().enumerate() {
            assert_eq!(value(&store, account), moved.iter().map(|moved| moved[at]).sum::<i64>());
        }
    }
}

#[test]
fn a_wait_times_out_naming_the_holder_and_other_objects_stay_free() {
    let scratch = Scratch::new(Medium::Memory);
    let (store, options) = (scratch.open(), scratch.options().timeout(Duration::from_millis(50)));
    let ([held, free], other) = (counters(&store), options.open(scratch.path()).unwrap());
    let process = format!("process {}", std::process::id());
    let while_written = store.write(|tx| {
        tx.set(held, 1)?;
        other.write(|tx| tx.set(free, 1))?;
        Ok(fails(ErrorKind::Timeout, other.read(|tx| tx.get(held).map(drop))))
    });
    assert!(while_written.unwrap().contains(&format!("{process} is writing")));
    let while_read = store.read(|tx| {
        assert_eq!(*tx.get(held)?, value(&other, held));
        Ok(fails(ErrorKind::Timeout, other.write(|tx| tx.set(held, 2))))
    });
    assert!(while_read.unwrap().contains(&format!("{process} is reading")));
    assert_eq!(value(&other, held), 1);
}

#[test]
fn a_transaction_inside_another_is_refused() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    fails(ErrorKind::InvalidInput, store.write(|_| store.read(|_| Ok(()))));
}

#[test]
fn a_disk_transaction_past_its_memory_limit_points_to_bulk_loading() {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.options().transaction_bytes(1 << 20).open(scratch.path()).unwrap();
    let fill = |tx: &mut perdure::WriteTx, bytes: Handle<PVec<u8>>| {
        bytes.extend_from_slice(tx, &vec![1; 4 << 20])
    };
    let bytes = store.write(|tx| tx.create("/small", PVec::new())).unwrap();
    // Ignoring the error must not commit half a change.
    let message = fails(ErrorKind::TooLarge, store.write(|tx| fill(tx, bytes).or(Ok(()))));
    assert!(message.contains("bulk-load"), "{message}");
    assert!(store.read(|tx| Ok(tx.get(bytes)?.is_empty())).unwrap());
    store.write(|tx| tx.create("/new", PVec::new()).and_then(|bytes| fill(tx, bytes))).unwrap();
}

#[test]
fn a_writer_sees_what_others_commit_between_its_own_commits() {
    let scratch = Scratch::new(Medium::Disk);
    // With so small a log, its end comes back to the same place again and again.
    let stores = [(); 2].map(|()| scratch.options().redo_bytes(512).open(scratch.path()).unwrap());
    let (places, mut model) = (counters::<3>(&stores[0]), [0; 3]);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..600 {
        let (store, at, aborts) = (&stores[rng.usize(..2)], rng.usize(..3), rng.u8(..5) == 0);
        let outcome = store.write(|tx| {
            assert_eq!(
                tx.update(places[at], |value| std::mem::replace(value, *value + 1))?,
                model[at]
            );
            if aborts { Err(perdure::Error::other("no")) } else { Ok(()) }
        });
        model[at] += i64::from(outcome.is_ok());
        assert_eq!(places.map(|place| value(&stores[rng.usize(..2)], place)), model);
    }
}
