//! Processes that are killed or stopped.

use crate::rig::{MEDIA, Site, Tellers, Worker, scaled};
use std::fs;

#[test]
fn four_tellers_killed_at_random_lose_nothing() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["found-bank"]);
        let mut tellers = Tellers::start(&site, 4, |_| site.open());
        // With no auditor, killing every teller leaves recovery to the next that opens the store.
        for is_audited in [false, true] {
            let mut auditor = is_audited.then(|| site.open());
            auditor.iter_mut().for_each(|auditor| drop(auditor.ask("start-auditor")));
            for _ in 0..scaled(6) {
                (0..8).for_each(|_| tellers.kill_at_random());
                tellers.all_make_progress();
                auditor.iter_mut().for_each(Worker::makes_progress);
            }
        }
        tellers.kill_and_audit(|| site.open());
        site.check();
    }
}

#[test]
fn those_who_wait_for_a_killed_holder_get_its_locks_and_none_of_its_changes() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["set /value 1"]);
        let (mut writer, mut reader, mut waiter) = (site.open(), site.open(), site.open());
        writer.ask("hold-writing /value 2");
        waiter.send("get /value");
        writer.kill();
        assert_eq!(waiter.receive().unwrap(), "1");

        reader.ask("hold-reading /value");
        waiter.send("set /value 3");
        reader.kill();
        waiter.receive().unwrap();
        assert_eq!(site.open().ask("get /value"), "3");

        let mut creator = site.open();
        creator.ask("hold-writing /unborn 4");
        creator.kill();
        assert_eq!(waiter.ask("exists /unborn"), "false");
        site.run(&["set /value 5"]);
        assert!(site.files("drafts").is_empty(), "the next writer sweeps what was left");
        site.check();
    }
}

#[test]
fn a_stopped_holder_is_named_holds_up_nothing_else_and_finishes_later() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["set /held 1", "set /free 1"]);
        let mut holder = site.open();
        for (hold, blocked, doing) in [
            ("hold-reading /held", "set /held 9", "reading"),
            ("hold-writing /held 2", "get /held", "writing"),
        ] {
            holder.ask(hold);
            holder.suspend();
            let mut other = site.start(&[]);
            other.ask("timeout-ms 100");
            other.ask("open");
            other.refuses(blocked, &["Timeout", &format!("process {} is {doing}", holder.id())]);
            other.ask("count-up /free 1");
            holder.resume();
            holder.ask("end");
        }
        let mut after = site.open();
        assert_eq!([after.ask("get /held"), after.ask("get /free")], ["2", "3"]);
        site.check();
    }
}

#[test]
fn thousands_of_readers_die_without_closing() {
    for medium in MEDIA {
        let site = Site::new(medium);
        let mut writer = site.open();
        writer.ask("set /value 0");
        let mut read_and_die = |at_once: usize| {
            let mut readers: Vec<_> = (0..at_once).map(|_| site.open()).collect();
            readers.iter_mut().for_each(|reader| drop(reader.ask("hold-reading /value")));
            drop(readers);
            writer.ask("count-up /value 1");
            fs::metadata(site.store().join("control")).unwrap().len()
        };
        let control_bytes = read_and_die(300);
        for _ in 0..scaled(85) {
            assert_eq!(read_and_die(20), control_bytes, "the places of the dead are used again");
        }
        assert_eq!(site.open().number::<usize>("get /value"), scaled(85) + 1);
        site.check();
    }
}

#[test]
fn objects_tied_to_a_process_go_when_it_exits_or_is_killed() {
    for medium in MEDIA {
        for is_killed in [false, true] {
            let site = Site::new(medium);
            let (mut owner, mut user) = (site.open(), site.open());
            owner.ask("set-mortal /mortal /tied");
            owner.ask("set-volatile /volatile");
            let ids = ["/mortal", "/tied"].map(|name| user.ask(&format!("id {name}")));
            ids.iter().for_each(|id| drop(user.ask(&format!("count-up id:{id} 1"))));
            site.run(&["count-up /mortal 1"]);
            assert_eq!([owner.ask("get /mortal"), owner.ask("get /tied")], ["3", "2"]);
            assert_eq!(site.files("volatile").len(), 3);

            if is_killed {
                owner.kill()
            } else {
                owner.finish()
            }
            for (name, id) in ["/mortal", "/tied"].iter().zip(ids) {
                user.refuses(&format!("get id:{id}"), &["NotFound", "lifetime ended"]);
                assert_eq!(user.ask(&format!("exists {name}")), "false");
            }
            site.run(&["set /mortal 7"]);
            assert_eq!([user.ask("get /mortal"), user.ask("get /volatile")], ["7", "1"]);
            assert_eq!(site.files("volatile").len(), 1, "the next writer sweeps their files");
            site.check();
        }
    }
}
