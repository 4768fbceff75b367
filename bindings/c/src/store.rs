//! Opening a store.

use crate::border::{Context, Id, Text, given, milliseconds};
use crate::error::{Status, dispose, from_callback, guard, guard_or, invalid};
use crate::tx::Tx;
use perdure::{Medium, ObjectId, Result};
use rustix::process::{Resource, getrlimit};
use std::ffi::{CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

/// The numbers from 1 up.
const MEDIA: [Medium; 3] = [Medium::Memory, Medium::Pmem, Medium::Disk];

/// `perdure_options`.
#[derive(Default)]
pub struct Options {
    inner: perdure::Options,
    is_debugging: bool,
}

/// `perdure_store`.
pub struct Store {
    pub inner: perdure::Store,
    pub is_debugging: bool,
    /// Half of what the process may map. The rest is left to the program.
    pub address_bytes: u64,
}

type Resolve = extern "C" fn(&mut Tx, *const c_char, &mut Id, Context) -> Status;

#[unsafe(no_mangle)]
extern "C" fn perdure_options_new() -> Box<Options> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn perdure_options_free(_: Option<Box<Options>>) {}

#[unsafe(no_mangle)]
extern "C" fn perdure_options_set(
    options: Option<&mut Options>,
    option: c_int,
    value: u64,
) -> Status {
    guard(|| {
        let options = given(options, "options")?;
        let inner = options.inner.clone();
        let time = milliseconds(value);
        options.inner = match option {
            1 => inner.create(value != 0),
            2 => inner.read_only(value != 0),
            3 => inner.medium(medium(value)?),
            4 => inner.timeout(time),
            5 => inner.transaction_bytes(value),
            6 => inner.sync_interval(time),
            7 => inner.snapshot_bytes(value),
            8 => inner.mappings(value as usize),
            9 => {
                options.is_debugging = value != 0;
                inner
            }
            _ => return Err(invalid(format!("there is no option {option}"))),
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_options_set_context(options: Option<&mut Options>, name: Text) -> Status {
    guard(|| {
        let options = given(options, "options")?;
        options.inner = options.inner.clone().context(name.get("name")?);
        Ok(())
    })
}

fn medium(number: u64) -> Result<Medium> {
    let medium = MEDIA.get((number as usize).wrapping_sub(1)).copied();
    medium.ok_or_else(|| invalid(format!("there is no medium {number}")))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_options_add_resolver(
    options: Option<&mut Options>,
    resolver: Text,
    resolve: Option<Resolve>,
    context: Context,
) -> Status {
    guard(|| {
        let (options, resolve) = (given(options, "options")?, given(resolve, "resolve")?);
        let resolver = resolver.get("resolver")?;
        options.inner = options.inner.clone().resolver(resolver, move |tx, name| {
            let name = CString::new(name).map_err(|_| invalid("the name holds a zero byte"))?;
            let mut id = ObjectId::from_bits(0).into();
            Tx::lend_reader(tx, |tx| from_callback(resolve(tx, name.as_ptr(), &mut id, context)))?;
            Ok(id.into())
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_store_open(path: Text, options: Option<&Options>) -> Option<Box<Store>> {
    guard_or(None, || {
        let usual = Options::default();
        let options = options.unwrap_or(&usual);
        let is_asked =
            std::env::var_os("PERDURE_DEBUG").is_some_and(|it| !it.is_empty() && it != "0");
        Ok(Some(Box::new(Store {
            inner: options.inner.open(OsStr::from_bytes(path.bytes("path")?))?,
            is_debugging: options.is_debugging || is_asked,
            address_bytes: getrlimit(Resource::As).current.unwrap_or(u64::MAX) / 2,
        })))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_store_close(store: Option<Box<Store>>) {
    dispose(store);
}

#[unsafe(no_mangle)]
extern "C" fn perdure_store_medium(store: Option<&Store>) -> c_int {
    guard_or(0, || {
        let medium = given(store, "store")?.inner.medium();
        Ok(MEDIA.iter().position(|it| *it == medium).map_or(0, |place| place as c_int + 1))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_store_sync(store: Option<&Store>) -> Status {
    guard(|| given(store, "store")?.inner.sync())
}
