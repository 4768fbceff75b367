//! Builds each `c` and `cpp` block of a page, and runs it twice on one store.
//!
//! The `text` block after it is what the two runs print.

use crate::rig::{Program, SANITIZED, Site, run, workspace};
use perdure::Medium;
use std::{fs, process::Command};

fn run_examples(page: &str, expected_count: usize) {
    let text = fs::read_to_string(workspace().join("docs").join(page)).unwrap();
    let blocks: Vec<_> =
        text.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n')).collect();
    let (site, mut count) = (Site::new(Medium::Disk), 0);
    for (at, (language, code)) in
        blocks.iter().enumerate().filter(|(_, it)| ["c", "cpp"].contains(&it.0))
    {
        let program = Program::build(&[(&format!("example.{language}"), code)], SANITIZED);
        let once =
            |debug| run(Command::new(program.path()).arg(site.path()).env("PERDURE_DEBUG", debug));
        assert_eq!(blocks[at + 1], ("text", &*(once("0") + &once("1"))), "in {page}");
        count += 1;
    }
    assert_eq!(count, expected_count);
    site.check();
}

#[test]
fn the_tutorial_runs() {
    run_examples("tutorial.md", 1);
}

#[test]
fn the_manuals_programs_run() {
    run_examples("c.md", 5);
}

#[test]
fn the_programs_with_pools_run() {
    run_examples("pools.md", 2);
}

#[test]
fn the_ported_programs_run() {
    run_examples("porting.md", 2);
}
