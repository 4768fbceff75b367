//! File systems in a private mount namespace, which go with the process that keeps it.

use super::{Worker, is_root, require_root, run};
use std::path::{Path, PathBuf};
use std::{ffi::OsStr, fs::File, process::Command};

const NAMESPACE_ADVICE: &str = "this test needs root with the right to mount, or user namespaces \
    (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0)";

/// The start of a command that runs another in new namespaces, as their root.
pub fn unshare(namespaces: &[&'static str]) -> Vec<&'static str> {
    let user: &[_] = if is_root() { &[] } else { &["--user", "--map-root-user"] };
    let words = [&["unshare"], user, namespaces].concat();
    let probe = Command::new(words[0]).args(&words[1..]).arg("true").status();
    assert!(probe.is_ok_and(|status| status.success()), "{words:?} failed: {NAMESPACE_ADVICE}");
    words
}

pub struct Mount {
    _keeper: Worker,
    /// Leads into the mount from outside its namespace.
    pub path: PathBuf,
}

impl Mount {
    pub fn tmpfs(point: &Path, size_mib: u64) -> Self {
        let options = format!("size={size_mib}m,nr_inodes=0");
        Self::new(&["-t", "tmpfs", "-o", &options], "tmpfs".as_ref(), point)
    }

    pub fn ext4(image: &Path, point: &Path, size_mib: u64) -> Self {
        require_root("mount a disk image on a loop device");
        File::create(image).unwrap().set_len(size_mib << 20).unwrap();
        run(Command::new("/sbin/mkfs.ext4").args(["-q", "-b", "4096", "-m", "0"]).arg(image));
        Self::new(&["-o", "loop"], image.as_ref(), point)
    }

    /// The same directory, through a read-only bind mount.
    pub fn read_only(directory: &Path) -> Self {
        Self::new(&["-o", "bind,ro"], directory.as_ref(), directory)
    }

    fn new(options: &[&str], source: &OsStr, point: &Path) -> Self {
        let words = unshare(&["--mount"]);
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).args(["sh", "-c", r#"mount "$@" && echo ok mounted && read _"#]);
        command.arg("sh").args(options).arg(source).arg(point);
        let mut keeper = Worker::spawn(command);
        let is_mounted = keeper.receive_unless_dead().is_some();
        assert!(is_mounted, "cannot mount {source:?} with {options:?}: {NAMESPACE_ADVICE}");
        let root = PathBuf::from(format!("/proc/{}/root", keeper.id()));
        Self { _keeper: keeper, path: root.join(point.strip_prefix("/").unwrap()) }
    }
}
