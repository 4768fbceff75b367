//! Defining one of glibc's functions again, and reaching the original.

use crate::pointer::Ptr;
use perdure_fs::Errno;
use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub type Answer<T = usize> = Result<T, Errno>;

/// Not a failure: the call has nothing to do with the volume, and goes on to glibc.
pub const HOST: Errno = Errno(-2);

/// Calls the function that this library hides. The arguments must have its types.
macro_rules! real {
    (@address $name:ident) => {{
        static FOUND: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        $crate::interpose::find(&FOUND, concat!(stringify!($name), "\0"))
    }};
    (@type $argument:expr) => { _ };
    ($name:ident($($argument:expr),*) -> $returned:ty) => {{
        type Address = usize;
        let function: extern "C-unwind" fn($(real!(@type $argument)),*) -> $returned =
            // SAFETY: the caller gives the function's types, and pointers that are good for it. On
            // x86-64 a variadic function takes integers as any other does.
            unsafe { std::mem::transmute::<Address, _>(real!(@address $name)) };
        function($($argument),*)
    }};
}

/// Exports functions, each under one or more names. A body gives an [`Answer`]. Arguments named in
/// brackets become a [`Path`](crate::paths::Path), which glibc gets as the body has left it.
macro_rules! interpose {
    ($(fn $($name:ident)|+ ($($arguments:tt)*) -> $returned:ty = $paths:tt $body:expr;)*) => {
        $(interpose!(@each [$($name)+] ($($arguments)*) $returned, $paths $body);)*
    };
    (@each [$($name:ident)+] $arguments:tt $returned:ty, $paths:tt $body:expr) => {
        $(interpose!(@one $name $arguments $returned, $paths $body);)+
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) $returned:ty, [$($path:ident),*] $body:expr) => {
        #[unsafe(no_mangle)]
        #[allow(clippy::redundant_closure_call, clippy::missing_transmute_annotations)]
        pub extern "C-unwind" fn $name($($argument: $type),*) -> $returned {
            use $crate::interpose as own;
            $(let $path = &mut $crate::paths::Path::new($path);)*
            match (|| -> own::Answer { $body })() {
                Err(own::HOST) => {
                    $(let $path = $path.text();)*
                    real!($name($($argument),*) -> $returned)
                }
                answer => own::Returned::of(answer),
            }
        }
    };
}

#[inline]
pub fn find(found: &AtomicUsize, name: &'static str) -> usize {
    #[cold]
    fn look_up(found: &AtomicUsize, name: &'static str) -> usize {
        extern "C" fn missing() -> isize {
            Returned::of(Err(Errno(libc::ENOSYS)))
        }
        // SAFETY: the name ends in NUL.
        let address = match unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) } as usize {
            0 => missing as *const () as usize,
            address => address,
        };
        found.store(address, Relaxed);
        address
    }
    match found.load(Relaxed) {
        0 => look_up(found, name),
        address => address,
    }
}

/// What a C function returns.
pub trait Returned: Sized {
    const FAILED: usize = usize::MAX;

    fn from_word(word: usize) -> Self;
    fn word(self) -> usize;

    #[inline]
    fn of(answer: Answer) -> Self {
        Self::from_word(answer.unwrap_or_else(|errno| {
            set_errno(errno);
            Self::FAILED
        }))
    }

    fn answer(self) -> Answer {
        Some(self.word()).filter(|word| *word != Self::FAILED).ok_or_else(errno)
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Returned for $type {
            fn from_word(word: usize) -> Self {
                word as Self
            }

            fn word(self) -> usize {
                self as usize
            }
        }
    )*};
}

integers!(c_int, i64, isize);

impl<T> Returned for Ptr<T> {
    const FAILED: usize = 0;

    fn from_word(word: usize) -> Self {
        Self::new(word as *const T)
    }

    fn word(self) -> usize {
        self.address()
    }
}

impl Returned for () {
    fn from_word(_: usize) {}

    fn word(self) -> usize {
        0
    }
}

#[inline]
pub fn errno_cell() -> Ptr<c_int> {
    // SAFETY: it has no conditions.
    Ptr::new(unsafe { libc::__errno_location() })
}

pub fn errno() -> Errno {
    Errno(errno_cell().get().unwrap_or(0))
}

pub fn set_errno(errno: Errno) {
    _ = errno_cell().write(errno.0);
}

/// For the functions that return an error's number instead of setting `errno`.
pub fn as_number(answer: Answer) -> Answer {
    match answer {
        Err(errno) if errno != HOST => Ok(errno.0 as usize),
        other => other,
    }
}

pub fn os(error: rustix::io::Errno) -> Errno {
    Errno(error.raw_os_error())
}

pub fn require(is_so: bool, otherwise: Errno) -> Answer<()> {
    if is_so { Ok(()) } else { Err(otherwise) }
}

pub fn done<T>(_: T) -> usize {
    0
}
