//! Volumes whose lines have been altered.

use super::{ROOT, Rig};
use crate::common::scaled;
use fastrand::Rng;
use perdure::{Medium, inspect::ProblemKind};
use perdure_fs::{Allocate, Place, Rename, Seek, SetAttribute, mode, open};
use std::os::unix::fs::FileExt;

fn furnish(rig: &Rig) {
    rig.volume.create_dir("d").unwrap();
    rig.volume.create_dir("d/e").unwrap();
    (0..12).for_each(|number| rig.volume.write(format!("d/{number:0>70}"), b"x").unwrap());
    rig.volume.write("f", &[1; 80_000]).unwrap();
    rig.volume.symlink("d/e/../".repeat(20) + "e", "s").unwrap();
    rig.calls.link(&ROOT, rig.at("f"), rig.at("d/e/g")).unwrap();
    rig.calls
        .set_attribute(&ROOT, rig.at("f"), b"user.a", &[2; 100], SetAttribute::Create)
        .unwrap();
}

/// Any of these may fail, but must end.
fn use_all(calls: &perdure_fs::Volume) {
    let at =
        |path: &'static str| Place { start: calls.root(), path: path.as_bytes(), follows: true };
    for path in ["f", "d", "d/e", "d/e/g", "s"] {
        let _ = (
            calls.resolve(&ROOT, at(path)),
            calls.attributes(&ROOT, at(path)),
            calls.read_link(&ROOT, at(path)),
        );
        let _ = calls.status(&ROOT, at(path)).and_then(|it| calls.list(it.node, 0, |_| true));
        if let Ok(perdure_fs::Opened { handle, .. }) =
            calls.open(&ROOT, at(path), open::READ_WRITE, 0)
        {
            let _ = (calls.read(handle, None, &mut [0; 90_000]), calls.seek(handle, Seek::Hole, 0));
            let _ = (
                calls.write(&ROOT, handle, Some(70_000), &[3; 30_000]),
                calls.seek(handle, Seek::Data, 9),
            );
            let _ = calls.map(handle, 0, 1 << 17, true).and_then(|it| calls.close(it.handle));
            let _ = calls.allocate(&ROOT, handle, Allocate::PunchHole, 100, 9000);
            let _ = (calls.set_size(&ROOT, handle, 5000), calls.close(handle));
        }
    }
    let _ = calls.make(&ROOT, at("d/new"), mode::DIRECTORY | 0o755, 0);
    let _ = calls.rename(&ROOT, at("d/new"), at("d/e/new"), Rename::Replace);
    let _ = ["f", "d/e/g", "s"].map(|path| calls.unlink(&ROOT, at(path)));
    let _ = (calls.remove_directory(&ROOT, at("d/e/new")), calls.usage());
}

#[test]
fn altered_lines_give_errors_and_check_sees_most() {
    let (rig, mut random) = (Rig::new(Medium::Memory), Rng::with_seed(1));
    furnish(&rig);
    let Rig { volume, calls, store, scratch } = rig;
    let path = scratch.path().join(format!("objects/{}", calls.parts().lines));
    let companion = scratch.path().join(format!("volatile/{}.shared", calls.parts().head));
    drop((volume, calls));
    let (sound, file) =
        (std::fs::read(&path).unwrap(), std::fs::File::options().write(true).open(&path).unwrap());
    let start = sound.len() - (32 << 10);
    let words =
        Vec::from_iter((start..sound.len()).step_by(4).filter(|at| sound[*at..][..4] != [0; 4]));
    let (rounds, mut found) = (scaled(600), 0);
    for _ in 0..rounds {
        std::fs::write(&companion, b"").unwrap();
        file.set_len(sound.len() as u64).unwrap();
        file.write_all_at(&sound, 0).unwrap();
        for _ in 0..random.usize(1..4) {
            let [at, other] = [(); 2].map(|()| words[random.usize(..words.len())]);
            let word = |at: usize| u32::from_le_bytes(sound[at..][..4].try_into().unwrap());
            let (own_line, flipped) = ((at - start) as u32 / 64, word(at) ^ 1 << random.u8(..32));
            let new =
                random.choice([0, u32::MAX, word(other), flipped, own_line, own_line | 1 << 31]);
            file.write_all_at(&new.unwrap().to_le_bytes(), at as u64).unwrap();
        }
        let problems = store.check().unwrap().problems;
        assert!(
            problems.iter().all(|it| it.kind == ProblemKind::Damaged && it.names == ["/v"]),
            "{problems:?}"
        );
        found += problems.len();
        assert_eq!(store.pack("/v", std::io::sink()).is_ok(), problems.is_empty());
        use_all(&perdure::native::volume(&store, "/v").unwrap());
        // What passes the check stays sound in use.
        assert!(!problems.is_empty() || store.check().unwrap().problems.is_empty());
    }
    assert!(found > rounds * 2 / 3, "only {found} of {rounds} were seen");
}

#[test]
fn files_that_were_cut_short_are_damage() {
    for (part, length) in [(0, 8192), (0, 8200), (0, 100_000), (1, 20_000), (1, 4096)] {
        let rig = Rig::new(Medium::Memory);
        furnish(&rig);
        let Rig { volume, calls, store, scratch } = rig;
        let id = [calls.parts().lines, calls.parts().blocks][part];
        drop((volume, calls));
        let file =
            std::fs::File::options().write(true).open(scratch.path().join(format!("objects/{id}")));
        file.unwrap().set_len(length).unwrap();
        assert_eq!(store.check().unwrap().problems[0].kind, ProblemKind::Damaged);
        let read = perdure::fs::Volume::open(&store, "/v").and_then(|volume| volume.read("f"));
        assert!(read.is_err());
    }
}
