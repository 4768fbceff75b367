//! Matching the fields and variants of a stored type with the program's, as a rule declares.

use super::catalog::type_name;
use super::declare::Rule;
use super::plan::{ConversionRef, Plan};
use super::refusal;
use crate::{Error, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec, vec::Vec};
use core::ops::Range;
use perdure_format::schema::{self, Field, Shape, TypeRef};

/// How a struct, or one variant of an enum, is converted.
#[derive(Default)]
pub(super) struct Record {
    pub carried: Vec<Carried>,
    /// Bytes to put at offsets of the new value: its tag, and fields that are not carried.
    pub constants: Vec<(u64, Vec<u8>)>,
    /// Where the old value has fields that are not carried, and what to call them.
    pub dropped: Vec<(Range<u64>, String)>,
    pub closures: BTreeSet<usize>,
    pub old_fields: Vec<Field>,
}

pub(super) struct Carried {
    pub name: String,
    pub from: u64,
    pub to: u64,
    pub conversion: ConversionRef,
}

/// The error is for a value of a variant that was dropped.
pub(super) type Variant = Result<Record>;

impl Rule {
    fn closure_for(&self, path: &str) -> Option<usize> {
        self.filled.iter().find(|it| it.0 == path).map(|it| it.1)
    }

    fn drops(&self, path: &str) -> bool {
        self.dropped.iter().any(|it| it == path)
    }

    /// The place among the `old` paths of what the path `new` was, which is `unrenamed` unless a
    /// rename applies. One whose new name is stored already has been done, or must drop that.
    fn source(&self, old: &[String], new: &str, unrenamed: &str) -> Option<usize> {
        let find = |path: &str| old.iter().position(|it| it == path);
        let renamed = self.renamed.iter().filter(|it| it.1 == new).find_map(|it| find(&it.0));
        if self.drops(unrenamed) {
            renamed.or(find(unrenamed))
        } else {
            find(unrenamed).or(renamed)
        }
    }
}

impl Plan {
    /// `prefixes` make paths of the names of old and new fields.
    pub fn record(
        &mut self,
        old: &[Field],
        new: &[Field],
        rule: Option<&Rule>,
        prefixes: [&str; 2],
    ) -> Result<Record> {
        let mut record = Record { old_fields: old.to_vec(), ..Record::default() };
        let Some(rule) = rule else {
            old.iter().zip(new).for_each(|(old, new)| self.carry(&mut record, old, new));
            return Ok(record);
        };
        let (owner, [old_prefix, new_prefix]) = (rule.name(), prefixes);
        let paths: Vec<_> = old.iter().map(|it| format!("{old_prefix}{}", it.name)).collect();
        let (mut carried, mut replaced) = (BTreeSet::new(), BTreeSet::new());
        for field in new {
            let path = format!("{new_prefix}{}", field.name);
            let source = rule.source(&paths, &path, &format!("{old_prefix}{}", field.name));
            let closure = rule.closure_for(&path);
            if let Some(at) = source {
                let is_same = self.renewed[old[at].of as usize] == field.of;
                match self.fits(old[at].of, field.of) {
                    Ok(()) if is_same || closure.is_none() => {
                        if !carried.insert(at) {
                            let was = &paths[at];
                            return Err(refusal(format!("`{was}` of `{owner}` is carried twice")));
                        }
                        self.carry(&mut record, &old[at], field);
                        continue;
                    }
                    Err(inner) if closure.is_none() && !rule.drops(&paths[at]) => {
                        return Err(self.misfit(&owner, &path, (old[at].of, field.of), inner));
                    }
                    _ => replaced.insert(at),
                };
            }
            let bytes = match rule.added.iter().find(|it| it.0 == path) {
                Some((_, _, default)) => default.clone(),
                None if closure.is_some() => self.blank(field.of),
                None if self.catalog.get(field.of).bytes == 0 => continue,
                None => return Err(self.lacking(rule, &path, &paths)),
            };
            record.constants.push((field.offset, bytes));
            record.closures.extend(closure);
        }
        for (at, path) in paths.iter().enumerate().filter(|(at, _)| !carried.contains(at)) {
            if !replaced.contains(&at) && !rule.drops(path) {
                return Err(refusal(format!(
                    "the stored `{owner}` has a field `{path}` that this program lacks: declare \
                     {} or {}",
                    self.advice.drop(path),
                    self.advice.rename_from(path)
                )));
            }
            let place = old[at].offset..old[at].offset + self.catalog.get(old[at].of).bytes;
            record.dropped.push((place, format!("field `{path}` of `{owner}`")));
        }
        Ok(record)
    }

