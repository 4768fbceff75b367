//! The checks and tests: in the usual run, in a soak, and with outside suites.

use std::process::Command;
use std::{env, panic::resume_unwind, thread, time::Instant};

use anyhow::{Result, ensure};

use crate::shell::{Profile, Workspace, ask, is_root, run, run_aside};
use crate::{dist, kernel, python, setup};

const FUSE_PROBE: &str = "test -c /dev/fuse && unshare --mount true <>/dev/fuse";
const SOAK_FACTOR: &str = "20";

fn set_up(workspace: &Workspace) -> Result<()> {
    setup::system_packages()?;
    setup::rust_targets(workspace)?;
    setup::static_sqlite(workspace)?;
    setup::seaweedfs(workspace)?;
    python::install_tools(workspace)
}

fn cargo_test(workspace: &Workspace, profile: Profile, arguments: &[&str]) -> Command {
    let mut cargo = workspace.cargo(&format!("test --profile {}", profile.name));
    cargo.args(arguments).env("RUSTC_WRAPPER", workspace.root.join("xtask/rustc-for-tests"));
    cargo
}

pub fn test(workspace: &Workspace) -> Result<()> {
    set_up(workspace)?;
    setup::rust_linters(workspace)?;

    run(&mut workspace.cargo("fmt --all --check"))?;
    let targets = "--workspace --lib --bins --tests --features perdure-benches/redb";
    run(&mut workspace.cargo(&format!("clippy {targets} -- -D warnings")))?;
    kernel::lint(workspace)?;
    python::check(workspace)?;
    let cargo_test = |option| cargo_test(workspace, Profile::DEV, &["--workspace", option]);
    run(&mut cargo_test("--no-run"))?;
    let prefix = dist::install_for_tests(workspace, Profile::DEV)?;
    let check_the_rest = || {
        let wheel = python::install_package(workspace, Profile::DEV)?;
        run_aside(&mut python::pytest(workspace, Profile::DEV, &wheel, &prefix)?)?;
        run_aside(&mut document(workspace))?;
        run_aside(&mut python::surface(workspace, "check", &prefix))
    };
    // Rust's tests leave a third of the processors' time, mostly by waiting for the disk.
    let (in_rust, the_rest) = thread::scope(|scope| {
        let the_rest = scope.spawn(check_the_rest);
        (run_tests(|| cargo_test("--no-fail-fast")), the_rest.join())
    });
    the_rest.unwrap_or_else(|panic| resume_unwind(panic))?;
    in_rust.inspect(|summary| eprintln!("xtask: {summary}")).map(drop)
}

fn document(workspace: &Workspace) -> Command {
    let mut cargo = workspace.cargo("doc --workspace --no-deps");
    cargo.env("RUSTDOCFLAGS", "-D warnings");
    cargo
}

pub fn record_surface(workspace: &Workspace) -> Result<()> {
    set_up(workspace)?;
    run(&mut cargo_test(workspace, Profile::DEV, &["--workspace", "--no-run"]))?;
    let prefix = dist::install_for_tests(workspace, Profile::DEV)?;
    python::install_package(workspace, Profile::DEV)?;
    run(&mut document(workspace))?;
    run(&mut python::surface(workspace, "record", &prefix))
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

pub fn posix(workspace: &Workspace, profile: Profile) -> Result<()> {
    setup::system_packages()?;
    ensure!(
        succeeds_as_root(FUSE_PROBE),
        "pjdfstest and fsx need /dev/fuse, and root or sudo that asks for no password"
    );
    setup::posix_suites(workspace)?;
    let cargo_test = cargo_test(workspace, profile, &["--workspace", "--test", "cli"]);
    run(as_root(cargo_test).args(["--", "--ignored", "fs::suites"]))
}

pub fn soak(workspace: &Workspace, chosen: &[&str]) -> Result<()> {
    set_up(workspace)?;
    let factor = env::var("PERDURE_SOAK").unwrap_or(SOAK_FACTOR.into());
    ensure!(
        factor.parse::<u16>().is_ok_and(|factor| factor > 0),
        "PERDURE_SOAK is {factor:?}: give the number to multiply iterations by, such as 100"
    );
    let cargo_test = |arguments: &[&str]| {
        let mut cargo = cargo_test(workspace, Profile::SOAK, &["--no-fail-fast"]);
        cargo.args(arguments).env("PERDURE_SOAK", &factor);
        cargo
    };
    if !chosen.is_empty() {
        return run(&mut cargo_test(chosen));
    }
    run(&mut cargo_test(&["--workspace", "--no-run"]))?;
    let prefix = dist::install_for_tests(workspace, Profile::SOAK)?;
    let wheel = python::install_package(workspace, Profile::SOAK)?;
    let mut pytest = python::pytest(workspace, Profile::SOAK, &wheel, &prefix)?;

    // Each part runs whatever became of the others, since an hour is too long to lose.
    let start = Instant::now();
    let huge =
        run(&mut cargo_test(&["--workspace", "--test", "library", "--", "--ignored", "huge"]));
    let in_rust = run_tests(|| cargo_test(&["--workspace"]));
    let in_python = run(pytest.env("PERDURE_SOAK", &factor));
    let suites = succeeds_as_root(FUSE_PROBE).then(|| posix(workspace, Profile::SOAK));
    let summary = huge.and(in_python).and(suites.transpose()).and(in_rust)?;
    eprintln!("xtask: in {} minutes of tests, {summary}", start.elapsed().as_secs() / 60);
    Ok(())
}

/// The tests of the library, on a processor that QEMU emulates. It leaves out `processes` and
/// `migration_memory`, which would count QEMU's own system calls and memory.
pub fn aarch64(workspace: &Workspace, chosen: &[&str]) -> Result<()> {
    setup::aarch64(workspace)?;
    let usual = "-p perdure-store -p perdure-trials --test format --test library --test gates";
    let usual = Vec::from_iter(usual.split(' '));
    let options = ["--no-fail-fast", "--target", setup::AARCH64_TARGET];
    let setting = |name| format!("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_{name}");
    run(cargo_test(workspace, Profile::DEV, &options)
        .args(if chosen.is_empty() { &usual } else { chosen })
        .env(setting("LINKER"), "aarch64-linux-gnu-gcc")
        .env(setting("RUNNER"), workspace.root.join("xtask/emulate-aarch64")))
}
