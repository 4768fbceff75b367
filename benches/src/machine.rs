//! The facts that a reader needs in order to weigh the figures.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use perdure::Medium;
use serde::Serialize;

use crate::{peer, scratch};

#[derive(Serialize)]
pub struct Machine {
    pub date: String,
    pub commit: String,
    pub processor: String,
    pub cores: usize,
    pub memory: String,
    pub kernel: String,
    pub disk_file_system: String,
    pub memory_directory: String,
    /// With its options, which show DAX and a binding to a NUMA node.
    pub memory_file_system: String,
    pub memory_medium: String,
    pub rust: String,
    pub c_compiler: String,
    pub python: String,
    pub pmdk: String,
    pub lmdb: String,
}

impl Machine {
    /// Fails if the directory for work in memory is on a disk.
    pub fn detect() -> Result<Self> {
        let find_mount = |columns: &str, dir: &Path| {
            let line = format!("findmnt --noheadings --output {columns} --target");
            first_line(command(&line).arg(dir))
        };
        let memory_dir = scratch::memory_dir()?;
        let mut describe_commit = command("git describe --always --dirty");
        Ok(Self {
            date: first_line(&mut command("date --utc --iso-8601=seconds")),
            commit: first_line(describe_commit.current_dir(env!("CARGO_MANIFEST_DIR"))),
            processor: proc_field("/proc/cpuinfo", "model name"),
            cores: std::thread::available_parallelism()?.get(),
            memory: proc_field("/proc/meminfo", "MemTotal"),
            kernel: first_line(&mut command("uname -srm")),
            disk_file_system: find_mount("FSTYPE", &scratch::bench_dir()?),
            memory_directory: memory_dir.display().to_string(),
            memory_file_system: find_mount("FSTYPE,OPTIONS", &memory_dir),
            memory_medium: scratch::medium(Medium::Memory)?.to_string(),
            rust: first_line(&mut command("rustc --version")),
            c_compiler: first_line(&mut command("cc --version")),
            python: first_line(peer::python().arg("--version")),
            pmdk: first_line(&mut command("pkg-config --modversion libpmemobj")),
            lmdb: first_line(&mut command("pkg-config --modversion lmdb")),
        })
    }
}

fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

fn first_line(command: &mut Command) -> String {
    let output = command.output().map(|output| output.stdout);
    let text = String::from_utf8(output.unwrap_or_default()).unwrap_or_default();
    text.lines().next().unwrap_or("unknown").trim().into()
}

fn proc_field(path: &str, name: &str) -> String {
    let text = fs::read_to_string(path).unwrap_or_default();
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let field = fields.find(|(key, _)| key.trim() == name);
    field.map_or("unknown", |(_, value)| value.trim()).into()
}
