//! Many schemas as one, in which equal types have equal numbers.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{vec, vec::Vec};
use perdure_format::schema::{Field, Schema, Shape, Type, TypeRef};

pub(crate) fn type_name(of: &Type) -> Option<&str> {
    match &of.shape {
        Shape::Struct { name, .. } | Shape::Enum { name, .. } => Some(name),
        _ => None,
    }
}

/// The same type, referring to what `change` gives. It is called in the order of declaration.
pub(crate) fn with_parts(of: &Type, mut change: impl FnMut(TypeRef) -> TypeRef) -> Type {
    let mut of = of.clone();
    let mut in_fields =
        |fields: &mut [Field]| fields.iter_mut().for_each(|it| it.of = change(it.of));
    match &mut of.shape {
        Shape::Struct { fields, .. } => in_fields(fields),
        Shape::Enum { variants, .. } => {
            variants.iter_mut().for_each(|it| in_fields(&mut it.fields))
        }
        Shape::Pointer(part)
        | Shape::Address(part)
        | Shape::Box(part)
        | Shape::Vec(part)
        | Shape::Collection(part)
        | Shape::Array(part) => *part = change(*part),
        _ => {}
    }
    of
}

/// Whether the type's part lies somewhere else.
fn refers(of: &Type) -> bool {
    matches!(of.shape, Shape::Pointer(_) | Shape::Address(_) | Shape::Box(_) | Shape::Vec(_))
}

fn parts(of: &Type) -> Vec<TypeRef> {
    let mut parts = Vec::new();
    with_parts(of, |part| {
        parts.push(part);
        part
    });
    parts
}

/// For each type, whether its values hold no offsets, and so can be copied as they are.
pub(crate) fn plain_types(catalog: &Schema) -> Vec<bool> {
    let mut plain = vec![false; catalog.types.len()];
    loop {
        let is_plain = |of: &Type| {
            matches!(of.shape, Shape::Address(_))
                || !matches!(of.shape, Shape::String | Shape::Bytes)
                    && !refers(of)
                    && parts(of).into_iter().all(|part| plain[part as usize])
        };
        let next: Vec<_> = catalog.types.iter().map(is_plain).collect();
        if next == plain {
            return plain;
        }
        plain = next;
    }
}

/// Adds a schema's types, and gives the number of its first.
pub(crate) fn append(catalog: &mut Schema, schema: &Schema) -> TypeRef {
    let first = catalog.types.len() as TypeRef;
    catalog.types.extend(schema.types.iter().map(|of| with_parts(of, |part| first + part)));
    first
}

/// Gives for each type the first that equals it, and makes all types refer to those.
///
/// Types can refer to themselves, so all start as equal and are told apart round by round.
pub(crate) fn unify(catalog: &mut Schema) -> Vec<TypeRef> {
    let mut firsts = vec![0; catalog.types.len()];
    loop {
        let mut seen = BTreeMap::new();
        let first_like = |(at, of)| {
            let types = vec![with_parts(of, |part| firsts[part as usize])];
            *seen.entry(Schema { types }.encode()).or_insert(at)
        };
        let next: Vec<TypeRef> = (0..).zip(&catalog.types).map(first_like).collect();
        if next == firsts {
            break;
        }
        firsts = next;
    }
    catalog.types.iter_mut().for_each(|of| *of = with_parts(of, |part| firsts[part as usize]));
    firsts
}

/// The schema of one type, numbered as the derive numbers it: depth first, as types are met.
pub(crate) fn extract(from: &Schema, root: TypeRef) -> Schema {
    let (mut order, mut numbers, mut pending) = (Vec::new(), BTreeMap::new(), vec![root]);
    while let Some(at) = pending.pop() {
        numbers.entry(at).or_insert_with(|| {
            pending.extend(parts(from.get(at)).into_iter().rev());
            order.push(at);
            order.len() as TypeRef - 1
        });
    }
    let renumbered = |at| with_parts(from.get(at), |part| numbers[&part]);
    Schema { types: order.into_iter().map(renumbered).collect() }
}

