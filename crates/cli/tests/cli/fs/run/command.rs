//! What `fs run` itself does: starting, refusing, signals, the exit status and syncs.

use super::{Served, VOLUME};
use crate::support::{PROGRAM, Place, Ran, run, wait_until};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::{fs, io::Read};

#[track_caller]
fn assert_refused(ran: Ran, code: i32, cause: &str) {
    assert!(ran.code == Some(code) && ran.err.contains(cause) && ran.out.is_empty(), "{ran:?}");
}

/// Starts a script that prints one byte when it is ready, and whose input stays open.
fn start(served: &Served, script: &str) -> Child {
    let mut command = served.command(&["sh", "-c", script, &served.dir]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

#[test]
fn it_ends_as_the_command_does() {
    let served = Served::new(Place::in_memory());
    assert_eq!(served.run(&["sh", "-c", "exit 7"]).code, Some(7));
    assert_eq!(served.run(&["sh", "-c", "kill -KILL $$"]).code, Some(128 + 9));
    assert_refused(served.run(&["no-such-program"]), 127, "cannot run no-such-program");
    assert_refused(served.run(&[&served.dir]), 126, "Permission denied");

    for (script, ending) in [("trap 'exit 5' TERM;", (Some(5), None)), ("", (None, Some(15)))] {
        let mut child = start(&served, &format!("{script} echo; read line"));
        let _input = child.stdin.take();
        run(served.place.program("sh").args(["-c", &format!("kill {}", child.id())]), b"");
        let status = child.wait().unwrap();
        assert_eq!((status.code(), status.signal()), ending);
    }
}

#[test]
fn the_command_may_lie_in_the_volume_and_start_there() {
    let served = Served::new(Place::in_memory());
    assert_eq!(served.run(&["cp", "/bin/ls", &served.dir]).code, Some(0));
    assert_eq!(run(served.command(&["./ls"]).current_dir(&served.dir), b"").out, "ls\n");
}

#[test]
fn wrong_use_is_explained() {
    let served = Served::new(Place::in_memory());
    served.place.fails(&["fs", "run", VOLUME, "missing", "--", "true"], "name an empty directory");
    served.place.fails(&["fs", "run", VOLUME, ".", "--", "true"], "is not empty");
    let nested = served.run(&[PROGRAM, "fs", "run", VOLUME, &served.dir, "--", "true"]);
    assert_refused(nested, 1, "already runs under `fs run`");

    served.place.write("libperdure_preload.so", "no library");
    let mut command = served.command(&["echo", "it ran"]);
    let ran = run(command.env("LD_LIBRARY_PATH", served.place.path()), b"");
    assert_refused(ran, 126, "could not load");
}

#[test]
fn a_static_program_is_pointed_to_the_mount() {
    let served = Served::new(Place::in_memory());
    let program = served.compile("scenes", &["-static", "-w"]);
    let in_shell = |script| served.run(&["sh", "-c", script, &program, &served.dir]);
    assert_refused(served.run(&[&program, ".", "none"]), 126, "perdure fs mount");
    assert_refused(in_shell("$0 $1 streams"), 126, "perdure fs mount");
    assert_refused(in_shell("cd $1/..; $0 dir streams"), 126, "perdure fs mount");
    assert_refused(in_shell("$0 . none > $1/out"), 126, "perdure fs mount");
    // These have no use for the volume, or can only fail to reach it.
    assert_refused(in_shell("cd $1; $0 / none"), 0, "perdure fs mount");
    let ran = in_shell("$0 . none");
    assert_eq!((ran.code, &*ran.err), (Some(0), ""));
}

#[test]
fn the_directory_itself_cannot_be_moved() {
    let served = Served::new(Place::in_memory());
    let ran = served.run(&["sh", "-c", "touch $0/a; mv $0 $0.moved; ls $0", &served.dir]);
    assert!(ran.out == "a\n" && ran.err.contains("busy"), "{ran:?}");
}

#[test]
fn what_gets_past_the_library_is_reported() {
    let served = Served::new(Place::in_memory());
    let script = format!("import ctypes; ctypes.CDLL('libc.so.6').mkdir(b'{}/a', 0)", served.dir);
    let ran = run(&mut served.command(&["/usr/bin/python3", "-I", "-c", &script]), b"");
    assert_refused(ran, 0, "files have appeared in the real");
    fs::remove_dir(format!("{}/a", served.dir)).unwrap();
}

#[test]
fn a_volume_on_disk_is_synced_meanwhile_at_the_end_and_by_those_who_stay() {
    let served = Served::new(Place::on_disk());
    let volume = perdure::native::volume(&served.place.open(), VOLUME).unwrap();
    let has = |name: &str| served.run(&["test", "-e", &format!("{}/{name}", served.dir)]).code;

    let mut child = start(&served, "mkdir $0/first; echo; read line; mkdir $0/second");
    wait_until(|| !volume.has_unsynced());
    assert!(child.wait().unwrap().success() && !volume.has_unsynced());

    let script = "exec 3<&0; (read line <&3; mkdir $0/third; echo done) & echo";
    let mut child = start(&served, script);
    let input = child.stdin.take();
    assert!(child.wait().unwrap().success());
    drop(input);
    assert_eq!(std::io::read_to_string(child.stdout.unwrap()).unwrap(), "done\n");
    assert!(!volume.has_unsynced());
    assert_eq!(["first", "second", "third"].map(has), [Some(0); 3]);
    assert_eq!(fs::read_dir(&served.dir).unwrap().count(), 0);
}
