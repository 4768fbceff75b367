//! File-system volumes whose users are killed, starved and confined.

use crate::rig::{MEDIA, Mount, Served, Site, Worker, scaled};
use perdure::Medium;
use std::time::Duration;

fn filer(site: &Site, number: usize) -> Worker {
    let mut worker = site.open();
    worker.ask(&format!("volume start-filer {number}"));
    worker.makes_progress();
    worker
}

#[test]
fn filers_killed_at_random_leave_a_sound_volume_to_those_that_run_on() {
    let mut random = fastrand::Rng::with_seed(9);
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["volume create"]);
        let (mut survivor, mut auditor, mut records) = (filer(&site, 2), site.open(), 0);
        let mut victims = [0, 1].map(|number| filer(&site, number));
        for _ in 0..scaled(4) {
            for number in [0, 1].repeat(8) {
                std::thread::sleep(Duration::from_micros(random.u64(..2000)));
                victims[number].kill();
                victims[number] = filer(&site, number);
            }
            survivor.makes_progress();
            assert_eq!(auditor.ask("check"), "[]");
            let before = std::mem::replace(&mut records, auditor.number::<u64>("volume audit"));
            assert!(records > before);
        }
        victims.iter_mut().chain([&mut survivor]).for_each(Worker::kill);
        site.check();
        assert!(auditor.number::<u64>("volume audit") >= records);
        auditor.ask("volume empty");
        assert_eq!(auditor.ask("volume blocks"), "0", "what the dead had open is freed");
    }
}

fn fills_up(medium: Medium) {
    // Out of blocks, and out of lines.
    for file_bytes in [30_000, 0] {
        let site = Site::with_size(medium, 12);
        site.run(&["volume create", "volume write kept 5000"]);
        let mut worker = site.open();
        for _ in 0..2 {
            worker.refuses(&format!("volume fill {file_bytes}"), &["NoSpace", "no space is left"]);
            assert_eq!(worker.ask("volume size kept"), "5000");
            assert_eq!(worker.ask("check"), "[]");
            worker.ask("volume empty");
            worker.ask("volume write kept 5000");
        }
    }
}

#[test]
fn a_volume_that_fills_memory_says_so_and_can_be_emptied() {
    fills_up(Medium::Memory);
}

#[test]
#[ignore = "needs root"]
fn a_volume_that_fills_a_disk_says_so_and_can_be_emptied() {
    fills_up(Medium::Disk);
}

#[test]
fn a_limit_on_address_space_still_leaves_a_volume_room() {
    let site = Site::new(Medium::Disk);
    let mut worker = site.start(&["sh", "-c", "ulimit -v 3000000 && exec \"$@\"", "sh"]).opened();
    worker.ask("volume create");
    worker.ask("volume write f 3000000");
    assert_eq!(worker.ask("volume size f"), "3000000");
}

#[test]
fn a_daemon_keeps_a_volume_whole_and_lends_it_to_nobody() {
    let served = Served::prepare(Medium::Disk);
    served.run(&["volume create", "volume write f 50000"]);
    let (mut user, mut daemon) = (filer(&served, 0), served.start(&[]));
    user.ask("close");
    daemon.send("serve 1000 10");
    assert_ne!(daemon.wait_for_end(), "exit 0");
    drop(user);
    let served = served.with(&["grant reader /v r"]);
    let (mut owner, mut reader) = (served.owner(), served.client("reader"));
    reader.refuses("volume size f", &["PermissionDenied", "mount"]);
    assert_eq!(owner.ask("check"), "[]");
    // This gives each object a new file.
    owner.ask("revoke reader /v");
    assert_eq!(owner.ask("check"), "[]");
    drop((owner, reader));
    served.stop_daemon();
    assert_eq!(served.open().ask("volume size f"), "50000");
}

#[test]
fn a_user_who_may_only_read_checks_a_volume_that_nobody_is_using() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["volume create"]);
        let (mut user, mount) = (filer(&site, 0), Mount::read_only(site.directory()));
        let mut reader = site.start_in(&mount.path, &[]).opened();
        reader.refuses("volume size journal", &["PermissionDenied", "mount"]);
        assert!(reader.ask("check").contains("the volume is in use"));
        user.ask("stop");
        user.kill();
        assert_eq!(reader.ask("check"), "[]");
    }
}
