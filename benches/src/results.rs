//! `results.json`: the latest outcome of each workload, with every sample. They may come from
//! several runs, so each says what machine it is from.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::machine::Machine;
use crate::{scratch, suite::Outcome};

#[derive(Default, Deserialize, Serialize)]
pub struct Results {
    workloads: Vec<Value>,
}

impl Results {
    pub fn median(&self, workload: &str, contestant: &str) -> Option<f64> {
        let entries = &self.workloads.iter().find(|it| it["workload"] == workload)?["entries"];
        entries.as_array()?.iter().find(|it| it["contestant"] == contestant)?["median"].as_f64()
    }
}

pub fn read(path: &Path) -> Result<Results> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} holds no results", path.display()))
}

pub(crate) fn read_if_there(path: &Path) -> Result<Results> {
    let results = if path.exists() { read(path) } else { Ok(Results::default()) };
    results.context("cannot add to the earlier results; move their file away to start afresh")
}

/// Puts an outcome in the place of its workload's last, or at the end.
pub(crate) fn merge(path: &Path, machine: &Machine, outcome: &Outcome) -> Result<()> {
    let mut results = read_if_there(path)?;
    let mut record = serde_json::to_value(outcome)?;
    record["machine"] = serde_json::to_value(machine)?;
    match results.workloads.iter_mut().find(|it| it["workload"] == record["workload"]) {
        Some(earlier) => *earlier = record,
        None => results.workloads.push(record),
    }
    let text = serde_json::to_string_pretty(&results)? + "\n";
    scratch::write_whole(path, |file| file.write_all(text.as_bytes()))
}
