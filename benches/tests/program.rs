//! Choosing workloads, keeping their results, and plotting those.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use perdure_benches::harness::Unit;
use perdure_benches::machine::Machine;
use perdure_benches::suite::{Plan, Suite};
use perdure_benches::workloads::{self, headlines::HEADLINES};
use serde_json::{Value, json};

fn program() -> Command {
    Command::new(env!("CARGO_BIN_EXE_perdure-benches"))
}

/// Its status, its output and its messages.
fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [printed, messages] =
        [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), printed, messages)
}

/// Offers the workloads `a`, `b` and `c`, each of which finds `amount`, and one that fails.
fn run_letters(results: &Path, filters: &[&str], amount: f64) -> Result<()> {
    let filters = filters.iter().map(|filter| filter.to_string()).collect();
    let plan = Plan { filters, results: Some(results.into()), ..Plan::default() };
    let letters = |suite: &mut Suite| {
        for name in ["a", "b", "c"] {
            suite.tally(name, Unit::Count, |tally, _| {
                tally.add("only", amount);
                Ok(())
            })?;
        }
        suite.tally("d", Unit::Count, |_, _| bail!("interrupted"))
    };
    plan.run(&Machine::detect()?, letters).map(drop)
}

#[test]
fn filtered_and_interrupted_runs_add_to_the_results() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("results.json");
    run_letters(&path, &["a", "b"], 1.0).unwrap();
    run_letters(&path, &["b", "c", "d"], 2.0).unwrap_err();
    let message = run_letters(&path, &["a", "misspelt"], 3.0).unwrap_err().to_string();
    assert!(message.contains("\"misspelt\""), "{message}");

    let results: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let workloads = results["workloads"].as_array().unwrap();
    let figures = workloads.iter().map(|it| json!([it["workload"], it["entries"][0]["median"]]));
    assert_eq!(Value::from_iter(figures), json!([["a", 1.0], ["b", 2.0], ["c", 2.0]]));
    assert!(workloads.iter().all(|it| it["machine"]["cores"].is_u64() && it["elapsed_s"].is_f64()));

    fs::write(&path, "notes").unwrap();
    let message = format!("{:#}", run_letters(&path, &["a"], 4.0).unwrap_err());
    assert!(message.contains("results.json holds no results"), "{message}");
    assert_eq!(fs::read_to_string(&path).unwrap(), "notes");
}

#[test]
fn filters_and_skips_choose_what_runs() {
    let arguments = "--trial table-size/sparse table-size/dense-near --skip small --skip scattered";
    let (status, _, messages) = run(program().args(arguments.split(' ')));
    let measured = Vec::from_iter(messages.lines().filter_map(|it| it.strip_prefix("measuring ")));
    assert_eq!(measured, ["table-size/sparse-near/large", "table-size/dense-near/large"]);
    assert_eq!((status, messages.matches("  took ").count()), (0, 2), "{messages}");
}

#[test]
fn wrong_use_is_explained() {
    for (arguments, expected_status, complaint) in [
        ("--skip", 2, "needs a filter"),
        ("--scale 0", 2, "from 2 to 10"),
        ("--scale 10 --trial", 2, "no other scale"),
        ("--plot results.json", 2, "two files"),
        ("--fast", 2, "no option --fast"),
        ("--scale 10 python", 1, "x10/list/packed"),
        ("--trial --skip /", 1, "nothing was run"),
    ] {
        let (status, _, messages) = run(program().args(arguments.split(' ')));
        assert!(
            status == expected_status && messages.contains(complaint),
            "{arguments}: {messages}"
        );
    }
}

#[test]
fn the_directory_in_memory_can_be_chosen_and_is_reported() {
    let run_in = |dir: &Path| {
        run(program().args(["--trial", "sparse-near/small"]).env("PERDURE_BENCH_MEMORY", dir))
    };
    let dir = tempfile::tempdir_in("/dev/shm").unwrap();
    let abandoned = dir.path().join("perdure-bench-scratch-0");
    fs::create_dir(&abandoned).unwrap();
    let (status, report, messages) = run_in(dir.path());
    assert_eq!(status, 0, "{messages}");
    assert!(report.contains(&format!("{} as memory: tmpfs", dir.path().display())), "{report}");
    assert!(!abandoned.exists(), "a run clears up where it works");

    let on_disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for (dir, complaint) in [(on_disk.path(), "is on a disk"), (&abandoned, "cannot find")] {
        let (status, _, messages) = run_in(dir);
        assert!(status == 1 && messages.contains(complaint), "{messages}");
    }
}

/// Plots results in which the first headlines have these speeds, and the others are absent.
fn plot(factors: &[f64]) -> Result<String, String> {
    let workloads = HEADLINES.iter().zip(factors).map(|(headline, factor)| {
        let entries = headline.contestants.iter().zip([1.0, *factor]);
        let entries = entries.map(|(name, median)| json!({"contestant": name, "median": median}));
        json!({"workload": headline.workload, "entries": Value::from_iter(entries)})
    });
    let dir = tempfile::tempdir().unwrap();
    let [results, image] = ["results.json", "plot.svg"].map(|name| dir.path().join(name));
    fs::write(&results, json!({"workloads": Value::from_iter(workloads)}).to_string()).unwrap();
    let (status, _, messages) = run(program().arg("--plot").arg(results).arg(&image));
    assert_eq!(status == 0, image.exists(), "{messages}");
    fs::read_to_string(image).map_err(|_| messages)
}

#[test]
fn bars_are_sorted_and_logarithmic_and_carry_their_figures() {
    let image = plot(&[0.5, 9660.0, 2.0, 4.0, 1.0, 0.012, 1.26, 0.86, 37.2, 8.0, 0.25]).unwrap();
    let lines = Vec::from_iter(image.lines());
    let bars = Vec::from_iter(lines.windows(4).filter(|row| row[2].contains("Z\"")).map(|row| {
        let text = |line: &str| line.split(['>', '<']).nth(2).unwrap().to_owned();
        let numbers = row[2].split(['M', ' ', 'H', 'L']).filter_map(|it| it.parse().ok());
        let [start_x, _, end_x, ..] = Vec::<f64>::from_iter(numbers)[..] else { panic!("{row:?}") };
        (text(row[0]), text(row[3]), end_x - start_x)
    }));
    let figures = Vec::from_iter(bars.iter().map(|bar| bar.1.as_str())).join(" ");
    assert_eq!(figures, "9,700× 37× 8.0× 4.0× 2.0× 1.3× 1.0× 0.86× 0.50× 0.25× 0.012×");
    assert_eq!([&bars[0].0, &bars[8].0], [HEADLINES[1].work, HEADLINES[0].work]);
    let doublings = [0, 2, 3, 6, 8, 10].map(|row| bars[row].2 / bars[4].2);
    assert_eq!(doublings, [3.0, 3.0, 2.0, 0.0, -1.0, -2.0]);
    assert!(bars[4].2 > 0.0 && !image.contains('&'));
}

#[test]
fn a_plot_names_every_workload_that_it_lacks() {
    let mut factors = [2.0; HEADLINES.len() - 1];
    factors[0] = 0.0;
    let message = plot(&factors).unwrap_err();
    let named = HEADLINES.iter().enumerate().filter(|(_, it)| message.contains(it.workload));
    assert!(named.map(|(index, _)| index).eq([0, factors.len()]), "{message}");
}

#[test]
fn every_headline_is_a_workload() {
    let names = Plan::default().names(workloads::run_all).unwrap();
    for headline in HEADLINES {
        assert!(names.iter().any(|name| name == headline.workload), "{}", headline.workload);
    }
}
