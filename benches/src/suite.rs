//! Picks the workloads that a plan names, and collects what they find.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::harness::{Findings, Race, Tally, Unit};
use crate::machine::Machine;
use crate::scratch::Scratch;
use crate::{probes, results};

/// Which workloads to run, and what becomes of their figures.
#[derive(Clone, Default)]
pub struct Plan {
    /// A workload's name must contain one of these, if there are any.
    pub filters: Vec<String>,
    /// It must contain none of these.
    pub skips: Vec<String>,
    /// Starts the name of each workload.
    pub prefix: String,
    /// For small runs that only show that the contestants agree, on whatever machine.
    pub is_trial: bool,
    /// The [file](results) that each outcome joins as soon as it is known.
    pub results: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub workload: String,
    /// With its setting up.
    pub elapsed_s: f64,
    /// Of this process, so of all contestants that have none of their own. Mapped files count.
    pub peak_resident_bytes: Option<u64>,
    #[serde(flatten)]
    pub findings: Findings,
}

pub struct Suite<'a> {
    plan: &'a Plan,
    /// Without one, workloads are only named.
    machine: Option<&'a Machine>,
    names: Vec<String>,
    outcomes: Vec<Outcome>,
}

impl Plan {
    /// The names of all that `workloads` offers, chosen or not. It runs none of them.
    pub fn names(&self, workloads: impl Fn(&mut Suite) -> Result<()>) -> Result<Vec<String>> {
        let mut suite = Suite::new(self, None);
        workloads(&mut suite).map(|()| suite.names)
    }

    /// A filter that names nothing, or a bad file of results, fails before anything is measured.
    pub fn run(
        &self,
        machine: &Machine,
        workloads: impl Fn(&mut Suite) -> Result<()>,
    ) -> Result<Vec<Outcome>> {
        let names = self.names(&workloads)?;
        for filter in &self.filters {
            ensure!(
                names.iter().any(|name| name.contains(filter)),
                "no benchmark's name contains {filter:?}; the names are:\n  {}",
                names.join("\n  ")
            );
        }
        self.results.as_deref().map(results::read_if_there).transpose()?;
        let mut suite = Suite::new(self, Some(machine));
        workloads(&mut suite)?;
        ensure!(
            !suite.outcomes.is_empty(),
            "nothing was run: every chosen benchmark is skipped, or is a mean of some that are"
        );
        Ok(suite.outcomes)
    }

    fn chooses(&self, name: &str) -> bool {
        let has_any = |parts: &[String]| parts.iter().any(|part| name.contains(part));
        (self.filters.is_empty() || has_any(&self.filters)) && !has_any(&self.skips)
    }
}

impl<'a> Suite<'a> {
    fn new(plan: &'a Plan, machine: Option<&'a Machine>) -> Self {
        Self { plan, machine, names: Vec::new(), outcomes: Vec::new() }
    }

    /// Sets a race up and runs it, if the plan chooses it.
    pub fn race(
        &mut self,
        workload: &str,
        set_up: impl FnOnce(&mut Race, &Scratch) -> Result<()>,
    ) -> Result<()> {
        self.measure(workload, true, |scratch| {
            let mut race = Race::default();
            set_up(&mut race, scratch)?;
            race.run()
        })
    }

    /// Takes a tally, if the plan chooses it.
    pub fn tally(
        &mut self,
        workload: &str,
        unit: Unit,
        take: impl FnOnce(&mut Tally, &Scratch) -> Result<()>,
    ) -> Result<()> {
        self.measure(workload, matches!(unit, Unit::NanosecondsPer(_)), |scratch| {
            let mut tally = Tally::new(unit);
            take(&mut tally, scratch)?;
            Ok(tally.finish())
        })
    }

    /// Makes a workload's name known, and gives it in full.
    pub fn declare(&mut self, workload: &str) -> String {
        let name = self.full_name(workload);
        self.names.push(name.clone());
        name
    }

    /// A contestant's figure in a workload that has been run.
    pub fn median(&self, workload: &str, contestant: &str) -> Option<f64> {
        let name = self.full_name(workload);
        let entries = &self.outcomes.iter().find(|it| it.workload == name)?.findings.entries;
        entries.iter().find(|it| it.contestant == contestant).map(|it| it.summary.median)
    }

    fn full_name(&self, workload: &str) -> String {
        format!("{}{workload}", self.plan.prefix)
    }

    fn measure(
        &mut self,
        workload: &str,
        is_timed: bool,
        work: impl FnOnce(&Scratch) -> Result<Findings>,
    ) -> Result<()> {
        let workload = self.declare(workload);
        let Some(machine) = self.machine.filter(|_| self.plan.chooses(&workload)) else {
            return Ok(());
        };
        ensure!(
            !(is_timed && cfg!(debug_assertions)) || self.plan.is_trial,
            "a debug build would slow only the Rust contestants; run `cargo xtask bench`"
        );
        eprintln!("measuring {workload}");
        let start = Instant::now();
        let (findings, peak_resident_bytes) =
            probes::with_peak_resident_bytes(|| work(&Scratch::create(self.plan.is_trial)?));
        let findings = findings.with_context(|| workload.clone())?;
        let elapsed_s = start.elapsed().as_secs_f64();
        let memory = peak_resident_bytes.map(|bytes| Unit::Bytes.show(bytes as f64));
        let memory = memory.map_or(String::new(), |it| format!(", and {it} in this process"));
        eprintln!("  took {elapsed_s:.1} s{memory}");
        let outcome = Outcome { workload, elapsed_s, peak_resident_bytes, findings };
        if let Some(path) = &self.plan.results {
            results::merge(path, machine, &outcome)?;
        }
        self.outcomes.push(outcome);
        Ok(())
    }
}
