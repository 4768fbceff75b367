//! What all commands have in common.

use crate::support::{PROGRAM, Place, run};
use std::io::Read;
use std::{fs, os::unix::net::UnixListener, process::Stdio};

#[test]
fn the_store_is_the_flag_then_the_variable_then_the_data_directory() {
    let place = Place::in_memory();
    let make = || place.command(&["set", "/a", "", "1"]);
    let data = place.path().join("data");
    let ways = [
        (run(make().args(["--store", "flag"]).env("PERDURE_STORE", "unused"), b""), "flag"),
        (run(make().env("XDG_DATA_HOME", place.path().join("unused")), b""), "store"),
        (run(make().env_remove("PERDURE_STORE").env("XDG_DATA_HOME", data), b""), "data/perdure"),
        (
            run(make().env("PERDURE_STORE", "").env("XDG_DATA_HOME", ""), b""),
            ".local/share/perdure",
        ),
    ];
    for (ran, store) in ways {
        assert_eq!(ran.code, Some(0), "{ran:?}");
        assert_eq!(place.ok(&["--store", store, "get", "/a"]), "1");
    }
    assert!(!place.path().join("unused").exists());
}

#[test]
fn reads_and_failed_changes_make_no_store() {
    let place = Place::in_memory();
    place.write("bad.json", "[1,");
    for arguments in [
        &["get", "/a"][..],
        &["ls"],
        &["inspect", "/"],
        &["status"],
        &["check"],
        &["set", "/a", "/key", "1"],
        &["unset", "/a", "/key"],
        &["link", "/a", "", "/b"],
        &["mv", "/a", "/b"],
        &["rm", "/a"],
    ] {
        place.fails(arguments, "there is no store");
    }
    place.fails(&["set", "/a", "", "{"], "invalid JSON");
    place.fails(&["set", "/a/../b", "", "1"], "is not a name");
    place.fails(&["set", "/", "", "1"], "top directory");
    place.fails(&["import", "absent.json", "/a"], "cannot read absent.json");
    place.fails(&["import", "bad.json", "/a"], "line 1");
    assert!(!place.store().exists());
}

#[test]
fn wrong_usage_exits_with_two() {
    let place = Place::in_memory();
    for arguments in [
        &[][..],
        &["frobnicate"],
        &["get"],
        &["get", "/a", "--depth", "deep"],
        &["set", "/a", ""],
        &["ls", "--medium", "tape"],
        &["ls", "--timeout", "soon"],
        &["import", "a", "/a", "--format", "xml"],
        &["link", "/a", "/b", "/c", "--allow-missing"],
        &["inspect", "/", "--dot", "--why"],
    ] {
        let ran = place.run(arguments);
        assert!(ran.code == Some(2) && ran.out.is_empty() && !ran.err.is_empty(), "{ran:?}");
    }
    assert!(place.ok(&["--version"]).starts_with("perdure "));
}

#[test]
fn only_a_directory_of_ours_is_a_store() {
    let place = Place::in_memory();
    drop(UnixListener::bind(place.path().join("socket")).unwrap());
    place.write("file", "mine");
    place.fails(&["ls", "--store", "socket", "--timeout", "0"], "no daemon answers");
    place.fails(&["set", "/a", "", "1", "--store", "absent.sock"], "there is no daemon");
    place.fails(&["set", "/a", "", "1", "--store", "file"], "is a file");
    place.fails(&["set", "/a", "", "1", "--store", "."], "is not a store");
    assert_eq!(fs::read_dir(place.path()).unwrap().count(), 2);
}

