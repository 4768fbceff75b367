//! Says in words how a stored type differs from the one that a program asks for.

use super::{Field, Schema, Shape, TypeRef};
use alloc::{collections::BTreeSet, format, string::String, vec, vec::Vec};

type Pairs = Vec<(TypeRef, TypeRef)>;

impl Schema {
    /// The first difference between this stored schema and `wanted`, by type and field.
    pub fn difference(&self, wanted: &Schema) -> String {
        let (stored_name, wanted_name) = (self.name_of(0), wanted.name_of(0));
        if stored_name != wanted_name {
            return format!("it holds a `{stored_name}`, not a `{wanted_name}`");
        }
        let (mut pending, mut seen) = (vec![(0, 0)], BTreeSet::new());
        // A changed part also moves the fields after it, so a moved field is the last resort.
        let mut moved = None;
        while let Some(pair) = pending.pop() {
            if !seen.insert(pair) {
                continue;
            }
            if let Some(found) = self.compare(wanted, pair, &mut pending) {
                return found;
            }
            if self.get(pair.0) != wanted.get(pair.1) {
                moved = Some(self.name_of(pair.0));
            }
        }
        format!("the layout of `{}` differs", moved.unwrap_or(stored_name))
    }

    fn compare(
        &self,
        wanted: &Schema,
        at: (TypeRef, TypeRef),
        pending: &mut Pairs,
    ) -> Option<String> {
        match (&self.get(at.0).shape, &wanted.get(at.1).shape) {
            (Shape::Pointer(old), Shape::Pointer(new))
            | (Shape::Address(old), Shape::Address(new))
            | (Shape::Box(old), Shape::Box(new))
            | (Shape::Vec(old), Shape::Vec(new))
            | (Shape::Collection(old), Shape::Collection(new))
            | (Shape::Array(old), Shape::Array(new)) => {
                pending.push((*old, *new));
                None
            }
            (Shape::Struct { name, fields: old }, Shape::Struct { fields: new, .. }) => {
                self.compare_fields(wanted, name, (old, new), pending)
            }
            (Shape::Enum { name, variants: old, .. }, Shape::Enum { variants: new, .. }) => {
                compare_names("variant", name, (old, new), |one| &one.name).or_else(|| {
                    old.iter().zip(new).find_map(|(old, new)| {
                        let owner = format!("{name}::{}", old.name);
                        if old.tag != new.tag {
                            let (old, new) = (old.tag, new.tag);
                            return Some(format!("`{owner}` is stored as {old}, not {new}"));
                        }
                        self.compare_fields(wanted, &owner, (&old.fields, &new.fields), pending)
                    })
                })
            }
            _ => None,
        }
    }

    fn compare_fields(
        &self,
        wanted: &Schema,
        owner: &str,
        (old, new): (&[Field], &[Field]),
        pending: &mut Pairs,
    ) -> Option<String> {
        compare_names("field", owner, (old, new), |field| &field.name).or_else(|| {
            old.iter().zip(new).find_map(|(old, new)| {
                pending.push((old.of, new.of));
                let (field, old, new) = (&old.name, self.name_of(old.of), wanted.name_of(new.of));
                (old != new).then(|| {
                    format!("field `{field}` of `{owner}` is stored as `{old}`, not `{new}`")
                })
            })
        })
    }
}

fn compare_names<T>(
    what: &str,
    owner: &str,
    (old, new): (&[T], &[T]),
    name: impl Fn(&T) -> &String,
) -> Option<String> {
    let first_absent = |these: &[T], from: &[T]| {
        let absent = these.iter().find(|one| from.iter().all(|other| name(one) != name(other)));
        absent.map(|one| name(one).clone())
    };
    if let Some(added) = first_absent(new, old) {
        Some(format!("the stored `{owner}` has no {what} `{added}`"))
    } else if let Some(dropped) = first_absent(old, new) {
        Some(format!("the stored `{owner}` has a {what} `{dropped}` that this program lacks"))
    } else {
        let (moved, _) = old.iter().zip(new).find(|(old, new)| name(old) != name(new))?;
        Some(format!("{what} `{}` of `{owner}` is stored in another position", name(moved)))
    }
}
