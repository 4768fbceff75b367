//! Managing security contexts.

use crate::border::{Context, Id, Text, given};
use crate::error::{OK, Status, catch, guard, invalid, report};
use crate::store::Store;
use perdure::Result;
use perdure::security::{Contexts, Grant, Rights};
use std::ffi::{CString, c_char, c_int};

/// The numbers from 0 up.
const RIGHTS: [Rights; 3] = [Rights::None, Rights::Read, Rights::ReadWrite];

type VisitGrant = extern "C" fn(Id, *const c_char, c_int, Context) -> Status;

pub fn number_of(rights: Rights) -> c_int {
    RIGHTS.iter().position(|it| *it == rights).unwrap_or(0) as c_int
}

fn rights_of(number: c_int) -> Result<Rights> {
    let rights = RIGHTS.get(number as usize).copied();
    rights.ok_or_else(|| {
        invalid(format!("there are no rights {number}: use a PERDURE_RIGHTS_ constant"))
    })
}

fn contexts(store: Option<&Store>) -> Result<Contexts<'_>> {
    Ok(given(store, "store")?.inner.contexts())
}

/// The first status of the visitor that is not 0 ends the walk, and is returned.
fn visit_each<T, V: Copy>(
    visit: Option<V>,
    list: impl FnOnce() -> Result<Vec<T>>,
    call: impl Fn(V, T) -> Status,
) -> Status {
    match catch(|| Ok((given(visit, "visit")?, list()?))) {
        Ok((visit, all)) => {
            all.into_iter().map(|it| call(visit, it)).find(|it| *it != OK).unwrap_or(OK)
        }
        Err(error) => report(&error),
    }
}

fn visit_grants(
    visit: Option<VisitGrant>,
    context: Context,
    list: impl FnOnce() -> Result<Vec<Grant>>,
) -> Status {
    visit_each(visit, list, |visit, grant| {
        let name = grant.name.and_then(|name| CString::new(name).ok());
        let name = name.as_ref().map_or(std::ptr::null(), |name| name.as_ptr());
        visit(grant.object.into(), name, number_of(grant.rights), context)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_create(store: Option<&Store>, name: Text) -> Status {
    guard(|| contexts(store)?.create(name.get("name")?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_remove(store: Option<&Store>, name: Text) -> Status {
    guard(|| contexts(store)?.remove(name.get("name")?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_allow(store: Option<&Store>, name: Text, user: u32) -> Status {
    guard(|| contexts(store)?.allow(name.get("name")?, user))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_deny(store: Option<&Store>, name: Text, user: u32) -> Status {
    guard(|| contexts(store)?.deny(name.get("name")?, user))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_grant(
    store: Option<&Store>,
    name: Text,
    object: Text,
    rights: c_int,
) -> Status {
    guard(|| contexts(store)?.grant(name.get("name")?, object.get("object")?, rights_of(rights)?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_mask(
    store: Option<&Store>,
    name: Text,
    object: Text,
    rights: c_int,
) -> Status {
    guard(|| contexts(store)?.mask(name.get("name")?, object.get("object")?, rights_of(rights)?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_revoke(store: Option<&Store>, name: Text, object: Text) -> Status {
    guard(|| contexts(store)?.revoke(name.get("name")?, object.get("object")?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_default_rights_set(
    store: Option<&Store>,
    object: Text,
    rights: c_int,
) -> Status {
    guard(|| contexts(store)?.set_default(object.get("object")?, rights_of(rights)?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_list(
    store: Option<&Store>,
    visit: Option<extern "C" fn(*const c_char, Context) -> Status>,
    context: Context,
) -> Status {
    visit_each(
        visit,
        || contexts(store)?.list(),
        |visit, name| visit(CString::new(name).unwrap_or_default().as_ptr(), context),
    )
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_users(
    store: Option<&Store>,
    name: Text,
    visit: Option<extern "C" fn(u32, Context) -> Status>,
    context: Context,
) -> Status {
    let users = || Ok(contexts(store)?.show(name.get("name")?)?.users);
    visit_each(visit, users, |visit, user| visit(user, context))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_grants(
    store: Option<&Store>,
    name: Text,
    visit: Option<VisitGrant>,
    context: Context,
) -> Status {
    visit_grants(visit, context, || Ok(contexts(store)?.show(name.get("name")?)?.grants))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_context_masks(
    store: Option<&Store>,
    name: Text,
    visit: Option<VisitGrant>,
    context: Context,
) -> Status {
    visit_grants(visit, context, || Ok(contexts(store)?.show(name.get("name")?)?.masks))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_default_rights_list(
    store: Option<&Store>,
    visit: Option<VisitGrant>,
    context: Context,
) -> Status {
    visit_grants(visit, context, || contexts(store)?.defaults())
}
