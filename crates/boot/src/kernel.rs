//! Finding the kernel and its first program, or building them.

use perdure::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

const KERNEL: &str = "perdure-kernel";
const SYSTEM: &str = "perdure-system";
const TARGET: &str = "x86_64-unknown-none";

pub struct Kernel {
    pub file: PathBuf,
    /// It lies beside the kernel.
    pub system: PathBuf,
}

impl Kernel {
    /// The one that is given, or one that was installed with this program, or one that is built now.
    pub fn find(given: Option<&Path>, note: impl Fn(&str)) -> Result<Self> {
        let program = env::current_exe().unwrap_or_default();
        let installed = program.with_file_name("../lib/perdure").join(KERNEL);
        let file = match given {
            Some(given) => std::path::absolute(given).map_err(Error::other)?,
            None if installed.exists() => installed,
            None => build(&program, note)?,
        };
        let system = file.with_file_name(SYSTEM);
        match [file.clone(), system.clone()].iter().find(|it| !it.is_file()) {
            None => Ok(Self { file, system }),
            Some(missing) => Err(Error::other(format!(
                "there is no {}: `cargo xtask kernel` builds {KERNEL} and {SYSTEM}, which belong together",
                missing.display()
            ))),
        }
    }
}

/// Cargo sees whether there is anything to do.
fn build(program: &Path, note: impl Fn(&str)) -> Result<PathBuf> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    if !source.join("os/kernel").is_dir() {
        return Err(Error::other(
            "no kernel was installed with this program, and its source is gone: in a checkout of \
             Perdure run `cargo xtask kernel`, and pass --kernel",
        ));
    }
    let is_target_dir = |it: &&Path| it.join("CACHEDIR.TAG").exists();
    let target_dir =
        program.ancestors().find(is_target_dir).map_or(source.join("target"), Path::to_path_buf);
    let kernel = target_dir.join(TARGET).join("os").join(KERNEL);
    let is_first = !kernel.with_file_name(SYSTEM).exists();
    if is_first {
        note("building the kernel, which takes a few minutes the first time");
    }
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["xtask", "kernel"]).current_dir(&source).env("CARGO_TARGET_DIR", &target_dir);
    let complaints = if is_first { io::stderr().into() } else { Stdio::piped() };
    let built = cargo.stdin(Stdio::null()).stderr(complaints).output().map_err(|error| {
        Error::other(format!(
            "cannot run cargo to build the kernel: {error}; install Rust, or pass --kernel"
        ))
    })?;
    if !built.status.success() {
        String::from_utf8_lossy(&built.stderr).lines().for_each(&note);
        return Err(Error::other("the kernel did not build: `cargo xtask kernel` shows why"));
    }
    Ok(kernel)
}
