//! Changing stored types.

use crate::border::{Address, Buffer, Context, Out, Text, given, offer};
use crate::error::{Status, from_callback, guard};
use crate::store::Store;
use crate::transaction::WRITE;
use crate::tx::{Place, Tx, fetch};
use crate::types::{self, Described};
use perdure::dynamic::{self, DescribedMigration as Migration, Item, Type};
use perdure::{ObjectId, OldValue, Result};
use std::ffi::c_void;

type Fill = extern "C" fn(&mut Tx, &OldValue<'_>, *mut c_void, Context) -> Status;

fn whole(of: Described) -> Result<&'static Type> {
    types::for_object(of).and_then(|_| types::for_pool(of))
}

fn declare(
    migration: Option<&mut Migration>,
    of: Described,
    declare: impl FnOnce(&mut Migration, &'static Type) -> Result<()>,
) -> Status {
    guard(|| declare(given(migration, "migration")?, whole(of)?))
}

fn address(tx: &mut Tx, (object, offset): (ObjectId, u64), of: &Type) -> Result<*mut c_void> {
    tx.beside(Place { object, offset, is_read_only: false }, offset, of.root().bytes())
}

#[unsafe(no_mangle)]
extern "C" fn perdure_migration_new() -> Box<Migration> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn perdure_migration_free(_: Option<Box<Migration>>) {}

#[unsafe(no_mangle)]
extern "C" fn perdure_migration_include(
    migration: Option<&mut Migration>,
    of: Described,
    former_name: Text,
) -> Status {
    declare(migration, of, |migration, of| {
        let former_name = (!former_name.is_null()).then(|| former_name.get("former_name"));
        former_name.transpose().map(|name| migration.include(of, name))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_migration_keep(migration: Option<&mut Migration>, of: Described) -> Status {
    declare(migration, of, |migration, of| {
        migration.keep(of);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_migration_rename(
    migration: Option<&mut Migration>,
    of: Described,
    from: Text,
    to: Text,
) -> Status {
    declare(migration, of, |migration, of| {
        migration.rename(of, from.get("from")?, to.get("to")?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_migration_drop(
    migration: Option<&mut Migration>,
    of: Described,
    field: Text,
) -> Status {
    declare(migration, of, |migration, of| field.get("field").map(|it| migration.drop(of, it)))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_migration_add(
    migration: Option<&mut Migration>,
    of: Described,
    field: Text,
    field_type: Described,
    value: Buffer,
) -> Status {
    declare(migration, of, |migration, of| {
        let field_type = whole(field_type)?;
        let value =
            (!value.is_null()).then(|| value.get(field_type.root().bytes() as usize, "value"));
        migration.add(of, field.get("field")?, field_type, value.transpose()?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_migration_fill(
    migration: Option<&mut Migration>,
    of: Described,
    fields: Text,
    fill: Option<Fill>,
    context: Context,
) -> Status {
    declare(migration, of, |migration, of| {
        let fields: Vec<_> = fields.get("fields")?.split(',').map(str::trim).collect();
        let fill = given(fill, "fill")?;
        migration.fill(of, &fields, move |tx, old, object, offset| {
            Tx::lend_writer(tx, |tx| {
                let value = address(tx, (object, offset), of)?;
                from_callback(fill(tx, old, value, context))
            })
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_migrate(
    store: Option<&Store>,
    migration: Option<&Migration>,
    rebuilt: Out<'_, usize>,
) -> Status {
    guard(|| {
        let (store, migration) = (given(store, "store")?, given(migration, "migration")?);
        let mut count = 0;
        if store.inner.read(|tx| migration.is_needed(tx))? {
            count = Tx::begin(store, WRITE)?.retry(|tx| {
                let tx = tx.writer()?;
                // With no callback to keep addresses, it can go through any number of objects.
                if !migration.has_closures() {
                    dynamic::session_mut(tx).unanchor();
                }
                Ok(migration.run(tx)?.objects.len())
            })?;
        }
        offer(rebuilt, count);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_old_field(
    tx: Option<&mut Tx>,
    old: Option<&OldValue<'_>>,
    field: Text,
    of: Described,
) -> Address {
    fetch(tx, |tx| {
        let (of, field) = (whole(of)?, (!field.is_null()).then(|| field.get("field")).transpose()?);
        address(tx, given(old, "old")?.described(field, of)?, of)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_old_moved(
    tx: Option<&mut Tx>,
    old: Option<&OldValue<'_>>,
    value: Address,
    old_type: Described,
    new_type: Described,
) -> Address {
    fetch(tx, |tx| {
        let types = [whole(old_type)?, whole(new_type)?];
        let Place { object, offset, .. } = tx.place(value, types[0].root().bytes(), 1, "value")?;
        let moved = given(old, "old")?.moved_described(tx.reader(), (object, offset), types)?;
        address(tx, moved, types[1])
    })
}
