//! Where imported values go.

/// Receives one value, depth first. In a map, each value follows its key.
pub trait Sink {
    type Error;

    fn null(&mut self) -> Result<(), Self::Error>;
    fn bool(&mut self, value: bool) -> Result<(), Self::Error>;
    fn int(&mut self, value: i64) -> Result<(), Self::Error>;
    /// An integer outside `i64`: an optional `-`, then digits with no leading zero.
    fn big_int(&mut self, decimal: &str) -> Result<(), Self::Error>;
    /// Always finite.
    fn float(&mut self, value: f64) -> Result<(), Self::Error>;
    fn string(&mut self, value: &str) -> Result<(), Self::Error>;
    fn begin_list(&mut self) -> Result<(), Self::Error>;
    fn begin_map(&mut self) -> Result<(), Self::Error>;
    /// If a key repeats within one map, its last value wins.
    fn key(&mut self, key: &str) -> Result<(), Self::Error>;
    /// Closes the innermost list or map.
    fn end(&mut self) -> Result<(), Self::Error>;
    /// Like `key`, for the outer map of a `--key` import. If the map has the key already, returns
    /// the ordinal of that entry, counted from 0, and the import stops.
    fn unique_key(&mut self, key: &str) -> Result<Option<u64>, Self::Error>;
}
