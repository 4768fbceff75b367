//! Furnishing the volume that Linux programs see.

use crate::Doing;
use perdure::fs::Volume;
use perdure::{Error, ErrorKind, Result, Store};
use perdure_abi::program::{DYNAMIC, Executable};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

fn unless_there(made: Result<()>) -> Result<()> {
    made.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// Copies programs into its `/bin`. With none, this only sees that there is such a volume.
pub fn copy_in(store: &Store, name: &str, programs: &[PathBuf]) -> Result<()> {
    let files = programs.iter().map(|path| read_program(path)).collect::<Result<Vec<_>>>()?;
    if !store.read(|tx| tx.exists(name))? {
        if programs.is_empty() {
            let message = format!(
                "the store has no volume {name}: `--copy /bin/busybox` makes one with a shell"
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Volume::create(store, name)?;
    }
    let volume = Volume::open(store, name)?;
    for (path, bytes) in programs.iter().zip(files) {
        ["bin", "dev", "proc", "tmp"]
            .into_iter()
            .try_for_each(|it| unless_there(volume.create_dir(it)))?;
        let file_name = path.file_name().unwrap_or_default();
        let (new, place) = (Path::new("bin/.new"), Path::new("bin").join(file_name));
        if volume.read(&place).ok().is_none_or(|old| old != bytes) {
            volume.write(new, &bytes)?;
            volume.set_mode(new, 0o755)?;
            volume.rename(new, &place)?;
        }
        if file_name == "busybox" {
            applets(path)
                .lines()
                .try_for_each(|it| unless_there(volume.symlink("busybox", format!("bin/{it}"))))?;
        }
    }
    volume.sync()
}

fn read_program(path: &Path) -> Result<Vec<u8>> {
    if !path.metadata().doing("read", path)?.is_file() {
        return Err(Error::other(format!("{} is not a file", path.display())));
    }
    let bytes = std::fs::read(path).doing("read", path)?;
    match Executable::parse(&bytes).map(drop) {
        Err(why) if !bytes.starts_with(b"#!") => {
            let advice = if why == DYNAMIC {
                ", and only static programs run here (Debian's busybox-static is one)"
            } else {
                ". `perdure fs run` puts other files in a volume"
            };
            Err(Error::other(format!("cannot copy {}: {why}{advice}", path.display())))
        }
        _ => Ok(bytes),
    }
}

/// One a line. A host that cannot run it still gets a shell.
fn applets(busybox: &Path) -> String {
    let listed = std::path::absolute(busybox)
        .and_then(|it| Command::new(it).arg("--list").stdin(Stdio::null()).output());
    listed
        .ok()
        .filter(|it| it.status.success())
        .map_or("sh".into(), |it| String::from_utf8_lossy(&it.stdout).into())
}
