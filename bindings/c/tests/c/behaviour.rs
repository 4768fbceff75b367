//! What C programs can count on, on every medium. The cases themselves are in `programs`.

use crate::rig::{MEDIA, Program, SANITIZED, Site, run, source};
use perdure::{Medium, kv::Kv};
use std::{os::unix::process::ExitStatusExt, sync::LazyLock};

fn build(flags: &[&str]) -> Program {
    let names =
        "cases.c nodes.h addresses.c values.c sharing.c collections.c library.c migration.c";
    let sources: Vec<_> = names.split(' ').map(|name| (name, source(name))).collect();
    Program::build(&Vec::from_iter(sources.iter().map(|(name, text)| (*name, &**text))), flags)
}

pub static CASES: LazyLock<Program> = LazyLock::new(|| build(SANITIZED).kept_as("cases"));

/// Each also runs in the debug mode, which must find nothing.
macro_rules! cases {
    ($($test:ident: $case:ident,)*) => {$(
        #[test]
        fn $test() {
            CASES.passes(stringify!($case));
            let site = Site::new(Medium::Memory);
            run(CASES.command(&site).arg(stringify!($case)).env("PERDURE_DEBUG", "1"));
        }
    )*};
}

cases! {
    declared_ranges_may_be_written_at_any_time: late_writes,
    addresses_last_for_the_whole_transaction: addresses_last,
    undeclared_writes_are_reported_and_undone: undeclared_writes,
    pointers_lead_within_and_across_objects: pointers,
    names_and_lifetimes_work_as_in_rust: names,
    misuse_gets_an_error: misuse,
    every_option_takes_effect: options,
    threads_and_processes_lose_no_update: contend,
    a_conflict_runs_the_body_again: conflict,
    vectors_work: vectors,
    hash_maps_work: maps,
    ordered_maps_work: ordered_maps,
    key_value_stores_work: key_values,
    plain_c_numbers_are_types: numbers,
    documents_work: documents,
    types_migrate: migrate,
}

#[test]
fn a_new_object_grows_with_no_retry() {
    let mibs = if std::env::var_os("PERDURE_SOAK").is_some() { "6000" } else { "100" };
    run(CASES.command(&Site::new(Medium::Disk)).args(["big_object", mibs]));
}

#[test]
fn a_value_that_is_gone_does_not_pass_for_no_key() {
    let site = Site::new(Medium::Memory);
    for [key, value, partition] in [["a", "1", ""], ["m", "2", "lost"], ["z", "3", ""]] {
        site.perdure(&["kv", "put", "/kv", key, value, "--partition", partition]);
    }
    let lost = site.open().read(|tx| Kv::open(tx, "/kv")?.partitions(tx)).unwrap()[1].1;
    std::fs::remove_file(site.path().join(format!("objects/{lost}"))).unwrap();
    run(CASES.command(&site).arg("lost_values"));
}

fn dies(program: &Program, site: &Site, case: &str) {
    let output = program.command(site).arg(case).output().unwrap();
    assert_eq!(output.status.signal(), Some(9), "{output:?}");
}

/// The sanitizers need terabytes of addresses, so the first part runs without them.
#[test]
fn a_writer_outgrows_its_addresses_and_another_is_killed_and_deleted() {
    let program = build(&["-O2"]);
    program.passes("limited_addresses");
    run(program.command(&Site::new(Medium::Memory)).arg("no_copy"));

    let sites = MEDIA.map(Site::new);
    sites.iter().for_each(|site| dies(&program, site, "die_in_transaction"));
    let path = program.path();
    drop(program);
    assert!(!path.exists());
    for site in sites {
        let shown = site.perdure(&["inspect", "/node"]);
        assert!(shown.contains("424242") && shown.contains("pairs"), "{shown}");
        assert!(!shown.contains("666666") && !shown.contains("too long"), "{shown}");
        assert_eq!(site.perdure(&["ls"]), "/node\n");
        site.check();
    }
}

#[test]
fn what_is_flushed_and_fenced_survives_a_kill() {
    for site in MEDIA.map(Site::new) {
        dies(&CASES, &site, "direct");
        run(CASES.command(&site).arg("after_direct"));
        site.check();
    }
}
