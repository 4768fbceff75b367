//! What each stored type becomes, and the steps that convert its values.

use super::advice::Advice;
use super::catalog::{self, extract, type_name};
use super::declare::{Declarations, Rule, schema_of};
use super::fields::{Record, Variant};
use super::refusal;
use crate::{Result, names::Directory};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec::Vec};
use perdure_format::schema::{Kind, Schema, Shape, Type, TypeRef};

/// A place among a plan's conversions.
pub(super) type ConversionRef = usize;

pub(super) struct Conversion {
    pub old: TypeRef,
    pub new: TypeRef,
    pub step: Step,
}

pub(super) enum Step {
    /// The bytes mean the same anywhere.
    Copy,
    Widen,
    /// Converts the bytes of a long one.
    String(ConversionRef),
    /// The old and new type of the target.
    Pointer(TypeRef, TypeRef),
    Box(ConversionRef),
    Vec(ConversionRef),
    /// A deque's chunk: a vector, and the index of its first item that is in use.
    Chunk(ConversionRef),
    /// Also a collection, which is one value of its layout.
    Array(ConversionRef),
    Struct(Record),
    /// The size of the old tag, and the variants by it.
    Enum(u8, BTreeMap<u64, Variant>),
}

/// How the allocations of one stored schema are read, and converted if nothing owns them.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub as_it_is: ConversionRef,
    pub renewed: ConversionRef,
}

pub(super) struct Plan {
    /// Every type, old and new.
    pub catalog: Schema,
    /// What each type becomes, unless a field that holds it is widened.
    pub renewed: Vec<TypeRef>,
    pub conversions: Vec<Conversion>,
    /// One for each schema that the plan was made for.
    pub stored: Vec<Stored>,
    pub advice: Advice,
    known: BTreeMap<(TypeRef, TypeRef), ConversionRef>,
    /// For a type that some schema has, that schema and its place there.
    origins: BTreeMap<TypeRef, (usize, TypeRef)>,
    schemas: Vec<Schema>,
    byte: TypeRef,
    /// The type of the items of each type of chunk.
    chunks: BTreeMap<TypeRef, TypeRef>,
}

impl Plan {
    pub fn new(declared: &Declarations<'_>, stored: &[Schema]) -> Result<Self> {
        let mut schemas = Vec::from_iter(declared.rules.iter().map(|rule| rule.wanted.clone()));
        schemas.extend([schema_of::<u8>(), schema_of::<Directory>()]);
        schemas.extend(declared.kept.iter().cloned());
        let current_count = schemas.len();
        schemas.extend_from_slice(stored);

        let mut catalog = Schema { types: Vec::new() };
        let starts: Vec<_> = schemas.iter().map(|it| catalog::append(&mut catalog, it)).collect();
        let firsts = catalog::unify(&mut catalog);
        let root = |schema: usize| firsts[starts[schema] as usize];
        let mut origins = BTreeMap::new();
        for (schema, &start) in starts.iter().enumerate() {
            for at in 0..schemas[schema].types.len() as TypeRef {
                origins.entry(firsts[(start + at) as usize]).or_insert((schema, at));
            }
        }
        let foreign = origins.iter().filter(|(_, origin)| origin.0 >= current_count);
        let rules = match_rules(&catalog, declared, foreign.map(|(of, _)| *of))?;
        let replaced = rules.iter().map(|(old, rule)| (*old, root(*rule))).collect();
        let renewed = catalog::renew(&mut catalog, &replaced);
        let merged = catalog::unify(&mut catalog);
        let mut plan = Self {
            chunks: chunks(&catalog),
            catalog,
            renewed: renewed.into_iter().map(|of| merged[of as usize]).collect(),
            conversions: Vec::new(),
            stored: Vec::new(),
            advice: declared.advice,
            known: BTreeMap::new(),
            origins,
            schemas,
            byte: root(declared.rules.len()),
        };
        for of in (current_count..starts.len()).map(root) {
            let renewed = plan.conversion(of, plan.renewed[of as usize]);
            let as_it_is = plan.conversion(of, of);
            plan.stored.push(Stored { as_it_is, renewed });
        }
        let (mut next, is_plain) = (0, catalog::plain_types(&plan.catalog));
        while let Some(&Conversion { old, new, .. }) = plan.conversions.get(next) {
            let rule = rules.get(&old).filter(|_| old != new).map(|rule| &declared.rules[*rule]);
            if old != new || !is_plain[old as usize] {
                plan.conversions[next].step = plan.step(old, new, rule)?;
            }
            next += 1;
        }
        Ok(plan)
    }

    /// The schema that the program records for a type. The derive numbers two Rust types apart
    /// even if they are alike, so a schema that it made is a better source than the catalog.
    pub fn schema(&self, of: TypeRef) -> Schema {
        match self.origins.get(&of) {
            Some(&(schema, at)) => extract(&self.schemas[schema], at),
            None => extract(&self.catalog, of),
        }
    }

    /// The size of a value before and after.
    pub fn bytes(&self, conversion: ConversionRef) -> (u64, u64) {
        let Conversion { old, new, .. } = self.conversions[conversion];
        (self.catalog.get(old).bytes, self.catalog.get(new).bytes)
    }

    /// Its step is worked out later, so that types can refer to themselves.
    pub fn conversion(&mut self, old: TypeRef, new: TypeRef) -> ConversionRef {
        *self.known.entry((old, new)).or_insert_with(|| {
            self.conversions.push(Conversion { old, new, step: Step::Copy });
            self.conversions.len() - 1
        })
    }

