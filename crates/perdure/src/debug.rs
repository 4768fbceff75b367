//! `Debug` for the public types that have nothing to show without reading an object.

use crate::collections::*;
use crate::kv::{IndexScan, Loader, Scan};
use crate::{Field, ReadTx, WriteTx, doc::Builder};
use core::fmt;

macro_rules! by_name {
    ($([$($parameter:ident),*] $name:ident $(<$($argument:tt),*>)?;)*) => {$(
        impl<$($parameter),*> fmt::Debug for $name $(<$($argument),*>)? {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

by_name! {
    [] ReadTx;
    [] WriteTx;
    [T] Field<T>;
    [] Builder<'_>;
    [] Loader<'_>;
    [] Scan<'_>;
    [] IndexScan<'_>;
    [T] VecIter<'_, T>;
    [T] VecIntoIter<'_, T>;
    [T] DequeIter<'_, T>;
    [K] SetIter<'_, K>;
    [K] BTreeSetIter<'_, K>;
    [K, V] MapIter<'_, K, V>;
    [K, V] MapKeys<'_, K, V>;
    [K, V] MapValues<'_, K, V>;
    [K, V] RbMapIter<'_, K, V>;
    [K, V] RbMapKeys<'_, K, V>;
    [K, V] RbMapValues<'_, K, V>;
    [K, V] BTreeMapIter<'_, K, V>;
    [K, V] BTreeMapKeys<'_, K, V>;
    [K, V] BTreeMapValues<'_, K, V>;
}
