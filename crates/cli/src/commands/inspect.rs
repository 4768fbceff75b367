//! `perdure inspect`

use super::reach;
use crate::output::{self, Output};
use crate::{failure::Outcome, location::Location};
use perdure::inspect::ObjectReport;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Inspect {
    /// Any object or directory
    name: String,
    /// Print the graph of the objects that it reaches, for Graphviz
    #[arg(long, conflicts_with = "why")]
    dot: bool,
    /// Print what keeps it alive
    #[arg(long)]
    why: bool,
    /// Print the allocations of a typed object that nothing leads to
    #[arg(long, conflicts_with_all = ["dot", "why"])]
    leaks: bool,
    /// How much of its contents to print
    #[arg(long, value_name = "BYTES", default_value_t = 2000)]
    limit: usize,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let store = location.open_to_read()?;
        if self.dot {
            return reach::graph(&store, &self.name, self.json, out);
        } else if self.leaks {
            return super::gc::leaks(&store, &self.name, self.json, out);
        } else if self.why {
            return reach::why(&store, &self.name, self.json, out);
        }
        let report = store.read(|tx| tx.inspect(tx.lookup_or_suggest(&self.name)?, self.limit))?;
        if self.json { out.json(&as_json(&report)) } else { print(&report, out) }?;
        out.flush()?;
        report.contents_error.iter().for_each(output::note);
        report.damage.map_or(Ok(()), |damage| Err(damage.into()))
    }
}

macro_rules! row {
    ($($cell:expr),+) => { [$($cell.to_string()),+] };
}

fn print(report: &ObjectReport, out: &mut Output) -> Outcome {
    let ObjectReport { id, root_type, root_offset, size_bytes, free_bytes, .. } = report;
    let root =
        if *root_offset == 0 { "none".into() } else { format!("{root_type} @{root_offset}") };
    let header = [
        row!("object", format!("{id:?}")),
        row!("format", report.format_version),
        row!("lifetime", report.lifetime),
        row!("checksum", if report.has_checksum { "kept" } else { "none: changed in place" }),
        row!("root", root),
        row!("space", format!("{size_bytes} bytes, {free_bytes} of them free")),
    ];
    out.table("", &header)?;

    out.put("\nForeign object table\n")?;
    let mut rows = vec![row!("index", "kind", "rights", "pointers", "target")];
    rows.extend((1..).zip(&report.foreign).map(|(index, entry): (u64, _)| {
        let rights = if entry.is_writable { "rw" } else { "r" };
        row!(index, entry.kind, rights, entry.pointers, entry.target)
    }));
    if report.foreign.is_empty() { out.line("  empty") } else { out.table("  ", &rows) }?;

    out.put("\nTypes\n")?;
    let mut rows = vec![row!("type", "allocations", "bytes")];
    rows.extend(report.types.iter().map(|of| row!(of.name, of.allocations, of.allocated_bytes)));
    out.table("  ", &rows)?;
    for of in &report.layouts {
        out.put("\n")?;
        out.line(format!("  {}: {} bytes, aligned to {}", of.name, of.size_bytes, of.align_bytes))?;
        let rows = of.fields.iter().map(|it| row!(format!("+{}", it.offset), it.name, it.of));
        out.table("    ", &rows.collect::<Vec<_>>())?;
    }

    out.put("\nContents\n")?;
    report.contents.lines().try_for_each(|line| out.line(format_args!("  {line}")))?;
    if report.contents_are_cut {
        out.line("  … (--limit shows more)")?;
    }
    Ok(())
}

fn list<T>(items: &[T], describe: impl Fn(&T) -> Value) -> Value {
    items.iter().map(describe).collect()
}

fn as_json(report: &ObjectReport) -> Value {
    json!({
        "id": format!("{:?}", report.id),
        "format": report.format_version,
        "lifetime": report.lifetime,
        "has_checksum": report.has_checksum,
        "root": {"type": report.root_type, "offset": report.root_offset},
        "size_bytes": report.size_bytes,
        "free_bytes": report.free_bytes,
        "fot": list(&report.foreign, |it| json!({
            "kind": it.kind, "target": it.target, "is_writable": it.is_writable, "pointers": it.pointers,
        })),
        "types": list(&report.types, |it| json!({
            "name": it.name, "allocations": it.allocations, "allocated_bytes": it.allocated_bytes,
        })),
        "layouts": list(&report.layouts, |of| json!({
            "name": of.name,
            "size_bytes": of.size_bytes,
            "align_bytes": of.align_bytes,
            "fields": list(&of.fields, |it| json!({"offset": it.offset, "name": it.name, "type": it.of})),
        })),
        "contents": report.contents,
        "contents_are_cut": report.contents_are_cut,
        "damage": report.damage.as_ref().map(ToString::to_string),
    })
}
