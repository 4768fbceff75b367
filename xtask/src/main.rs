//! The project's chores, run as `cargo xtask TASK`. Each task does its own set-up.

#![forbid(unsafe_code)]

mod kernel;
mod python;
mod setup;
mod shell;
mod tasks;

use std::process::ExitCode;

use shell::Workspace;

const USAGE: &str = "\
Usage: cargo xtask TASK

Tasks:
  test            Check formatting, lints, types and docs, then run every test
  soak [ARGS]     Run the tests in release mode, with 100 times the iterations. That takes
                  hours; ARGS go to `cargo test`, as in `soak -p perdure-sim every_crash`
  posix           Run pjdfstest and fsx on a volume. It needs root and /dev/fuse
  bench [FILTER]  Run the benchmarks whose names contain FILTER, or all of them
  kernel          Build the kernel and its first program, and print the kernel's path
  program DIR [NAME]
                  Build the program in DIR, or the one of that name there, for our kernel, and
                  print its path for `perdure boot --program`
  install --prefix DIR
                  Build the command, the libraries and the kernel, and put them under DIR with
                  perdure.h and the files for pkg-config and CMake. DESTDIR, if set, goes
                  before DIR

All begin by installing whatever they need and the machine lacks.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let install = |prefix: &str| tasks::install(&Workspace::locate()?, prefix.as_ref());
    let outcome = match arguments[..] {
        ["help"] | [.., "-h" | "--help"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["test"] => Workspace::locate().and_then(|workspace| tasks::test(&workspace)),
        ["soak", ref chosen @ ..] => {
            Workspace::locate().and_then(|workspace| tasks::soak(&workspace, chosen))
        }
        ["posix"] => Workspace::locate().and_then(|workspace| tasks::posix(&workspace)),
        ["bench"] | ["bench", _] => Workspace::locate()
            .and_then(|workspace| tasks::bench(&workspace, arguments.get(1).copied())),
        ["kernel"] => Workspace::locate()
            .and_then(|workspace| kernel::build(&workspace))
            .map(|path| println!("{}", path.display())),
        ["program", directory] | ["program", directory, _] => Workspace::locate().and_then(|it| {
            kernel::build_program(&it, directory.as_ref(), arguments.get(2).copied())
        }),
        ["install", "--prefix", prefix] => install(prefix),
        ["install", option] if option.starts_with("--prefix=") => {
            install(&option["--prefix=".len()..])
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}
