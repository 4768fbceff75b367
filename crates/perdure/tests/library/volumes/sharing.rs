//! Threads, and attachments that stand for processes, in one volume.

use super::{ROOT, Rig};
use crate::common::{MEDIA, scaled};
use fastrand::Rng;
use perdure::Medium;
use perdure_fs::{Errno, Lock, LockKind::*, LockOwner, Rename, mode, open};

fn in_threads(count: u64, work: impl Fn(u64) + Sync) {
    let work = &work;
    std::thread::scope(|scope| {
        (0..count).for_each(|number| drop(scope.spawn(move || work(number))))
    });
}

#[test]
fn appends_through_one_handle_and_many_never_mix() {
    for medium in MEDIA {
        let (rig, rounds) = (Rig::new(medium), scaled(500));
        let shared = rig.open("cursor");
        in_threads(4, |number| {
            let flags = open::CREATE | open::WRITE_ONLY | open::APPEND;
            let own = rig.calls.open(&ROOT, rig.at("append"), flags, 0o644).unwrap().handle;
            for handle in [own, shared].into_iter().cycle().take(2 * rounds) {
                assert_eq!(rig.calls.write(&ROOT, handle, None, &[number as u8; 700]), Ok(700));
            }
        });
        for bytes in ["append", "cursor"].map(|name| rig.volume.read(name).unwrap()) {
            assert!(bytes.chunks(700).all(|record| record == [record[0]; 700]));
            assert!(
                (0..4)
                    .all(|number| bytes.chunks(700).filter(|it| it[0] == number).count() == rounds)
            );
        }
        rig.check();
    }
}

#[test]
fn directories_that_are_moved_into_each_other_make_no_cycle_and_lose_nothing() {
    let rig = Rig::new(Medium::Memory);
    let make =
        |name: &str| rig.calls.make(&ROOT, rig.at(name), mode::DIRECTORY | 0o755, 0).unwrap().node;
    let nodes = [make("0"), make("1"), make("2"), make("3"), rig.calls.root()];
    in_threads(4, |seed| {
        let mut random = Rng::with_seed(seed);
        for _ in 0..scaled(20_000) {
            let name = [random.u8(b'0'..b'4')];
            let [from, to] = [(); 2].map(|()| perdure_fs::Place {
                start: nodes[random.usize(..5)],
                path: &name,
                follows: false,
            });
            let outcome = rig.calls.rename(&ROOT, from, to, Rename::NoReplace);
            assert!(
                matches!(outcome, Ok(()) | Err(Errno::NOENT | Errno::INVAL | Errno::EXIST)),
                "{outcome:?}"
            );
        }
    });
    assert!(nodes.iter().all(|node| rig.calls.path_of(*node).is_ok()));
    rig.check();
}

#[test]
fn a_reader_gets_whole_versions_of_a_file_that_is_replaced_again_and_again() {
    let rig = Rig::new(Medium::Memory);
    rig.volume.write("f", &[0; 9000]).unwrap();
    in_threads(4, |number| {
        for round in 0..scaled(3000) {
            if number < 2 {
                rig.volume.write(number.to_string(), &[round as u8; 9000]).unwrap();
                rig.volume.rename(number.to_string(), "f").unwrap();
            } else {
                let bytes = rig.volume.read("f").unwrap();
                assert!(bytes == [bytes[0]; 9000]);
            }
        }
    });
    assert_eq!(rig.taken().1, 3);
    rig.check();
}

#[test]
fn locks_split_join_and_end_with_their_holder() {
    let rig = Rig::new(Medium::Memory);
    let (mine, other) = (rig.open("f"), perdure::native::volume(&rig.store, "/v").unwrap());
    let theirs = other.open(&ROOT, rig.at("f"), open::READ_WRITE, 0).unwrap().handle;
    let lock = |kind, first, last| Lock { kind, first, last, process_id: 7 };
    let (process, calls) = (LockOwner::Process(0), &rig.calls);
    let in_the_way =
        |first, last| calls.test_lock(mine, process, lock(Exclusive, first, last)).unwrap();

    other.set_lock(theirs, process, lock(Shared, 0, 9)).unwrap();
    other.set_lock(theirs, process, lock(Shared, 10, 29)).unwrap();
    assert_eq!(in_the_way(0, 0), Some(lock(Shared, 0, 29)));
    other.set_lock(theirs, process, lock(Exclusive, 5, 6)).unwrap();
    other.set_lock(theirs, process, lock(Unlock, 20, 24)).unwrap();
    assert_eq!([in_the_way(7, 7), in_the_way(20, 24)], [Some(lock(Shared, 7, 19)), None]);
    assert_eq!(calls.set_lock(mine, process, lock(Shared, 0, 5)), Err(Errno::AGAIN));
    assert_eq!(calls.set_lock(mine, LockOwner::Handle, lock(Shared, 0, 4)), Ok(()));
    other.set_lock(theirs, LockOwner::WholeFile, lock(Exclusive, 0, 0)).unwrap();
    assert_eq!(calls.set_lock(mine, LockOwner::WholeFile, lock(Shared, 0, 0)), Err(Errno::AGAIN));
    // More than one batch can remove.
    for (at, owner) in (100..).step_by(2).zip([process, LockOwner::Handle].repeat(300)) {
        other.set_lock(theirs, owner, lock(Exclusive, at, at)).unwrap();
    }
    other.set_lock(theirs, process, lock(Unlock, 100, u64::MAX)).unwrap();
    assert_eq!([100, 102, 1296].map(|at| in_the_way(at, at).is_some()), [false, true, false]);

    drop(other);
    assert_eq!(calls.set_lock(mine, LockOwner::WholeFile, lock(Shared, 0, 0)), Ok(()));
    assert_eq!(calls.set_lock(mine, process, lock(Exclusive, 5, u64::MAX)), Ok(()));
}

#[test]
fn the_limit_on_locks_refuses_and_does_not_hang() {
    let rig = Rig::new(Medium::Memory);
    let handle = rig.open("f");
    let lock = |at: u64| {
        let lock = Lock { kind: Shared, first: 2 * at, last: 2 * at, process_id: 0 };
        rig.calls.set_lock(handle, LockOwner::Handle, lock)
    };
    assert_eq!(
        (0..20_000).find_map(|at| lock(at).err().map(|it| (at, it))),
        Some((1000, Errno::NOLCK))
    );
    rig.calls.close(handle).unwrap();
}
