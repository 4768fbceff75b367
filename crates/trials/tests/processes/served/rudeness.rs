//! Clients that hold on, talk nonsense, or take more than their share.

use super::{PROTOCOLS, READ, forgery};
use crate::rig::{Served, eventually, require_root, scaled};
use perdure::Medium;

const COUNTERS: &[&str] =
    &["set /d/n 1", "set /d/m 1", "grant readers /d r", "grant writers /d rw"];

#[test]
fn a_reader_cannot_block_writers_for_ever() {
    for medium in PROTOCOLS {
        let served = Served::impatient(medium, COUNTERS);
        let ((n, at), mut writer) = (served.place_of("/d/n"), served.client("writers"));
        writer.ask("set /d/n 2");
        for (value, flag, feigns) in [(3, READ, false), (4, READ, true), (5, u8::MAX, false)] {
            let mut raw = served.raw("readers");
            eventually("an evicted reader is let back", || {
                raw.attempt(&format!("raw join {n} 0 r")).is_ok()
            });
            raw.ask("raw lock-file");
            raw.ask(&format!("raw flag 0 {flag}"));
            if feigns {
                raw.ask("raw feign-deadlock");
            }
            writer.ask(&format!("set /d/n {value}"));
            assert_eq!(raw.number::<u32>(&format!("raw load {at}")), value - 1);
            assert_eq!(served.owner().number::<u32>("get /d/n"), value);
        }
        served.check();
    }
}

#[test]
fn an_evicted_reader_keeps_what_it_has_and_gets_no_more() {
    for medium in PROTOCOLS {
        let served = Served::impatient(medium, COUNTERS);
        let (mut slow, mut greedy) = (served.client("readers"), served.client("readers"));
        assert_eq!(greedy.ask("get /d/m"), "1");
        slow.ask("hold-reading /d/n");
        greedy.ask("hold-reading-then /d/n /d/m");
        let mut writer = served.client("writers");
        writer.ask("set /d/n 2");
        writer.ask("set /d/m 2");
        assert_eq!(slow.ask("end"), "1");
        greedy.refuses("end", &["Expired", "snapshot"]);
        assert_eq!([slow.ask("get /d/n"), greedy.ask("get /d/m")], ["2", "2"]);
    }
}

#[test]
fn noise_leaves_the_daemon_serving_others() {
    for medium in PROTOCOLS {
        let served = Served::new(medium, COUNTERS);
        for context in ["readers", "writers"] {
            served.visitor(context).ask(&format!("raw babble {context} {}", scaled(1500)));
        }
        served.client("writers").ask("count-up /d/n 1");
        assert_eq!(served.client("readers").ask("get /d/n"), "2");
        served.stop_daemon();
        served.check();
    }
}

#[test]
fn a_client_that_cuts_its_objects_short_hurts_only_those() {
    for medium in PROTOCOLS {
        let served = Served::new(
            medium,
            &["set /own/n 1", "set /n 1", "grant vandals /own rw", "grant readers /n r"],
        );
        let [(n, at), (own, _)] = ["/own/n", "/own"].map(|name| served.place_of(name));
        let mut vandal = served.raw("vandals");
        for (seat, object) in [&n, &own].into_iter().enumerate() {
            vandal.ask(&format!("raw join {object} {seat} rw"));
            vandal.ask("raw truncate");
        }
        vandal.ask(&format!("raw {} {n} {at} 2", forgery(medium)));
        for _ in 0..2 {
            assert_eq!(served.client("readers").ask("get /n"), "1");
            served.owner().refuses(&format!("get id:{n}"), &["Damaged"]);
            served.kill_daemon();
            served.start_daemon();
        }
        served.run(&["revoke vandals /own", "set /n 2"]);
    }
}

#[test]
fn a_thousand_idle_connections_leave_the_daemon_serving_others() {
    let served = Served::new(Medium::Memory, COUNTERS);
    let mut idlers = [(); 4].map(|()| served.visitor("readers"));
    for (idler, request) in idlers.iter_mut().zip(["idle", "idle-sessions readers"].repeat(2)) {
        idler.ask(&format!("raw {request} 250"));
    }
    served.client("writers").ask("set /d/n 2");
    assert_eq!(served.owner().ask("get /d/n"), "2");
    served.stop_daemon();
}

#[test]
#[ignore = "needs root"]
fn one_user_can_hold_only_so_much() {
    require_root("run clients as other users");
    let mut served = Served::prepare(Medium::Memory);
    served.connections = 8;
    let served = served.with(&["set /n 1", "grant greedy / rw", "grant modest /n r"]);
    served.client("greedy").refuses("make-chain 1100", &["TooLarge", "objects open"]);
    let mut pinners = Vec::from_iter((0..5).map(|_| served.raw("greedy")));
    pinners[..4].iter_mut().for_each(|pinner| drop(pinner.ask("raw pin")));
    pinners[4].refuses("raw pin", &["TooLarge", "snapshots"]);
    pinners[4].refuses("raw idle-sessions greedy 8", &["TooLarge", "connections"]);
    let mut modest = served.client("modest");
    modest.ask("hold-snapshot-of /n");
    assert_eq!(modest.ask("end"), "1");
}
