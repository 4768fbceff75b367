//! A file's bytes, against a model.

use super::{ROOT, Rig};
use crate::common::{MEDIA, scaled};
use fastrand::Rng;
use perdure::Medium;
use perdure_fs::{Allocate, Errno, MAX_FILE_BYTES, Seek};
use std::sync::atomic::Ordering::Relaxed;

#[test]
fn random_changes_with_and_without_a_mapping_agree_with_a_vector() {
    for (seed, medium) in (0..scaled(6) as u64).zip(MEDIA.into_iter().cycle()) {
        let (rig, mut random) = (Rig::new(medium), Rng::with_seed(seed));
        let (calls, handle, mut model, mut mapping) = (&rig.calls, rig.open("f"), Vec::new(), None);
        let most = [14_000, 80_000][seed as usize % 2];
        let stride = 101 / scaled(1).min(101);
        for step in 0..200 {
            let (start, length) = (random.usize(..most), random.usize(1..most / 3));
            let (end, allocate) = (start + length, |how| {
                calls.allocate(&ROOT, handle, how, start as u64, length as u64)
            });
            match random.u8(..9) {
                0..3 => {
                    let bytes = vec![random.u8(1..); length];
                    assert_eq!(calls.write(&ROOT, handle, Some(start as u64), &bytes), Ok(length));
                    model.resize(model.len().max(end), 0);
                    model[start..end].copy_from_slice(&bytes);
                }
                3 => model
                    .resize(calls.set_size(&ROOT, handle, start as u64).map(|_| start).unwrap(), 0),
                4 => model
                    .resize(allocate(Allocate::Extend).map(|()| model.len().max(end)).unwrap(), 0),
                5 => allocate(Allocate::KeepSize).unwrap(),
                6 => {
                    allocate(Allocate::PunchHole).unwrap();
                    model.iter_mut().take(end).skip(start).for_each(|byte| *byte = 0);
                }
                7 => match mapping.take() {
                    None => mapping = Some(calls.map(handle, 0, 2 * most as u64, true).unwrap()),
                    Some(mapping) => calls.close(mapping.handle).unwrap(),
                },
                // Leaves other bytes in the blocks that come next.
                _ => {
                    rig.volume.write("litter", &vec![0xee; length]).unwrap();
                    rig.volume.remove("litter").unwrap();
                }
            }
            assert!(rig.volume.read("f").unwrap() == model, "seed {seed}, step {step}");
            for run in mapping.iter().flat_map(|mapping| &mapping.runs) {
                let bytes = calls.bytes(run.data_offset, run.length_bytes as usize).unwrap();
                let mut wanted = model.get(run.file_offset as usize..).unwrap_or(&[]).to_vec();
                wanted.resize(bytes.len(), 0);
                // Every byte in a soak. Unoptimised, that is slow.
                let mut probes = (step % stride..bytes.len()).step_by(stride);
                let is_same = probes.all(|at| bytes[at].load(Relaxed) == wanted[at]);
                assert!(is_same, "the mapping, with seed {seed} at step {step}");
            }
            if step % 100 == 0 {
                rig.check();
            }
        }
        mapping.iter().for_each(|mapping| calls.close(mapping.handle).unwrap());
        calls.close(handle).unwrap();
        rig.volume.remove("f").unwrap();
        assert_eq!(rig.taken(), (0, 0));
    }
}

#[test]
fn holes_take_no_room_up_to_the_largest_size() {
    let rig = Rig::new(Medium::Memory);
    let (calls, handle, last) = (&rig.calls, rig.open("f"), MAX_FILE_BYTES - 1);
    assert_eq!(calls.write(&ROOT, handle, Some(last), b"ab"), Ok(1));
    assert_eq!(calls.write(&ROOT, handle, Some(MAX_FILE_BYTES), b"b"), Err(Errno::FBIG));
    assert_eq!(calls.write(&ROOT, handle, Some(1 << 40), b"c"), Ok(1));
    assert_eq!(calls.opened(handle).unwrap().status.stored_bytes, 8192);
    assert_eq!(calls.seek(handle, Seek::Data, 5), Ok(1 << 40));
    assert_eq!(calls.seek(handle, Seek::Hole, 1 << 40), Ok((1 << 40) + 4096));
    assert_eq!(calls.seek(handle, Seek::Data, 1 << 41), Ok(last & !4095));
    assert_eq!(calls.seek(handle, Seek::Hole, last as i64), Ok(MAX_FILE_BYTES));
    assert_eq!(calls.allocate(&ROOT, handle, Allocate::Extend, 0, 1 << 50), Err(Errno::NOSPC));
    assert!(rig.volume.read("f").unwrap_err().to_string().contains("too large"));
    rig.check();
    calls.allocate(&ROOT, handle, Allocate::PunchHole, 0, MAX_FILE_BYTES - 4095).unwrap();
    assert_eq!(rig.taken().1, 1);
}

#[test]
fn a_file_longer_than_any_batch_is_written_read_and_cut() {
    let rig = Rig::new(Medium::Memory);
    let bytes = Vec::from_iter((0..3u32 << 20).flat_map(u32::to_le_bytes));
    rig.volume.write("f", &bytes).unwrap();
    assert!(rig.volume.read("f").unwrap() == bytes);
    let file = rig.volume.open_file("f").unwrap();
    assert!(file.map().unwrap().runs().count() < 4);
    file.set_len(5).unwrap();
    assert_eq!((rig.volume.read("f").unwrap(), rig.taken().1), (bytes[..5].into(), 1));
    rig.check();
}

#[test]
fn what_is_cut_from_a_mapped_file_does_not_come_back_when_another_extends_it() {
    let rig = Rig::new(Medium::Memory);
    let file = rig.volume.create_file("f").unwrap();
    // Several batches' worth.
    let (size_bytes, zeros) = (16 << 20, vec![0; 16 << 20]);
    for _ in 0..scaled(3) {
        file.write_at(0, &vec![1; size_bytes]).unwrap();
        let _mapping = file.map().unwrap();
        std::thread::scope(|scope| {
            let cutter = scope.spawn(|| file.set_len(0).unwrap());
            while file.metadata().unwrap().size_bytes != 0 && !cutter.is_finished() {}
            file.set_len(size_bytes as u64).unwrap();
        });
        assert!(rig.volume.read("f").unwrap() == zeros);
    }
}
