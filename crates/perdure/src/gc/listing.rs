//! Reading every object of a store in which others keep making new ones.

use crate::{ObjectId, Result, Store};
use alloc::vec::Vec;
use hashbrown::HashSet;

/// Lists the store until it shows nothing that has not been `seen`, and gives `read` what is new
/// each time. One listing will not do, since an object may be copied and deleted before it is read.
///
/// Says whether it got to the end: not if `read` returns `false`, or `most_listings` are too few.
pub(super) fn read_unseen(
    store: &Store,
    mut seen: HashSet<ObjectId>,
    most_listings: usize,
    mut read: impl FnMut(Vec<ObjectId>) -> Result<bool>,
) -> Result<bool> {
    for _ in 0..most_listings {
        let mut ids = store.pool.store.objects()?;
        ids.retain(|id| seen.insert(*id));
        if ids.is_empty() {
            return Ok(true);
        }
        if !read(ids)? {
            break;
        }
    }
    Ok(false)
}