#[test]
fn tmpfs_can_stand_in_for_pmem_and_a_disk_cannot() {
    let (memory, disk) = (Place::in_memory(), Place::on_disk());
    memory.change(&["--medium", "pmem", "set", "/a", "", "1"]);
    let status = memory.json(&["status", "--json", "--medium", "pmem"]);
    assert_eq!(status["medium"], "pmem");
    assert!(status["commit_survives"].as_str().unwrap().contains("not a restart"));
    assert_eq!(memory.json(&["status", "--json"])["medium"], "memory");
    disk.change(&["set", "/a", "", "1"]);
    assert!(disk.ok(&["status"]).contains("power loss"));
    disk.fails(&["--medium", "pmem", "get", "/a"], "only tmpfs");
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_one_is_not() {
    let place = Place::in_memory();
    place.open().write(|tx| tx.put("/long", "", &vec!["some words"; 600_000])).unwrap();
    let mut get = place.command(&["get", "/long"]);
    let mut child = get.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), vec![]));

    let full = fs::OpenOptions::new().write(true).open("/dev/full").unwrap();
    let ended = place.command(&["ls"]).stdout(full).output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("cannot write the output"));
}

#[test]
fn a_terminal_gets_indentation_progress_and_no_control_characters() {
    let place = Place::in_memory();
    let on_terminal = |line: String| {
        let mut script = place.program("script");
        script.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").env("SHELL", "/bin/sh");
        let ran = run(&mut script, b"");
        assert_eq!(ran.code, Some(0), "{ran:?}");
        ran.out.replace('\r', "")
    };
    place.change(&["set", "/a", "", r#"{"text": "\u001b[2J\u009b"}"#]);
    let pretty = on_terminal(format!("'{PROGRAM}' get /a"));
    assert_eq!(pretty, "{\n  \"text\": \"\\u001b[2J\\u009b\"\n}\n");
    assert_eq!(on_terminal(format!("'{PROGRAM}' get /a --compact")).lines().count(), 1);
    assert_eq!(on_terminal(format!("'{PROGRAM}' get /a /text --raw")), "\\u001b[2J\\u009b\n");
    assert_eq!(place.ok(&["get", "/a", "/text", "--raw"]), "\u{1b}[2J\u{9b}");
    assert!(!place.ok(&["inspect", "/a"]).contains(['\u{1b}', '\u{9b}']));
    assert!(on_terminal(format!("echo '[1]' | '{PROGRAM}' import - /b")).contains("B read"));
}

#[test]
fn a_held_lock_shows_in_status_and_is_waited_for_only_so_long() {
    let place = Place::in_memory();
    place.change(&["set", "/held", "", "[]"]);
    let held = format!("{:?}", place.id("/held"));
    let while_locked = || {
        let locks = &place.json(&["status", "--json"])["locks"][0];
        assert_eq!(locks["process_id"], std::process::id());
        assert_eq!(locks["writes"][0], held);
        assert!(place.ok(&["status"]).contains(&format!("writes {held}")));
        place.fails(&["get", "/held", "--timeout", "0.05"], "--timeout");
        let check = place.run(&["check", "--timeout", "0.05"]);
        assert_eq!((check.code, &*check.err), (Some(1), "perdure: 1 object unchecked\n"));
        assert!(check.out.starts_with("unchecked /held:"), "{check:?}");
    };
    place.open().write(|tx| tx.put("/held", "/-", &1).map(|()| while_locked())).unwrap();
    assert_eq!(place.json(&["status", "--json"])["locks"], serde_json::json!([]));
}

#[test]
fn the_demo_keeps_to_its_own_store_and_its_suggestions_work() {
    let place = Place::on_disk();
    let said = place.ok(&["demo"]);
    for fact in ["saw: 57 in stock, 43 ordered", "signal 9", "It saw: 97 in stock, 3 ordered"] {
        assert!(said.contains(fact), "{said}");
    }
    let suggestions = said.split_once("when you are done:\n").unwrap().1;
    let ran = run(place.program("sh").args(["-ec", suggestions]), b"");
    assert_eq!((ran.code, &*ran.err), (Some(0), ""));
    assert!(ran.out.contains(r#"{"count":97,"shelf":7}"#), "{ran:?}");
    assert_eq!(fs::read_dir(place.path()).unwrap().count(), 0);
}
