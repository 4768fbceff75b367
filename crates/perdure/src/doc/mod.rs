//! Documents: JSON-like values that every language can share, used in place.
//!
//! Maps keep their insertion order and look up in constant time. Integers of any size and floats
//! come back exactly. A value may be a link to another, in any document, cycles included; reading
//! follows links by itself. Places are given as JSON Pointers (RFC 6901), where `""` is the whole
//! document and `/a/0` the first item of the list under `a`.
//!
//! ```
//! use perdure::{Store, doc::Value};
//! use serde_json::json;
//!
//! # let directory = tempfile::tempdir().unwrap();
//! let store = Store::open(directory.path())?;
//! store.write(|tx| {
//!     tx.put("/cities", "", &json!({"Oslo": {"twins": []}, "Vilnius": {"population": 607_404}}))?;
//!     tx.link("/cities", "/Oslo/twins/-", "/cities", "/Vilnius")
//! })?;
//! store.read(|tx| {
//!     let population = tx.document("/cities")?.at("/Oslo/twins/0/population")?;
//!     assert!(matches!(population, Value::Int(607_404)));
//!     Ok(())
//! })?;
//! # Ok::<(), perdure::Error>(())
//! ```

// What these have as `pub` is reached only through `raw`.
#[allow(missing_docs)]
pub(crate) mod buffer;
mod build;
mod change;
#[allow(missing_docs)]
pub(crate) mod container;
pub(crate) mod json;
#[allow(missing_docs)]
mod key;
#[allow(missing_docs)]
mod mutate;
pub(crate) mod path;
#[allow(missing_docs)]
pub(crate) mod print;
#[doc(hidden)]
pub mod raw;
#[allow(missing_docs)]
mod release;
#[allow(missing_docs)]
pub(crate) mod sequence;
mod serialize;
#[allow(missing_docs)]
mod shapes;
#[allow(missing_docs)]
pub(crate) mod slot;
#[allow(missing_docs)]
pub(crate) mod storage;
#[allow(missing_docs)]
pub(crate) mod table;
mod value;

pub use build::Builder;
pub use json::JsonStyle;
pub use value::{List, Map, Special, Value};
