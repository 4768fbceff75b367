//! The header, the libraries, and the files that lead build tools to them.

use crate::rig::{self, Program, SANITIZED, STRICT, Site, pkg_config, prefix, run, source};
use perdure::Medium;
use std::{collections::BTreeSet, fs, path::Path, process::Command};

fn counts_its_runs(program: &Path) {
    let site = Site::new(Medium::Memory);
    for count in ["1\n", "2\n"] {
        assert_eq!(run(Command::new(program).arg(site.path()).arg("memory")), count);
    }
}

fn needs_shared_library(program: &Path) -> bool {
    run(Command::new("readelf").arg("--dynamic").arg(program)).contains("[libperdure.so.0]")
}

#[test]
fn the_header_declares_exactly_what_the_library_exports() {
    let (directory, header) = (tempfile::tempdir().unwrap(), prefix().join("include/perdure.h"));
    let mut compiler = Command::new("gcc");
    run(compiler
        .current_dir(&directory)
        .args(["-xc", "-fsyntax-only", "-aux-info", "all"])
        .arg(header));
    let prototypes = fs::read_to_string(directory.path().join("all")).unwrap();
    let declared: BTreeSet<_> = (prototypes.lines())
        .filter_map(|line| line.split_once("*/ extern ")?.1.split(" (").next())
        .filter_map(|start| start.rsplit([' ', '*']).next())
        .collect();
    let mut nm = Command::new("nm");
    let symbols = run(nm.args(["-D", "--defined-only"]).arg(prefix().join("lib/libperdure.so")));
    let exported: BTreeSet<_> = symbols.lines().filter_map(|it| it.rsplit(' ').next()).collect();
    assert!(declared.contains("perdure_store_open"));
    assert_eq!(Vec::from_iter(declared.symmetric_difference(&exported)), [&""; 0]);
}

#[test]
fn a_commit_outlasts_its_process() {
    counts_its_runs(&Program::new("hello.c").path());
}

#[test]
fn a_program_runs_under_valgrind() {
    let (program, site) =
        (Program::build(&[("hello.c", &source("hello.c"))], &[]), Site::new(Medium::Memory));
    let mut valgrind = Command::new("timeout");
    valgrind.args(["-sKILL", "60", "valgrind", "-q", "--error-exitcode=1"]).arg(program.path());
    assert_eq!(run(valgrind.arg(site.path()).arg("memory")), "1\n");
}

#[test]
fn cpp_builds_through_pkg_config() {
    let flags = [SANITIZED, &["-O2", "-Wshadow", "-Wconversion", "-Wcast-qual"]].concat();
    let program = Program::build(&[("hello.cpp", &source("hello.c"))], &flags);
    assert!(needs_shared_library(&program.path()));
    counts_its_runs(&program.path());
}

#[test]
fn c_links_statically_through_pkg_config() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["hello.c", "test.h"] {
        fs::write(directory.path().join(name), source(name)).unwrap();
    }
    let mut compiler = Command::new("cc");
    compiler.current_dir(&directory).args(STRICT).args(["-std=c11", "-static", "-s", "hello.c"]);
    run(compiler.args(pkg_config(&["--static", "--cflags", "--libs"])));
    let program = directory.path().join("a.out");
    assert!(!needs_shared_library(&program));
    counts_its_runs(&program);
}

#[test]
fn cmake_finds_both_libraries_in_a_staged_install() {
    let directory = tempfile::tempdir().unwrap();
    let staged = xtask::install::destination("/opt/p".as_ref(), Some(directory.path())).unwrap();
    assert_eq!(staged, directory.path().join("opt/p"));
    xtask::install::install(&rig::built(), &staged).unwrap();
    for name in ["hello.c", "test.h", "CMakeLists.txt"] {
        fs::write(directory.path().join(name), source(name)).unwrap();
    }
    let cmake = |arguments: &[&str]| {
        let mut cmake = Command::new("cmake");
        run(cmake.current_dir(&directory).env("CMAKE_PREFIX_PATH", &staged).args(arguments))
    };
    cmake(&["-S", ".", "-B", "build"]);
    cmake(&["--build", "build"]);
    for (name, is_shared) in [("with_shared", true), ("with_static", false)] {
        let program = directory.path().join("build").join(name);
        assert_eq!(needs_shared_library(&program), is_shared);
        counts_its_runs(&program);
    }
}
