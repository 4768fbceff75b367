//! Clients of a daemon, which trust neither each other nor it to stay up.

mod recovery;
mod revocation;
mod rights;
mod rudeness;
mod sharing;

use perdure::Medium;

/// For what does not differ on pmem.
const PROTOCOLS: [Medium; 2] = [Medium::Memory, Medium::Disk];
const DENIED: &[&str] = &["PermissionDenied"];
/// A session's flags, as `raw flag` takes them.
const READ: u8 = perdure_client::slot::READ;
const WRITE: u8 = perdure_client::slot::WRITE;

/// How a `raw` client has the daemon write a word for it.
fn forgery(medium: Medium) -> &'static str {
    if medium == Medium::Disk { "commit" } else { "log" }
}
