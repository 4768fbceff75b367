//! Binding the names that late pointers hold.

use super::path::check_length;
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result};
use alloc::{collections::BTreeMap, format, string::String, sync::Arc};
use perdure_engine::LateName;

type Resolver = dyn Fn(&ReadTx, &str) -> Result<ObjectId> + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Resolvers(pub BTreeMap<String, Arc<Resolver>>);

/// Only the length is checked, since a resolver may spell names its own way.
pub(crate) fn check_late(late: LateName<'_>) -> Result<LateName<'_>> {
    check_length(late.resolver).and(check_length(late.name)).map(|()| late)
}

pub(crate) fn resolve_late(
    tx: &ReadTx,
    LateName { resolver, name }: LateName<'_>,
) -> Result<ObjectId> {
    let resolvers = tx.session.host().downcast_ref::<Resolvers>();
    let resolved = match resolvers.and_then(|resolvers| resolvers.0.get(resolver)) {
        Some(resolve) => resolve(tx, name),
        None if resolver.is_empty() => tx.lookup(name),
        None => {
            let message = format!("this program has no resolver called {resolver:?}");
            Err(Error::new(ErrorKind::Unsupported, message))
        }
    };
    resolved.map_err(|error| error.context(format_args!("cannot follow a late link to {name}")))
}

/// Whether [`resolve_late`] found the name unbound. After any other failure, it may lead anywhere.
pub(crate) fn leads_nowhere(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported | ErrorKind::InvalidInput)
}
