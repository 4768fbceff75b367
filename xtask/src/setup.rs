//! Installs the system packages and the parts of Rust that the machine lacks.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::shell::{Workspace, ask, is_root, run};

/// A target with no standard library, so nothing built for it can lean on one.
pub const BARE_TARGET: &str = "x86_64-unknown-none";
pub const AARCH64_TARGET: &str = "aarch64-unknown-linux-gnu";
const STATIC_TARGET: &str = "x86_64-unknown-linux-musl";

const DEBIAN_PACKAGES: &[&str] = &[
    "build-essential",
    "pkg-config",
    "cmake",
    "libpmemobj-dev",
    "liblmdb-dev",
    "lmdb-utils",
    "libleveldb-dev",
    "libboost-dev",
    "wordnet-base",
    "iso-codes",
    "sqlite3",
    "python3",
    "python3-gdbm",
    "python3-venv",
    "python3-xxhash",
    "tzdata",
    "git",
    "strace",
    "valgrind",
    "util-linux",
    "mount",
    "e2fsprogs",
    "musl-tools",
    "fuse3",
    "qemu-system-x86",
    "busybox-static",
    "bash-static",
    "libsqlite3-dev",
    "tcl",
    "xz-utils",
    "man-db",
];
/// Too large for every run of the tests.
const SOURCE_TREE_PACKAGES: &[&str] = &["linux-source-6.1"];
const AARCH64_PACKAGES: &[&str] = &["qemu-user", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"];
const POSIX_SUITES: [&str; 2] = ["pjdfstest@0.2.2", "fsx@0.3.2"];

pub fn system_packages() -> Result<()> {
    provide(DEBIAN_PACKAGES)
}

pub fn aarch64(workspace: &Workspace) -> Result<()> {
    provide(&[DEBIAN_PACKAGES, AARCH64_PACKAGES].concat())?;
    rust_target(workspace, AARCH64_TARGET)
}

/// Only two benchmarks need it, and they say so, so a system without it can run the others.
pub fn source_tree() {
    if let Err(error) = provide(SOURCE_TREE_PACKAGES) {
        eprintln!("xtask: {error:#}");
    }
}

/// Puts the programs where the tests of `fs::suites` look for them.
pub fn posix_suites(workspace: &Workspace) -> Result<()> {
    let root = workspace.target_dir.join("posix-suites");
    run(workspace.cargo("install --debug --root").arg(root).args(POSIX_SUITES))
}

/// Puts a static build of SQLite's shell where the tests of Linux programs look for it.
pub fn static_sqlite(workspace: &Workspace) -> Result<()> {
    let directory = workspace.target_dir.join("static-sqlite");
    if directory.join("sqlite3").exists() {
        return Ok(());
    }
    run(workspace.command(workspace.root.join("xtask/static-sqlite")).arg(directory))
}

/// The S3 server of the tests: the one on the path, or else conda-forge's.
pub fn seaweedfs(workspace: &Workspace) -> Result<PathBuf> {
    let works = |program: &Path, word| ask(Command::new(program).arg(word)).is_some();
    let directory = workspace.target_dir.join("seaweedfs");
    let known = [PathBuf::from("weed"), directory.join("bin/weed")];
    if let Some(program) = known.iter().find(|program| works(program, "version")) {
        return Ok(program.clone());
    }
    let installer =
        ["micromamba", "mamba", "conda"].into_iter().find(|it| works(it.as_ref(), "--version"));
    let installer = installer.context(
        "the tests of S3 need SeaweedFS: put its `weed` on the path, or install micromamba or conda",
    )?;
    let options = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
    run(workspace
        .command(installer)
        .args(options)
        .arg("--prefix")
        .arg(&directory)
        .arg("seaweedfs"))?;
    Ok(directory.join("bin/weed"))
}

fn provide(packages: &[&str]) -> Result<()> {
    if ask(Command::new("apt-get").arg("--version")).is_none() {
        // Carry on: the packages may be here under other names, and a step that lacks one fails.
        eprintln!(
            "xtask: there is no apt here, so no system packages were checked or installed.\n\
             If a step fails, install your system's equivalents of these Debian packages:\n  {}",
            packages.join(" ")
        );
        return Ok(());
    }
    let mut missing = packages.to_vec();
    missing.retain(|package| !is_installed(package));
    if missing.is_empty() {
        return Ok(());
    }
    install_packages(&missing).with_context(|| {
        format!(
            "packages are missing; as root, run `apt-get update && apt-get install {}`",
            missing.join(" ")
        )
    })
}

fn is_installed(package: &str) -> bool {
    let query = ["--show", "--showformat=${db:Status-Status}\n", package];
    ask(Command::new("dpkg-query").args(query))
        .is_some_and(|states| states.lines().any(|state| state == "installed"))
}

fn install_packages(packages: &[&str]) -> Result<()> {
    // One unreachable source fails the update, yet the others may have all that we need.
    if let Err(error) = run(apt_get()?.arg("update")) {
        eprintln!("xtask: {error:#}; trying the package lists as they are");
    }
    run(apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(packages))
}

fn apt_get() -> Result<Command> {
    let mut command = if is_root() {
        Command::new("env")
    } else if ask(Command::new("sudo").arg("--version")).is_some() {
        let mut sudo = Command::new("sudo");
        sudo.arg("env");
        sudo
    } else {
        bail!("this user is not root, and there is no sudo");
    };
    // A machine that has just booted may still be installing its own updates.
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    command.args(["-o", "DPkg::Lock::Timeout=300"]);
    Ok(command)
}

pub fn rust_linters(workspace: &Workspace) -> Result<()> {
    for (component, probe) in [("rustfmt", "fmt --version"), ("clippy", "clippy --version")] {
        if ask(&mut workspace.cargo(probe)).is_none() {
            rustup_add(workspace, "component", component)?;
        }
    }
    Ok(())
}

pub fn rust_targets(workspace: &Workspace) -> Result<()> {
    [BARE_TARGET, STATIC_TARGET].into_iter().try_for_each(|target| rust_target(workspace, target))
}

pub fn rust_target(workspace: &Workspace, target: &str) -> Result<()> {
    let query = ["--print", "target-libdir", "--target", target];
    let library_dir = ask(workspace.command("rustc").args(query));
    if !library_dir.is_some_and(|dir| Path::new(&dir).is_dir()) {
        rustup_add(workspace, "target", target)?;
    }
    Ok(())
}

fn rustup_add(workspace: &Workspace, kind: &str, name: &str) -> Result<()> {
    run(workspace.command("rustup").args([kind, "add", name])).with_context(|| {
        format!("Rust's {name} {kind} is missing; install it the way you installed Rust")
    })
}
