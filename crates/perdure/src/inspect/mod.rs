//! Looking into a store without knowing its types: [`Store::check`](crate::Store::check),
//! [`Store::status`](crate::Store::status) and [`ReadTx::edges`](crate::ReadTx::edges).
//!
//! ```
//! # let directory = tempfile::tempdir().unwrap();
//! let store = perdure::Store::open(directory.path())?;
//! store.write(|tx| tx.put("/primes", "", &[2, 3, 5]))?;
//! assert!(store.check()?.problems.is_empty());
//! assert_eq!(store.status()?.reclaimable_bytes, Some(0));
//! # Ok::<(), perdure::Error>(())
//! ```

mod check;
mod contents;
pub(crate) mod directories;
mod document;
mod graph;
mod pools;
mod report;
mod status;
mod typed;
mod values;
pub(crate) mod walk;

pub use crate::names::check_new_name;
pub use check::{CheckReport, Problem, ProblemKind};
pub use graph::{Edge, EdgeKind, Graph};
pub use report::{FieldLayout, ForeignEntry, ObjectReport, TypeLayout, TypeUse};
pub use status::{LockHolder, SnapshotHolder, Status};
