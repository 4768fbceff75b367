//! A second, durable WordNet on disk, with the page cache warm: by a deep copy, by building it
//! again from its text files, and by `cp -r` of the store and a sync of its file system. Each is a
//! whole command. A round's result is a fingerprint of the nodes and edges that the new one holds.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::PERDURE;
use crate::harness::{Goal, Round};
use crate::peer::{self, output};
use crate::suite::Suite;
use crate::{inputs, scratch};

const REBUILD: &str = "rebuilding";
const CP: &str = "cp -r and sync";

pub fn run(suite: &mut Suite) -> Result<()> {
    suite.race("copy/wordnet", |race, scratch| {
        race.per_round(1, "copy");
        race.rounds(11);
        let (original, store) = (scratch.on_disk("original")?, scratch.on_disk(PERDURE)?);
        wordnet(&original, "build")?;
        let source = original.clone();
        race.add(PERDURE, move || {
            copy_and_sync(&source, &store)?;
            let perdure =
                |arguments: &[&str]| output(peer::perdure_command(&store)?.args(arguments));
            perdure(&["mv", "/wordnet", "/original"])?;
            turn(&store, || perdure(&["cp", "--deep", "/original", "/wordnet"]))
        });
        let store = scratch.on_disk(REBUILD)?;
        race.add(REBUILD, move || turn(&store, || wordnet(&store, "build")));
        let store = scratch.on_disk(CP)?;
        race.add(CP, move || turn(&store, || copy_and_sync(&original, &store)));
        race.goal(Goal::times_as_fast(PERDURE, 10.0, REBUILD));
        race.goal(Goal::at_most_times(PERDURE, 1.5, CP));
        Ok(())
    })
}

/// Times `work`, and leaves no store and nothing to write back for the next turn.
fn turn(store: &Path, work: impl FnOnce() -> Result<String>) -> Result<Round> {
    let timed = Round::time(|| work().map(|_| 0))?;
    let result = inputs::fingerprint(&wordnet(store, "count")?);
    scratch::empty(store)?;
    Ok(Round { result, ..timed })
}

fn copy_and_sync(from: &Path, to: &Path) -> Result<String> {
    output(Command::new("cp").arg("-rT").arg(from).arg(to))?;
    output(Command::new("sync").arg("--file-system").arg(to))
}

/// The example program, which `cargo xtask bench` built beside this one.
fn wordnet(store: &Path, command: &str) -> Result<String> {
    let program = std::env::current_exe()?.with_file_name("wordnet");
    output(Command::new(program).arg("--store").arg(store).arg(command))
}
