//! Runs the benchmarks whose names contain a filter, and reports on them.

#![forbid(unsafe_code)]

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use perdure_benches::machine::Machine;
use perdure_benches::suite::Suite;
use perdure_benches::workloads::{self, commit, daemon, processes};
use perdure_benches::{report, scratch};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => run(""),
        [filter] if !filter.starts_with('-') => run(filter),
        ["--trial"] => try_out(""),
        ["--trial", filter] => try_out(filter),
        [processes::WRITER_FLAG, store, name, count] => processes::serve(store, name, count),
        [commit::TRACED_FLAG, contestant, rounds] => commit::run_traced(contestant, rounds),
        [daemon::PART_FLAG, ref part @ ..] => daemon::play(part),
        _ => {
            eprintln!("Usage: cargo xtask bench [FILTER]");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(filter: &str) -> Result<()> {
    ensure!(
        !cfg!(debug_assertions),
        "a debug build would slow only the Rust contestants; run `cargo xtask bench`"
    );
    let mut suite = Suite::new(filter);
    workloads::run_all(&mut suite)?;
    let outcomes = suite.finish()?;
    let machine = Machine::detect()?;

    let json_path = scratch::bench_dir()?.join("results.json");
    std::fs::write(&json_path, report::json(&machine, &outcomes)?)
        .with_context(|| format!("cannot write {}", json_path.display()))?;
    write!(std::io::stdout(), "{}", report::markdown(&machine, &outcomes))?;
    eprintln!("\nThe figures and every sample are in {}", json_path.display());
    Ok(())
}

/// Runs the workloads that can be scaled down, at a size that shows only whether they work.
fn try_out(filter: &str) -> Result<()> {
    let mut suite = Suite::trial(filter);
    workloads::run_trial(&mut suite)?;
    Ok(write!(std::io::stdout(), "{}", report::markdown(&Machine::detect()?, &suite.finish()?))?)
}
