//! The example programs, each run as a process of its own.

mod list;
mod logger;
mod wordnet;

use std::process::Command;

/// What a program printed: its output if it succeeded, and its complaint if not.
fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{command:?} crashed: {output:?}"),
    }
}

fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// `usual` iterations, and many more in a soak.
fn scaled(usual: usize) -> usize {
    usual * std::env::var("PERDURE_SOAK").map_or(1, |factor| factor.parse().unwrap())
}
