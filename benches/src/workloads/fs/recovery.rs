//! What a restart costs a volume of many files. A round voids the shared state, as a restart does,
//! opens the volume and finds one file. `check` walks all the metadata, which is what a recovery by
//! marking and sweeping would have to do.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use perdure::{Store, fs::Volume};

use super::Ground;
use crate::harness::Round;
use crate::suite::Suite;

const FILES: u64 = 670_000;
const FILES_PER_DIRECTORY: u64 = 16;

fn path(file: u64) -> String {
    format!("directory-{}/file-{file}.c", file / FILES_PER_DIRECTORY)
}

fn fill(store: &Path, files: u64) -> Result<()> {
    let volume = Volume::create(&Store::open(store)?, "/v")?;
    for file in 0..files {
        if file % FILES_PER_DIRECTORY == 0 {
            volume.create_dir(format!("directory-{}", file / FILES_PER_DIRECTORY))?;
        }
        volume.write(path(file), b"int x;\n")?;
    }
    Ok(volume.sync()?)
}

pub fn run(suite: &mut Suite, ground: Ground) -> Result<()> {
    suite.race(&ground.name("recovery"), |race, scratch| {
        race.per_round(1, "restart");
        race.rounds(ground.rounds(5));
        let files = ground.size(FILES);
        let store = scratch.room("store", ground.is_disk)?;
        fill(&store, files)?;
        for (name, checks) in [("recovery", false), ("recovery and check", true)] {
            let store = store.clone();
            race.add(name, move || {
                for companion in fs::read_dir(store.join("volatile"))? {
                    fs::remove_file(companion?.path())?;
                }
                Round::time(|| {
                    let store = Store::open(&store)?;
                    let found = Volume::open(&store, "/v")?.metadata(path(files - 1))?;
                    ensure!(!checks || store.check()?.problems.is_empty(), "the volume is damaged");
                    Ok(found.size_bytes)
                })
            });
        }
        Ok(())
    })
}
