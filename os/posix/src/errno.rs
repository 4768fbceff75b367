//! Linux's numbers for failures, and three of our own.

use perdure_runtime::kernel::abi::Refusal;

pub use perdure_fs::Errno;

pub type Result<T, E = Errno> = core::result::Result<T, E>;

macro_rules! numbers {
    ($($name:ident)*) => { $(pub const $name: Errno = Errno(linux_raw_sys::errno::$name as i32);)* };
}

numbers! {
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT EEXIST
    EXDEV ENODEV ENOTDIR EISDIR EINVAL EMFILE ENOTTY EFBIG ENOSPC ESPIPE EPIPE ERANGE ENAMETOOLONG ENOSYS
    ELOOP ELIBACC ENOTSOCK EMSGSIZE ENOPROTOOPT ESOCKTNOSUPPORT EOPNOTSUPP EAFNOSUPPORT EADDRINUSE
    EISCONN ENOTCONN ETIMEDOUT ECONNREFUSED EPROTOTYPE
}

/// The server will ring once it is worth another try.
pub const NOT_YET: Errno = Errno(512);
/// Nobody will ring, so try again soon.
pub const LATER: Errno = Errno(513);
/// A signal has come. The call fails with `EINTR`, or starts again if its handler says so.
pub const RESTART: Errno = Errno(514);

pub fn of_refusal(refusal: Refusal) -> Errno {
    match refusal {
        Refusal::NotFound => ENOENT,
        Refusal::Exists => EEXIST,
        Refusal::Denied => EACCES,
        Refusal::NoMemory => ENOMEM,
        Refusal::NoSpace => ENOSPC,
        Refusal::TooLarge => EFBIG,
        Refusal::BadAddress => EFAULT,
        Refusal::Invalid => EINVAL,
        _ => EIO,
    }
}
