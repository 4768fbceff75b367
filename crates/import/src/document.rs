//! Passes what the parsers read to a document's builder.

use perdure::{Error, Result, doc::Builder};

/// A sink that builds a document. Without a builder it keeps nothing, which checks the input alone.
pub struct Document<'b, 't>(pub Option<&'b mut Builder<'t>>);

macro_rules! forward {
    ($($method:ident($($value:ident: $of:ty)?) -> $result:ty;)*) => {$(
        #[inline]
        fn $method(&mut self $(, $value: $of)?) -> Result<$result> {
            self.0.as_mut().map_or(Ok(Default::default()), |builder| builder.$method($($value)?))
        }
    )*};
}

impl crate::Sink for Document<'_, '_> {
    type Error = Error;

    forward! {
        null() -> ();
        bool(value: bool) -> ();
        int(value: i64) -> ();
        big_int(decimal: &str) -> ();
        float(value: f64) -> ();
        string(value: &str) -> ();
        begin_list() -> ();
        begin_map() -> ();
        key(key: &str) -> ();
        end() -> ();
        unique_key(key: &str) -> Option<u64>;
    }
}

/// `source` says where the input came from.
pub fn explain(error: crate::Error<Error>, source: &str) -> Error {
    match error {
        crate::Error::Input(fault) => Error::other(format!("{source}: {fault}")),
        crate::Error::Sink(error) => error,
    }
}
