//! Programs in C and Rust, and SQLite's shell.

use super::{BUSYBOX, VOLUME};
use crate::boot::{Session, cargo, child_of, succeeded};
use crate::support::{PROGRAM, Place, run, scaled};
use perdure::fs::Volume;
use rustix::process::Signal;
use std::io::BufRead;
use std::path::Path;

fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

#[test]
fn system_calls_answer_as_on_linux_with_glibc_and_musl() {
    for compiler in ["gcc", "musl-gcc"] {
        let place = Place::in_memory();
        let [expected, found] = place.run_on_linux_and_ours(&place.compile(compiler, "calls", &[]));
        let differences =
            Vec::from_iter(expected.lines().zip(found.lines()).filter(|(one, other)| one != other));
        assert!(differences.is_empty(), "with {compiler}, on Linux and on ours: {differences:#?}");
        assert!(found.lines().count() > 100 && found.ends_with("done\n"), "{found}");
    }
}

#[test]
fn four_threads_get_the_right_sum_on_four_processors() {
    for compiler in ["gcc", "musl-gcc"] {
        let place = Place::in_memory();
        let [_, found] = place.run_on_linux_and_ours(&place.compile(compiler, "threads", &[]));
        assert_eq!(found, "sum 2000001000000 on 4 processors\n");
    }
}

#[test]
fn a_thousand_forks_and_execs_leak_nothing() {
    let place = Place::in_memory();
    let program = place.compile("musl-gcc", "forks", &[]);
    let printed = succeeded(run(
        &mut place.linux(&[&program], &["/bin/forks-musl-gcc", &scaled(1000).to_string()]),
        b"",
    ));
    let figures = Vec::from_iter(printed.split_whitespace().map(|it| it.parse::<i64>().unwrap()));
    // Tables have some slack, which does not grow with the work. One process takes hundreds of pages.
    assert!(
        matches!(figures[..], [..=8, 1, 3]),
        "pages lost, processes, first free descriptor: {figures:?}"
    );
}

#[test]
fn writing_into_the_volumes_memory_faults() {
    let place = Place::in_memory();
    let program = place.compile("musl-gcc", "vandal", &[]);
    succeeded(run(&mut place.linux(&[BUSYBOX, &program], &["/bin/true"]), b""));
    let parts = perdure::native::volume(&place.open(), VOLUME).unwrap().parts();
    let state = perdure_abi::store::id_of(&perdure_format::files::companion(parts.head));
    let objects = [parts.head, parts.lines, parts.blocks].map(|it| it.to_string()).join(" ");
    let script = format!(
        "for id in own {objects} {state:?}; do vandal-musl-gcc $id; done; echo x > /dev/store/objects/{}",
        parts.lines
    );
    let ran = run(&mut place.linux(&[], &["/bin/sh", "-c", &script]), b"");
    assert_eq!(ran.out, format!("written\n{}", "faulted, and the kernel refused\n".repeat(4)));
    assert!(ran.err.contains("Permission denied"), "{ran:?}");
    assert!(place.ok(&["check"]).starts_with("ok"));
}

#[test]
fn sqlite_keeps_every_acknowledged_row_when_the_machine_is_killed() {
    let sqlite = target_dir().join("static-sqlite/sqlite3");
    assert!(sqlite.exists(), "`cargo xtask test` builds {}", sqlite.display());
    let (place, mut acknowledged) = (Place::on_disk(), 0);
    let query = |sql| {
        succeeded(run(
            &mut place.linux(&[sqlite.to_str().unwrap()], &["/bin/sqlite3", "/tmp/db", sql]),
            b"",
        ))
    };
    query("CREATE TABLE t(id INTEGER PRIMARY KEY, body); CREATE INDEX bodies ON t(body)");
    const AUDIT: &str = "PRAGMA integrity_check; SELECT count(*) = max(id), max(id) FROM t";
    let judge = |report: &str, acknowledged: u64| {
        let rows: u64 = report
            .strip_prefix("ok\n1|")
            .unwrap_or_else(|| panic!("{report}"))
            .trim()
            .parse()
            .unwrap();
        assert!(
            rows >= acknowledged && rows.is_multiple_of(20),
            "{rows} rows, and {acknowledged} acknowledged"
        );
    };
    let mut report = String::new();
    for (round, mode) in ["DELETE", "WAL"].into_iter().cycle().take(scaled(4)).enumerate() {
        let mut session = Session::start(place.linux(&[], &["/bin/sqlite3", "-bail", "/tmp/db"]));
        let insert = "INSERT INTO t(body) SELECT randomblob(900) FROM generate_series(1, 20); SELECT max(id) FROM t;\n";
        session.type_in(&format!(
            "PRAGMA journal_mode={mode}; PRAGMA cache_size=5;\n{}",
            insert.repeat(500)
        ));
        let emulator = std::cell::OnceCell::new();
        for (number, line) in (&mut session.out).lines().map(Result::unwrap).enumerate().skip(1) {
            acknowledged = line.parse().unwrap();
            let emulator = *emulator.get_or_init(|| child_of(child_of(session.child.id())));
            if number == 5 + round % 7 {
                std::thread::sleep(std::time::Duration::from_millis(3 * round as u64 % 20));
                rustix::process::kill_process(
                    rustix::process::Pid::from_raw(emulator as i32).unwrap(),
                    Signal::KILL,
                )
                .unwrap();
            }
        }
        assert!(session.finish().1.contains("the machine stopped"));
        report = query(AUDIT);
        judge(&report, acknowledged);
    }
    std::fs::create_dir(place.path().join("view")).unwrap();
    let mut on_linux =
        place.command(&["fs", "run", VOLUME, "view", "--", "sqlite3", "view/tmp/db", AUDIT]);
    on_linux.env("LD_LIBRARY_PATH", Path::new(PROGRAM).with_file_name("deps"));
    assert_eq!(succeeded(run(&mut on_linux, b"")), report);
    assert!(place.ok(&["check"]).starts_with("ok"));
}

