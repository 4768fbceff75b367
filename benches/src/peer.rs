//! Contestants that live in a process of their own.
//!
//! A peer sets itself up and prints `ready`. For each empty line that it then reads, it runs one
//! round and prints the nanoseconds that took and the result, so the pipe is never timed. It
//! exits at the end of its input.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use perdure::Medium;

use crate::harness::{Contestant, Round};
use crate::scratch::Scratch;

/// A program that `build.rs` made, with its files in `dir`.
pub fn c_program(name: &str, dir: &Path) -> Command {
    let mut command = Command::new(Path::new(env!("OUT_DIR")).join(name));
    command.arg(dir);
    command
}

/// Links an object file that `build.rs` made to the C library that Cargo built for this program.
pub fn link_to_library(name: &str, scratch: &Scratch) -> Result<PathBuf> {
    let dir = scratch.for_programs(name)?;
    let library = dir.join(concat!("libperdure.so.", env!("CARGO_PKG_VERSION_MAJOR")));
    let built = std::env::current_exe()?.with_file_name("deps").join("libperdure_c.so");
    std::os::unix::fs::symlink(built, &library)?;
    let mut linker = Command::new("cc");
    linker.arg(Path::new(env!("OUT_DIR")).join(name).with_extension("o")).arg(library);
    linker.args(["-pthread", "-Wl,-rpath,$ORIGIN", "-o"]).arg(dir.join(name));
    output(&mut linker).map(|_| dir.join(name))
}

/// A [`c_program`] with PMDK's settings in its environment. As Perdure does, it then makes its writes
/// last by nothing in memory, by flushing cache lines on pmem, and by syncing on disk.
pub fn pmdk_program(name: &str, dir: &Path, medium: Medium) -> Command {
    let flag = |is_set| if is_set { "1" } else { "0" };
    let mut command = c_program(name, dir);
    command.env("PMEM_IS_PMEM_FORCE", flag(medium != Medium::Disk));
    command.env("PMEM_NO_FLUSH", flag(medium == Medium::Memory));
    // Shutdown state needs real persistent memory. Prefaulting keeps page faults out of the
    // rounds, but on a disk it would leave the whole pool dirty.
    let prefault = flag(medium != Medium::Disk);
    let settings = format!("sds.at_create=0;prefault.at_create={prefault}");
    command.env("PMEMOBJ_CONF", settings);
    command
}

/// The system's Python if there is one: distributions build theirs with profile-guided
/// optimisation, and version managers by default do not.
pub fn python() -> Command {
    let system_python = Some("/usr/bin/python3").filter(|path| Path::new(path).exists());
    Command::new(system_python.unwrap_or("python3"))
}

/// The Python in which `cargo xtask bench` has installed the package and its rivals.
pub fn python_with_packages() -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?.with_file_name("../python-tools/bin/python")))
}

/// The `perdure` command that `cargo xtask bench` built beside this program, set to use `store`.
pub fn perdure_command(store: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("perdure"));
    command.arg("--store").arg(store);
    Ok(command)
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({}): {complaint}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Starts a peer and waits until it is ready. It ends when the contestant is dropped.
pub fn start(command: &mut Command) -> Result<Contestant> {
    let mut peer = Peer::start(command)?;
    Ok(Box::new(move || peer.send(b"\n").and_then(|()| peer.receive())))
}

pub struct Peer {
    program: String,
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    pub fn start(command: &mut Command) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {program}"))?;
        let answers = BufReader::new(child.stdout.take().context("no pipe from the peer")?);
        let mut peer = Self { program, child, answers };
        let greeting = peer.read_line()?;
        ensure!(greeting == "ready", "{} said {greeting:?}", peer.program);
        Ok(peer)
    }

    pub fn send(&mut self, request: &[u8]) -> Result<()> {
        let requests = self.child.stdin.as_mut().context("the peer has ended")?;
        requests.write_all(request).context("the peer has ended")
    }

    pub fn receive(&mut self) -> Result<Round> {
        let answer = self.read_line()?;
        let round = answer.split_once(' ').and_then(|(elapsed_ns, result)| {
            Some(Round {
                elapsed: Duration::from_nanos(elapsed_ns.parse().ok()?),
                result: result.parse().ok()?,
            })
        });
        round.with_context(|| format!("{} said {answer:?}, not two numbers", self.program))
    }

    fn read_line(&mut self) -> Result<String> {
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            bail!("{} ended early ({})", self.program, self.child.wait()?);
        }
        Ok(line.trim_end().into())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes the peer's input first, which tells it to exit.
        let _ = self.child.wait();
    }
}
