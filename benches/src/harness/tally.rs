//! Figures that are not times, and are taken once.

use super::{Entry, Findings, Goal, Summary, Unit};

pub struct Tally {
    unit: Unit,
    entries: Vec<Entry>,
    goals: Vec<Goal>,
}

impl Tally {
    pub fn new(unit: Unit) -> Self {
        Self { unit, entries: Vec::new(), goals: Vec::new() }
    }

    pub fn add(&mut self, contestant: &'static str, amount: f64) {
        let entry = Summary::of(vec![amount]).map(|summary| Entry { contestant, summary });
        self.entries.extend(entry);
    }

    pub fn goal(&mut self, goal: Goal) {
        self.goals.push(goal);
    }

    pub fn finish(self) -> Findings {
        Findings::judge(self.unit, self.entries, &self.goals)
    }
}
