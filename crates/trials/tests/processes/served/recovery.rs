//! Writers and daemons that die.

use super::PROTOCOLS;
use crate::rig::{MEDIA, Served, Tellers, scaled};
use std::time::Duration;

const COUNTERS: &[&str] =
    &["set /d/n 1", "set /d/m 1", "grant readers /d r", "grant writers /d rw"];

#[test]
fn a_read_only_client_sees_the_last_commit_of_a_killed_writer() {
    for medium in MEDIA {
        let served = Served::new(medium, COUNTERS);
        let mut reader = served.client("readers");
        for (value, kills_daemon) in [("2", false), ("3", true)] {
            let mut writer = served.client("writers");
            writer.ask(&format!("set /d/n {value}"));
            assert_eq!(reader.ask("get /d/n"), value);
            writer.ask("hold-writing /d/n 666");
            if kills_daemon {
                served.kill_daemon();
            }
            writer.kill();
            reader.send("get /d/n");
            if kills_daemon {
                served.start_daemon();
            }
            assert_eq!(reader.receive().unwrap(), value);
            assert_eq!(served.client("readers").ask("get /d/n"), value);
        }
        let mut writer = served.client("writers");
        writer.ask("hold-writing /d/n 666");
        served.kill_daemon();
        writer.kill();
        assert_eq!(served.open().ask("get /d/n"), "3", "with no daemon");
        served.check();
    }
}

fn restart(served: &Served, rng: &mut fastrand::Rng) {
    std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
    if rng.u8(..4) == 0 {
        served.stop_daemon()
    } else {
        served.kill_daemon()
    }
    served.start_daemon();
}

#[test]
fn clients_ride_out_restarts_and_each_commit_counts_once() {
    for medium in MEDIA {
        let (served, mut rng) = (Served::new(medium, COUNTERS), fastrand::Rng::with_seed(7));
        let mut writers = [served.client("writers"), served.client("writers")];
        let rounds = scaled(12);
        for _ in 0..rounds {
            writers[0].send("count-up /d/n 100");
            writers[1].send("count-up-renaming /d/n 100");
            restart(&served, &mut rng);
            writers.iter_mut().for_each(|writer| drop(writer.receive().unwrap()));
        }
        assert_eq!(served.client("readers").number::<usize>("get /d/n"), 1 + 200 * rounds);
        served.check();
    }
}

#[test]
fn tellers_and_the_daemon_die_at_random() {
    for medium in MEDIA {
        let served = Served::new(
            medium,
            &["found-bank", "grant tellers /bank rw", "grant auditors /bank r"],
        );
        let (mut auditor, mut rng) = (served.client("auditors"), fastrand::Rng::with_seed(8));
        auditor.ask("start-auditor");
        let mut tellers = Tellers::start(&served, 2, |_| served.client("tellers"));
        for _ in 0..scaled(10) {
            restart(&served, &mut rng);
            tellers.kill_at_random();
        }
        auditor.makes_progress();
        tellers.kill_and_audit(|| served.client("auditors"));
        served.check();
    }
}

#[test]
fn a_read_goes_on_across_a_restart_with_its_locks() {
    for medium in PROTOCOLS {
        let served = Served::new(medium, COUNTERS);
        let (mut reader, mut writer) = (served.client("readers"), served.client("writers"));
        reader.ask("hold-reading-then /d/n /d/m");
        served.kill_daemon();
        served.start_daemon();
        writer.send("set /d/n 2");
        assert_eq!(served.client("readers").ask("get /d/m"), "1");
        assert_eq!(reader.ask("end"), "1 1");
        writer.receive().unwrap();
        assert_eq!(reader.ask("get /d/n"), "2");
    }
}

#[test]
fn a_daemon_that_waits_for_an_old_reader_stops_and_leaves_it_its_locks() {
    for medium in PROTOCOLS {
        let served = Served::new(medium, COUNTERS);
        let mut reader = served.client("readers");
        reader.ask("hold-reading-then /d/n /d/m");
        served.kill_daemon();
        served.start_daemon();
        assert_eq!(served.client("readers").ask("get /d/m"), "1");
        served.stop_daemon();
        served.start_daemon();
        assert_eq!(reader.ask("end"), "1 1");
        served.client("writers").ask("set /d/n 2");
        assert_eq!(reader.ask("get /d/n"), "2");
    }
}

#[test]
fn whoever_takes_over_does_not_wait_for_ever_for_the_old_clients() {
    for medium in MEDIA {
        let served = Served::impatient(medium, COUNTERS);
        let (mut reader, mut writer) = (served.client("readers"), served.client("writers"));
        reader.ask("hold-reading /d/m");
        writer.ask("hold-adding /d/n");
        served.kill_daemon();
        served.start_daemon();
        let mut owner = served.owner();
        assert_eq!(owner.ask("get /d/n"), "1");
        owner.ask("set /d/n 10");
        owner.ask("set /d/m 10");
        assert_eq!(reader.ask("end"), "1", "what it has locked stays still");
        assert_eq!(writer.ask("end"), "again");
        assert_eq!([reader.ask("get /d/n"), reader.ask("get /d/m")], ["11", "10"]);
        served.check();
    }
}

#[test]
fn a_clean_stop_leaves_no_socket_and_nothing_to_recover() {
    for medium in PROTOCOLS {
        let served = Served::new(medium, COUNTERS);
        let mut writer = served.client("writers");
        writer.ask("set /d/n 2");
        served.stop_daemon();
        for left in ["socket", "store/socket", "store/clients/board"] {
            assert!(!served.directory().join(left).exists(), "{left}");
        }
        served.run(&["set /d/n 3"]);
        served.start_daemon();
        writer.ask("count-up /d/n 1");
        assert_eq!(writer.ask("get /d/n"), "4");
    }
}
