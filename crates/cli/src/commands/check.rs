//! `perdure check`

use crate::failure::{Failure, Outcome};
use crate::location::Location;
use crate::output::{self, Output, counted};
use perdure::inspect::{CheckReport, Problem, ProblemKind};
use serde_json::json;

#[derive(clap::Args)]
pub struct Check {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let store = location.open_to_read()?;
        let report = output::with_object_progress(|show| store.check_with_progress(show))?;
        let printed = if self.json { out.json(&as_json(&report)) } else { print(&report, out) };
        let printed = printed.and_then(|()| out.flush());
        // The verdict stands whether or not anyone read the details.
        let count = |kind| report.problems.iter().filter(|it| it.kind == kind).count() as u64;
        let counts = [ProblemKind::Damaged, ProblemKind::Missing, ProblemKind::Unchecked]
            .into_iter()
            .filter(|kind| count(*kind) != 0)
            .map(|kind| format!("{} {}", counted(count(kind), "object"), word(kind)));
        match report.problems.is_empty() {
            true => printed,
            false => Err(Failure::new(counts.collect::<Vec<_>>().join(", "))),
        }
    }
}

fn word(kind: ProblemKind) -> &'static str {
    match kind {
        ProblemKind::Damaged => "damaged",
        ProblemKind::Missing => "missing",
        _ => "unchecked",
    }
}

fn print(report: &CheckReport, out: &mut Output) -> Outcome {
    for Problem { object, names, kind, message, .. } in &report.problems {
        let label = if names.is_empty() { format!("{object:?}") } else { names.join(", ") };
        out.line(format_args!("{} {label}: {message}", word(*kind)))?;
    }
    if report.problems.is_empty() {
        out.line(format_args!("ok: {}", counted(report.objects, "object")))?;
    }
    if report.without_checksum != 0 {
        let objects = counted(report.without_checksum, "object");
        out.line(format_args!(
            "{objects} written in place, and so with no checksum: structure checked"
        ))?;
    }
    Ok(())
}

fn as_json(report: &CheckReport) -> serde_json::Value {
    let problems = report.problems.iter().map(|Problem { object, names, kind, message, .. }| {
        json!({"id": format!("{object:?}"), "names": names, "kind": word(*kind), "message": message})
    });
    json!({
        "ok": report.problems.is_empty(),
        "objects": report.objects,
        "without_checksum": report.without_checksum,
        "problems": problems.collect::<Vec<_>>(),
    })
}
