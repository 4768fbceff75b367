//! The manual's whole programs. They keep a store in the working directory, as no doc test may.

use crate::compiler::build;
use std::{fs, path::Path, process::Command};

/// Runs a page's program `times` in one directory. Gives what it printed, and the next block.
fn run(page: &str, times: usize) -> (String, String) {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(page);
    let text = fs::read_to_string(page).unwrap();
    let [_, rest] = Vec::from_iter(text.split("```rust\n"))[..] else { panic!("not one program") };
    let (blocks, directory) = (Vec::from_iter(rest.split("```")), tempfile::tempdir().unwrap());
    let program = build(blocks[0], directory.path());
    let once = |_| {
        let output = Command::new(&program).current_dir(&directory).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    ((0..times).map(once).collect(), blocks[2].into())
}

#[test]
fn the_readmes_program_runs() {
    assert_eq!(run("README.md", 1).0, "");
}

#[test]
fn the_tutorial_prints_what_it_says() {
    let (printed, expected) = run("docs/tutorial.md", 2);
    assert_eq!(format!("text\n{printed}"), expected);
}
