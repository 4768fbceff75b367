//! The launcher's options and the shell's commands.

use super::{built, succeeded};
use crate::support::{PROGRAM, Place, run};
use rustix::process::Signal;

#[test]
fn the_shells_commands_print_what_they_do_on_linux() {
    let lines = r#"set /doc '' '{"z": [1, -0.5e3, 123456789012345678901234567890], "a\u00e9\n": null}'
        set /doc /z/- "{\"t\": true}"   # appends
        get /doc
        get /doc /z --pretty
        set /deep/er '' '"text"'
        get /deep/er --raw
        unset /doc /z/0
        get /doc /z
        kv put /kv b 'two words'
        kv put /kv '"a' back\\slash
        kv put /kv c 3
        kv del /kv c
        kv scan /kv
        kv scan /kv --from b
        kv get /kv b
        ls
        rm -r /deep
        ls /"#;
    let (here, there) = (Place::on_disk(), Place::on_disk());
    let script = String::from_iter(lines.lines().map(|line| format!("\"$0\" {line}\n")));
    let expected = succeeded(run(here.program("bash").args(["-ec", &script, PROGRAM]), b""));
    // As an editor on Windows saves it.
    assert_eq!(
        succeeded(there.script(&format!("\u{feff}{}", lines.replace('\n', "\r\n\r\n")))),
        expected
    );
    assert_eq!(there.ok(&["get", "/doc"]), here.ok(&["get", "/doc"]));
    assert_eq!(there.boot_ok(&["check"]), "ok: 6 objects\n");
}

#[test]
fn statuses_messages_and_input_come_through() {
    let place = Place::in_memory();
    for (command, code, message) in [
        (&["get", "/none"][..], 1, "/none"),
        (&["get"], 2, "usage: get NAME"),
        (&["set", "/a", "", "{"], 1, "invalid JSON"),
        (&["frobnicate"], 127, "`help` lists"),
        (&["trials", "misbehave", "read-at", "0", "4096"], 139, "touched 0x1000"),
        (&["exit", "200"], 200, ""),
    ] {
        let ran = place.boot(command);
        assert!((ran.code, &*ran.out) == (Some(code), "") && ran.err.contains(message), "{ran:?}");
    }
    let long = serde_json::json!(Vec::from_iter(0..20_000)).to_string();
    succeeded(run(&mut place.launcher(&[], &["set", "/long", "", "-"]), long.as_bytes()));
    assert_eq!(place.boot_ok(&["get", "/long"]), long + "\n");
}

#[test]
fn the_logging_service_works_through_its_gate() {
    let place = Place::in_memory();
    let ran = place.script(
        "logger serve &\nconfine logger log one 'two\tcolumns'\nlogger log mine\nconfine logger read\n\
         confine get /logger/journal\nlogger read",
    );
    assert!(ran.err.contains("no right") && ran.err.lines().count() == 1, "{ran:?}");
    let entries = Vec::from_iter(ran.out.lines().map(|line| line.split_once(": ").unwrap()));
    let stranger = entries[0].0;
    assert_eq!(entries, [(stranger, "one"), (stranger, "two columns"), ("root", "mine")]);
    assert_ne!(stranger, "root");
    assert_eq!(place.ok(&["get", "/logger/journal", "/2"]), r#"["root","mine"]"#);
}

#[test]
fn ctrl_c_ends_the_command_and_not_the_shell() {
    let place = Place::in_memory();
    let mut session = place.session();
    session.type_in("trials spin");
    std::io::BufRead::read_line(&mut session.out, &mut String::new()).unwrap();
    session.signal(session.launcher(), Signal::INT);
    assert_eq!(session.run("check"), "ok: 1 object\n");
    place.fails(&["boot", "--kernel", built("perdure-kernel").to_str().unwrap()], "booted already");
    assert_eq!(session.finish().0, Some(0));
}

#[test]
fn it_finds_or_builds_the_kernel_and_says_what_is_missing() {
    let (place, _) = (Place::in_memory(), built("perdure-kernel"));
    let mut unaided = place.command(&["boot", "--cpus", "1", "--", "echo", "up"]);
    unaided.env("HOME", std::env::home_dir().unwrap()).env_remove("PERDURE_KERNEL");
    assert_eq!(succeeded(run(&mut unaided, b"")), "up\n");

    let ran = run(place.command(&["boot"]).env("PATH", place.path()), b"");
    assert!(ran.code == Some(1) && ran.err.contains("apt install qemu-system-x86"), "{ran:?}");
    place.fails(&["boot", "--kernel", "absent"], "cargo xtask kernel");
    place.fails(&["boot", "--nodes", "3"], "--cpus 3");
    place.write("text", "not a program");
    let ran = run(&mut place.launcher(&["--program", "text"], &["text"]), b"");
    assert!(ran.code == Some(1) && ran.err.contains("not an ELF file"), "{ran:?}");
}
