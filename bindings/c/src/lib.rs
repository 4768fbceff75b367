//! The functions of `perdure.h`. The header, in `include/parts`, is their documentation.
//!
//! Each takes its arguments as the types of [`border`], which trust C as far as the header says,
//! and runs its body under [`error::guard`], so that no panic reaches the caller.

mod addresses;
mod border;
mod contexts;
mod copies;
mod debug;
mod direct;
mod documents;
mod error;
mod gates;
mod kv;
mod maps;
mod migrations;
mod names;
mod pointers;
mod pools;
mod store;
mod streams;
mod transaction;
mod tx;
mod types;
mod values;
mod vectors;

#[unsafe(no_mangle)]
extern "C" fn perdure_version() -> *const std::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
