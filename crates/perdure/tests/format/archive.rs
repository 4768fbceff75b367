//! Golden data that is large, sparse or has empty directories is kept as an archive.

use std::{fs, path::Path, process::Command};

/// Every generator calls this first.
#[track_caller]
pub fn refuse_if_frozen(path: &Path) {
    let advice = "it must outlive the code that wrote it, so give new data a new name";
    assert!(!path.exists(), "{} is frozen: {advice}", path.display());
}

fn tar(options: &str, archive: &Path, directory: &Path, members: &[&str]) {
    let mut tar = Command::new("tar");
    tar.args(options.split(' ')).arg("-zf").arg(archive).arg("-C").arg(directory).args(members);
    assert!(tar.status().unwrap().success(), "{}", archive.display());
}

pub fn save(directory: &Path, members: &[&str], archive: &Path) {
    refuse_if_frozen(archive);
    let options = "-c --sparse --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0";
    tar(options, archive, directory, members);
}

pub fn extract(archive: &Path, directory: &Path) {
    fs::create_dir_all(directory).unwrap();
    tar("-x --touch --no-same-owner", archive, directory, &[]);
}
