//! Objects and their names.

use crate::border::{Address, Context, Id, Out, Text, given, offer};
use crate::error::{Status, dispose, guard_or, invalid};
use crate::tx::{Place, Tx, act, fetch, visit_all};
use crate::types::{self, Described};
use perdure::dynamic::{self, Item};
use perdure::{Error, ErrorKind, Hold, Lifetime, ObjectId, Result, native::Head};
use perdure_engine::Scope;
use std::ffi::{CString, c_char, c_int, c_void};

fn create(tx: &mut Tx, name: &Text, of: Described, lifetime: Lifetime) -> Result<*mut c_void> {
    let of = types::for_object(of)?;
    let name = if name.is_null() { None } else { Some(name.get("name")?) };
    let writer = tx.writer()?;
    let object = writer.create_object(lifetime)?;
    if let Some(Err(error)) = name.map(|name| writer.bind(name, object)) {
        // Should this fail too, the transaction is doomed.
        let _ = writer.delete_object(object);
        return Err(error);
    }
    let place = Place { object, offset: 0, is_read_only: false };
    let root = tx.change(place, |editor| {
        let layout = of.layout(editor, 1)?;
        let root = editor.allocate_zeroed(layout)?;
        editor.set_root(root, layout.of).map(|()| root)
    })?;
    tx.beside(place, root, of.bytes())
}

#[cold]
fn with_way_out(error: Error, scope: Scope<'_>) -> Error {
    let message = match Head::of(scope) {
        _ if error.kind() != ErrorKind::TypeMismatch => return error,
        Ok(Some(_)) => format!("object {:?} is a pool: open it with perdure_pool_open", scope.id()),
        _ => format!("{error}; if the type has changed, call perdure_migrate first"),
    };
    Error::new(ErrorKind::TypeMismatch, message)
}

fn root(tx: &mut Tx, object: ObjectId, of: Described) -> Result<*mut c_void> {
    let (of, mut addresses) = (types::for_object(of)?, tx.addresses());
    addresses.check_reach(object)?;
    let scope = addresses.session.scope(object)?;
    let root = of.root_in(scope).map_err(|error| with_way_out(error, scope))?;
    addresses.give(scope, root, of.bytes(), of.align())
}

#[unsafe(no_mangle)]
extern "C" fn perdure_create(tx: Option<&mut Tx>, name: Text, of: Described) -> *mut c_void {
    fetch(tx, |tx| create(tx, &name, of, Lifetime::Persistent))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_create_for(
    tx: Option<&mut Tx>,
    name: Text,
    of: Described,
    lifetime: c_int,
    owner: Address,
) -> *mut c_void {
    fetch(tx, |tx| {
        let lifetime = match (lifetime, owner.is_null()) {
            (1, true) => Lifetime::Persistent,
            (2, true) => Lifetime::Volatile,
            (3, true) => Lifetime::Process,
            (4, _) => {
                let owner = tx.place(owner, 1, 1, "owner")?;
                tx.change(owner, |_| Ok(Lifetime::TiedTo(owner.object)))?
            }
            (1..=3, false) => return Err(invalid("only PERDURE_TIED takes an owner")),
            _ => return Err(invalid(format!("there is no lifetime {lifetime}"))),
        };
        create(tx, &name, of, lifetime)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_open(tx: Option<&mut Tx>, name: Text, of: Described) -> Address {
    fetch(tx, |tx| {
        let name = name.get("name")?;
        tx.refuse_if_direct()?;
        let object = tx.reader().lookup(name)?;
        root(tx, object, of).map_err(|error| error.context(name))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_root(tx: Option<&mut Tx>, object: Id, of: Described) -> Address {
    fetch(tx, |tx| root(tx, object.into(), of))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_lock(tx: Option<&mut Tx>, object: Id) -> Status {
    act(tx, |tx| dynamic::session_mut(tx.writer()?).edit(object.into()).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_delete(tx: Option<&mut Tx>, object: Id) -> Status {
    act(tx, |tx| {
        tx.forget_window();
        tx.last_kv = None;
        tx.writer()?.delete_object(object.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_hold_object(tx: Option<&mut Tx>, object: Id) -> Option<Box<Hold>> {
    guard_or(None, || Ok(Some(Box::new(given(tx, "tx")?.reader().hold(object.into())?))))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_hold_free(hold: Option<Box<Hold>>) {
    dispose(hold);
}

#[unsafe(no_mangle)]
extern "C" fn perdure_id_name(object: Id, name: Out<'_, [u8; 36]>) {
    let text = format!("id:{}\0", ObjectId::from(object));
    offer(name, std::array::from_fn(|at| text.as_bytes()[at]));
}

#[unsafe(no_mangle)]
extern "C" fn perdure_lookup(tx: Option<&mut Tx>, name: Text, object: Out<'_, Id>) -> Status {
    act(tx, |tx| {
        tx.refuse_if_direct()?;
        tx.reader().lookup(name.get("name")?).map(|id| offer(object, id.into()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_bind(tx: Option<&mut Tx>, name: Text, object: Id, replace: bool) -> Status {
    act(tx, |tx| match replace {
        true => tx.writer()?.rebind(name.get("name")?, object.into()),
        false => tx.writer()?.bind(name.get("name")?, object.into()),
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_rename(tx: Option<&mut Tx>, from: Text, to: Text, replace: bool) -> Status {
    act(tx, |tx| match replace {
        true => tx.writer()?.rename_over(from.get("from")?, to.get("to")?),
        false => tx.writer()?.rename(from.get("from")?, to.get("to")?),
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_remove(tx: Option<&mut Tx>, name: Text, recursive: bool) -> Status {
    act(tx, |tx| match recursive {
        true => tx.writer()?.remove_all(name.get("name")?),
        false => tx.writer()?.remove(name.get("name")?),
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_list(
    tx: *mut Tx,
    directory: Text,
    visit: Option<extern "C" fn(*const c_char, Id, bool, Context) -> Status>,
    context: Context,
) -> Status {
    visit_all(
        tx,
        |tx| tx.refuse_if_direct().and(given(visit, "visit")),
        |tx, visit, go_on| {
            tx.list(directory.get("directory")?)?.into_iter().try_for_each(|entry| {
                let name = CString::new(entry.name).unwrap_or_default();
                go_on(visit(name.as_ptr(), entry.object.into(), entry.is_directory, context))
            })
        },
    )
}
