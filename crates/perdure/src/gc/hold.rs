//! Keeping an object between transactions.

use crate::{ObjectId, ReadTx, Result};
use core::fmt;

/// Keeps an object, and all it reaches, from [`gc`](crate::Store::gc) until this is dropped or
/// the process ends. It blocks nobody, and does not stop
/// [`delete_object`](crate::WriteTx::delete_object).
///
/// The copy that a forked child gets holds nothing.
#[must_use = "the object is held only until this is dropped"]
pub struct Hold {
    object: ObjectId,
    _token: perdure_engine::Hold,
}

impl Hold {
    /// What is held.
    pub fn object(&self) -> ObjectId {
        self.object
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Hold({:?})", self.object)
    }
}

impl ReadTx {
    /// Holds an object, which may be one that this transaction made, past the transaction's end.
    pub fn hold(&self, object: ObjectId) -> Result<Hold> {
        Ok(Hold { object, _token: self.session.hold(object)? })
    }
}
