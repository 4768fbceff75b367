//! A directory for a program to work in: the kernel's own, or a volume.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Ground, KERNEL};
use crate::peer::{self, output};
use crate::scratch::Scratch;
use crate::workloads::PERDURE;

const VOLUME: &str = "/volume";
const MEMORY_NEEDED_BYTES: u64 = 3 << 30;

#[derive(Clone)]
pub struct Site {
    pub name: &'static str,
    pub dir: PathBuf,
    store: Option<PathBuf>,
}

impl Site {
    /// A volume, and the file system beneath it.
    pub fn pair(scratch: &Scratch, ground: Ground) -> Result<[Self; 2]> {
        Ok([Self::new(scratch, ground, PERDURE)?, Self::new(scratch, ground, KERNEL)?])
    }

    /// Every name but [`KERNEL`] gets a volume.
    pub fn new(scratch: &Scratch, ground: Ground, name: &'static str) -> Result<Self> {
        if !ground.is_disk {
            scratch.need_memory(MEMORY_NEEDED_BYTES)?;
        }
        let room = scratch.room(name, ground.is_disk)?;
        let store = (name != KERNEL).then(|| room.join("store"));
        let site = Self { name, dir: room.join("files"), store };
        site.start_afresh()?;
        Ok(site)
    }

    /// Leaves it empty, and its disk with nothing to write back.
    pub fn start_afresh(&self) -> Result<()> {
        for dir in self.store.iter().chain([&self.dir]).filter(|dir| dir.exists()) {
            fs::remove_dir_all(dir)?;
        }
        fs::create_dir(&self.dir)?;
        if let Some(store) = &self.store {
            output(peer::perdure_command(store)?.args(["fs", "create", VOLUME]))?;
        }
        self.write_back()
    }

    /// Syncs the file system that holds the files or the store.
    pub fn write_back(&self) -> Result<()> {
        Ok(rustix::fs::syncfs(File::open(&self.dir)?)?)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let Some(store) = &self.store else { return Ok(Command::new(program)) };
        let mut command = peer::perdure_command(store)?;
        command.args(["fs", "run", VOLUME]).arg(&self.dir).arg("--").arg(program);
        Ok(command)
    }

    /// A program that `build.rs` made, with its files here.
    pub fn c_program(&self, name: &str) -> Result<Command> {
        let mut command = self.command(peer::c_program(name, Path::new("")).get_program())?;
        command.arg(&self.dir);
        Ok(command)
    }

    /// A shell that runs `script` here.
    pub fn shell(&self, script: &str) -> Result<Command> {
        let mut command = self.command("sh")?;
        command.args(["-ec", &format!("cd \"$0\"; {script}")]).arg(&self.dir);
        Ok(command)
    }
}
