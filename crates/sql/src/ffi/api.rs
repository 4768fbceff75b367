//! SQLite's functions, through the table that it gives its extensions.
//!
//! A program that embeds this crate gets the same table, by loading the system's SQLite when it is
//! first needed. So nothing is linked against SQLite, and there is one way in.

use super::owned_text;
use crate::{Failure, Outcome};
use libsqlite3_sys as c;
use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// The first with `sqlite3_vtab_in`. The table is only read as far as that version has it.
const OLDEST: c_int = 3_038_000;

pub(super) static TABLE: AtomicPtr<c::sqlite3_api_routines> = AtomicPtr::new(null_mut());

/// Calls a function of SQLite's. That is unsafe, and needs the table to have been [`adopt`]ed: it
/// has been wherever there is a pointer of SQLite's to pass.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        (*$crate::ffi::api::TABLE.load(::std::sync::atomic::Ordering::Relaxed))
            .$function
            .expect("this SQLite was built without a function that Perdure needs")($($argument),*)
    };
}

pub(super) use call;

/// # Safety
///
/// `table` is what SQLite gave an extension.
pub(super) unsafe fn adopt(table: *const c::sqlite3_api_routines) -> Outcome {
    // SAFETY: every version's table has this entry.
    let version = unsafe { (*table).libversion_number.map_or(0, |version| version()) };
    if version < OLDEST {
        let (major, minor) = (version / 1_000_000, version / 1000 % 1000);
        let message = format!("Perdure needs SQLite 3.38 or later, and this is {major}.{minor}");
        return Err(Failure::new(message));
    }
    match TABLE.compare_exchange(null_mut(), table.cast_mut(), Relaxed, Relaxed) {
        Err(other) if other != table.cast_mut() => {
            Err(Failure::new("another copy of SQLite in this process has loaded Perdure already"))
        }
        _ => Ok(()),
    }
}

/// A C string that SQLite may free, or null if there is no memory.
///
/// # Safety
///
/// The table has been adopted.
pub(super) unsafe fn copy_text(text: &str) -> *mut c_char {
    // SAFETY: as the caller vouches.
    unsafe { copy_text_by(TABLE.load(Relaxed), text) }
}

/// # Safety
///
/// `table` is what any version of SQLite gave an extension.
pub(super) unsafe fn copy_text_by(
    table: *const c::sqlite3_api_routines,
    text: &str,
) -> *mut c_char {
    let length = text.len().min(1 << 20) as c_int;
    // SAFETY: the format reads no more of the text than it has.
    unsafe {
        (*table).mprintf.map_or(null_mut(), |print| print(c"%.*s".as_ptr(), length, text.as_ptr()))
    }
}

static CAPTURED: AtomicPtr<c::sqlite3_api_routines> = AtomicPtr::new(null_mut());

extern "C" fn capture(_: *mut c::sqlite3, _: *mut c_void, table: *mut c_void) -> c_int {
    CAPTURED.store(table.cast(), Relaxed);
    c::SQLITE_OK
}

/// Loads the system's SQLite, or the one that `PERDURE_SQLITE` names, unless the table is there.
pub(super) fn find() -> Outcome {
    static LOADING: Mutex<()> = Mutex::new(());
    let _alone = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
    if !TABLE.load(Relaxed).is_null() {
        return Ok(());
    }
    let given = std::env::var_os("PERDURE_SQLITE").filter(|path| !path.is_empty());
    let path = given.and_then(|path| CString::new(path.into_vec()).ok());
    let missing = |why: String| {
        Failure::new(format!(
            "cannot load SQLite ({why}): install it (libsqlite3-0 on Debian), or name its shared \
             library in PERDURE_SQLITE"
        ))
    };
    // SAFETY: the library is trusted to be SQLite, whose functions have these signatures. It is
    // never unloaded.
    unsafe {
        let library =
            libc::dlopen(path.as_deref().unwrap_or(c"libsqlite3.so.0").as_ptr(), libc::RTLD_NOW);
        if library.is_null() {
            return Err(missing(owned_text(libc::dlerror())));
        }
        type WithPointer = Option<unsafe extern "C" fn(*const c_void) -> c_int>;
        type Open = Option<unsafe extern "C" fn(*const c_char, *mut *const c_void) -> c_int>;
        let [register, cancel, close] =
            [c"sqlite3_auto_extension", c"sqlite3_cancel_auto_extension", c"sqlite3_close"]
                .map(|name| libc::dlsym(library, name.as_ptr()))
                .map(|function| std::mem::transmute::<*mut c_void, WithPointer>(function));
        let open = libc::dlsym(library, c"sqlite3_open".as_ptr());
        let open = std::mem::transmute::<*mut c_void, Open>(open);
        if let (Some(register), Some(cancel), Some(open), Some(close)) =
            (register, cancel, open, close)
        {
            let mut database = std::ptr::null();
            register(capture as *const c_void);
            open(c":memory:".as_ptr(), &mut database);
            cancel(capture as *const c_void);
            close(database);
        }
        match CAPTURED.load(Relaxed) {
            table if table.is_null() => Err(missing("that library takes no extensions".into())),
            table => adopt(table),
        }
    }
}
