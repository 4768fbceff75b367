//! The `Stored` impl. It is sound because a type's bytes are valid when its tag names a variant
//! and that variant's fields, each `Stored` itself, are valid at the offsets the language defines.

use crate::layout::{Layout, Variant};
use proc_macro2::TokenStream;
use quote::quote;

pub fn expand(layout: &Layout<'_>) -> TokenStream {
    let name = &layout.input.ident;
    let (impl_generics, type_generics, where_clause) = layout.generics.split_for_impl();
    let stored = quote!(::perdure::__private::Stored);
    let types = layout.field_types();

    let fields_are_valid = |variant: &Variant<'_>| {
        let (types, offsets) = (variant.types(), variant.offsets());
        quote!(true #(&& <#types as #stored>::is_valid(&bytes[#offsets..][..::core::mem::size_of::<#types>()]))*)
    };
    let checks = layout.variants.iter().map(fields_are_valid);
    let (always_valid, is_valid) = match &layout.tag {
        None => (quote!(true #(&& <#types as #stored>::ALWAYS_VALID)*), quote!(#(#checks)*)),
        Some(_) => {
            let tags = layout.variants.iter().map(|variant| &variant.tag);
            (
                quote!(false),
                quote!(false #(|| bytes.starts_with(&const #tags.to_le_bytes()) && #checks)*),
            )
        }
    };

    let arms = layout.variants.iter().map(|variant| {
        let Variant { pattern, tag, .. } = variant;
        let (types, offsets, bindings) = (variant.types(), variant.offsets(), variant.bindings());
        let tag = layout.tag.iter().map(|of| {
            quote!(out[..::core::mem::size_of::<::core::primitive::#of>()].copy_from_slice(&const #tag.to_le_bytes());)
        });
        quote!(#pattern => {
            #(#tag)*
            #(<#types as #stored>::store(#bindings, &mut out[#offsets..][..::core::mem::size_of::<#types>()]);)*
        })
    });
    let has_gaps = match layout.tag {
        None => quote!(::core::mem::size_of::<Self>() != 0 #(+ ::core::mem::size_of::<#types>())*),
        Some(_) => quote!(true),
    };

    quote! {
        #[automatically_derived]
        unsafe impl #impl_generics #stored for #name #type_generics #where_clause {
            const ALWAYS_VALID: ::core::primitive::bool = #always_valid;

            #[inline]
            fn is_valid(bytes: &[::core::primitive::u8]) -> ::core::primitive::bool {
                #is_valid
            }

            #[inline]
            fn store(&self, out: &mut [::core::primitive::u8]) {
                if #has_gaps {
                    out.fill(0);
                }
                match self { #(#arms)* }
            }
        }
    }
}
