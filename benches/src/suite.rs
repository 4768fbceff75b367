//! Picks the workloads that a filter names, and collects what they find.

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::harness::{Findings, Race, Tally, Unit};
use crate::scratch::Scratch;

#[derive(Serialize)]
pub struct Outcome {
    pub workload: String,
    #[serde(flatten)]
    pub findings: Findings,
}

pub struct Suite {
    filter: String,
    is_trial: bool,
    known_workloads: Vec<String>,
    outcomes: Vec<Outcome>,
}

impl Suite {
    pub fn new(filter: &str) -> Self {
        let (known_workloads, outcomes) = (Vec::new(), Vec::new());
        Self { filter: filter.into(), is_trial: false, known_workloads, outcomes }
    }

    /// For small runs that only show that the contestants agree, on whatever machine.
    pub fn trial(filter: &str) -> Self {
        Self { is_trial: true, ..Self::new(filter) }
    }

    /// Sets a race up and runs it, if the filter names it.
    pub fn race(
        &mut self,
        workload: &str,
        set_up: impl FnOnce(&mut Race, &Scratch) -> Result<()>,
    ) -> Result<()> {
        self.measure(workload, |scratch| {
            let mut race = Race::default();
            set_up(&mut race, scratch)?;
            race.run()
        })
    }

    /// Takes a tally, if the filter names it.
    pub fn tally(
        &mut self,
        workload: &str,
        unit: Unit,
        take: impl FnOnce(&mut Tally, &Scratch) -> Result<()>,
    ) -> Result<()> {
        self.measure(workload, |scratch| {
            let mut tally = Tally::new(unit);
            take(&mut tally, scratch)?;
            Ok(tally.finish())
        })
    }

    /// A contestant's figure in a workload that has been run.
    pub fn median(&self, workload: &str, contestant: &str) -> Option<f64> {
        let entries = &self.outcomes.iter().find(|it| it.workload == workload)?.findings.entries;
        entries.iter().find(|it| it.contestant == contestant).map(|it| it.summary.median)
    }

    /// Fails if the filter matched nothing.
    pub fn finish(self) -> Result<Vec<Outcome>> {
        ensure!(
            !self.outcomes.is_empty(),
            "no benchmark's name contains {:?}; the names are:\n  {}",
            self.filter,
            self.known_workloads.join("\n  ")
        );
        Ok(self.outcomes)
    }

    fn measure(
        &mut self,
        workload: &str,
        work: impl FnOnce(&Scratch) -> Result<Findings>,
    ) -> Result<()> {
        self.known_workloads.push(workload.into());
        if workload.contains(&self.filter) {
            eprintln!("measuring {workload}");
            let findings =
                work(&Scratch::create(self.is_trial)?).with_context(|| workload.to_owned())?;
            self.outcomes.push(Outcome { workload: workload.into(), findings });
        }
        Ok(())
    }
}
