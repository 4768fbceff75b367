//! Internal to Perdure: `#[derive(Persistent)]`.
//!
//! This crate is unstable: any release may change any of it. Depend on `perdure-store` instead.

#![forbid(unsafe_code)]

mod layout;
mod persistent;
mod stored;

use layout::Layout;
use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Lets a struct or an enum live in an object. See the trait of the same name.
#[proc_macro_derive(Persistent)]
pub fn derive_persistent(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let both = |layout: Layout<'_>| [stored::expand(&layout), persistent::expand(&layout)];
    match Layout::of(&input) {
        Ok(layout) => proc_macro2::TokenStream::from_iter(both(layout)).into(),
        Err(error) => error.into_compile_error().into(),
    }
}

/// The half of `Persistent` that needs `unsafe`, for types that write the other half by hand.
#[doc(hidden)]
#[proc_macro_derive(Stored)]
pub fn derive_stored(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    Layout::of(&input)
        .map_or_else(syn::Error::into_compile_error, |layout| stored::expand(&layout))
        .into()
}
