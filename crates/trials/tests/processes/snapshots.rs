//! Snapshots held by one process while others commit.

use crate::rig::{MEDIA, Site, Tellers, eventually, scaled};
use perdure::{Store, UnpackOptions};

#[test]
fn the_sum_never_varies_while_three_tellers_commit_and_are_killed() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["found-bank"]);
        let hire = |teller| {
            let mut worker = site.open();
            if teller == 0 {
                worker.ask("defer");
            }
            worker
        };
        let (mut tellers, mut auditor) = (Tellers::start(&site, 3, hire), site.open());
        auditor.ask("start-snapshot-auditor");
        for _ in 0..scaled(4) {
            tellers.all_make_progress();
            auditor.makes_progress();
            (0..4).for_each(|_| tellers.kill_at_random());
        }
        auditor.ask("stop");
        tellers.kill_and_audit(|| site.open());
        site.check();
    }
}

#[test]
fn no_commit_waits_for_a_stopped_reader_who_then_reads_the_past() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["found-bank", "transfer 0", "transfer 2"]);
        let mut reader = site.open();
        reader.ask("hold-snapshot");
        reader.suspend();
        let mut tellers = Tellers::start(&site, 3, |_| site.open());
        (0..3).for_each(|_| tellers.all_make_progress());
        reader.resume();
        assert_eq!(reader.ask("end"), "1 0 1 0");
        tellers.kill_and_audit(|| site.open());
    }
}

#[test]
fn a_dead_readers_pin_is_released_and_its_space_returned() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["found-bank", "set /untouched 1"]);
        let (mut reader, mut writer) = (site.open(), site.open());
        reader.ask("hold-snapshot");
        writer.ask("transfer 0");
        assert_eq!(writer.ask("snapshots"), "1");
        assert!(!site.files("snapshots").is_empty());
        reader.kill();
        let mut count = 0;
        eventually("a writer notices the death", || {
            count += 1;
            writer.ask(&format!("set /new-{count} 1"));
            site.files("snapshots").is_empty()
        });
        assert_eq!(writer.ask("snapshots"), "0");
    }
}

#[test]
fn a_pack_taken_among_transfers_unpacks_elsewhere_to_the_right_balances() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["found-bank"]);
        let mut tellers = Tellers::start(&site, 3, |_| site.open());
        let store = Store::open(site.store()).unwrap();
        for _ in 0..scaled(3) {
            tellers.all_make_progress();
            let (mut pack, elsewhere) = (Vec::new(), Site::new(medium));
            store.pack("/", &mut pack).unwrap();
            let restored = Store::open(elsewhere.store()).unwrap();
            restored.unpack(&pack[..], "/", UnpackOptions::new()).unwrap();
            assert_ne!(elsewhere.open().ask("audit"), "0 0 0 0");
            elsewhere.check();
        }
        tellers.kill_and_audit(|| site.open());
    }
}
