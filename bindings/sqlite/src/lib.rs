//! The loadable extension. `docs/sql.md` describes it, and `crates/sql` is all that it does.

pub use perdure_sql::sqlite3_extension_init;
