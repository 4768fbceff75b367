//! Goals, judged on medians.

use serde::Serialize;

use super::{Entry, Unit};

/// What one contestant's figure should be, alone or beside a rival's.
pub struct Goal {
    subject: &'static str,
    rule: Rule,
}

#[derive(Clone, Copy)]
enum Rule {
    AtMostTimes(f64, &'static str),
    TimesAsFast(f64, &'static str),
    Under(f64),
    Exactly(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Met,
    Missed,
    /// A contestant that the goal names did not take part.
    Absent,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub goal: String,
    pub status: Status,
    /// A ratio if the goal names a rival, otherwise an amount in the workload's unit.
    pub measured: Option<f64>,
    /// `measured` for people to read, or who was absent.
    pub detail: String,
}

impl Goal {
    /// `subject` takes at most `factor` times the time, or the space, of `rival`.
    pub fn at_most_times(subject: &'static str, factor: f64, rival: &'static str) -> Self {
        let rule = Rule::AtMostTimes(factor, rival);
        Self { subject, rule }
    }

    /// `rival` takes at least `factor` times as long as `subject`.
    pub fn times_as_fast(subject: &'static str, factor: f64, rival: &'static str) -> Self {
        let rule = Rule::TimesAsFast(factor, rival);
        Self { subject, rule }
    }

    pub fn under(subject: &'static str, limit: f64) -> Self {
        let rule = Rule::Under(limit);
        Self { subject, rule }
    }

    pub fn exactly(subject: &'static str, amount: f64) -> Self {
        let rule = Rule::Exactly(amount);
        Self { subject, rule }
    }

    pub(super) fn judge(&self, unit: Unit, entries: &[Entry]) -> Verdict {
        let (status, measured, detail) = match self.measure(entries) {
            Err(absentee) => (Status::Absent, None, format!("no figure for {absentee}")),
            Ok(measured) => {
                let (is_met, detail) = match self.rule {
                    Rule::AtMostTimes(factor, _) => (measured <= factor, format!("{measured:.2}×")),
                    Rule::TimesAsFast(factor, _) => (measured >= factor, format!("{measured:.2}×")),
                    Rule::Under(limit) => (measured < limit, unit.show(measured)),
                    Rule::Exactly(amount) => (measured == amount, unit.show(measured)),
                };
                // A ratio over a figure of zero shows a broken measurement, not a win.
                let is_met = is_met && measured.is_finite();
                let status = if is_met { Status::Met } else { Status::Missed };
                (status, Some(measured), detail)
            }
        };
        Verdict { goal: self.describe(unit), status, measured, detail }
    }

    /// The figure to hold against the goal, or the name of a missing contestant.
    fn measure(&self, entries: &[Entry]) -> Result<f64, &'static str> {
        let median = |name| {
            let entry = entries.iter().find(|entry| entry.contestant == name);
            entry.map(|entry| entry.summary.median).ok_or(name)
        };
        let own = median(self.subject)?;
        Ok(match self.rule {
            Rule::AtMostTimes(_, rival) => own / median(rival)?,
            Rule::TimesAsFast(_, rival) => median(rival)? / own,
            Rule::Under(_) | Rule::Exactly(_) => own,
        })
    }

    fn describe(&self, unit: Unit) -> String {
        let subject = self.subject;
        match self.rule {
            Rule::AtMostTimes(factor, rival) => format!("{subject}: at most {factor}× {rival}"),
            Rule::TimesAsFast(factor, rival) => format!("{subject}: {factor}× as fast as {rival}"),
            Rule::Under(limit) => format!("{subject}: under {}", unit.show(limit)),
            Rule::Exactly(amount) => format!("{subject}: exactly {}", unit.show(amount)),
        }
    }
}