    fn carry(&mut self, record: &mut Record, old: &Field, new: &Field) {
        if self.catalog.get(old.of).bytes != 0 {
            let (name, conversion) = (new.name.clone(), self.conversion(old.of, new.of));
            record.carried.push(Carried { name, from: old.offset, to: new.offset, conversion });
        }
    }

    fn lacking(&self, rule: &Rule, path: &str, stored: &[String]) -> Error {
        let (owner, advice) = (rule.name(), self.advice);
        let sources = rule.renamed.iter().filter(|it| it.1 == path);
        let sources: String = sources.map(|it| format!(", nor `{}` to rename", it.0)).collect();
        let (add, rename, fill) = (advice.add(path), advice.rename_to(path), advice.fill(path));
        refusal(format!(
            "the stored `{owner}` has no field `{path}`{sources}: declare {add}, {rename} or \
             {fill}; its fields are {stored:?}"
        ))
    }

    fn misfit(
        &self,
        owner: &str,
        path: &str,
        (old, new): (TypeRef, TypeRef),
        inner: (TypeRef, TypeRef),
    ) -> Error {
        let (old, new) = (self.catalog.name_of(old), self.catalog.name_of(new));
        let fill = self.advice.fill(path);
        let (what, way_out) = match [inner.0, inner.1].map(|of| type_name(self.catalog.get(of))) {
            [Some(was), Some(is)] if was == is => {
                (format!("holds a `{is}` that has changed too"), self.advice.include(is))
            }
            [Some(was), Some(is)] => (
                format!("is stored as `{old}`, not `{new}`"),
                format!("{} or {fill}", self.advice.include_renamed(is, was)),
            ),
            _ => (format!("is stored as `{old}`, which does not widen to `{new}`"), fill),
        };
        refusal(format!("field `{path}` of `{owner}` {what}: declare {way_out}"))
    }

    pub fn variants(
        &mut self,
        old: &[schema::Variant],
        of: TypeRef,
        rule: Option<&Rule>,
    ) -> Result<BTreeMap<u64, Variant>> {
        let mut variants = BTreeMap::new();
        let Shape::Enum { name: owner, tag_bytes, variants: new } =
            self.catalog.get(of).shape.clone()
        else {
            return Ok(variants);
        };
        let names: Vec<_> = old.iter().map(|it| it.name.clone()).collect();
        for (at, new) in new.iter().enumerate() {
            let source = rule.map_or(Some(at), |rule| rule.source(&names, &new.name, &new.name));
            let Some(old) = source.and_then(|at| old.get(at)) else { continue };
            let prefixes = [format!("{}.", old.name), format!("{}.", new.name)];
            let mut record =
                self.record(&old.fields, &new.fields, rule, [&prefixes[0], &prefixes[1]])?;
            record.constants.push((0, new.tag.to_le_bytes()[..tag_bytes.into()].into()));
            variants.insert(old.tag, Ok(record));
        }
        for schema::Variant { name, tag, fields } in old {
            if variants.contains_key(tag) {
                continue;
            }
            let what = format!("variant `{name}` of `{owner}`");
            let fill = self.advice.fill(name);
            let variant = match rule.and_then(|rule| rule.closure_for(name)) {
                Some(closure) => Ok(Record {
                    carried: Vec::new(),
                    constants: vec![(0, self.blank(of))],
                    dropped: vec![(0..u64::MAX, what)],
                    closures: [closure].into(),
                    old_fields: fields.clone(),
                }),
                None if rule.is_some_and(|rule| rule.drops(name)) => {
                    Err(refusal(format!("a value has the dropped {what}: declare {fill}")))
                }
                None => {
                    return Err(refusal(format!(
                        "this program lacks the stored {what}: declare {}, {} or {fill}",
                        self.advice.drop(name),
                        self.advice.rename_from(name)
                    )));
                }
            };
            variants.insert(*tag, variant);
        }
        Ok(variants)
    }

    /// A valid value: zeros, but for the tags that select each enum's first variant.
    fn blank(&self, of: TypeRef) -> Vec<u8> {
        let of = self.catalog.get(of);
        let mut bytes = vec![0; of.bytes as usize];
        let fields: &[Field] = match &of.shape {
            Shape::Array(item) => {
                return self
                    .blank(*item)
                    .repeat((of.bytes / self.catalog.get(*item).bytes) as usize);
            }
            Shape::Struct { fields, .. } => fields,
            Shape::Enum { tag_bytes, variants, .. } => variants.first().map_or(&[], |first| {
                let tag = &first.tag.to_le_bytes()[..usize::from(*tag_bytes)];
                bytes[..tag.len()].copy_from_slice(tag);
                &first.fields
            }),
            _ => &[],
        };
        for field in fields {
            let part = self.blank(field.of);
            bytes[field.offset as usize..][..part.len()].copy_from_slice(&part);
        }
        bytes
    }
}