    fn step(&mut self, old: TypeRef, new: TypeRef, rule: Option<&Rule>) -> Result<Step> {
        if let (Some(old), Some(new)) = (self.chunks.get(&old), self.chunks.get(&new)) {
            return Ok(Step::Chunk(self.conversion(*old, *new)));
        }
        let shapes = (self.catalog.get(old).shape.clone(), self.catalog.get(new).shape.clone());
        Ok(match shapes {
            (Shape::String | Shape::Bytes, _) => {
                Step::String(self.conversion(self.byte, self.byte))
            }
            (Shape::Pointer(old), Shape::Pointer(new)) => {
                // The target's type must be convertible, even if no object holds one.
                self.conversion(old, new);
                Step::Pointer(old, new)
            }
            (Shape::Address(_), _) => {
                return Err(refusal(
                    "the type is in a pool: copy its values into a new one".into(),
                ));
            }
            (Shape::Box(old), Shape::Box(new)) => Step::Box(self.conversion(old, new)),
            (Shape::Vec(old), Shape::Vec(new)) => Step::Vec(self.conversion(old, new)),
            (Shape::Array(old), Shape::Array(new))
            | (Shape::Collection(old), Shape::Collection(new)) => {
                Step::Array(self.conversion(old, new))
            }
            (Shape::Struct { fields: old, .. }, Shape::Struct { fields: new, .. }) => {
                Step::Struct(self.record(&old, &new, rule, ["", ""])?)
            }
            (Shape::Enum { tag_bytes, variants, .. }, Shape::Enum { .. }) => {
                Step::Enum(tag_bytes, self.variants(&variants, new, rule)?)
            }
            _ if self.is_wider(old, new) => Step::Widen,
            _ => {
                let (old, new) = (self.catalog.name_of(old), self.catalog.name_of(new));
                return Err(refusal(format!(
                    "the stored `{old}` is another kind of type than `{new}`: leave it out of the \
                     migration, and {} the fields that hold it",
                    self.advice.name("fill", "fill")
                )));
            }
        })
    }

    fn is_wider(&self, old: TypeRef, new: TypeRef) -> bool {
        let (old, new) = (self.catalog.get(old), self.catalog.get(new));
        old.bytes < new.bytes
            && matches!(
                (&old.shape, &new.shape),
                (Shape::Unsigned, Shape::Unsigned | Shape::Signed)
                    | (Shape::Signed, Shape::Signed)
                    | (Shape::Float, Shape::Float)
            )
    }

    /// Whether every `old` fits a `new`. If not, gives the innermost types that differ.
    pub fn fits(&self, mut old: TypeRef, mut new: TypeRef) -> Result<(), (TypeRef, TypeRef)> {
        let catalog = &self.catalog;
        for _ in 0..catalog.types.len() {
            if self.renewed[old as usize] == new || self.is_wider(old, new) {
                return Ok(());
            }
            let count = |array, item| catalog.get(array).bytes / catalog.get(item).bytes;
            (old, new) = match (&catalog.get(old).shape, &catalog.get(new).shape) {
                (Shape::Pointer(old), Shape::Pointer(new))
                | (Shape::Box(old), Shape::Box(new))
                | (Shape::Vec(old), Shape::Vec(new)) => (*old, *new),
                (&Shape::Array(was), &Shape::Array(is)) if count(old, was) == count(new, is) => {
                    (was, is)
                }
                (Shape::Collection(was), Shape::Collection(is)) => {
                    let (Some(was), Some(is)) = (catalog.collection(*was), catalog.collection(*is))
                    else {
                        break;
                    };
                    // Other keys would have other hashes, or another order. Wider ones keep their
                    // order, but only a red-black tree holds them as fields that can be widened.
                    let is_widened = |(was, is)| self.is_wider(was, is);
                    let keys_fit = was.key == is.key
                        || was.kind == Kind::RbMap && was.key.zip(is.key).is_some_and(is_widened);
                    match was.value.zip(is.value) {
                        Some(values) if was.kind == is.kind && keys_fit => values,
                        _ => break,
                    }
                }
                _ => break,
            };
        }
        Err((old, new))
    }
}

fn chunks(catalog: &Schema) -> BTreeMap<TypeRef, TypeRef> {
    let chunk = |of: &Type| {
        let Shape::Collection(layout) = of.shape else { return None };
        let deque = catalog.collection(layout).filter(|it| it.kind == Kind::Deque)?;
        Some((deque.node, deque.value?)).filter(|_| catalog.get(deque.node).bytes == 32)
    };
    catalog.types.iter().filter_map(chunk).collect()
}

/// The rule for each stored type that has one. A name is all that links the two, so where it
/// could mean more than one type, nothing is guessed.
fn match_rules(
    catalog: &Schema,
    Declarations { rules, advice, .. }: &Declarations<'_>,
    stored: impl Iterator<Item = TypeRef>,
) -> Result<BTreeMap<TypeRef, usize>> {
    let (mut matched, mut names) = (BTreeMap::new(), BTreeSet::<String>::new());
    for of in stored {
        let Some(name) = type_name(catalog.get(of)) else { continue };
        let mut answering = (0..rules.len()).filter(|rule| rules[*rule].answers_to(name));
        let Some(rule) = answering.next() else { continue };
        if answering.next().is_some() || !names.insert(name.into()) {
            return Err(refusal(format!(
                "more than one type is called `{name}`: migrate one at a time, and name the stored \
                 types that are not meant with {}",
                advice.keep(name)
            )));
        }
        matched.insert(of, rule);
    }
    Ok(matched)
}
