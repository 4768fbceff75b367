//! Space taken on disk and in memory.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// The blocks that a file or a directory tree occupies, as `du` counts them.
pub fn disk_usage_bytes(path: &Path) -> Result<u64> {
    let metadata = fs::symlink_metadata(path)?;
    let mut total_bytes = metadata.blocks() * 512;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            total_bytes += disk_usage_bytes(&entry?.path())?;
        }
    }
    Ok(total_bytes)
}

/// Runs a command, and gives the most anonymous memory it held, sampled every millisecond.
///
/// The kernel's own high-water mark will not do: it counts the pages of mapped files too.
pub fn peak_heap_bytes(command: &mut Command) -> Result<u64> {
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
    let mut child = spawned.with_context(|| format!("cannot start {command:?}"))?;
    let mut peak_bytes = None;
    loop {
        peak_bytes = peak_bytes.max(status_bytes(child.id(), "RssAnon:"));
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{command:?} failed ({status})");
            return peak_bytes.with_context(|| format!("{command:?} ended before any sample"));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Also gives the most memory that this process held meanwhile, if the kernel will say.
pub fn with_peak_resident_bytes<T>(work: impl FnOnce() -> T) -> (T, Option<u64>) {
    const RESET_PEAK: &str = "5";
    let reset = fs::write("/proc/self/clear_refs", RESET_PEAK);
    (work(), reset.ok().and_then(|()| status_bytes(std::process::id(), "VmHWM:")))
}

fn status_bytes(process_id: u32, label: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let field = status.lines().find_map(|line| line.strip_prefix(label))?;
    let size_kib: u64 = field.split_whitespace().next()?.parse().ok()?;
    Some(size_kib * 1024)
}
