//! Why a mount cannot be made, and what to do about it.

use rustix::io::Errno;
use std::io::{self, ErrorKind};
use std::{os::unix::fs::MetadataExt, path::Path};

const DEVICE: &str = "/dev/fuse";
const FUSE_MAGIC: u32 = 0x6573_5546;
const OTHER_WAY: &str = "`perdure fs run` needs no FUSE";

pub fn check(directory: &Path, store: &Path) -> Result<(), String> {
    let status = directory.metadata().map_err(|error| match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => "there is no such directory: make it first".into(),
        Some(Errno::NOTCONN) => format!(
            "a mount whose process was killed is still there: run `fusermount3 -u {}`",
            directory.display()
        ),
        _ => error.to_string(),
    })?;
    if !status.is_dir() {
        return Err("it is not a directory".into());
    }
    // A mount is ended by its path, which would lead to the one on top.
    let is_fuse = rustix::fs::statfs(directory).is_ok_and(|it| it.f_type as u32 == FUSE_MAGIC);
    if is_fuse && directory.join("..").metadata().is_ok_and(|above| above.dev() != status.dev()) {
        return Err("something is mounted there already: unmount it, or choose another".into());
    }
    // The volume opens the store's files by path, and would wait for its own answer.
    let directory = directory.canonicalize().map_err(|error| error.to_string())?;
    if store.starts_with(&directory) || directory.starts_with(store) {
        return Err(format!("that would hide the store {}: choose another", store.display()));
    }
    Ok(())
}

pub fn explain(error: &io::Error) -> String {
    let device = std::fs::File::options().read(true).write(true).open(DEVICE);
    match (device, error.kind()) {
        (Err(error), _) if error.kind() == ErrorKind::PermissionDenied => {
            format!("this user may not open {DEVICE}: ask for access to it; {OTHER_WAY}")
        }
        (Err(error), _) => format!(
            "FUSE is missing ({DEVICE}: {error}): run `modprobe fuse`, or start a container with \
             `--device {DEVICE} --cap-add SYS_ADMIN`; {OTHER_WAY}"
        ),
        (Ok(_), ErrorKind::NotFound) => {
            format!("this user needs `fusermount3` to mount: install fuse3; {OTHER_WAY}")
        }
        (Ok(_), _) => format!("the system refused ({}); {OTHER_WAY}", error.to_string().trim()),
    }
}
