//! Measuring contestants, and judging the figures against goals.

mod goal;
mod race;
mod statistics;
mod tally;

use serde::Serialize;

pub use goal::{Goal, Status, Verdict};
pub use race::{Contestant, Race, Round};
pub use statistics::Summary;
pub use tally::Tally;

/// What a figure counts. In every unit, less is better.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Nanoseconds for one operation of the named kind.
    NanosecondsPer(&'static str),
    Bytes,
    Count,
}

impl Unit {
    /// An amount for people to read. Sizes are decimal: a megabyte is a million bytes.
    pub fn show(self, amount: f64) -> String {
        let suffixes = match self {
            Self::NanosecondsPer(_) => ["ns", "µs", "ms", "s"],
            Self::Bytes => ["B", "kB", "MB", "GB"],
            Self::Count => return format!("{}", (amount * 1000.0).round() / 1000.0),
        };
        let step = (1..4).filter(|&step| amount >= 1000f64.powi(step)).count();
        let scaled = amount / 1000f64.powi(step as i32);
        let decimals = usize::from(scaled < 100.0) + usize::from(scaled < 10.0);
        format!("{scaled:.decimals$} {}", suffixes[step])
    }
}

/// One contestant's figure.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub contestant: &'static str,
    #[serde(flatten)]
    pub summary: Summary,
}

/// All that one workload found.
#[derive(Debug, Serialize)]
pub struct Findings {
    pub unit: Unit,
    pub entries: Vec<Entry>,
    pub verdicts: Vec<Verdict>,
}

impl Findings {
    fn judge(unit: Unit, entries: Vec<Entry>, goals: &[Goal]) -> Self {
        let verdicts = goals.iter().map(|goal| goal.judge(unit, &entries));
        Self { unit, verdicts: verdicts.collect(), entries }
    }
}
