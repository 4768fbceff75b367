//! Forking with the store open. After `fork` the child answers, and once it ends, the parent.

use crate::rig::{MEDIA, Site, Worker, scaled};

const CLEAN_EXIT: &str = "exit status: 0";

#[track_caller]
fn fork(worker: &mut Worker) {
    assert_eq!(worker.ask("fork"), "child");
}

fn impatient(site: &Site) -> Worker {
    let mut worker = site.start(&[]);
    worker.ask("timeout-ms 50");
    worker.opened()
}

#[test]
fn a_child_reads_writes_or_just_exits() {
    for medium in MEDIA {
        let site = Site::new(medium);
        let mut worker = site.open();
        worker.ask("set /value 0");
        worker.ask("set-mortal /parent /parent-tied");
        let mut expected = 0;
        for ending in ["end", "exit"] {
            for work in ["pid", "get /value", "count-up /value 1", "set-mortal /child /child-tied"]
            {
                fork(&mut worker);
                worker.ask(work);
                assert_eq!(worker.ask(ending), CLEAN_EXIT);
                worker.ask("count-up /value 1");
                expected += if work.starts_with("count-up") { 2 } else { 1 };
                assert_eq!(site.open().number::<u64>("get /value"), expected);
                assert_eq!(worker.ask("get /parent"), "1");
                assert_eq!(worker.ask("exists /child"), "false");
            }
        }
        site.check();
    }
}

#[test]
fn a_transaction_stays_with_the_parent() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["set /value 1", "set /other 1"]);
        let (mut worker, mut outsider) = (impatient(&site), impatient(&site));
        let parent = format!("process {} is", worker.id());
        for name in ["/value", "/new"] {
            worker.ask(&format!("hold-writing {name} 2"));
            fork(&mut worker);
            assert_eq!(worker.ask("exit"), CLEAN_EXIT);
            fork(&mut worker);
            worker.refuses("end", &["forked child"]);
            worker.refuses(&format!("get {name}"), &["Timeout", &parent]);
            if name == "/value" {
                worker.ask("set /other 2");
            }
            assert_eq!(worker.ask("end"), CLEAN_EXIT);
            outsider.refuses(&format!("get {name}"), &["Timeout", &parent]);
            worker.ask("end");
            assert_eq!(outsider.ask(&format!("get {name}")), "2");
        }

        worker.ask("hold-reading /other");
        fork(&mut worker);
        assert_eq!([worker.ask("end"), worker.ask("end")], ["2", CLEAN_EXIT]);
        outsider.refuses("set /other 3", &["Timeout", &parent]);
        assert_eq!(worker.ask("end"), "2");
        outsider.ask("set /other 3");
        site.check();
    }
}

#[test]
fn a_fork_among_busy_threads_leaves_parent_and_child_working() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["found-bank"]);
        let mut worker = site.open();
        for command in ["start-teller 0", "start-teller 1", "start-auditor"] {
            worker.ask(command);
        }
        for round in 1..=scaled(30) {
            fork(&mut worker);
            assert_eq!(worker.number::<usize>("transfer 2"), round);
            assert_eq!(worker.ask(if round % 2 == 0 { "end" } else { "exit" }), CLEAN_EXIT);
        }
        worker.makes_progress();
        worker.ask("stop");
        assert!(site.open().ask("audit").ends_with(&format!(" {} 0", scaled(30))));
        site.check();
    }
}

#[test]
fn the_death_of_a_parent_is_noticed_while_its_child_lives() {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["set /value 1"]);
        let (mut worker, mut outsider) = (site.open(), site.open());
        worker.ask("set-mortal /mortal /tied");
        worker.ask("hold-writing /value 2");
        fork(&mut worker);
        worker.kill();
        assert_eq!([outsider.ask("get /value"), outsider.ask("exists /mortal")], ["1", "false"]);
        outsider.ask("set /value 3");

        worker.refuses("end", &["forked child"]);
        worker.ask("count-up /value 1");
        assert_eq!(outsider.ask("get /value"), "4");
        site.check();
    }
}
