//! System calls that fail.

use crate::rig::{MEDIA, Mount, Site, Trace, Worker};

/// Each change, how to see it, and what that gives afterwards.
const CHANGES: [(&str, &str, &str); 5] = [
    ("set /value 2", "get /value", "2"),
    ("append /bytes 300000 2", "bytes /bytes", "10x1 300000x2"),
    ("set /new 3", "get /new", "3"),
    ("load /document 100", "exists /document", "true"),
    ("delete /old", "exists /old", "false"),
];

fn observe(worker: &mut Worker) -> [Result<String, String>; CHANGES.len()] {
    CHANGES.map(|(_, look, _)| worker.attempt(look))
}

/// Runs every change with `fault` injected. Each must be whole or absent, and there if it returned.
fn run_changes(site: &Site, fault: Option<&str>) -> (Trace, usize) {
    println!("with {fault:?}");
    let mut before = site.open();
    for command in ["set /value 1", "append /bytes 10 1", "set /old 1"] {
        before.ask(command);
    }
    let old = observe(&mut before);
    before.finish();

    let (mut worker, trace) = Trace::start(site, fault);
    let opened = worker.attempt("open");
    let outcomes = CHANGES.map(|(change, ..)| opened.clone().and_then(|_| worker.attempt(change)));
    let errors: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    for error in &errors {
        assert!(error.contains("Input/output error") && error.contains("store"), "{error}");
    }
    let is_lasting = fault.is_some_and(|fault| fault.ends_with('+'));
    if !is_lasting && opened.is_ok() {
        assert!(errors.len() <= 1, "one fault should fail one change at most: {errors:?}");
    }
    worker.finish();

    let mut after = site.open();
    for (at, seen) in observe(&mut after).into_iter().enumerate() {
        let (change, _, new) = CHANGES[at];
        // Only an error that says so may leave the outcome open.
        let is_allowed = match &outcomes[at] {
            Ok(_) => seen.as_deref() == Ok(new),
            Err(error) if error.contains("take effect") || error.contains("takes effect") => {
                seen.as_deref() == Ok(new) || seen == old[at]
            }
            Err(_) => seen == old[at],
        };
        assert!(is_allowed, "`{change}` gave {:?}, and left {seen:?}", outcomes[at]);
    }
    after.ask("set /value 4");
    site.check();
    (trace, errors.len())
}

#[test]
fn each_sync_fails_once_or_from_then_on() {
    for medium in MEDIA {
        let site = Site::new(medium);
        let calls = run_changes(&site, None).0.calls_by_command().concat();
        let mut errors = 0;
        for sync in calls.iter().filter(|call| call.is_sync()) {
            for lasting in ["", "+"] {
                let fault = format!("{}:error=EIO:when={}{lasting}", sync.name, sync.ordinal);
                errors += run_changes(&Site::new(medium), Some(&fault)).1;
            }
        }
        assert!(errors > CHANGES.len(), "the faults did not strike");
    }
}

#[test]
fn each_write_fails() {
    for medium in MEDIA {
        let site = Site::new(medium);
        let calls = run_changes(&site, None).0.calls_by_command().concat();
        let writes = calls.iter().filter(|call| call.name == "pwrite64");
        let faults = writes.map(|write| format!("pwrite64:error=EIO:when={}", write.ordinal));
        let errors: usize = faults.map(|it| run_changes(&Site::new(medium), Some(&it)).1).sum();
        assert!(errors >= CHANGES.len(), "the faults did not strike");
    }
}

#[test]
fn a_file_system_with_no_locks_is_refused() {
    const NO_LOCKS: &str = "--inject=fcntl:error=ENOLCK";
    for medium in MEDIA {
        let site = Site::new(medium);
        let refused_in = |directory| {
            let mut worker = site.start_in(directory, &["strace", "-o", "/dev/null", NO_LOCKS]);
            worker.refuses("open", &["Unsupported", "No locks available", "can lock"]);
        };
        refused_in(site.directory());
        site.run(&["set /value 1"]);
        refused_in(site.directory());
        let read_only = Mount::read_only(site.directory());
        refused_in(&read_only.path);
        assert_eq!(site.open().ask("get /value"), "1");
        site.check();
    }
}
