//! What each task runs, in order.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{panic::resume_unwind, thread};

use anyhow::{Result, ensure};
use xtask::install::{self, Built};

use crate::shell::{Workspace, ask, is_root, run, run_aside};
use crate::{kernel, python, setup};

const FUSE_PROBE: &str = "test -c /dev/fuse && unshare --mount true <>/dev/fuse";

pub fn test(workspace: &Workspace) -> Result<()> {
    setup::system_packages()?;
    setup::rust_linters(workspace)?;
    setup::rust_targets(workspace)?;
    setup::static_sqlite(workspace)?;
    setup::seaweedfs(workspace)?;
    python::install_tools(workspace)?;

    run(&mut workspace.cargo("fmt --all --check"))?;
    let targets = "--workspace --lib --bins --tests --features perdure-benches/redb";
    run(&mut workspace.cargo(&format!("clippy {targets} -- -D warnings")))?;
    kernel::lint(workspace)?;
    python::check(workspace)?;
    let cargo_test = |option: &str| {
        let mut cargo = workspace.cargo("test --workspace");
        cargo.arg(option).env("RUSTC_WRAPPER", workspace.root.join("xtask/rustc-for-tests"));
        cargo
    };
    run(&mut cargo_test("--no-run"))?;
    // Rust's tests leave a third of the processors' time, mostly by waiting for the disk.
    let (in_rust, the_rest) = thread::scope(|scope| {
        let the_rest = scope.spawn(|| check_the_rest(workspace));
        (run_tests(|| cargo_test("--no-fail-fast")), the_rest.join())
    });
    the_rest.unwrap_or_else(|panic| resume_unwind(panic))?;
    in_rust.inspect(|summary| eprintln!("xtask: {summary}")).map(drop)
}

fn check_the_rest(workspace: &Workspace) -> Result<()> {
    let wheel = python::install_package(workspace, "dev")?;
    run_aside(&mut python::pytest(workspace, &wheel, "debug")?)?;
    run_aside(workspace.cargo("doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
}

/// The tests that need root are ignored by default. Only their program runs under sudo, not Cargo.
/// Gives what to say at the end.
fn run_tests(cargo_test: impl Fn() -> Command) -> Result<&'static str> {
    run(&mut cargo_test())?;
    if !succeeds_as_root("true") {
        return Ok("all that ran passed, but the tests that need root DID NOT RUN (a full disk \
                   image, a reader under another user, the FUSE mount).\n\
                   To include them, be root, or have sudo that asks for no password.");
    }
    run(as_root(cargo_test()).args(["--test", "processes", "--", "--ignored"]))?;
    if !succeeds_as_root(FUSE_PROBE) {
        return Ok("all that ran passed, but the tests of `perdure fs mount` DID NOT RUN: root \
                   cannot open /dev/fuse here, or cannot mount.\n\
                   To include them, run `modprobe fuse`, or give the container that device.");
    }
    run(as_root(cargo_test()).args(["--test", "cli", "--", "--ignored", "fs::mount"]))?;
    Ok("everything passed")
}

fn succeeds_as_root(script: &str) -> bool {
    let words = ["sudo", "-n", "sh", "-c", script];
    let words = &words[if is_root() { 2 } else { 0 }..];
    ask(Command::new(words[0]).args(&words[1..])).is_some()
}

fn as_root(mut cargo_test: Command) -> Command {
    if !is_root() {
        let runner = "target.'cfg(unix)'.runner = 'sudo -n --preserve-env=PERDURE_SOAK'";
        cargo_test.args(["--config", runner]);
    }
    cargo_test
}

pub fn posix(workspace: &Workspace) -> Result<()> {
    setup::system_packages()?;
    ensure!(
        succeeds_as_root(FUSE_PROBE),
        "pjdfstest and fsx need /dev/fuse, and root or sudo that asks for no password"
    );
    setup::posix_suites(workspace)?;
    let cargo_test = workspace.cargo("test --package perdure-cli --test cli");
    run(as_root(cargo_test).args(["--", "--ignored", "fs::suites"]))
}

pub fn soak(workspace: &Workspace, chosen: &[&str]) -> Result<()> {
    setup::system_packages()?;
    setup::rust_targets(workspace)?;
    setup::static_sqlite(workspace)?;
    let cargo_test = |arguments: &[&str]| {
        let mut cargo = workspace.cargo("test --release --no-fail-fast");
        cargo.args(arguments).env("PERDURE_SOAK", "100");
        cargo
    };
    if chosen.is_empty() {
        run(&mut cargo_test(&["--workspace", "--test", "library", "--", "--ignored", "huge"]))?;
        let summary = run_tests(|| cargo_test(&["--workspace"]))?;
        python::install_tools(workspace)?;
        let wheel = python::install_package(workspace, "release")?;
        run(python::pytest(workspace, &wheel, "release")?.env("PERDURE_SOAK", "100"))?;
        if succeeds_as_root(FUSE_PROBE) {
            posix(workspace)?;
        }
        eprintln!("xtask: {summary}");
        Ok(())
    } else {
        run(&mut cargo_test(chosen))
    }
}

pub fn bench(workspace: &Workspace, filter: Option<&str>) -> Result<()> {
    setup::system_packages()?;
    let mut users_of_the_tree =
        ["fs/tmpfs/tar", "fs/tmpfs/git", "fs/disk/tar", "fs/disk/git"].iter();
    if users_of_the_tree.any(|workload| workload.contains(filter.unwrap_or(""))) {
        setup::source_tree();
    }
    let packages = "-p perdure-cli -p perdure-preload -p perdure-examples -p perdure-benches";
    run(&mut workspace
        .cargo(&format!("build --release {packages} --features perdure-benches/redb")))?;
    python::install_tools(workspace)?;
    python::install_package(workspace, "release")?;
    if filter.is_none_or(|it| it == "remote") {
        python::bench_remotes(workspace)?;
    }
    if filter == Some("remote") {
        return Ok(());
    }
    run(workspace.command(workspace.target_dir.join("release/perdure-benches")).args(filter))
}

pub fn install(workspace: &Workspace, prefix: &Path) -> Result<()> {
    let staging = std::env::var_os("DESTDIR").map(PathBuf::from);
    let destination = install::destination(prefix, staging.as_deref())?;
    run(&mut workspace.cargo("build --release"))?;
    let libraries = workspace.target_dir.join("release");
    let built =
        Built { root: workspace.root.clone(), command: libraries.join("perdure"), libraries };
    install::install(&built, &destination)?;
    install::install_kernel(&kernel::build(workspace)?, &destination)?;
    eprintln!("xtask: installed under {}", destination.display());
    Ok(())
}
