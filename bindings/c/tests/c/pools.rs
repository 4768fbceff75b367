//! Native-pointer pools, on every medium.

use crate::rig::{MEDIA, Program, SANITIZED, Site, prefix, run, source, workspace};
use perdure::Medium;
use perdure_native::{Options, Pool};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::{fs, sync::LazyLock, thread, time::Duration};

pub static LIST: LazyLock<Program> = LazyLock::new(|| {
    let walker = source("walker.c");
    assert!(!walker.contains("#include"));
    Program::build(&[("pool_list.c", &source("pool_list.c")), ("walker.c", &walker)], SANITIZED)
});
pub static BANK: LazyLock<Program> = LazyLock::new(|| Program::new("pool_bank.c"));

pub fn kills() -> u64 {
    4 * std::env::var("PERDURE_SOAK").map_or(1, |factor| factor.parse().unwrap())
}

fn case(program: &Program, site: &Site, name: &str) -> String {
    run(program.command(site).arg(name))
}

/// A case that runs until this is dropped, and must still be running then.
pub struct Running(Child);

impl Running {
    fn new(program: &Program, site: &Site, name: &str) -> Self {
        Self::of(program.command(site), name)
    }

    pub fn of(mut command: Command, name: &str) -> Self {
        let mut child = command.arg(name).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
        assert!(line.is_some(), "{name} ended at once");
        Self(child)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        let status = self.0.wait().unwrap();
        assert!(thread::panicking() || status.signal() == Some(9), "{status}");
    }
}

#[test]
fn code_with_no_header_walks_a_pool_and_two_copies_in_one_process() {
    for site in MEDIA.map(Site::new) {
        let address = case(&LIST, &site, "make");
        assert_eq!(case(&LIST, &site, "verify"), address, "it maps where it was");
        let pack = site.path().with_extension("pack");
        site.perdure(&["cp", "/list", "/copy"]);
        site.perdure(&["pack", "/list", pack.to_str().unwrap()]);
        site.perdure(&["unpack", pack.to_str().unwrap(), "/unpacked"]);
        case(&LIST, &site, "copies");
        site.check();
    }
}

#[test]
fn a_kill_during_relocation_loses_nothing() {
    let mut random = fastrand::Rng::with_seed(5);
    for site in MEDIA.map(Site::new) {
        let mut address = case(&LIST, &site, "make");
        let mut moves = 0;
        for _ in 0..kills() {
            let mover = Running::new(&LIST, &site, "relocate_until_killed");
            thread::sleep(Duration::from_micros(random.u64(5_000..120_000)));
            drop(mover);
            site.check();
            let now = case(&LIST, &site, "verify");
            moves += u64::from(std::mem::replace(&mut address, now.clone()) != now);
        }
        assert!(moves != 0, "no relocation was under way");
    }
}

/// Chance seldom finds the moment between two commits.
#[test]
fn a_kill_at_each_commit_of_a_relocation_loses_nothing() {
    let site = Site::new(Medium::Disk);
    case(&LIST, &site, "make");
    for sync in 1..=12 {
        let mover = LIST.command(&site);
        let mut strace = Command::new("strace");
        strace.args(["-f", "--trace=fdatasync"]);
        strace.arg(format!("--inject=fdatasync:signal=KILL:when={sync}"));
        strace.arg(mover.get_program()).args(mover.get_args()).arg("relocate_until_killed");
        let ran = strace.output().unwrap();
        assert_eq!(ran.status.signal(), Some(9), "{ran:?}");
        site.check();
        case(&LIST, &site, "verify");
    }
}

#[test]
fn a_dead_writers_changes_show_to_nobody() {
    for site in MEDIA.map(Site::new) {
        case(&LIST, &site, "make");
        case(&LIST, &site, "die_in_a_transaction");
        let chmod = |mode| run(Command::new("chmod").args(["-R", mode]).arg(site.path()));
        chmod("a-w");
        case(&LIST, &site, "read_with_no_rights");
        chmod("u+w");
        let shown = site.perdure(&["inspect", "/list"]);
        assert!(shown.contains("= List {") && shown.contains("value: 2,"), "{shown}");
        case(&LIST, &site, "verify");
    }
}

#[test]
fn pools_point_into_each_other_through_moves_copies_and_gc() {
    for site in MEDIA.map(Site::new) {
        case(&LIST, &site, "links");
        ["/linked", "/shallow", "/deep"].iter().for_each(|name| _ = site.perdure(&["rm", name]));
        site.perdure(&["gc"]);
        case(&LIST, &site, "follow_link");
        site.check();
        site.perdure(&["rm", "/linking"]);
        site.perdure(&["gc"]);
        assert_eq!(site.open().check().unwrap().objects, 1);
    }
}

#[test]
fn check_finds_a_pointer_out_of_the_pool() {
    let site = Site::new(Medium::Memory);
    case(&LIST, &site, "point_outside");
    let problems = site.open().check().unwrap().problems;
    let words = ["in pool /list", "field `first` of a `List`", "neither in its pool"];
    let is_named = |message: &str| words.iter().all(|it| message.contains(it));
    assert!(matches!(&problems[..], [one] if is_named(&one.message)), "{problems:?}");
}

