//! The traits that programs rely on. Taking one away would break them, so it breaks this build.

use perdure::collections::{BTreeMapIter, BTreeSetIter, MapIter, VecIter};
use perdure::{doc, fs, gate, kv, stream, table};
use std::fmt::Debug;

const fn is_shared<T: Send + Sync + Debug>() {}
const fn is_sent<T: Send + Debug>() {}
const fn is_copied<T: Clone + Debug>() {}

const _: () = {
    is_shared::<perdure::Store>();
    is_shared::<perdure::Options>();
    is_shared::<perdure::Error>();
    is_shared::<perdure::Handle<u64>>();
    is_shared::<perdure::Migration<'_>>();
    is_shared::<kv::Kv>();
    is_shared::<table::Table>();
    is_shared::<fs::Volume>();
    is_shared::<fs::File>();
    is_sent::<perdure::Snapshot>();
    is_sent::<perdure::Hold>();
    is_sent::<gate::Gate>();
    is_sent::<gate::Service>();
    is_sent::<stream::Reader>();
    is_sent::<stream::Writer>();
    is_sent::<stream::Word>();
    is_copied::<doc::Value<'_>>();
    is_copied::<kv::Entry<'_>>();
    is_copied::<table::Row<'_>>();
    is_copied::<VecIter<'_, u8>>();
    is_copied::<MapIter<'_, u8, u8>>();
    is_copied::<BTreeMapIter<'_, u8, u8>>();
    is_copied::<BTreeSetIter<'_, u8>>();
};
