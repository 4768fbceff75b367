//! Where a type's fields lie. Only representations that the language defines are accepted, so
//! the layout is the same under every compiler.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Fields, Generics, Ident, Member, Result, parse_quote};

const TAGS: [&str; 8] = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];

pub struct Layout<'a> {
    pub input: &'a DeriveInput,
    /// The type's own, with every type parameter bound to be persistent.
    pub generics: Generics,
    /// An enum's tag type.
    pub tag: Option<Ident>,
    /// A struct has one.
    pub variants: Vec<Variant<'a>>,
}

pub struct Variant<'a> {
    pub name: &'a Ident,
    /// Matches the variant, binding each field to its `binding`.
    pub pattern: TokenStream,
    /// A constant of the tag's type.
    pub tag: TokenStream,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub source: &'a syn::Field,
    pub member: Member,
    pub binding: Ident,
    /// A constant.
    pub offset: TokenStream,
}

impl<'a> Layout<'a> {
    pub fn of(input: &'a DeriveInput) -> Result<Self> {
        let refuse = |why: &str| Err(Error::new(input.ident.span(), why));
        if input.generics.lifetimes().next().is_some() {
            return refuse("a persistent type outlives every borrow, so it can have no lifetime");
        }
        let (is_c, tag) = representation(input)?;
        let variants = match (&input.data, &tag) {
            (Data::Struct(data), None) if is_c => {
                let offset =
                    |member: &Member, _: &[Field]| quote!(::core::mem::offset_of!(Self, #member));
                vec![variant(&input.ident, quote!(Self), quote!(), &data.fields, offset)]
            }
            (Data::Struct(_), _) => {
                return refuse("add `#[repr(C)]`, so that every compiler lays this out the same");
            }
            (Data::Enum(data), Some(tag)) if !is_c && !data.variants.is_empty() => {
                variants(data, tag)
            }
            (Data::Enum(_), _) => {
                return refuse(
                    "a persistent enum needs a variant, and `#[repr(u8)]` or a wider integer \
                     without `C`, so that every compiler lays it out the same",
                );
            }
            (Data::Union(_), _) => return refuse("a union cannot be persistent: use an enum"),
        };
        let mut generics = input.generics.clone();
        for parameter in generics.type_params_mut() {
            parameter.bounds.push(parse_quote!(::perdure::Persistent));
        }
        Ok(Self { input, generics, tag, variants })
    }

    pub fn field_types(&self) -> Vec<&'a syn::Type> {
        self.variants.iter().flat_map(Variant::types).collect()
    }
}

impl<'a> Variant<'a> {
    pub fn types(&self) -> Vec<&'a syn::Type> {
        self.fields.iter().map(|field| &field.source.ty).collect()
    }

    pub fn offsets(&self) -> Vec<&TokenStream> {
        self.fields.iter().map(|field| &field.offset).collect()
    }

    pub fn bindings(&self) -> Vec<&Ident> {
        self.fields.iter().map(|field| &field.binding).collect()
    }
}

/// Whether the type is `repr(C)`, and its integer representation.
fn representation(input: &DeriveInput) -> Result<(bool, Option<Ident>)> {
    let (mut is_c, mut tag) = (false, None);
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        attribute.parse_nested_meta(|meta| {
            match meta.path.get_ident() {
                Some(name) if name == "C" || name == "transparent" => is_c = true,
                Some(name) if TAGS.iter().any(|tag| name == tag) => tag = Some(name.clone()),
                Some(name) if name == "align" => drop(meta.input.parse::<proc_macro2::Group>()?),
                _ => return Err(meta.error("a persistent type cannot have this representation")),
            }
            Ok(())
        })?;
    }
    Ok((is_c, tag))
}

/// With an integer representation, each variant is laid out as a C struct that starts with the tag.
fn variants<'a>(data: &'a syn::DataEnum, tag: &Ident) -> Vec<Variant<'a>> {
    let (mut base, mut distance) = (quote!(0), 0usize);
    let each = data.variants.iter().map(|source| {
        if let Some((_, explicit)) = &source.discriminant {
            (base, distance) = (quote!(#explicit), 0);
        }
        let value = quote!({ let base: ::core::primitive::#tag = #base; base.wrapping_add(#distance as _) });
        distance += 1;
        let types: Vec<_> = source.fields.iter().map(|field| &field.ty).collect();
        let offset = |_: &Member, before: &[Field]| {
            let types = &types[..=before.len()];
            quote!(const { ::perdure::__private::last_offset(&[
                ::core::alloc::Layout::new::<::core::primitive::#tag>(),
                #(::core::alloc::Layout::new::<#types>()),*
            ]) })
        };
        let name = &source.ident;
        variant(name, quote!(Self::#name), value, &source.fields, offset)
    });
    each.collect()
}

fn variant<'a>(
    name: &'a Ident,
    path: TokenStream,
    tag: TokenStream,
    sources: &'a Fields,
    offset: impl Fn(&Member, &[Field]) -> TokenStream,
) -> Variant<'a> {
    let mut fields = Vec::new();
    for (at, (source, member)) in sources.iter().zip(sources.members()).enumerate() {
        let binding = format_ident!("field_{at}", span = Span::mixed_site());
        fields.push(Field { source, offset: offset(&member, &fields), member, binding });
    }
    let bound = fields.iter().map(|Field { member, binding, .. }| quote!(#member: #binding));
    Variant { name, pattern: quote!(#path { #(#bound),* }), tag, fields }
}
