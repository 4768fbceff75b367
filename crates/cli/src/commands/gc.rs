//! `perdure gc`, and `perdure inspect --leaks`

use crate::failure::{Failure, Outcome};
use crate::location::Location;
use crate::output::{self, Output, counted};
use indicatif::HumanBytes;
use perdure::{Store, gc::GcReport};
use serde_json::json;

#[derive(clap::Args)]
pub struct Gc {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Gc {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let store = location.open_to_change()?;
        let report = output::with_object_progress(|show| store.gc_with_progress(show))?;
        let printed = if self.json { out.json(&as_json(&report)) } else { print(&report, out) };
        let printed = printed.and_then(|()| out.flush());
        if report.obstacles.is_empty() {
            return printed;
        }
        report.obstacles.iter().for_each(|(_, error)| output::note(error));
        Err(Failure::new(format!(
            "kept all that {} may refer to: wait for what is locked, and restore or `rm` what \
             `check` finds damaged",
            counted(report.obstacles.len() as u64, "object")
        )))
    }
}

fn print(report: &GcReport, out: &mut Output) -> Outcome {
    let freed = [counted(report.objects_freed, "object"), counted(report.values_freed, "value")];
    let mut rows = vec![
        ["freed".into(), freed.join(", ")],
        ["returned".into(), HumanBytes(report.bytes_returned).to_string()],
    ];
    if report.objects_spared != 0 {
        let objects = counted(report.objects_spared, "object");
        rows.push(["spared".into(), format!("{objects} with no name, in use")]);
    }
    if report.leftovers_removed != 0 {
        let files = counted(report.leftovers_removed, "file");
        rows.push(["removed".into(), format!("{files} that a crash left")]);
    }
    out.table("", &rows)
}

fn as_json(report: &GcReport) -> serde_json::Value {
    let obstacles = report.obstacles.iter();
    let obstacles =
        obstacles.map(|(id, why)| json!({"id": format!("{id:?}"), "message": why.to_string()}));
    json!({
        "objects_freed": report.objects_freed,
        "objects_spared": report.objects_spared,
        "leftovers_removed": report.leftovers_removed,
        "values_freed": report.values_freed,
        "values_unpinned": report.values_unpinned,
        "entries_freed": report.entries_freed,
        "bytes_returned": report.bytes_returned,
        "obstacles": obstacles.collect::<Vec<_>>(),
    })
}

pub fn leaks(store: &Store, name: &str, as_json: bool, out: &mut Output) -> Outcome {
    let leaks = store.leaks(store.read(|tx| tx.lookup_or_suggest(name))?)?;
    if as_json {
        let leaks = leaks
            .iter()
            .map(|it| json!({"offset": it.offset, "bytes": it.bytes, "type": it.type_name}));
        return out.json(&leaks.collect());
    }
    for leak in &leaks {
        let of = output::escaped(&leak.type_name);
        out.line(format_args!("@{} {of}, {}", leak.offset, counted(leak.bytes, "byte")))?;
    }
    let bytes = HumanBytes(leaks.iter().map(|leak| leak.bytes).sum());
    out.line(format_args!("{}, {bytes}", counted(leaks.len() as u64, "leak")))
}
