//! The `perdure` program, which is a library too so that the Python package can carry it.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    perdure_cli::run(Vec::new(), env::args_os().collect()).into()
}
