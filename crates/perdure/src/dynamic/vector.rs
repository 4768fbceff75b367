//! Vectors whose items a schema describes.
//!
//! `Vector::read(scope, at, item)` gives the one at an offset, where `item` is the vector type's
//! [`inner`](super::Part::inner). Make changes within [`whole`](super::whole), since an error may
//! leave one half done, and fill new items with `Editor::write`.

pub use crate::collections::vec::raw::Vector;

use super::{Describer, Parameter, Type};
use crate::{PVec, Result};

/// The type that `PVec<T>` has in Rust.
pub fn vector_type(item: &Type) -> Result<Type> {
    Describer::instance::<PVec<Parameter<0>>>(&[item])
}
