//! Gates, streams and words between real processes, with a daemon and with none.

#![forbid(unsafe_code)]

mod calls;
mod rights;
mod site;
mod streams;
mod words;

use perdure::{ErrorKind, Result};

/// The message of an error that must be of this kind.
#[track_caller]
fn fails<T>(kind: ErrorKind, result: Result<T>) -> String {
    let Err(error) = result else { panic!("expected {kind:?}, but it succeeded") };
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

/// Makes two tests of each function that takes a site.
macro_rules! both_ways {
    ($($test:ident),* $(,)?) => {
        mod embedded {$(
            #[test]
            fn $test() -> perdure::Result<()> {
                super::$test(crate::site::Site::embedded(crate::site::MEMORY))
            }
        )*}
        mod served {$(
            #[test]
            fn $test() -> perdure::Result<()> {
                super::$test(crate::site::Site::served(crate::site::MEMORY))
            }
        )*}
    };
}

use both_ways;
