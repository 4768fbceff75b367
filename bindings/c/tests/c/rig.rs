//! Installing the library, and building and running programs against it.

use perdure::{Medium, Options, Store};
use std::path::{Path, PathBuf};
use std::{fs, process::Command, sync::OnceLock};
use tempfile::TempDir;
use xtask::install::{Built, install};

pub const MEDIA: [Medium; 3] = [Medium::Memory, Medium::Pmem, Medium::Disk];
pub const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-pedantic"];
pub const SANITIZED: &[&str] = &["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

pub fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Whether the command is newer than the sources of the libraries that it is made of. The
/// compiler lists those in a file that ends in `.d`, beside each build.
fn is_current(command: &Path, libraries: &Path) -> bool {
    let changed = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let Some(linked) = changed(command) else { return false };
    let files = Vec::from_iter(fs::read_dir(libraries).unwrap().map(|it| it.unwrap().path()));
    let crates = ["", "_client", "_daemon", "_derive", "_engine", "_format", "_import", "_linux"];
    crates.iter().all(|name| {
        let start = format!("libperdure{name}-");
        let is_build = |file: &&PathBuf| {
            file.file_name().unwrap().to_string_lossy().starts_with(&start)
                && file.extension().is_some_and(|it| it == "rlib" || it == "so")
        };
        let latest = files.iter().filter(is_build).max_by_key(|it| changed(it)).unwrap();
        let list = libraries.join(&latest.file_stem().unwrap().to_str().unwrap()["lib".len()..]);
        let list = fs::read_to_string(list.with_extension("d")).unwrap();
        let mut sources = list.lines().filter_map(|line| line.strip_suffix(':'));
        sources.all(|source| changed(&workspace().join(source)) <= Some(linked))
    })
}

/// What Cargo built for the tests.
pub fn built() -> Built {
    let libraries = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let command = libraries.with_file_name("perdure");
    assert!(
        is_current(&command, &libraries),
        "these tests need a current build of the command too: add `-p perdure-cli --test cli`"
    );
    Built { root: workspace(), command, libraries }
}

/// The prefix that the library is installed under.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prefix");
        install(&built(), &prefix).unwrap();
        prefix
    })
}

/// What a command prints. It must succeed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, complaint] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}: {}\n{out}{complaint}", output.status);
    out.into()
}

pub fn pkg_config(arguments: &[&str]) -> Vec<String> {
    let mut command = Command::new("pkg-config");
    command.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig")).args(arguments).arg("perdure");
    run(&mut command).split_whitespace().map(String::from).collect()
}

/// A file of `programs`.
pub fn source(name: &str) -> String {
    fs::read_to_string(workspace().join("bindings/c/tests/c/programs").join(name)).unwrap()
}

/// A program in a directory of its own, which is removed when this is dropped.
pub struct Program(pub TempDir);

impl Program {
    /// Builds a file of `programs` with the sanitizers.
    pub fn new(name: &str) -> Self {
        Self::build(&[(name, &source(name))], SANITIZED)
    }

    /// Builds files, given by name and text, against the shared library. They may include `test.h`.
    pub fn build(files: &[(&str, &str)], flags: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        for (name, text) in files.iter().chain(&[("test.h", &*source("test.h"))]) {
            fs::write(directory.path().join(name), text).unwrap();
        }
        let names = files.iter().map(|file| file.0).filter(|name| !name.ends_with(".h"));
        let is_c = names.clone().all(|name| name.ends_with(".c"));
        let mut compiler = Command::new(if is_c { "cc" } else { "c++" });
        compiler.current_dir(&directory).arg(if is_c { "-std=c11" } else { "-std=c++17" });
        compiler.args(STRICT).args(["-g", "-pthread", "-o", "program"]).args(flags).args(names);
        compiler.args(pkg_config(&["--cflags", "--libs"]));
        run(compiler.arg(format!("-Wl,-rpath,{}", prefix().join("lib").display())));
        Self(directory)
    }

    /// Moves it to Cargo's directory, for a static, which is never dropped.
    pub fn kept_as(self, name: &str) -> Self {
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = fs::remove_dir_all(&kept);
        fs::create_dir(&kept).unwrap();
        let moved = Self(tempfile::tempdir_in(kept).unwrap());
        // Not `fs::copy`: a child of another test could inherit the open file, and keep it busy.
        run(Command::new("cp").arg(self.path()).arg(moved.path()));
        moved
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("program")
    }

    /// With the store's path and its medium as the first arguments, as `test.h` takes them.
    pub fn command(&self, site: &Site) -> Command {
        let mut command = Command::new(self.path());
        command.arg(site.path()).arg(site.medium.to_string()).env_remove("PERDURE_DEBUG");
        command
    }

    /// Runs a case on a new store on each medium, and checks the store.
    pub fn passes(&self, case: &str) {
        for site in MEDIA.map(Site::new) {
            run(self.command(&site).arg(case));
            site.check();
        }
    }
}

/// A place for a store, which is removed when this is dropped.
pub struct Site {
    directory: TempDir,
    pub medium: Medium,
}

impl Site {
    pub fn new(medium: Medium) -> Self {
        let parent = if medium == Medium::Disk { env!("CARGO_TARGET_TMPDIR") } else { "/dev/shm" };
        Self { directory: tempfile::tempdir_in(parent).unwrap(), medium }
    }

    pub fn path(&self) -> PathBuf {
        self.directory.path().join("store")
    }

    pub fn open(&self) -> Store {
        Options::new().medium(self.medium).open(self.path()).unwrap()
    }

    /// What the installed command prints.
    pub fn perdure(&self, arguments: &[&str]) -> String {
        let mut command = Command::new(prefix().join("bin/perdure"));
        run(command.arg("--store").arg(self.path()).args(arguments))
    }

    pub fn check(&self) {
        self.perdure(&["check"]);
    }
}
