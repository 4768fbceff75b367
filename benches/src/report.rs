//! The findings as Markdown tables.

use crate::harness::{Entry, Status, Unit, Verdict};
use crate::machine::Machine;
use crate::suite::Outcome;

pub fn markdown(machine: &Machine, outcomes: &[Outcome]) -> String {
    let mut figures = vec![["Workload", "Contestant", "Median", "Quartiles"].map(String::from)];
    let mut goals = vec![["Workload", "Goal", "Measured", "Status"].map(String::from)];
    for Outcome { workload, findings, .. } in outcomes {
        let (entries, verdicts) = (findings.entries.iter(), findings.verdicts.iter());
        figures.extend(entries.map(|entry| figure_row(workload, findings.unit, entry)));
        goals.extend(verdicts.map(|verdict| goal_row(workload, verdict)));
    }
    let count = |status| {
        let verdicts = outcomes.iter().flat_map(|outcome| &outcome.findings.verdicts);
        verdicts.filter(|verdict| verdict.status == status).count()
    };
    let [met, missed, absent] = [Status::Met, Status::Missed, Status::Absent].map(count);
    let Machine { processor, cores, kernel, disk_file_system, .. } = machine;
    let Machine { memory_directory, memory_file_system, memory_medium, .. } = machine;
    format!(
        "\n{processor}, {cores} cores, {kernel}, {disk_file_system}\n\
         {memory_directory} as {memory_medium}: {memory_file_system}\n\n{}\n{}\n\
         Goals: {met} met, {missed} missed, {absent} absent.\n",
        table(&figures),
        table(&goals)
    )
}

fn figure_row(workload: &str, unit: Unit, entry: &Entry) -> [String; 4] {
    let summary = &entry.summary;
    let mut median = unit.show(summary.median);
    let mut quartiles = String::new();
    if let Unit::NanosecondsPer(operation) = unit {
        median = format!("{median} per {operation}");
        let bounds = [summary.lower_quartile, summary.upper_quartile];
        quartiles = bounds.map(|bound| unit.show(bound)).join(" to ");
    }
    [workload.into(), entry.contestant.into(), median, quartiles]
}

fn goal_row(workload: &str, verdict: &Verdict) -> [String; 4] {
    let status = match verdict.status {
        Status::Met => "met",
        Status::Missed => "MISSED",
        Status::Absent => "absent",
    };
    [workload, &verdict.goal, &verdict.detail, status].map(String::from)
}

/// The first row is the heading. Cells are padded, so that a terminal shows columns too.
fn table(rows: &[[String; 4]]) -> String {
    let widths: [usize; 4] = std::array::from_fn(|column| {
        let lengths = rows.iter().map(|row| row[column].chars().count());
        lengths.max().unwrap_or_default()
    });
    let line = |row: &[String; 4]| {
        let cells = row.iter().zip(widths);
        let cells: Vec<_> = cells.map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    lines.insert(1, line(&widths.map(|width| "-".repeat(width))));
    lines.concat()
}
