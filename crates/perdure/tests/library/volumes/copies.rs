//! Snapshots, packs and copies of volumes.

use super::Rig;
use crate::common::{MEDIA, Scratch, scaled};
use crate::fails;
use perdure::fs::{Volume, VolumeSnapshot};
use perdure::{CopyOptions, ErrorKind, Medium, Store, UnpackOptions};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

fn pack(store: &Store, name: &str) -> Vec<u8> {
    let mut packed = Vec::new();
    store.pack(name, &mut packed).map(|()| packed).unwrap()
}

#[test]
fn a_pack_and_a_copy_hold_the_files_and_nothing_that_was_deleted() {
    for (medium, other) in MEDIA.into_iter().zip(MEDIA.into_iter().rev()) {
        let rig = Rig::new(medium);
        rig.volume.write("a SECRET name", b"SECRET".repeat(3000).as_slice()).unwrap();
        rig.volume.write("cut", b"kept SECRET").unwrap();
        rig.volume.write("big", &[7; 300_000]).unwrap();
        rig.volume.open_file("cut").unwrap().set_len(4).unwrap();
        rig.volume.remove("a SECRET name").unwrap();
        rig.calls
            .allocate(&super::ROOT, rig.open("big"), perdure_fs::Allocate::KeepSize, 1 << 20, 9000)
            .unwrap();
        rig.store.write(|tx| tx.copy("/v", "/copy", CopyOptions::new())).unwrap();
        let (packed, far) = (pack(&rig.store, "/"), Scratch::new(other));
        far.open().unpack(&packed[..], "/far", UnpackOptions::new()).unwrap();
        rig.volume.write("cut", b"changed").unwrap();

        for (store, name) in
            [(&rig.store, "/copy"), (&far.open(), "/far/v"), (&far.open(), "/far/copy")]
        {
            let copy = Volume::open(store, name).unwrap();
            assert_eq!(copy.list("").unwrap(), ["big", "cut"]);
            assert_eq!(
                (copy.read("cut").unwrap(), copy.read("big").unwrap()),
                (b"kept".into(), vec![7; 300_000])
            );
            copy.write("new", &[1; 200_000]).unwrap();
            assert!(store.check().unwrap().problems.is_empty());
        }
        for object in std::fs::read_dir(far.path().join("objects")).unwrap() {
            let bytes = std::fs::read(object.unwrap().path()).unwrap();
            assert!(!bytes.windows(6).any(|word| word == b"SECRET"));
        }
        let small = UnpackOptions::new().limit_bytes(400_000);
        fails(ErrorKind::TooLarge, far.open().unpack(&packed[..], "/again", small));
    }
}

/// Each writer's directory always has one `token-N`, and a file whose bytes are all alike.
#[test]
fn snapshots_and_packs_are_of_one_moment_while_threads_write() {
    for medium in MEDIA {
        let (rig, is_done) = (Rig::new(medium), AtomicBool::new(false));
        for directory in ["a", "b"] {
            rig.volume.create_dir(directory).unwrap();
            rig.volume.write(format!("{directory}/token-0"), &[0; 20_000]).unwrap();
        }
        let write = |directory: &str| {
            let name = |round| format!("{directory}/token-{round}");
            let file = rig.volume.open_file(name(0)).unwrap();
            for round in (0..u32::MAX).take_while(|_| !is_done.load(Relaxed)) {
                file.write_at(0, &[(round + 1) as u8; 20_000]).unwrap();
                rig.volume.rename(name(round), name(round + 1)).unwrap();
            }
        };
        let look = || {
            for _ in 0..scaled(15) {
                let snapshot = rig.store.snapshot().unwrap();
                let past = VolumeSnapshot::open(&snapshot, "/v").unwrap();
                for directory in ["a", "b"] {
                    let [name] = &past.list(directory).unwrap()[..] else {
                        panic!("not one token")
                    };
                    let name = name.to_str().unwrap();
                    std::thread::yield_now();
                    let bytes = past.read(format!("{directory}/{name}")).unwrap();
                    let round: u32 = name["token-".len()..].parse().unwrap();
                    assert!(bytes == [bytes[0]; 20_000] && bytes[0].wrapping_sub(round as u8) < 2);
                }
                pack(&rig.store, "/v");
                rig.check();
            }
        };
        std::thread::scope(|scope| {
            for directory in ["a", "b"] {
                scope.spawn(move || write(directory));
            }
            let outcome = scope.spawn(look).join();
            is_done.store(true, Relaxed);
            outcome.unwrap();
        });
    }
}

#[test]
fn a_snapshot_shows_what_was_there_even_if_the_store_was_closed_since_the_last() {
    let Rig { volume, store, scratch, .. } = Rig::new(Medium::Memory);
    drop(store);
    let engine_only = {
        let platform = perdure_linux::Linux::new(&scratch.path(), None).unwrap();
        let store = perdure_engine::Store::open(Box::new(platform), Default::default()).unwrap();
        let parts = perdure::native::volume(&scratch.open(), "/v").unwrap().parts();
        drop(volume);
        perdure_fs::Volume::attach(store, parts).unwrap()
    };
    for round in 0..3 {
        let (store, name) = (scratch.open(), round.to_string());
        let snapshot = store.snapshot().unwrap();
        let place =
            perdure_fs::Place { start: engine_only.root(), path: name.as_bytes(), follows: false };
        engine_only.make(&super::ROOT, place, 0o644, 0).unwrap();
        assert_eq!(VolumeSnapshot::open(&snapshot, "/v").unwrap().list("").unwrap().len(), round);
    }
}

#[test]
fn a_snapshot_that_passes_its_limit_expires_and_writers_go_on() {
    let rig = Rig::new(Medium::Memory);
    rig.volume.write("f", &[1; 400_000]).unwrap();
    let store = rig.scratch.options().snapshot_bytes(100_000).open(rig.scratch.path()).unwrap();
    let snapshot = store.snapshot().unwrap();
    let past = VolumeSnapshot::open(&snapshot, "/v").unwrap();
    rig.volume.write("f", &[2; 400_000]).unwrap();
    fails(ErrorKind::Expired, past.read("f"));
    assert_eq!(rig.volume.read("f").unwrap(), [2; 400_000]);
}
