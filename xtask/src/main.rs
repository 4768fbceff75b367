//! The project's chores, run as `cargo xtask TASK`. Each task does its own set-up.

#![forbid(unsafe_code)]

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
  bench [FILTER]  Run the benchmarks whose names contain FILTER, or all of them

Each task first installs whatever it needs and the machine lacks.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["help"] | [.., "-h" | "--help"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["test"] => Workspace::locate().and_then(|workspace| tasks::test(&workspace)),
        ["soak", ref chosen @ ..] => {
            Workspace::locate().and_then(|workspace| tasks::soak(&workspace, chosen))
        }
        ["bench"] | ["bench", _] => Workspace::locate()
            .and_then(|workspace| tasks::bench(&workspace, arguments.get(1).copied())),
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
