//! The loadable extension. `docs/sql.md` describes it, and `crates/sql` is all that it does. As a
//! Rust crate it is internal to Perdure.

#![forbid(unsafe_code)]

pub use perdure_sql::sqlite3_extension_init;
