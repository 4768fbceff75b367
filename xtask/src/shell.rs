//! Running other programs from the workspace's root.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// One of Cargo's profiles.
#[derive(Clone, Copy)]
pub struct Profile {
    pub name: &'static str,
    directory: &'static str,
}

impl Profile {
    pub const DEV: Self = Self { name: "dev", directory: "debug" };
    pub const SOAK: Self = Self { name: "soak", directory: "soak" };
    pub const RELEASE: Self = Self { name: "release", directory: "release" };
}

pub struct Workspace {
    pub root: PathBuf,
    pub target_dir: PathBuf,
}

impl Workspace {
    pub fn locate() -> Result<Self> {
        // Cargo's run-time value stays right when a checkout moves after it was built.
        let manifest_dir = std::env::var_os("CARGO_MANIFEST_DIR")
            .map_or_else(|| env!("CARGO_MANIFEST_DIR").into(), PathBuf::from);
        let root = manifest_dir.parent().context("xtask is in no workspace")?;
        // This program is TARGET/PROFILE/xtask, however Cargo was told where TARGET is.
        let program = std::env::current_exe().context("cannot find the running program")?;
        let target_dir = program.parent().and_then(Path::parent);
        Ok(Self {
            root: root.into(),
            target_dir: target_dir.context("run this as `cargo xtask`")?.into(),
        })
    }

    /// Where Cargo puts the programs of a profile.
    pub fn programs(&self, profile: Profile) -> PathBuf {
        self.target_dir.join(profile.directory)
    }

    /// An empty directory in Cargo's.
    pub fn fresh_directory(&self, name: &str) -> Result<PathBuf> {
        let path = self.target_dir.join(name);
        if path.exists() {
            std::fs::remove_dir_all(&path)?;
        }
        std::fs::create_dir(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(path)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // An incremental build has many small units, which each optimise a copy of what they inline.
        command.current_dir(&self.root).env("CARGO_INCREMENTAL", "0");
        // Line tables take time to make, and a panic names its line without them.
        command.env("CARGO_PROFILE_DEV_DEBUG", "false");
        // One unit takes a quarter less work than 16, and other crates keep the processors busy.
        command.env("CARGO_PROFILE_DEV_CODEGEN_UNITS", "1");
        command
    }

    /// Cargo, with `arguments` split at spaces.
    pub fn cargo(&self, arguments: &str) -> Command {
        let mut command = self.command(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        command.args(arguments.split_whitespace());
        command
    }
}

/// Shows a command, runs it, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let shown = describe(command);
    eprintln!("$ {shown}");
    let start = Instant::now();
    let status = command.status().with_context(|| format!("cannot start `{shown}`"))?;
    conclude(&shown, status, start)
}

/// [`run`], beside another command: its output is held back until it ends.
pub fn run_aside(command: &mut Command) -> Result<()> {
    let (shown, start) = (describe(command), Instant::now());
    let output = command.output().with_context(|| format!("cannot start `{shown}`"))?;
    let [out, complaints] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    eprint!("$ {shown}\n{out}{complaints}");
    conclude(&shown, output.status, start)
}

fn conclude(shown: &str, status: ExitStatus, start: Instant) -> Result<()> {
    ensure!(status.success(), "`{shown}` failed ({status})");
    if let seconds @ 5.. = start.elapsed().as_secs() {
        eprintln!("xtask: {seconds} s for `{shown}`");
    }
    Ok(())
}

/// What a command prints, or `None` if it is missing or fails.
pub fn ask(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| text.trim().to_owned())
}

pub fn is_root() -> bool {
    ask(Command::new("id").arg("-u")).as_deref() == Some("0")
}

fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name();
    let words = program.into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
    words.join(" ")
}
