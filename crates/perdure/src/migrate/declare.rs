//! What a program says about how its types have changed.

use super::{OldValue, catalog::type_name};
use crate::typed::describe::spec;
use crate::{Error, ErrorKind, Handle, ObjectId, Persistent, Result, WriteTx};
use alloc::{boxed::Box, format, string::String, vec, vec::Vec};
use core::{fmt, marker::PhantomData};
use perdure_format::schema::{Schema, Shape, TypeRef};

/// Takes the object and offset of the new value.
pub(super) type Closure<'a> =
    Box<dyn Fn(&mut WriteTx, &OldValue<'_>, ObjectId, u64) -> Result<()> + Send + Sync + 'a>;

/// How stored types become this program's, for [`Store::migrate`](crate::Store::migrate).
///
/// Naming a type is enough to reorder or widen its fields, and to add or reorder its variants. The
/// methods declare other changes to `T`, the type named last. They call a variant `"Circle"` and
/// its field `"Circle.radius"`. A declaration that the stored type does not need is passed over,
/// so one migration can list a type's whole history.
///
/// ```
/// # use perdure::{Migration, PString, Persistent, Store};
/// #[derive(Persistent)]
/// #[repr(C)]
/// struct Account {
///     holder: PString,
///     limit: u64,
/// }
///
/// # let directory = tempfile::tempdir().unwrap();
/// # let store = Store::open(directory.path())?;
/// store.migrate(&Migration::of::<Account>().add("limit", 100u64).rename("owner", "holder"))?;
/// # Ok::<(), perdure::Error>(())
/// ```
#[must_use = "a migration does nothing until it is given to `Store::migrate`"]
pub struct Migration<'a, T = ()> {
    pub(super) declared: Declarations<'a>,
    last: PhantomData<fn() -> T>,
}

#[derive(Default)]
pub(super) struct Declarations<'a> {
    pub rules: Vec<Rule>,
    /// Types that stay as they are, whatever their names.
    pub kept: Vec<Schema>,
    pub closures: Vec<Closure<'a>>,
    pub advice: super::advice::Advice,
}

/// The declarations about one type.
pub(super) struct Rule {
    pub wanted: Schema,
    pub former_names: Vec<String>,
    /// Each field with its default's type and bytes.
    pub added: Vec<(String, Schema, Vec<u8>)>,
    pub dropped: Vec<String>,
    /// Old names and new.
    pub renamed: Vec<(String, String)>,
    /// Each field with the place of its closure.
    pub filled: Vec<(String, usize)>,
}

impl<'a> Migration<'a> {
    /// A migration to the struct or enum `T`, from the stored type of the same name.
    pub fn of<T: Persistent>() -> Migration<'a, T> {
        Self { declared: Declarations::default(), last: PhantomData }.and()
    }
}

