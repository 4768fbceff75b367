//! Migrations to types that are described at run time.

use super::advice::Advice;
use super::declare::{Declarations, Rule};
use super::{Migrated, OldValue, refusal};
use crate::dynamic::catalog::{is_laid_out_like, plain_types};
use crate::dynamic::{Item, Type};
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result, WriteTx};
use alloc::{boxed::Box, format, string::String, vec};

/// What [`Migration`](super::Migration) is for Rust types. Each method names the new type.
pub struct DescribedMigration(Declarations<'static>);

impl Default for DescribedMigration {
    fn default() -> Self {
        Self(Declarations { advice: Advice::C, ..Declarations::default() })
    }
}

#[allow(missing_docs)]
impl DescribedMigration {
    fn rule(&mut self, of: &Type) -> &mut Rule {
        let rules = &mut self.0.rules;
        let at = rules.iter().position(|rule| rule.wanted == *of.schema()).unwrap_or_else(|| {
            rules.push(Rule::new(of.schema().clone()));
            rules.len() - 1
        });
        &mut rules[at]
    }

    pub fn include(&mut self, of: &Type, former_name: Option<&str>) {
        self.rule(of).former_names.extend(former_name.map(String::from));
    }

    /// With no `default`, the field starts as zeros.
    pub fn add(
        &mut self,
        of: &Type,
        field: &str,
        field_type: &Type,
        default: Option<&[u8]>,
    ) -> Result<()> {
        let zeros = vec![0; field_type.root().bytes() as usize];
        let default = default.unwrap_or(&zeros);
        if default != zeros
            && (default.len() != zeros.len() || !plain_types(field_type.schema())[0])
        {
            let message = format!("`{field}` can only start empty: fill it with a callback");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.rule(of).added.push((field.into(), field_type.schema().clone(), default.into()));
        Ok(())
    }

    pub fn drop(&mut self, of: &Type, field: &str) {
        self.rule(of).dropped.push(field.into());
    }

    pub fn rename(&mut self, of: &Type, old: &str, new: &str) {
        self.rule(of).renamed.push((old.into(), new.into()));
    }

    /// The closure takes the object and offset of the new value.
    pub fn fill(
        &mut self,
        of: &Type,
        fields: &[&str],
        fill: impl Fn(&mut WriteTx, &OldValue<'_>, ObjectId, u64) -> Result<()> + Send + Sync + 'static,
    ) {
        let at = self.0.closures.len();
        self.0.closures.push(Box::new(fill));
        self.rule(of).filled.extend(fields.iter().map(|field| ((*field).into(), at)));
    }

    pub fn keep(&mut self, of: &Type) {
        self.0.kept.push(of.schema().clone());
    }

    pub fn has_closures(&self) -> bool {
        !self.0.closures.is_empty()
    }

    pub fn is_needed(&self, tx: &mut ReadTx) -> Result<bool> {
        self.0.check()?;
        super::is_needed(tx, &self.0)
    }

    /// Must be all that the transaction does.
    pub fn run(&self, tx: &mut WriteTx) -> Result<Migrated> {
        super::migrate(tx, &self.0)
    }
}

#[doc(hidden)]
impl OldValue<'_> {
    /// The object and offset of a field, or with `None` of the whole value.
    pub fn described(&self, field: Option<&str>, of: &Type) -> Result<(ObjectId, u64)> {
        let (offset, stored) = match field {
            Some(name) => self.stored_field(name).map(|field| (field.offset, field.of))?,
            None => (0, self.of()),
        };
        let catalog = &self.rebuild.plan.catalog;
        if !is_laid_out_like(catalog, stored, of.schema()) {
            let (stored, asked) = (catalog.name_of(stored), of.root().name());
            return Err(refusal(format!("the stored `{stored}` is not laid out like `{asked}`")));
        }
        Ok((self.object, self.part.from + offset))
    }

    /// Like [`moved`](Self::moved).
    pub fn moved_described(
        &self,
        tx: &ReadTx,
        (object, offset): (ObjectId, u64),
        [old, new]: [&Type; 2],
    ) -> Result<(ObjectId, u64)> {
        let is =
            |stored, of: &Type| is_laid_out_like(&self.rebuild.plan.catalog, stored, of.schema());
        let (object, to, of) =
            self.locate(tx, object, offset, old.root().bytes(), &|it| is(it, old))?;
        if !of.map_or(old.schema() == new.schema(), |of| is(of, new)) {
            let asked = new.root().name();
            return Err(refusal(format!(
                "the value at offset {offset} does not become a `{asked}`"
            )));
        }
        Ok((object, to))
    }
}
