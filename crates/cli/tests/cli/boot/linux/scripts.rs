//! Shells, beside the same binaries on Linux.

use super::{BUSYBOX, VOLUME};
use crate::boot::succeeded;
use crate::support::{Place, run};
use perdure::fs::Volume;
use std::fs;

const BASH: &str = "/bin/bash-static";
const DRIVER: &str = r#"
for script in scripts/*; do
    name=${script#*/}; shell=sh
    case $name in *bash*) shell=bash-static ;; esac
    echo "=== $name"
    mkdir "$name"; (cd "$name"; exec $shell "../$script" 2>&1 </dev/null); echo "status $?"
done
"#;

#[test]
fn scripts_give_the_same_output_and_status_as_on_linux() {
    let place = Place::in_memory();
    let volume = Volume::create(&place.open(), VOLUME).unwrap();
    ["scripts", "bin"].into_iter().for_each(|it| fs::create_dir(place.path().join(it)).unwrap());
    volume.create_dir("scripts").unwrap();
    let scripts = Vec::from_iter(include_str!("scripts.txt").split("\n### ").skip(1));
    for (name, text) in scripts.iter().map(|it| it.split_once('\n').unwrap()) {
        place.write(&format!("scripts/{name}"), text);
        volume.write(format!("scripts/{name}"), text.as_bytes()).unwrap();
    }
    drop(volume);
    succeeded(run(place.program(BUSYBOX).args(["--install", "-s", "bin"]), b""));
    std::os::unix::fs::symlink(BASH, place.path().join("bin/bash-static")).unwrap();

    // Whoever runs the tests may have signals ignored, which a shell would then refuse to trap.
    let mut here = place.program("/usr/bin/env");
    here.args([
        "--default-signal",
        "-i",
        &format!("PATH={}", place.path().join("bin").display()),
        "HOME=/",
    ]);
    let expected =
        succeeded(run(here.args([BUSYBOX, "sh", "-c", &format!("umask 022; {DRIVER}")]), b""));
    let found = succeeded(run(&mut place.linux(&[BUSYBOX, BASH], &["/bin/sh", "-c", DRIVER]), b""));
    let [expected, found] = [&expected, &found].map(|it| Vec::from_iter(it.split("=== ").skip(1)));
    let differences =
        Vec::from_iter(expected.iter().zip(&found).filter(|(one, other)| one != other));
    assert!(differences.is_empty(), "on Linux, and on ours: {differences:#?}");
    assert!(scripts.len() >= 50 && [expected.len(), found.len()] == [scripts.len(); 2]);
    assert!(
        expected.iter().all(|it| it.lines().count() > 2 && !it.contains("applet not found")),
        "{expected:#?}"
    );
    assert!(place.ok(&["check"]).starts_with("ok"));
}

#[test]
fn one_command_gives_a_shell_whose_files_are_there_next_time() {
    let place = Place::on_disk();
    let first = run(
        &mut place.linux(&[BUSYBOX], &[]),
        b"rm -r /dev/* 2>/dev/null\necho hello > /tmp/note\nexit 3\n",
    );
    assert_eq!((first.code, &*first.err), (Some(3), ""));
    let id = place.id(VOLUME);
    let volume = || Volume::open(&place.open(), VOLUME).unwrap();
    volume().write("tmp/reply", b"from Linux\n").unwrap();
    let second = ["/bin/sh", "-c", "cat - /tmp/reply > /tmp/both; ls /dev/tty; cat /dev/tty"];
    let second = run(&mut place.linux(&[], &second), b"typed\n");
    assert!(
        second.code == Some(1) && second.err.contains("No such device or address"),
        "{second:?}"
    );
    assert_eq!(
        (volume().read("tmp/both").unwrap(), place.id(VOLUME)),
        (b"typed\nfrom Linux\n".into(), id)
    );
    assert!(place.ok(&["check"]).starts_with("ok: 4 objects"));
}

#[test]
fn what_cannot_run_is_explained_and_what_is_not_served_is_named() {
    let place = Place::in_memory();
    let fails = |mut launcher, code, why: &str| {
        let ran = run(&mut launcher, b"");
        assert!(ran.code == Some(code) && ran.err.contains(why), "{ran:?}");
    };
    fails(place.linux(&[], &[]), 1, "--copy /bin/busybox");
    fails(place.linux(&["/bin/bash"], &[]), 1, "only static programs");
    fails(place.linux(&[BUSYBOX], &["/bin/absent"]), 127, "not in the volume");
    place.write("saved", "#!/bin/sh\r\necho\r\n");
    fails(place.linux(&["saved"], &["/bin/saved"]), 127, "carriage return");
    fails(place.linux(&[], &["uname"]), 127, "whole path");
    fails(place.launcher(&[], &["/bin/sh"]), 1, "--root");
    fails(
        place.launcher(&["--root", VOLUME, "--trace"], &["/bin/dmesg"]),
        1,
        "syslog (103) is not served",
    );
    fails(place.linux(&[], &["/bin/nc", "-l", "-p", "1"]), 1, "Address family not supported");
}

#[test]
fn a_volume_that_changed_on_both_sides_is_kept_twice() {
    let place = Place::on_disk();
    let mut session = crate::boot::Session::start(place.linux(&[BUSYBOX], &[]));
    session.run("echo there > /tmp/note");
    Volume::open(&place.open(), VOLUME).unwrap().write("tmp/note", b"here\n").unwrap();
    let (code, message) = session.finish();
    assert!(code == Some(1) && message.contains("/linux changed both"), "{message}");
    let note = |name: &str| Volume::open(&place.open(), name).unwrap().read("tmp/note").unwrap();
    assert_eq!(
        [note(VOLUME), note(&(place.ok(&["ls", "/boot-conflicts"]) + VOLUME))],
        [&b"here\n"[..], b"there\n"]
    );
}

#[test]
fn a_terminal_edits_lines_and_sends_ctrl_c() {
    let place = Place::in_memory();
    let launcher = place.linux(&[BUSYBOX], &[]);
    let mut python = place.program("/usr/bin/python3");
    python
        .args(["-c", include_str!("terminal.py")])
        .arg(launcher.get_program())
        .args(launcher.get_args());
    python.envs(launcher.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_eq!(succeeded(run(&mut python, b"")), "status 7\n");
}
