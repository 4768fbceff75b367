//! Making a store, in a race or while dying.

use crate::rig::{MEDIA, Site, Trace, Worker, scaled};

#[test]
fn processes_that_create_one_store_at_once_all_get_the_same() {
    for medium in MEDIA {
        for round in 0..scaled(20) {
            let site = Site::new(medium);
            let mut rivals: Vec<_> = (0..2 + round % 3).map(|_| site.start(&[])).collect();
            rivals.iter_mut().for_each(|rival| drop(rival.ask("pid")));
            for (at, rival) in rivals.iter_mut().enumerate() {
                rival.send(&format!("open\nset /{at} {at}"));
            }
            for rival in &mut rivals {
                rival.receive().and_then(|_| rival.receive()).unwrap();
            }
            for at in 0..rivals.len() {
                let sees_it =
                    |rival: &mut Worker| rival.number::<usize>(&format!("get /{at}")) == at;
                assert!(rivals.iter_mut().all(sees_it));
            }
            assert_eq!(site.files("objects").len(), 1 + rivals.len());
            site.check();
        }
    }
}

#[test]
fn the_creator_dies_at_each_of_its_system_calls() {
    const SCRIPT: [&str; 3] = ["open", "set /first 1", "close"];
    for medium in MEDIA {
        let site = Site::new(medium);
        let (mut worker, trace) = Trace::start(&site, None);
        SCRIPT.iter().for_each(|command| drop(worker.ask(command)));
        worker.finish();
        let mut calls = trace.calls_by_command()[..SCRIPT.len()].concat();
        assert!(calls.len() > 50, "{calls:?}");
        // These only ask a question, so dying at one is dying at the next.
        calls.retain(|call| !call.line.contains("F_OFD_GETLK") && call.name != "prlimit64");
        let mut deaths = 0;
        for call in &calls {
            println!("killed at {}", call.line);
            let site = Site::new(medium);
            let fault = format!("{}:signal=KILL:when={}", call.name, call.ordinal);
            let (mut worker, _) = Trace::start(&site, Some(&fault));
            let finished = SCRIPT.iter().take_while(|command| {
                worker.send(command);
                worker.receive_unless_dead().map(Result::unwrap).is_some()
            });
            let finished = finished.count();
            deaths += usize::from(finished < SCRIPT.len());
            drop(worker);

            let mut next = site.open();
            if finished >= 2 || next.ask("exists /first") == "true" {
                assert_eq!(next.ask("get /first"), "1");
            }
            next.ask("set /second 2");
            assert_eq!([next.ask("get /second"), next.ask("check")], ["2", "[]"]);
        }
        // The clock also shifts the count of `fcntl` calls, so the last few may never come.
        assert!(deaths + 5 >= calls.len(), "only {deaths} of {} kills struck", calls.len());
    }
}
