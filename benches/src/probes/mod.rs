//! Measurements of things other than time.

mod space;
mod syncs;

pub use space::{disk_usage_bytes, peak_heap_bytes, with_peak_resident_bytes};
pub use syncs::count_syncs;
