//! Runs the benchmarks that its arguments choose, and reports on them.

#![forbid(unsafe_code)]

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use perdure_benches::machine::Machine;
use perdure_benches::suite::Plan;
use perdure_benches::workloads::{self, commit, daemon, processes};
use perdure_benches::{plot, report, results, scratch};

const USAGE: &str = "\
Usage: perdure-benches [FILTER]... [--skip FILTER]... [--scale N | --trial]
       perdure-benches --plot RESULTS.json OUT.svg

Runs the benchmarks whose names contain any FILTER, or all of them. As each ends, its figures
replace its earlier ones in bench/results.json, in Cargo's target directory.
`cargo xtask bench` builds this program and all that it needs.

  --skip FILTER  Leave out those whose names contain this
  --scale N      Run those that can grow, with 2 to 10 times the data, under names such as x10/…
  --trial        Run those that can shrink, only to see that they work. Nothing is kept
  --plot         Draw the headline comparisons from a file of results

PERDURE_BENCH_MEMORY names a directory on tmpfs or DAX, to use in place of /dev/shm.
PERDURE_THREADS lists counts of threads or processes, such as 2,8,32. `replication` has all the cores
by default. `parallel/` and `shared/` have two, and any other count ends the name, as in …/threads/8.";

/// The workloads are sized so that this fits 20 GB of memory.
const LARGEST_SCALE: u32 = 10;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["-h" | "--help"] => writeln!(std::io::stdout(), "{USAGE}").map_err(Into::into),
        ["--plot", results, image] => draw(results, image),
        [processes::WRITER_FLAG, store, name, count] => processes::serve(store, name, count),
        [commit::TRACED_FLAG, contestant, rounds] => commit::run_traced(contestant, rounds),
        [daemon::PART_FLAG, ref part @ ..] => daemon::play(part),
        ref choices => match parse(choices) {
            Ok((plan, scale)) => run(plan, scale),
            Err(error) => {
                eprintln!("bench: {error}\n\n{USAGE}");
                return ExitCode::from(2);
            }
        },
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn parse(arguments: &[&str]) -> Result<(Plan, Option<u32>)> {
    let (mut plan, mut scale, mut arguments) = (Plan::default(), None, arguments.iter().copied());
    while let Some(argument) = arguments.next() {
        match argument {
            "--trial" => plan.is_trial = true,
            "--skip" => plan.skips.push(arguments.next().context("--skip needs a filter")?.into()),
            "--scale" => {
                let factor = arguments.next().and_then(|it| it.parse().ok());
                let factor = factor.filter(|it| (2..=LARGEST_SCALE).contains(it));
                let need = || format!("--scale needs a number from 2 to {LARGEST_SCALE}");
                scale = Some(factor.with_context(need)?);
            }
            "--plot" => bail!("--plot needs two files, and nothing else"),
            option if option.starts_with('-') => bail!("there is no option {option}"),
            filter => plan.filters.push(filter.into()),
        }
    }
    ensure!(!plan.is_trial || scale.is_none(), "a trial has no other scale");
    Ok((plan, scale))
}

fn run(mut plan: Plan, scale: Option<u32>) -> Result<()> {
    let machine = Machine::detect()?;
    plan.prefix = scale.map_or(String::new(), |scale| format!("x{scale}/"));
    plan.results = (!plan.is_trial).then_some(scratch::bench_dir()?.join("results.json"));
    let outcomes = plan.run(&machine, |suite| match scale {
        Some(scale) => workloads::run_scaled(suite, scale),
        None if plan.is_trial => workloads::run_trial(suite),
        None => workloads::run_all(suite),
    })?;
    write!(std::io::stdout(), "{}", report::markdown(&machine, &outcomes))?;
    if let Some(path) = plan.results {
        eprintln!("\nThe figures and every sample are in {}", path.display());
    }
    Ok(())
}

fn draw(results: &str, image: &str) -> Result<()> {
    let drawn = plot::draw(&results::read(results.as_ref())?)?;
    std::fs::write(image, drawn).with_context(|| format!("cannot write {image}"))
}
