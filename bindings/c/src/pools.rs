//! Native-pointer pools.

use crate::border::{Address, Buffer, Out, Text, given, offer};
use crate::error::{Status, dispose, guard, guard_or, invalid};
use crate::store::Store;
use crate::types::{self, Described};
use perdure::Result;
use perdure_native::{Options, Pool, Span};
use std::ffi::{c_int, c_void};
use std::ptr::{null_mut, with_exposed_provenance_mut};

const CREATE: c_int = 1;
const READ_ONLY: c_int = 2;
const RELOCATE_NOW: c_int = 4;

fn pointer(address: u64) -> *mut c_void {
    with_exposed_provenance_mut(address as usize)
}

#[inline]
fn span(address: Address, size: usize) -> Result<Span> {
    if size > isize::MAX as usize {
        return Err(invalid("`size` is negative"));
    }
    let address = given((!address.is_null()).then_some(address), "address")?;
    // SAFETY: the header asks for bytes that last, and that no other thread changes meanwhile.
    Ok(unsafe { Span::new(address, size) })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_open(
    store: Option<&Store>,
    name: Text,
    flags: c_int,
) -> Option<Box<Pool>> {
    guard_or(None, || {
        let (store, has) = (given(store, "store")?, |flag| flags & flag != 0);
        if has(!(CREATE | READ_ONLY | RELOCATE_NOW)) || has(CREATE) && has(READ_ONLY) {
            return Err(invalid(format!("a pool cannot be opened with the flags {flags}")));
        }
        let options = Options {
            read_only: has(READ_ONLY),
            relocate_now: has(RELOCATE_NOW),
            debug: store.is_debugging,
        };
        let open = if has(CREATE) { Pool::open_or_create } else { Pool::open };
        Ok(Some(Box::new(open(&store.inner, name.get("name")?, options)?)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_close(pool: Option<Box<Pool>>) {
    dispose(pool);
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_draft(store: Option<&Store>) -> Option<Box<Pool>> {
    guard_or(None, || {
        let store = given(store, "store")?;
        let options = Options { debug: store.is_debugging, ..Options::default() };
        Ok(Some(Box::new(Pool::draft(&store.inner, options)?)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_publish(pool: Option<&Pool>, name: Text, replace: bool) -> Status {
    guard(|| given(pool, "pool")?.publish(name.get("name")?, replace))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_root(pool: Option<&Pool>, of: Described) -> *mut c_void {
    guard_or(null_mut(), || given(pool, "pool")?.root(types::for_pool(of)?).map(pointer))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_link(pool: Option<&Pool>, other: Option<&Pool>) -> Status {
    guard(|| given(pool, "pool")?.link(given(other, "other")?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_piece(
    pool: Option<&Pool>,
    index: usize,
    start: Out<'_, *mut c_void>,
    size: Out<'_, usize>,
    is_waiting: Out<'_, bool>,
) -> bool {
    guard_or(false, || {
        let Some((addresses, waits)) = given(pool, "pool")?.piece(index)? else { return Ok(false) };
        offer(start, pointer(addresses.start));
        offer(size, (addresses.end - addresses.start) as usize);
        offer(is_waiting, waits);
        Ok(true)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_begin(pool: Option<&Pool>) -> Status {
    guard(|| given(pool, "pool")?.begin())
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_commit(pool: Option<&Pool>) -> Status {
    guard(|| given(pool, "pool")?.commit())
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_abort(pool: Option<&Pool>) {
    guard(|| given(pool, "pool").map(Pool::abort));
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_edit(pool: Option<&Pool>, address: Address, size: usize) -> Status {
    guard(|| {
        let pool = given(pool, "pool")?;
        pool.declare(span(address, size).map_err(|error| pool.doom(error))?)
    })
}

/// `PERDURE_POOL_EDIT`, which is easily given a local pointer in place of what that points to.
#[unsafe(no_mangle)]
extern "C" fn perdure_pool_edit_lvalue_(pool: Option<&Pool>, at: Address, size: usize) -> Status {
    guard(|| {
        let pool = given(pool, "pool")?;
        let outside = || {
            invalid(
                "PERDURE_POOL_EDIT was given something outside any pool: write `*node` for what \
                 `node` points to, or call perdure_pool_edit for the program's own memory",
            )
        };
        pool.declare_inside(span(at, size).map_err(|error| pool.doom(error))?, outside)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_set(
    pool: Option<&Pool>,
    address: Address,
    value: Buffer,
    size: usize,
) -> Status {
    guard(|| {
        let pool = given(pool, "pool")?;
        let span = span(address, size).map_err(|error| pool.doom(error))?;
        pool.write_at_commit(span, value.get(size, "value").map_err(|error| pool.doom(error))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_alloc(pool: Option<&Pool>, of: Described, count: usize) -> *mut c_void {
    guard_or(null_mut(), || {
        given(pool, "pool")?.allocate(types::for_pool(of)?, count as u64).map(pointer)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_free(pool: Option<&Pool>, value: Address) -> Status {
    guard(|| if value.is_null() { Ok(()) } else { given(pool, "pool")?.free(value.addr() as u64) })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_flush(pool: Option<&Pool>, address: Address, size: usize) -> Status {
    guard(|| given(pool, "pool")?.flush(span(address, size)?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pool_fence(pool: Option<&Pool>) -> Status {
    guard(|| given(pool, "pool")?.fence())
}