#[test]
fn threads_that_are_killed_leave_whole_transactions() {
    let mut random = fastrand::Rng::with_seed(6);
    for site in MEDIA.map(Site::new) {
        for _ in 0..kills() {
            let writer = Running::new(&BANK, &site, "transfers_until_killed");
            thread::sleep(Duration::from_micros(random.u64(..40_000)));
            drop(writer);
            case(&BANK, &site, "verify");
        }
        site.check();
    }
}

#[test]
fn a_pool_is_checked_collected_and_packed_while_threads_change_it() {
    for site in MEDIA.map(Site::new) {
        let _writer = Running::new(&BANK, &site, "transfers_until_killed");
        let (store, elsewhere) = (site.open(), Site::new(Medium::Memory));
        for _ in 0..kills() {
            let mut pack = Vec::new();
            store.pack("/bank", &mut pack).unwrap();
            let options = perdure::UnpackOptions::new().replace(true);
            elsewhere.open().unpack(&pack[..], "/bank", options).unwrap();
            case(&BANK, &elsewhere, "verify");
        }
        site.check();
        site.perdure(&["rm", "/bank"]);
        site.perdure(&["gc"]);
        assert!(store.check().unwrap().objects > 2, "an open pool is kept");
    }
}

#[test]
fn transactions_run_side_by_side() {
    BANK.passes("side_by_side");
}

#[test]
fn threads_fill_a_draft_together() {
    BANK.passes("drafts");
}

#[test]
fn a_program_logs_its_own_undo_and_redo_entries() {
    BANK.passes("own_entries");
}

#[test]
fn repeated_declarations_are_undone_once() {
    BANK.passes("repeats");
}

#[test]
fn freed_room_is_used_again() {
    BANK.passes("room_is_reused");
    BANK.passes("a_new_type_in_a_hole");
}

#[test]
fn a_fence_writes_only_what_was_flushed_and_undoes_no_commit() {
    BANK.passes("a_late_fence");
}

#[test]
fn a_migration_leaves_pools_alone() {
    BANK.passes("no_migration");
}

#[test]
fn misuse_is_refused() {
    BANK.passes("misuse");
}

#[test]
fn a_range_keeps_to_its_allocation() {
    BANK.passes("too_long");
}

#[test]
fn a_forked_child_cannot_write_to_its_parents_pool() {
    BANK.passes("forked");
}

#[test]
fn inspect_shows_the_programs_types_and_strings() {
    let site = Site::new(Medium::Memory);
    case(&BANK, &site, "too_long");
    let shown = site.perdure(&["inspect", "/bank"]);
    assert!(shown.contains("= \"a text\"") && !shown.contains("PoolPlace"), "{shown}");
    assert!(shown.lines().any(|it| it.contains("payments") && it.contains("Payment")), "{shown}");
}

#[test]
fn debugging_finds_and_undoes_undeclared_writes() {
    BANK.passes("undeclared");
}

#[test]
fn a_damaged_pool_opens_and_relocates_or_gives_an_error() {
    let site = Site::new(Medium::Memory);
    case(&BANK, &site, "side_by_side");
    let (store, mut random) = (site.open(), fastrand::Rng::with_seed(7));
    let original = Pool::open(&store, "/bank", Options::default()).unwrap();
    let (byte, mut refused) = (perdure::dynamic::Type::of::<u8>(), 0);
    let list = || fs::read_dir(site.path().join("objects")).unwrap().map(|it| it.unwrap().path());
    let before: Vec<_> = list().collect();
    for round in 0..100 * kills() {
        let copy = site.open().write(|tx| tx.copy_object(original.id())).unwrap();
        let files: Vec<_> = list().filter(|path| !before.contains(path)).collect();
        let path = random.choice(&files).unwrap();
        let mut bytes = fs::read(path).unwrap();
        let used: Vec<_> = (96..bytes.len()).filter(|at| bytes[at & !7] != 0).collect();
        for _ in 0..3 {
            bytes[*random.choice(&used).unwrap()] = random.u8(..);
        }
        fs::write(path, bytes).unwrap();
        let options = Options { read_only: round % 2 == 0, relocate_now: true, debug: false };
        let used = Pool::open(&store, &format!("{copy:?}"), options).and_then(|pool| {
            pool.begin()?;
            if options.read_only {
                Ok(())
            } else {
                pool.allocate(&byte, 100).and_then(|_| pool.commit())
            }
        });
        refused += u64::from(used.is_err());
        let _ = site.open().check().unwrap();
        list()
            .filter(|path| !before.contains(path))
            .for_each(|path| fs::remove_file(path).unwrap());
    }
    assert!((10 * kills()..95 * kills()).contains(&refused), "{refused}");
}

#[test]
fn the_aggregation_example_merges_200_copies() {
    let text = fs::read_to_string(workspace().join("examples/c/aggregate.c")).unwrap();
    let (program, site) =
        (Program::build(&[("aggregate.c", &text)], SANITIZED), Site::new(Medium::Memory));
    let printed = run(Command::new(program.path()).arg(site.path()).args(["200", "50"]));
    let total: u64 = (0..200).flat_map(|node| (0..50).map(move |id| node + id)).sum();
    assert!(
        printed.starts_with(&format!("200 copies open at once: 10000 readings, total {total},"))
    );
    let mut check = Command::new(prefix().join("bin/perdure"));
    run(check.arg("--store").arg(site.path().join("home")).arg("check"));
}
