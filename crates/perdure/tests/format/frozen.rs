//! All the golden data, by its hashes. A later release adds lines here, and changes none.

use crate::{PYTHON_STORE, SQL_STORE, files, here};
use std::{fs, path::Path};

const FROZEN: [(&str, &str); 13] = [
    ("golden/closed", "bcf60d367d62153e"),
    ("golden/redo", "20ac63e32e674315"),
    ("golden/undo", "fb6222047358a522"),
    ("golden/lanes", "adcbc91877a8ad2e"),
    ("golden/volumes", "546fb56228eb9c11"),
    ("golden/upkeep.tar.gz", "203aab5805e084de"),
    ("golden/everything.pack", "1fd01ad7956b88c3"),
    ("golden/links.pack", "0febf176563d1b86"),
    (PYTHON_STORE, "f99c22f14dc4772d"),
    (SQL_STORE, "49423c41be207493"),
    ("../../../cli/tests/cli/golden/remote.tar.gz", "cf37e5003f4f19e0"),
    ("../../../cli/tests/cli/golden/daemon.tar.gz", "3e6d4e68451c4dc5"),
    ("../../../cli/tests/cli/golden/boot.tar.gz", "8cb1e55588e7a29f"),
];

fn hash(path: &Path) -> String {
    if path.is_file() {
        return blake3::hash(&fs::read(path).unwrap()).to_hex()[..16].into();
    }
    let mut lines = Vec::from_iter(
        files(path).iter().map(|file| format!("{} {}\n", file.display(), hash(&path.join(file)))),
    );
    lines.sort();
    blake3::hash(lines.concat().as_bytes()).to_hex()[..16].into()
}

#[test]
fn no_golden_file_is_changed_or_lost() {
    let found = FROZEN.map(|(path, _)| (path, hash(&here(path))));
    assert_eq!(found, FROZEN.map(|(path, hash)| (path, hash.to_owned())));
}