impl<'a, T: Persistent> Migration<'a, T> {
    /// Goes on to another type that changes in the same transaction.
    pub fn and<U: Persistent>(mut self) -> Migration<'a, U> {
        self.declared.rules.push(Rule::new(schema_of::<U>()));
        Migration { declared: self.declared, last: PhantomData }
    }

    /// Gives a new field this value.
    pub fn add<V: Persistent>(self, field: &str, default: V) -> Self {
        let mut bytes = vec![0; size_of::<V>()];
        default.store(&mut bytes);
        self.declare(|rule| rule.added.push((field.into(), schema_of::<V>(), bytes)))
    }

    /// Discards a field and all that it owns, or a variant that no stored value has.
    pub fn drop(self, field: &str) -> Self {
        self.declare(|rule| rule.dropped.push(field.into()))
    }

    /// Carries a field or a variant over under another name.
    pub fn rename(self, old: &str, new: &str) -> Self {
        self.declare(|rule| rule.renamed.push((old.into(), new.into())))
    }

    /// Says that the type itself was stored under this name.
    pub fn renamed_from(self, old: &str) -> Self {
        self.declare(|rule| rule.former_names.push(old.into()))
    }

    /// Sets `fields` with a closure, which gets the old value and the place of the new.
    ///
    /// It runs for each value whose stored type lacks one of the fields or has it as another type.
    /// Those start as zero or empty, and the other fields are already carried over. Given a stored
    /// variant that the enum no longer has, it runs for those values, and sets each as a whole.
    ///
    /// Like the body of [`Store::write`](crate::Store::write), it may have to run again.
    pub fn fill(
        mut self,
        fields: &[&str],
        fill: impl Fn(&mut WriteTx, &OldValue<'_>, Handle<T>) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        let at = self.declared.closures.len();
        self.declared.closures.push(Box::new(move |tx, old, object, offset| {
            fill(tx, old, Handle::new(object, offset, false))
        }));
        self.declare(|rule| rule.filled.extend(fields.iter().map(|field| ((*field).into(), at))))
    }

    /// Leaves stored values of `U` alone, though it shares its name with a type that changes.
    pub fn keep<U: Persistent>(mut self) -> Self {
        self.declared.kept.push(schema_of::<U>());
        self
    }

    fn declare(mut self, change: impl FnOnce(&mut Rule)) -> Self {
        self.declared.rules.last_mut().map(change);
        self
    }
}

impl<T> fmt::Debug for Migration<'_, T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.declared.rules.iter().map(Rule::name).collect();
        write!(out, "Migration({})", names.join(", "))
    }
}

pub(super) fn schema_of<T: Persistent>() -> Schema {
    (spec::<T>().schema)()
}

impl Declarations<'_> {
    /// Finds the mistakes that show without looking at the store.
    pub fn check(&self) -> Result<()> {
        self.rules.iter().try_for_each(|rule| {
            rule.check().map_err(|why| {
                let message = format!("the migration of `{}` makes no sense: {why}", rule.name());
                Error::new(ErrorKind::InvalidInput, message)
            })
        })
    }
}

impl Rule {
    pub fn new(wanted: Schema) -> Self {
        let (former_names, added, dropped, renamed, filled) = Default::default();
        Self { wanted, former_names, added, dropped, renamed, filled }
    }

    pub fn name(&self) -> String {
        self.wanted.name_of(0)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        type_name(self.wanted.get(0)) == Some(name) || self.former_names.iter().any(|it| it == name)
    }

    /// The type of a field. A variant gives the enum's.
    fn part(&self, path: &str) -> Option<TypeRef> {
        let (fields, name) = match (&self.wanted.get(0).shape, path.split_once('.')) {
            (Shape::Struct { fields, .. }, None) => (fields, path),
            (Shape::Enum { variants, .. }, None) => {
                return variants.iter().any(|it| it.name == path).then_some(0);
            }
            (Shape::Enum { variants, .. }, Some((variant, name))) => {
                (&variants.iter().find(|it| it.name == variant)?.fields, name)
            }
            _ => return None,
        };
        fields.iter().find(|field| field.name == name).map(|field| field.of)
    }

    fn check(&self) -> Result<(), String> {
        let root = self.wanted.get(0);
        type_name(root).ok_or("name the struct or enum that has changed")?;
        let part = |path: &str| self.part(path).ok_or_else(|| format!("it has no `{path}`"));
        for (field, default, _) in &self.added {
            let wanted = super::catalog::extract(&self.wanted, part(field)?);
            if wanted != *default {
                let (wanted, default) = (wanted.name_of(0), default.name_of(0));
                return Err(format!("`{field}` is a `{wanted}`, and its default a `{default}`"));
            }
        }
        let is_enum = matches!(root.shape, Shape::Enum { .. });
        let filled = self.filled.iter().map(|it| &it.0).filter(|it| !is_enum || it.contains('.'));
        filled.chain(self.renamed.iter().map(|it| &it.1)).try_for_each(|path| part(path).map(drop))
    }
}
