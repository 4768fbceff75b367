//! Our kernel in QEMU, on four processors in two nodes.

mod carrying;
mod killing;
mod linux;
mod shell;
mod trials;

use crate::support::{PROGRAM, Place, Ran, run};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

const TARGET: &str = "x86_64-unknown-none";

fn cargo(arguments: &str) {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    let built = cargo.args(arguments.split_whitespace()).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
}

/// The kernel, or one of its programs.
pub fn built(name: &str) -> PathBuf {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        cargo(&format!(
            "build --profile os --target {TARGET} --features bare -p perdure-kernel -p perdure-programs \
             -p perdure-examples --bin perdure-* --bin trials --bin counter --bin wordnet"
        ));
        Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(TARGET).join("os")
    });
    DIRECTORY.join(name)
}

/// The same source, built for Linux.
fn example(name: &str) -> PathBuf {
    let path = Path::new(PROGRAM).with_file_name(name);
    if !path.exists() {
        let directory = path.parent().and_then(Path::file_name).unwrap().to_str().unwrap();
        cargo(&format!(
            "build -p perdure-examples --profile {}",
            directory.replace("debug", "dev")
        ));
    }
    path
}

impl Place {
    /// A machine that hangs is stopped, and so fails its test.
    fn launcher(&self, options: &[&str], command: &[&str]) -> Command {
        let mut launcher = self.program("timeout");
        launcher.args(["--foreground", &crate::support::scaled(600).to_string(), PROGRAM]);
        launcher
            .args(["boot", "--cpus", "4", "--nodes", "2"])
            .env("PERDURE_KERNEL", built("perdure-kernel"));
        if !options.contains(&"--root") {
            launcher.arg("--program").arg(built("trials"));
        }
        launcher.args(options).arg("--").args(command);
        launcher
    }

    fn boot(&self, command: &[&str]) -> Ran {
        run(&mut self.launcher(&[], command), b"")
    }

    /// What a command that succeeds without a message prints.
    #[track_caller]
    fn boot_ok(&self, command: &[&str]) -> String {
        succeeded(self.boot(command))
    }

    fn script(&self, lines: &str) -> Ran {
        run(&mut self.launcher(&[], &[]), lines.as_bytes())
    }

    fn session(&self) -> Session {
        Session::start(self.launcher(&[], &[]))
    }
}

#[track_caller]
fn succeeded(ran: Ran) -> String {
    assert_eq!((ran.code, &*ran.err), (Some(0), ""), "{}", ran.out);
    ran.out
}

/// A shell that is running.
struct Session {
    /// `timeout`, whose child is the launcher, whose child is QEMU.
    child: Child,
    out: BufReader<ChildStdout>,
}

fn child_of(parent: u32) -> u32 {
    let is_child = |id: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{parent}\n"))
    };
    let all = std::fs::read_dir("/proc").unwrap();
    all.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok()).find(is_child).unwrap()
}

impl Session {
    fn start(mut launcher: Command) -> Self {
        let piped = launcher.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        Self { out: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn type_in(&mut self, lines: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{lines}").unwrap();
    }

    /// Gives what the commands printed, once they have ended.
    fn run(&mut self, lines: &str) -> String {
        self.type_in(&format!("{lines}\necho over"));
        let mut printed = String::new();
        while !printed.ends_with("over\n") {
            assert_ne!(self.out.read_line(&mut printed).unwrap(), 0, "{printed}");
        }
        printed.strip_suffix("over\n").unwrap().into()
    }

    fn launcher(&self) -> u32 {
        child_of(self.child.id())
    }

    fn signal(&self, process: u32, signal: rustix::process::Signal) {
        rustix::process::kill_process(
            rustix::process::Pid::from_raw(process as i32).unwrap(),
            signal,
        )
        .unwrap();
    }

    /// Ends its input, and gives its status and messages.
    fn finish(self) -> (Option<i32>, String) {
        let output = self.child.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }
}
