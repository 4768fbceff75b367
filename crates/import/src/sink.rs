//! Where imported values go.

use std::convert::Infallible;

/// Receives one value, depth first. In a map, each value follows its key.
pub trait Sink {
    type Error;

    fn null(&mut self) -> Result<(), Self::Error>;
    fn bool(&mut self, v: bool) -> Result<(), Self::Error>;
    fn int(&mut self, v: i64) -> Result<(), Self::Error>;
    /// An integer outside `i64`: an optional `-`, then digits with no leading zero.
    fn big_int(&mut self, decimal: &str) -> Result<(), Self::Error>;
    /// Always finite.
    fn float(&mut self, v: f64) -> Result<(), Self::Error>;
    fn string(&mut self, v: &str) -> Result<(), Self::Error>;
    fn begin_list(&mut self) -> Result<(), Self::Error>;
    fn begin_map(&mut self) -> Result<(), Self::Error>;
    /// If a key repeats within one map, its last value wins.
    fn key(&mut self, k: &str) -> Result<(), Self::Error>;
    /// Closes the innermost list or map.
    fn end(&mut self) -> Result<(), Self::Error>;
    /// Like `key`, for the outer map of a `--key` import. If the map has the key already, returns
    /// the ordinal of that entry, counted from 0, and the import stops.
    fn unique_key(&mut self, k: &str) -> Result<Option<u64>, Self::Error>;
}

/// Keeps nothing, for checking syntax alone.
pub(crate) struct Discard;

#[rustfmt::skip]
impl Sink for Discard {
    type Error = Infallible;

    fn null(&mut self) -> Result<(), Infallible> { Ok(()) }
    fn bool(&mut self, _: bool) -> Result<(), Infallible> { Ok(()) }
    fn int(&mut self, _: i64) -> Result<(), Infallible> { Ok(()) }
    fn big_int(&mut self, _: &str) -> Result<(), Infallible> { Ok(()) }
    fn float(&mut self, _: f64) -> Result<(), Infallible> { Ok(()) }
    fn string(&mut self, _: &str) -> Result<(), Infallible> { Ok(()) }
    fn begin_list(&mut self) -> Result<(), Infallible> { Ok(()) }
    fn begin_map(&mut self) -> Result<(), Infallible> { Ok(()) }
    fn key(&mut self, _: &str) -> Result<(), Infallible> { Ok(()) }
    fn end(&mut self) -> Result<(), Infallible> { Ok(()) }
    fn unique_key(&mut self, _: &str) -> Result<Option<u64>, Infallible> { Ok(None) }
}
