//! Honest clients side by side.

use super::PROTOCOLS;
use crate::rig::{MEDIA, Served, Tellers, eventually, scaled};
use perdure::Medium;

const BANK: &[&str] = &["found-bank", "grant tellers /bank rw", "grant auditors /bank r"];

#[test]
fn readers_and_snapshots_see_only_whole_commits_while_writers_work_and_die() {
    for medium in MEDIA {
        let served = Served::new(medium, BANK);
        let mut auditor = served.client("auditors");
        auditor.ask("start-auditor");
        auditor.ask("start-snapshot-auditor");
        let mut tellers = Tellers::start(&served, 3, |_| served.client("tellers"));
        (0..scaled(30)).for_each(|_| tellers.kill_at_random());
        auditor.makes_progress();
        tellers.kill_and_audit(|| served.client("auditors"));
        auditor.ask("stop");
        served.check();
    }
}

#[test]
fn once_an_object_is_mapped_the_daemon_is_not_asked() {
    for medium in PROTOCOLS {
        let served =
            Served::new(medium, &["set /n 1", "grant readers /n r", "grant writers /n rw"]);
        let (mut reader, mut writer) = (served.client("readers"), served.client("writers"));
        assert_eq!(reader.ask("get /n"), "1");
        // The reader has yet to hear of this writer.
        writer.ask("set /n 2");
        served.daemon(|daemon| daemon.suspend());
        assert_eq!(reader.ask("get /n"), "2");
        if medium == Medium::Memory {
            writer.ask("count-up /n 100");
            assert_eq!(reader.ask("get /n"), "102");
        }
    }
}

#[test]
fn a_reader_that_slept_through_many_writers_still_waits_for_the_last() {
    let served = Served::new(Medium::Memory, &["set /n 0", "grant readers /n r"]);
    let mut reader = served.visitor("readers");
    reader.ask("timeout-ms 50");
    reader.ask("open");
    assert_eq!(reader.ask("get /n"), "0");
    (0..60).for_each(|_| drop(served.owner().ask("count-up /n 1")));
    let mut writer = served.owner();
    writer.ask("hold-writing /n 1000");
    reader.refuses("get /n", &["Timeout", "is writing"]);
    writer.ask("end");
    assert_eq!(reader.ask("get /n"), "1000");
}

#[test]
fn the_directory_of_a_served_store_leads_to_its_daemon() {
    let served = Served::new(Medium::Disk, &["set /n 1", "grant readers /n r"]);
    let mut reader = served.client("readers");
    assert_eq!(reader.ask("get /n"), "1");
    served.run(&["set /n 2", "revoke readers /n"]);
    reader.refuses("get /n", super::DENIED);
    let mut second = served.start(&[]);
    second.refuses("serve 100 100", &["another daemon serves it"]);

    served.stop_daemon();
    let _embedded = served.open();
    served.start(&[]).refuses("serve 100 100", &["has its directory open"]);
}

#[test]
fn a_forked_child_has_sessions_of_its_own() {
    for medium in PROTOCOLS {
        let served = Served::new(medium, &["set /n 1", "grant writers /n rw"]);
        let mut writer = served.client("writers");
        writer.ask("set /n 2");
        assert_eq!(writer.ask("fork"), "child");
        writer.ask("hold-writing /n 3");
        writer.ask("exit");
        assert_eq!(writer.ask("get /n"), "2");
    }
}

#[test]
fn what_dead_clients_left_is_freed() {
    for medium in PROTOCOLS {
        let served = Served::new(medium, &["set /own/kept 1", "grant writers /own rw"]);
        let mut writer = served.client("writers");
        writer.ask("set-mortal /own/mortal /own/tied");
        writer.ask("load /own/list 1000");
        writer.ask("remove /own/list");
        assert_eq!(served.owner().ask("gc"), "1");
        assert_eq!(served.client("writers").ask("get /own/mortal"), "1");
        writer.ask("hold-writing /own/unborn 1");
        writer.kill();
        let is_tidy = || served.files("drafts").is_empty() && served.files("volatile").is_empty();
        eventually("the daemon has swept", is_tidy);
        served.check();
    }
}
