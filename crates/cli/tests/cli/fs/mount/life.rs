//! How a mount starts and ends.

use crate::fs::mounted::{Mounted, is_mount_point};
use crate::fs::{VOLUME, with_volume};
use crate::support::{PROGRAM, Place, run, wait_until};
use std::{fs, process::Command};

fn has_unsynced(place: &Place) -> bool {
    perdure::native::volume(&place.open(), VOLUME).unwrap().has_unsynced()
}

#[test]
#[ignore = "needs root and FUSE"]
fn each_way_of_ending_syncs_and_leaves_the_directory_empty() {
    let place = with_volume(Place::on_disk());
    for (earlier, way) in ["INT", "TERM", "umount"].into_iter().enumerate() {
        let mounted = Mounted::start(&place, "m");
        assert_eq!(fs::read_dir(&mounted.dir).unwrap().count(), earlier);
        fs::write(mounted.dir.join(way), way).unwrap();
        match way {
            // Another test's child holds our descriptors until its exec.
            "umount" => {
                wait_until(|| run(Command::new(way).arg(&mounted.dir), b"").code == Some(0))
            }
            _ => mounted.signal(way),
        }
        assert_eq!(mounted.wait(), (Some(0), String::new()), "{way}");
        assert_eq!(fs::read_dir(&mounted.dir).unwrap().count(), 0);
        assert!(!has_unsynced(&place), "{way}");
    }
    place.ok(&["check"]);
}

#[test]
#[ignore = "needs root and FUSE"]
fn changes_are_synced_on_request_and_unasked() {
    let place = with_volume(Place::on_disk());
    let mounted = Mounted::start(&place, "m");
    let volume = perdure::native::volume(&place.open(), VOLUME).unwrap();
    let actor = mounted.actor();
    for line in [
        "f = os.open('a', O_CREAT | O_WRONLY); fsync(f)",
        "write(os.open('b', O_CREAT | O_WRONLY | O_DSYNC), b'x')",
        "mkdir('c'); fsync(os.open('.', O_RDONLY))",
    ] {
        actor.does(line);
        assert!(!volume.has_unsynced(), "{line}");
    }
    // The timer may come between the change and the look.
    wait_until(|| actor.ask("utime('a')").is_empty() && volume.has_unsynced());
    wait_until(|| !volume.has_unsynced());
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_signal_ends_a_mount_that_is_in_use() {
    let place = with_volume(Place::in_memory());
    let mounted = Mounted::start(&place, "m");
    place.fails(
        &["fs", "mount", crate::fs::VOLUME, mounted.dir.to_str().unwrap()],
        "mounted there already",
    );
    let actor = mounted.actor();
    actor.does("f = os.open('a', O_CREAT | O_RDWR); write(f, b'kept')");
    mounted.signal("TERM");
    let (code, said) = mounted.wait();
    assert!(code == Some(0) && said.contains("was in use"), "{said}");
    assert!(!is_mount_point(&mounted.dir));
    actor.sees("write(f, b'late')", "ENOTCONN");
    Mounted::start(&place, "n").actor().sees("get('a')", "kept");
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_killed_mount_loses_nothing_and_holds_no_lock() {
    let place = with_volume(Place::on_disk());
    let mounted = Mounted::start(&place, "m");
    let actor = mounted.actor();
    actor.does(
        "put('a', 'kept'); f = os.open('a', O_RDWR); flock(f, LOCK_EX); lock(f, F_SETLKW, F_WRLCK)",
    );
    mounted.signal("KILL");
    mounted.wait();
    place.fails(&["fs", "mount", VOLUME, "m"], "fusermount3 -u m");
    let line = "f = os.open('a', O_RDWR); flock(f, LOCK_EX); lock(f, F_SETLKW, F_WRLCK); get('a')";
    Mounted::start(&place, "n").actor().sees(line, "kept");
    place.ok(&["check"]);
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_system_without_fuse_is_told_so() {
    let place = with_volume(Place::on_disk());
    let script = format!("mkdir m; mount -t tmpfs none /dev; exec {PROGRAM} fs mount {VOLUME} m");
    let ran = run(place.program("unshare").args(["--mount", "sh", "-ec", &script]), b"");
    assert!(ran.code == Some(1) && ran.err.contains("FUSE is missing"), "{ran:?}");
}
