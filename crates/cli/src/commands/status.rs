//! `perdure status`

use crate::{failure::Outcome, location::Location, output::Output};
use indicatif::HumanBytes;
use perdure::{Medium, ObjectId, inspect::LockHolder, inspect::SnapshotHolder};
use serde_json::json;

#[derive(clap::Args)]
pub struct Status {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let status = location.open_to_read()?.status()?;
        let path = location.path()?.display().to_string();
        let survives = match status.medium {
            // Flushes do not make tmpfs last.
            Medium::Pmem if location.is_on_tmpfs() => {
                "the death of any process, but not a restart: tmpfs stands in for pmem"
            }
            Medium::Memory => "the death of any process, but not a restart",
            _ => "the death of any process, and power loss",
        };
        if self.json {
            let describe = |it: &LockHolder| json!({"process_id": it.process_id, "reads": ids(&it.reads), "writes": ids(&it.writes)});
            return out.json(&json!({
                "store": path,
                "medium": status.medium.to_string(),
                "commit_survives": survives,
                "objects": status.objects,
                "live_bytes": status.live_bytes,
                "reclaimable_bytes": status.reclaimable_bytes,
                "draft_bytes": status.draft_bytes,
                "log_bytes": status.log_bytes,
                "snapshots": status.snapshots.map(|all| all.iter().map(snapshot_json).collect::<Vec<_>>()),
                "locks": status.holders.map(|all| all.iter().map(describe).collect::<Vec<_>>()),
            }));
        }
        let size = |bytes| HumanBytes(bytes).to_string();
        let unknown = "unknown: a locked or damaged object may lead to the rest";
        let mut rows = vec![
            ("store", path),
            ("medium", format!("{}: a commit survives {survives}", status.medium)),
            ("objects", status.objects.to_string()),
            ("live", size(status.live_bytes)),
            ("reclaimable", status.reclaimable_bytes.map_or(unknown.into(), size)),
            ("drafts", size(status.draft_bytes)),
            ("logs", size(status.log_bytes)),
        ];
        match status.holders.as_deref() {
            None => rows.push(("locks", "unknown to a user who may only read the store".into())),
            Some([]) => rows.push(("locks", "none".into())),
            Some(holders) => rows.extend(holders.iter().map(|holder| ("locks", describe(holder)))),
        }
        for it in status.snapshots.iter().flatten() {
            let used =
                if it.has_expired { "expired past".into() } else { size(it.used_bytes) + " of" };
            rows.push((
                "snapshot",
                format!("process {}: {used} {}", it.process_id, size(it.limit_bytes)),
            ));
        }
        let rows: Vec<_> = rows.into_iter().map(|(label, text)| [label.into(), text]).collect();
        out.table("", &rows)
    }
}

fn snapshot_json(it: &SnapshotHolder) -> serde_json::Value {
    json!({
        "process_id": it.process_id,
        "used_bytes": it.used_bytes,
        "limit_bytes": it.limit_bytes,
        "expired": it.has_expired,
    })
}

fn ids(objects: &[ObjectId]) -> Vec<String> {
    objects.iter().map(|id| format!("{id:?}")).collect()
}

fn describe(holder: &LockHolder) -> String {
    const SHOWN: usize = 3;
    let mut text = format!("process {}", holder.process_id);
    for (verb, objects) in [("writes", &holder.writes), ("reads", &holder.reads)] {
        let (shown, rest) = objects.split_at(objects.len().min(SHOWN));
        if !shown.is_empty() {
            text += &format!(" {verb} {}", ids(shown).join(" "));
        }
        if !rest.is_empty() {
            text += &format!(" and {} more", rest.len());
        }
    }
    text
}
