//! The objects that a store keeps for itself. Their IDs follow from that of its top directory.

use crate::ObjectId;
#[cfg(feature = "std")]
use crate::{Handle, Persistent, Result, WriteTx};
#[cfg(feature = "std")]
use perdure_format::header::Tie;

/// The top directory and the [records](is_record). Nothing need lead to them.
pub(crate) fn objects(top: ObjectId) -> [ObjectId; 3] {
    [top, top.of_contexts(), top.of_origins()]
}

/// Whether it lists the store's contexts, or its pushes and pulls. Only the owner may touch those.
#[cfg(feature = "std")]
pub(crate) fn is_record(top: ObjectId, id: ObjectId) -> bool {
    id != top && objects(top).contains(&id)
}

#[cfg(feature = "std")]
impl WriteTx {
    /// Locks a record for writing, and makes it if this is its first use.
    pub(crate) fn edit_record<T: Persistent + Default>(
        &mut self,
        id: ObjectId,
    ) -> Result<Handle<T>> {
        if perdure_engine::if_found(self.session.edit(id))?.is_some() {
            return Ok(self.root::<T>(id)?.handle());
        }
        self.session.create_as(id, Tie::None)?;
        self.set_root(id, T::default())
    }
}
