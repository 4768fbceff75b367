//! Logs whose checksums are right and whose patches are not, met when a store is opened.

use super::{Bench, SPECIMENS, seed, watchdog};
use crate::support::scaled;
use fastrand::Rng;
use perdure::{ObjectId, Store};
use perdure_format::log::{self, FIRST_RECORD, Patch, RECORD_HEADER_BYTES};
use perdure_format::{files, header};
use std::fs;

fn record(bench: &Bench<'_>, random: &mut Rng) -> Vec<u8> {
    let mut record = vec![0; RECORD_HEADER_BYTES];
    for _ in 0..random.usize(..4) {
        let victim = bench.victim(random);
        let (at, word) = victim.anatomy.mutation(&victim.bytes, random);
        let (size, start) = (victim.bytes.len() as u64, record.len());
        let (mut id, mut offset, mut bytes) = (victim.id, at, word.to_le_bytes().to_vec());
        match random.u8(..16) {
            0 => id = ObjectId::from_bytes(random.u128(..).to_le_bytes()),
            1 => offset = size + 8 - random.u64(..24),
            2 => offset = u64::MAX - random.u64(..24),
            3 => offset = 1 << random.u32(..64),
            4 => offset = random.u64(..header::RESERVED),
            5 => bytes.resize(random.usize(..5000), random.u8(..)),
            6 => bytes.clear(),
            7 => (offset, bytes) = (header::STATE, header::DELETED.to_le_bytes().into()),
            8..12 => {
                (offset, bytes) = (header::SUM_STATE, header::SUM_DROPPED.to_le_bytes().into())
            }
            _ => {}
        }
        Patch { id, offset, bytes: &bytes }.append_to(&mut record);
        if random.u8(..16) == 0 {
            super::mutate::put(&mut record, start as u64 + 24, word);
        }
    }
    if random.u8(..8) == 0 {
        record.truncate(random.usize(RECORD_HEADER_BYTES..=record.len()));
    }
    record
}

#[test]
fn mutated_logs_are_replayed_within_their_objects() {
    let seed = seed();
    let (mut random, watchdog) =
        (Rng::with_seed(seed), watchdog(format!("logs with PERDURE_SEED={seed}")));
    let (rounds, mut found) = (scaled(3000), 0);
    let benches = [0, 2, 3].map(|at| Bench::new(&SPECIMENS[at]));
    for round in 0..rounds {
        let (bench, salt) = (&benches[round % 3], random.u64(..));
        let mut bytes = salt.to_le_bytes().to_vec();
        bytes.resize(FIRST_RECORD, 0);
        for _ in 0..random.usize(1..4) {
            let mut record = record(bench, &mut random);
            log::seal(&mut record, salt);
            bytes.extend(record);
        }
        bytes.extend([random.u64(..), u64::MAX >> random.u32(..64)].map(u64::to_le_bytes).concat());
        let file = if random.bool() { files::REDO.into() } else { files::undo(random.usize(..20)) };
        fs::write(bench.place.store().join(&file), &bytes).unwrap();
        watchdog.send(round).unwrap();
        found += usize::from(bench.guard(&file, &bytes, || {
            let store = Store::open(bench.place.store()).unwrap();
            for it in &bench.originals {
                let length = fs::metadata(bench.place.file_of(it.id)).unwrap().len();
                assert_eq!(length, it.bytes.len() as u64);
            }
            bench.exercise(&store, bench.victim(&mut random).id, &mut random).0
        }));
        bench.restore();
    }
    println!("{rounds} logs, {found} of which left damage that check found");
    assert!(found > rounds / 4, "the logs were not replayed");
}
