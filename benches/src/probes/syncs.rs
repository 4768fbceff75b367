//! Counts, with `strace`, the times that a program waits for the disk.

use std::collections::HashSet;
use std::process::Command;

use anyhow::{Context, Result, ensure};

const SYNC_CALLS: &str = "fsync,fdatasync,msync,sync,syncfs,sync_file_range";
const WRITE_CALLS: &str = "write,writev,pwrite64,pwritev,pwritev2";

/// Runs a command's program and arguments, and counts the syncs of it and its children.
///
/// A write to a file opened with `O_SYNC` or `O_DSYNC` is a sync too; LMDB commits with one.
pub fn count_syncs(command: &Command) -> Result<u64> {
    let output = Command::new("strace")
        // Follow children, name each descriptor's file, and show whole successful calls only.
        .args(["-f", "-qq", "-y", "-z", "-s", "0", "-e"])
        .arg(format!("trace=openat,close,{SYNC_CALLS},{WRITE_CALLS}"))
        .args(["-o", "/dev/stdout", "--"])
        .arg(command.get_program())
        .args(command.get_args())
        .output()
        .context("cannot start strace, which `cargo xtask bench` installs")?;
    ensure!(
        output.status.success(),
        "{command:?} failed under strace: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(count_in_trace(&String::from_utf8_lossy(&output.stdout)))
}

/// Lines look like `1234 pwrite64(5</dir/file>, ""..., 8, 0) = 8`.
fn count_in_trace(trace: &str) -> u64 {
    let is_among = |calls: &str, call| calls.split(',').any(|known| known == call);
    let mut synchronous_files = HashSet::new();
    let mut sync_count = 0;
    for (head, rest) in trace.lines().filter_map(|line| line.split_once('(')) {
        let call = head.rsplit(' ').next().unwrap_or_default();
        let file = rest.split_inclusive('>').next().unwrap_or_default();
        let mentions = |flags: [&str; 2]| flags.iter().any(|flag| rest.contains(flag));
        if call == "openat" && mentions(["O_SYNC", "O_DSYNC"]) {
            synchronous_files.extend(rest.rsplit_once(" = ").map(|(_, opened)| opened));
        } else if call == "close" {
            synchronous_files.remove(file);
        } else if is_among(WRITE_CALLS, call) {
            let waits = synchronous_files.contains(file) || mentions(["RWF_SYNC", "RWF_DSYNC"]);
            sync_count += u64::from(waits);
        } else if is_among(SYNC_CALLS, call) {
            sync_count += 1;
        }
    }
    sync_count
}
