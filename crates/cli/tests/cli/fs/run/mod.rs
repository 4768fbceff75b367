//! `perdure fs run`

mod calls;
mod command;
mod corners;
mod programs;

use super::{VOLUME, with_volume};
use crate::support::{Place, Ran, run};
use std::{env, fs, path::PathBuf, process::Command};

/// A store with a volume, and the directory on tmpfs in which commands see it.
pub struct Served {
    pub place: Place,
    pub dir: String,
    /// It holds `dir`.
    above: Place,
    programs: Place,
}

fn source(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/cli/fs/run", name].iter().collect()
}

impl Served {
    pub fn new(place: Place) -> Self {
        let above = Place::in_memory();
        let dir = above.path().canonicalize().unwrap().join("dir");
        fs::create_dir(&dir).unwrap();
        let (place, programs) = (with_volume(place), Place::on_disk());
        Self { place, dir: dir.to_str().unwrap().into(), above, programs }
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.place.command(&["fs", "run", VOLUME, &self.dir, "--"]);
        command.args(words).env("LD_LIBRARY_PATH", env::current_exe().unwrap().parent().unwrap());
        command
    }

    /// Builds one of the C programs beside this file.
    fn compile(&self, name: &str, flags: &[&str]) -> String {
        // tmpfs may be mounted `noexec`.
        let program = self.programs.path().join(format!("{name}{}", flags.len()));
        let mut cc = self.place.program("cc");
        cc.args(flags).args(["-pthread", "-o"]).arg(&program).arg(source(&format!("{name}.c")));
        let ran = run(&mut cc, b"");
        assert_eq!(ran.code, Some(0), "{}", ran.err);
        program.to_str().unwrap().into()
    }

    /// Nothing may be left in the directory underneath.
    #[track_caller]
    fn run(&self, words: &[&str]) -> Ran {
        let ran = run(&mut self.command(words), b"");
        assert_eq!(fs::read_dir(&self.dir).unwrap().count(), 0, "{ran:?}");
        ran
    }

    /// Runs a command in the real directory, and then on the volume. It must print the same both
    /// times, and end with `finished`. Gives what it printed.
    #[track_caller]
    fn agree(&self, words: &[&str]) -> String {
        let expected = run(self.place.program(words[0]).args(&words[1..]), b"");
        assert!(expected.out.ends_with("finished\n"), "on tmpfs: {}{}", expected.out, expected.err);
        // A user who is not root may have shut itself out.
        run(self.place.program("chmod").args(["-R", "u+rwx"]).arg(self.above.path()), b"");
        for entry in fs::read_dir(self.above.path()).unwrap().map(|entry| entry.unwrap().path()) {
            fs::remove_dir_all(&entry).or_else(|_| fs::remove_file(&entry)).unwrap();
        }
        fs::create_dir(&self.dir).unwrap();

        let ran = self.run(words);
        let [wanted, got] = [&expected.out, &ran.out].map(|out| Vec::from_iter(out.lines()));
        if let Some(line) = (0..wanted.len()).find(|line| got.get(*line) != Some(&wanted[*line])) {
            let before = wanted[line.saturating_sub(5)..line].join("\n");
            let (wanted, got) = (wanted[line], got.get(line));
            panic!("{words:?}: after\n{before}\ncame {got:?}, not {wanted:?}\n{}", ran.err);
        }
        assert_eq!((ran.code, &ran.err), (Some(0), &expected.err));
        self.place.ok(&["check"]);
        ran.out
    }
}
