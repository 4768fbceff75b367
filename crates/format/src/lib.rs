//! The bytes on the medium.
