//! The project's chores, run as `cargo xtask TASK`. Each task does its own set-up.

#![forbid(unsafe_code)]

mod bench;
mod dist;
mod kernel;
mod python;
mod setup;
mod shell;
mod test;

use std::process::ExitCode;

use anyhow::Result;
use shell::{Profile, Workspace};

const USAGE: &str = "\
Usage: cargo xtask TASK

Tasks:
  test            Check formatting, lints, types, docs and public surfaces, and run every test
  soak [ARGS]     Run the tests optimised, with 20 times the iterations or $PERDURE_SOAK times.
                  ARGS go to `cargo test`, as in `soak -p perdure-sim every_crash`
  posix           Run pjdfstest and fsx on a volume. It needs root and /dev/fuse
  aarch64 [ARGS]  Run the library's tests for aarch64, under QEMU. ARGS go to `cargo test`
  surface         Add what is newly public to the records in surface/
  bench [FILTER]  Run the benchmarks whose names contain FILTER, or all of them
  kernel          Build the kernel and its first program, and print the kernel's path
  program DIR [NAME]
                  Build the program in DIR, or the one of that name there, for our kernel, and
                  print its path for `perdure boot --program`
  install --prefix DIR
                  Build the command, the libraries and the kernel, and put them under DIR with
                  perdure.h, manual pages, completions and the files for pkg-config and CMake.
                  DESTDIR, if set, goes before DIR
  dist            Build the crates, the Python package and an archive of that, in target/dist

All begin by installing whatever they need and the machine lacks.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if matches!(arguments[..], ["help"] | [.., "-h" | "--help"]) {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    match Workspace::locate().map(|workspace| run(&workspace, &arguments)) {
        Ok(Some(Ok(()))) => ExitCode::SUCCESS,
        Ok(Some(Err(error))) | Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
        Ok(None) => {
            eprintln!("{USAGE}");
            ExitCode::from(2)
        }
    }
}

/// `None` if the arguments name no task.
fn run(workspace: &Workspace, arguments: &[&str]) -> Option<Result<()>> {
    Some(match arguments {
        ["test"] => test::test(workspace),
        ["soak", chosen @ ..] => test::soak(workspace, chosen),
        ["posix"] => test::posix(workspace, Profile::DEV),
        ["aarch64", chosen @ ..] => test::aarch64(workspace, chosen),
        ["surface"] => test::record_surface(workspace),
        ["bench", chosen @ ..] => bench::bench(workspace, chosen),
        ["kernel"] => kernel::build(workspace).map(|path| println!("{}", path.display())),
        ["program", directory] | ["program", directory, _] => {
            kernel::build_program(workspace, directory.as_ref(), arguments.get(2).copied())
        }
        ["install", "--prefix", prefix] => dist::install(workspace, prefix.as_ref()),
        ["install", option] => dist::install(workspace, option.strip_prefix("--prefix=")?.as_ref()),
        ["dist"] => dist::dist(workspace),
        _ => return None,
    })
}