/// Whether a type equals the first of `other`, but for the names of structs and enums.
pub(crate) fn is_laid_out_like(catalog: &Schema, of: TypeRef, other: &Schema) -> bool {
    let outline = |of| {
        let mut of = with_parts(of, |_| 0);
        if let Shape::Struct { name, .. } | Shape::Enum { name, .. } = &mut of.shape {
            name.clear();
        }
        of
    };
    let (mut seen, mut pending) = (BTreeSet::new(), vec![(of, 0)]);
    while let Some(pair) = pending.pop() {
        let (one, other) = (catalog.get(pair.0), other.get(pair.1));
        if seen.insert(pair) {
            if outline(one) != outline(other) {
                return false;
            }
            pending.extend(parts(one).into_iter().zip(parts(other)));
        }
    }
    true
}

/// Adds a copy of each type that mentions a replaced one, laid out anew. Gives what each type
/// becomes.
pub(crate) fn renew(catalog: &mut Schema, replaced: &BTreeMap<TypeRef, TypeRef>) -> Vec<TypeRef> {
    let count = catalog.types.len() as TypeRef;
    let mut renewed: Vec<_> = (0..count).map(|at| *replaced.get(&at).unwrap_or(&at)).collect();
    let mut users = vec![Vec::new(); count as usize];
    for at in 0..count {
        parts(catalog.get(at)).into_iter().for_each(|part| users[part as usize].push(at));
    }
    let (mut originals, mut pending) = (Vec::new(), Vec::from_iter(replaced.keys().copied()));
    while let Some(changed) = pending.pop() {
        for &user in &users[changed as usize] {
            if renewed[user as usize] == user {
                renewed[user as usize] = count + originals.len() as TypeRef;
                originals.push(user);
                pending.push(user);
            }
        }
    }
    for &at in &originals {
        catalog.types.push(with_parts(catalog.get(at), |part| renewed[part as usize]));
    }
    let mut unsettled: BTreeMap<_, _> = (count..).zip(originals).collect();
    while let Some((&copy, _)) = unsettled.first_key_value() {
        lay_out(catalog, copy, &mut unsettled);
    }
    renewed
}

/// Applies the rules of C. Recurses only into parts held by value, whose depth schemas bound.
fn lay_out(catalog: &mut Schema, copy: TypeRef, unsettled: &mut BTreeMap<TypeRef, TypeRef>) {
    let Some(original) = unsettled.remove(&copy) else { return };
    let (old, mut new) = (catalog.get(original).clone(), catalog.get(copy).clone());
    if refers(&new) {
        return;
    }
    parts(&new).into_iter().for_each(|part| lay_out(catalog, part, unsettled));
    let tag_bytes =
        if let Shape::Enum { tag_bytes, .. } = old.shape { tag_bytes.into() } else { 0 };
    let natural_align = |of| {
        parts(of).into_iter().map(|part| catalog.get(part).align).fold(tag_bytes.max(1), u64::max)
    };
    // Alignment beyond what the fields need was asked for with `repr(align)`, and stays.
    let asked_align = if old.align > natural_align(&old) { old.align } else { 1 };
    new.align = natural_align(&new).max(asked_align);
    let round_up = |bytes: u64, align| bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX);
    let place = |fields: &mut [Field]| {
        fields.iter_mut().fold(tag_bytes, |end, field| {
            field.offset = round_up(end, catalog.get(field.of).align);
            field.offset.saturating_add(catalog.get(field.of).bytes)
        })
    };
    let end = match (&mut new.shape, &old.shape) {
        (Shape::Struct { fields, .. }, _) => place(fields),
        (Shape::Enum { variants, .. }, _) => {
            variants.iter_mut().map(|it| place(&mut it.fields)).fold(tag_bytes, u64::max)
        }
        (
            Shape::Array(part) | Shape::Collection(part),
            Shape::Array(was) | Shape::Collection(was),
        ) => (old.bytes / catalog.get(*was).bytes).saturating_mul(catalog.get(*part).bytes),
        _ => old.bytes,
    };
    new.bytes = round_up(end, new.align);
    catalog.types[copy as usize] = new;
}
