//! Unmodified Linux programs on our kernel.

mod programs;
mod scripts;

use super::succeeded;
use crate::support::{Place, run};
use std::path::Path;
use std::process::Command;

const VOLUME: &str = "/linux";
const BUSYBOX: &str = "/bin/busybox";

impl Place {
    /// With these programs in the volume's `/bin`.
    fn linux(&self, programs: &[&str], command: &[&str]) -> Command {
        let copies = programs.iter().flat_map(|program| ["--copy", program]);
        self.launcher(&Vec::from_iter(["--root", VOLUME].into_iter().chain(copies)), command)
    }

    /// Builds a static program from a C file of this directory, and gives its path.
    fn compile(&self, compiler: &str, name: &str, options: &[&str]) -> String {
        let source =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/boot/linux/{name}.c"));
        let program = self.path().join(format!("{name}-{compiler}")).display().to_string();
        let mut command = self.program(compiler);
        command
            .args(["-static", "-s", "-O1", "-Wall", "-Werror", "-pthread", "-o", &program])
            .arg(source)
            .args(options);
        let built = run(&mut command, b"");
        assert_eq!(built.code, Some(0), "{}", built.err);
        program
    }

    fn run_on_linux_and_ours(&self, program: &str) -> [String; 2] {
        let name = format!("/bin/{}", program.rsplit('/').next().unwrap());
        [
            succeeded(run(&mut self.program(program), b"")),
            succeeded(run(&mut self.linux(&[program], &[&name]), b"")),
        ]
    }
}
