//! Errors as C sees them: a status, and a message that the thread keeps.

use perdure::{Error, ErrorKind, Result};
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub type Status = c_int;
pub const OK: Status = 0;
const OTHER: Status = -15;

/// The statuses from -1 down. Any other kind is `OTHER`.
const KINDS: [ErrorKind; 16] = [
    ErrorKind::NotFound,
    ErrorKind::AlreadyExists,
    ErrorKind::Stale,
    ErrorKind::TypeMismatch,
    ErrorKind::InvalidInput,
    ErrorKind::TooLarge,
    ErrorKind::PermissionDenied,
    ErrorKind::Conflict,
    ErrorKind::Timeout,
    ErrorKind::Expired,
    ErrorKind::NoSpace,
    ErrorKind::Damaged,
    ErrorKind::Unsupported,
    ErrorKind::Io,
    ErrorKind::Other,
    ErrorKind::Disconnected,
];

thread_local!(static LAST: RefCell<(Status, CString)> = RefCell::default());

#[cold]
pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// For where `NotFound` is an answer, so that an object that is gone cannot pass for it.
#[cold]
pub fn gone_as_stale(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::new(ErrorKind::Stale, error.to_string()),
        _ => error,
    }
}

/// Makes this the thread's last error.
#[cold]
pub fn report(error: &Error) -> Status {
    let place = KINDS.iter().position(|kind| *kind == error.kind());
    let status = place.map_or(OTHER, |place| -1 - place as Status);
    let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
    let _ = LAST.try_with(|last| last.replace((status, message)));
    status
}

pub fn kind_of(status: Status) -> ErrorKind {
    let kind = usize::try_from(-1 - status).ok().and_then(|place| KINDS.get(place));
    kind.copied().unwrap_or(ErrorKind::Other)
}

/// What a callback's status means. One that it passes on from a failed call keeps its message.
pub fn from_callback(status: Status) -> Result<()> {
    if status == OK {
        return Ok(());
    }
    let passed_on = LAST.try_with(|last| {
        let (last, message) = &*last.borrow();
        (*last == status).then(|| message.to_string_lossy().into_owned())
    });
    let message = passed_on.ok().flatten().unwrap_or_else(|| format!("a callback gave {status}"));
    Err(Error::new(kind_of(status), message))
}

/// Turns a panic into an error of the kind `Other`.
#[inline]
pub fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Error::other(format_args!("this is a bug in Perdure: {text}")))
    })
}

/// Runs the body of a function that returns a status.
#[inline]
pub fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    catch(body).map_or_else(|error| report(&error), |()| OK)
}

/// Runs the body of a function that returns `failed`, usually null, for an error.
#[inline]
pub fn guard_or<T>(failed: T, body: impl FnOnce() -> Result<T>) -> T {
    catch(body).inspect_err(|error| _ = report(error)).unwrap_or(failed)
}

/// The body of a function that closes or frees something, and has no result.
pub fn dispose<T>(owned: Option<Box<T>>) {
    guard(|| {
        drop(owned);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn perdure_status() -> Status {
    LAST.try_with(|last| last.borrow().0).unwrap_or(OTHER)
}

#[unsafe(no_mangle)]
extern "C" fn perdure_message() -> *const c_char {
    LAST.try_with(|last| last.borrow().1.as_ptr()).unwrap_or(c"the thread is ending".as_ptr())
}
