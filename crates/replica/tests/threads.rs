//! The crate as it is built, on real threads.

use perdure_replica::{Config, Partition, Partitioned, Replicated, Sequential};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, yield_now};

struct Balance(i64);

impl Sequential for Balance {
    type Update = Arc<i64>;
    type Outcome = i64;

    fn apply(&mut self, amount: &Arc<i64>) -> i64 {
        self.0 = self.0.checked_add(**amount).expect("no overflow");
        self.0
    }
}

impl Partition for Balance {
    fn apply_across(balances: &mut [&mut Self], amount: &Arc<i64>) -> i64 {
        balances[0].0 -= **amount;
        balances[2].apply(amount)
    }
}

fn config(replicas: usize, threads: usize) -> Config {
    Config::new(replicas, threads).log_entries(8).waiting_by(yield_now)
}

#[test]
fn every_update_counts_once_and_an_idle_replica_stalls_nobody() {
    let counter = Replicated::new(config(3, 2), |_| Balance(0));
    let mut outcomes = scope(|scope| {
        let threads = [0, 0, 1, 1].map(|replica| {
            let mut handle = counter.join(replica).unwrap();
            scope.spawn(move || Vec::from_iter((0..5000).map(|_| handle.update(1.into()))))
        });
        threads.map(|thread| thread.join().unwrap()).concat()
    });
    outcomes.sort_unstable();
    assert!(outcomes.into_iter().eq(1..=20_000));
    assert!((0..3).all(|replica| counter.join(replica).unwrap().read(|it| it.0) == 20_000));
}

#[test]
fn scans_end_and_see_whole_transfers_under_constant_updates() {
    let (bank, is_done) =
        (Partitioned::new(config(2, 2), 3, |_, _| Balance(0)), AtomicBool::new(false));
    let repeat = |replica, act: fn(&mut perdure_replica::PartitionedHandle<'_, Balance>) -> i64| {
        let (mut handle, is_done) = (bank.join(replica).unwrap(), &is_done);
        move || {
            (0..50_000_000)
                .take_while(|_| !is_done.load(Relaxed))
                .for_each(|_| _ = act(&mut handle))
        }
    };
    scope(|scope| {
        scope.spawn(repeat(1, |handle| handle.update_across(7.into())));
        scope.spawn(repeat(1, |handle| handle.update(4, 1.into())));
        let mut handle = bank.join(0).unwrap();
        while handle.read(1, |it| it.0).min(handle.read(2, |it| it.0)) == 0 {
            yield_now();
        }
        let sums = Vec::from_iter((0..3000).map(|_| handle.scan(|all| all[0].0 + all[2].0)));
        is_done.store(true, Relaxed);
        assert_eq!(sums, [0; 3000]);
    });
}

#[test]
fn an_update_is_dropped_once_every_replica_has_it() {
    let (counter, amount) = (Replicated::new(config(2, 1), |_| Balance(0)), Arc::new(1));
    counter.join(0).unwrap().update(amount.clone());
    assert_eq!(Arc::strong_count(&amount), 2);
    counter.join(1).unwrap().catch_up();
    assert_eq!(Arc::strong_count(&amount), 1);
}

#[test]
fn a_replica_seats_only_its_threads() {
    let counter = Replicated::new(config(1, 1), |_| Balance(0));
    let first = counter.join(0);
    assert!(first.is_some() && counter.join(0).is_none() && counter.join(1).is_none());
    drop(first);
    assert!(counter.join(0).is_some());
}

#[test]
fn a_read_that_panics_harms_nobody_and_an_update_that_does_hangs_nobody() {
    let counter = Replicated::new(config(2, 1), |_| Balance(1));
    let panics = |replica, act: fn(&mut perdure_replica::Handle<'_, Balance>) -> i64| {
        catch_unwind(AssertUnwindSafe(|| act(&mut counter.join(replica).unwrap()))).is_err()
    };
    assert!(
        panics(0, |it| it.read(|_| panic!("in a read"))) && !panics(0, |it| it.update(1.into()))
    );
    assert!(panics(0, |it| it.update(i64::MAX.into())));
    assert!(panics(0, |it| it.read(|it| it.0)) && panics(1, |it| it.update(1.into())));
}

#[test]
#[should_panic(expected = "too many log entries")]
fn a_log_too_long_to_count_is_refused() {
    let _ = Replicated::new(config(1, 1).log_entries(usize::MAX), |_| Balance(0));
}
