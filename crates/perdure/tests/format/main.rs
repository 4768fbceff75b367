//! Format 1 is frozen, as `docs/format.md` says: golden data, a second reader, and pinned bytes.
//!
//! `golden/closed` is a whole store. `golden/redo`, `undo` and `lanes` hold the files that differ
//! from it after a crash. `frozen.rs` lists the rest. A failure here means that existing data no
//! longer opens: mend the code, and leave the golden data alone.

mod archive;
mod collections;
#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;
mod contents;
mod documents;
mod frozen;
mod generate;
mod kv;
mod library;
mod newer;
mod packs;
mod pinned;
mod pools;
mod second_reader;
mod security;
mod typed;
mod upkeep;
mod volumes;

use common::Scratch;
use perdure::Medium;
use std::{fs, path::Path, path::PathBuf};

const PYTHON_STORE: &str = "../../../../bindings/python/tests/golden/store";
const SQL_STORE: &str = "../../../cli/tests/cli/sql/golden";

fn here(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format").join(path)
}

/// A store's files, relative to it. `control` and the gates' sockets mean nothing in a copy.
fn files(store: &Path) -> Vec<PathBuf> {
    let list = |path: &Path| fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    let all =
        list(store).flat_map(|path| if path.is_dir() { list(&path).collect() } else { vec![path] });
    let relative = all.map(|path| path.strip_prefix(store).unwrap().to_owned());
    relative.filter(|path| path != Path::new("control") && !path.starts_with("gates")).collect()
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn copy(from: &Path, to: &Path) {
    files(from).iter().for_each(|file| write(&to.join(file), &fs::read(from.join(file)).unwrap()));
}

fn golden(variant: &str, medium: Medium) -> Scratch {
    let scratch = copy_of("golden/closed", medium);
    copy(&here("golden").join(variant), &scratch.path());
    scratch
}

fn copy_of(store: &str, medium: Medium) -> Scratch {
    let scratch = Scratch::new(medium);
    copy(&here(store), &scratch.path());
    scratch
}

fn python_golden() -> Scratch {
    copy_of(PYTHON_STORE, Medium::Disk)
}

fn sql_golden() -> Scratch {
    copy_of(SQL_STORE, Medium::Disk)
}