#[test]
fn a_c_program_uses_files_and_objects_together() {
    let (place, library) =
        (Place::in_memory(), Path::new(PROGRAM).with_file_name("deps/libperdure_c.a"));
    if !library.exists() {
        cargo("build -p perdure-c");
    }
    let parts = std::fs::read_dir(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bindings/c/include/parts"),
    )
    .unwrap();
    let parts = std::collections::BTreeSet::from_iter(parts.map(|it| it.unwrap().path()));
    place.write(
        "perdure.h",
        String::from_iter(parts.iter().map(|it| std::fs::read_to_string(it).unwrap())),
    );
    let program = place.compile(
        "gcc",
        "visits",
        &["-I.", "-Wl,--gc-sections", library.to_str().unwrap(), "-lm"],
    );
    let on_ours = || succeeded(run(&mut place.linux(&[&program], &["/bin/visits-gcc"]), b""));
    let on_linux = || succeeded(run(&mut place.program(&program), b""));
    assert_eq!([on_ours(), on_linux(), on_ours()], ["visit 1\n", "visit 2\n", "visit 3\n"]);
    assert_eq!(Volume::open(&place.open(), VOLUME).unwrap().read("visits").unwrap(), b"1\n3\n");
    let kept_out =
        run(&mut place.launcher(&["--root", VOLUME, "--no-store"], &["/bin/visits-gcc"]), b"");
    assert_eq!(kept_out.code, Some(1));
}

#[test]
fn a_rust_program_with_std_uses_files_threads_children_and_objects_together() {
    let target = "x86_64-unknown-linux-musl";
    cargo(&format!(
        "build --offline --package perdure-trials --config profile.dev.opt-level=0 --target {target}"
    ));
    let (place, program) =
        (Place::in_memory(), target_dir().join(target).join("debug/perdure-tourist"));
    place.change(&["set", "/tally", "", "[5]"]);
    let script = "echo 3 > /tmp/amount; perdure-tourist; cat /tmp/report";
    let printed = succeeded(run(
        &mut place.linux(&[BUSYBOX, program.to_str().unwrap()], &["/bin/sh", "-c", script]),
        b"",
    ));
    assert_eq!(
        printed,
        "on pmem, beside a child that ended by signal: 6 (SIGABRT)\n[5] became [305]"
    );
    assert_eq!(
        [place.ok(&["get", "/tally"]), place.ok(&["get", "/grown", "/19999", "--raw"])],
        ["[305]", "a line of text"]
    );
    assert!(place.ok(&["check"]).starts_with("ok"));
}

#[test]
fn the_manual_lists_exactly_the_calls_that_are_served() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = std::fs::read_dir(root.join("os/posix/src/process")).unwrap();
    let source =
        String::from_iter(files.map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap()));
    let name = |rest: &str| {
        rest.split(|it: char| !(it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_'))
            .next()
            .unwrap()
            .to_owned()
    };
    let mut served =
        std::collections::BTreeSet::from_iter(source.split("Call::").skip(1).map(name));
    served.retain(|it| !["", "new"].contains(&it.as_str()));
    let page = std::fs::read_to_string(root.join("docs/linux.md")).unwrap();
    let section = page.split("\n## ").find(|it| it.starts_with("Calls that are served")).unwrap();
    let listed =
        section.split('`').skip(1).step_by(2).flat_map(str::split_whitespace).map(String::from);
    assert_eq!(served, listed.collect());
}
