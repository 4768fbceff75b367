//! The comparisons that the [plot](crate::plot) shows, losses among them.

use super::{PERDURE, PMDK, commit, fs, python, sql};
use crate::records::Entrant;

pub struct Headline {
    /// For the reader, as is `peer`. Both go into the SVG as they are.
    pub work: &'static str,
    pub peer: &'static str,
    pub workload: &'static str,
    /// Ours, and then theirs.
    pub contestants: [&'static str; 2],
}

const fn headline(
    work: &'static str,
    peer: &'static str,
    workload: &'static str,
    contestants: [&'static str; 2],
) -> Headline {
    Headline { work, peer, workload, contestants }
}

const B_TREE_AND_LMDB: [&str; 2] = [Entrant::BTreeMap.name(), Entrant::Lmdb.name()];
const MAP_AND_LMDB: [&str; 2] = [Entrant::Map.name(), Entrant::Lmdb.name()];
const KV_AND_PMDK: [&str; 2] = [Entrant::Kv.name(), Entrant::PmdkHash.name()];

pub const HEADLINES: [Headline; 11] = [
    headline(
        "Open 5 million records in Python",
        "pickle",
        "python/open",
        [PERDURE, python::PICKLE],
    ),
    headline("Create a file", "tmpfs", "fs/tmpfs/create", [PERDURE, fs::KERNEL]),
    headline("Six SQL queries, mean", "SQLite", "sql/queries/all", [PERDURE, sql::BEST]),
    headline("YCSB in SQL, mean of six mixes", "SQLite", "sql/ycsb/mean", [PERDURE, sql::BEST]),
    headline("YCSB’s range scans in SQL", "SQLite", "sql/ycsb/e", [PERDURE, sql::CLUSTERED]),
    headline("Commit durably on disk", "LMDB", "commit/time", [PERDURE, commit::LMDB]),
    headline("Look a key up in a B-tree", "LMDB", "1m/maps/get/apart", B_TREE_AND_LMDB),
    headline("Scan a hash map", "LMDB", "1m/maps/scan", MAP_AND_LMDB),
    headline("Commit 8 bytes, flushing", "PMDK", "transaction/flush/8-bytes", [PERDURE, PMDK]),
    headline("Follow a pointer across objects", "PMDK", "list/crossing", [PERDURE, PMDK]),
    headline("Read from the key-value store", "PMDK hash map", "1m/ycsb/c", KV_AND_PMDK),
];
