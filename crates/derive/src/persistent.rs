//! The `Persistent` impl: the type's description, what it owns, and its fields' places.

use crate::layout::{Field, Layout, Variant};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, Fields, Member, ext::IdentExt};

pub fn expand(layout: &Layout<'_>) -> TokenStream {
    let name = &layout.input.ident;
    let (impl_generics, type_generics, where_clause) = layout.generics.split_for_impl();
    let private = quote!(::perdure::__private);
    let types = layout.field_types();
    let shape = shape(layout);
    let (places, places_type, places_value) = places(layout);
    let owned = layout.variants.iter().map(|variant| {
        let (pattern, bindings) = (&variant.pattern, variant.bindings());
        quote!(#pattern => { #(::perdure::Persistent::owned(#bindings, out);)* })
    });
    quote! {
        const _: () = {
            #places

            #[automatically_derived]
            impl #impl_generics ::perdure::Persistent for #name #type_generics #where_clause {
                type Fields = #places_type;
                const FIELDS: <Self as ::perdure::Persistent>::Fields = #places_value;
                const OWNS: bool = false #(|| <#types as ::perdure::Persistent>::OWNS)*;

                fn shape(types: &mut #private::Types) -> #private::Shape {
                    #shape
                }

                fn owned(&self, out: &mut #private::Vec<#private::Owned>) {
                    match self { #(#owned)* }
                }
            }
        };
    }
}

fn shape(layout: &Layout<'_>) -> TokenStream {
    let private = quote!(::perdure::__private);
    let name = layout.input.ident.unraw().to_string();
    let fields = layout.variants.iter().map(|variant| {
        let each = variant.fields.iter().map(|Field { source, member, offset, .. }| {
            let name = match member {
                Member::Named(name) => name.unraw().to_string(),
                Member::Unnamed(at) => at.index.to_string(),
            };
            let of = &source.ty;
            quote!(types.field::<#of>(#name, #offset))
        });
        quote!(#private::Vec::from([#(#each),*]))
    });
    let Some(tag_type) = &layout.tag else {
        return quote!(#private::Shape::Struct { name: #name.into(), fields: #(#fields)* });
    };
    let variants = layout.variants.iter().zip(fields).map(|(Variant { name, tag, .. }, fields)| {
        let name = name.unraw().to_string();
        quote!(#private::variant(#name, &#tag.to_le_bytes(), #fields))
    });
    quote!(#private::Shape::Enum {
        name: #name.into(),
        tag_bytes: ::core::mem::size_of::<#tag_type>() as u8,
        variants: #private::Vec::from([#(#variants),*]),
    })
}

/// A struct with the same fields, as visible as they are, each holding its offset: its
/// definition, its type and its value. An enum's fields have no fixed place.
fn places(layout: &Layout<'_>) -> (TokenStream, TokenStream, TokenStream) {
    let Data::Struct(data) = &layout.input.data else {
        return (quote!(), quote!(()), quote!(()));
    };
    let (visibility, generics) = (&layout.input.vis, &layout.generics);
    let (_, type_generics, where_clause) = generics.split_for_impl();
    let fields = &layout.variants[0].fields;
    let declared = fields.iter().map(|Field { source, .. }| {
        let (visibility, name, of) = (&source.vis, source.ident.iter(), &source.ty);
        let of = replace_self(quote!(#of), layout);
        quote!(#visibility #(#name:)* ::perdure::Field<#of>)
    });
    let body = match data.fields {
        Fields::Named(_) => quote!(#where_clause { #(#declared),* }),
        _ => quote!((#(#declared),*) #where_clause;),
    };
    let values = fields
        .iter()
        .map(|Field { member, offset, .. }| quote!(#member: ::perdure::Field::at(#offset)));
    (
        quote!(#[allow(dead_code)] #visibility struct PersistentFields #generics #body),
        quote!(PersistentFields #type_generics),
        quote!(PersistentFields { #(#values),* }),
    )
}

/// `Self` in a field's type means the user's type, not the struct of places.
fn replace_self(tokens: TokenStream, layout: &Layout<'_>) -> TokenStream {
    use proc_macro2::{Group, TokenTree};
    let (name, (_, type_generics, _)) = (&layout.input.ident, layout.generics.split_for_impl());
    let replace = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => quote!(#name #type_generics),
        TokenTree::Group(group) => {
            TokenTree::from(Group::new(group.delimiter(), replace_self(group.stream(), layout)))
                .into()
        }
        other => other.into(),
    };
    tokens.into_iter().map(replace).collect()
}
