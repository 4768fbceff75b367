//! The modules, and the calls that SQLite makes on a table.

use super::api::call;
use super::{Argument, Request, c_string, cursor, entry, guarded, owned_text, report};
use crate::failure::OUTDATED;
use crate::link::Link;
use crate::query::Plan;
use crate::tables::{self, Change, Table};
use crate::{Outcome, catalog};
use libsqlite3_sys as c;
use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::rc::Rc;

/// SQLite writes to `base` at any time, so only the other fields are ever borrowed.
#[repr(C)]
struct RawTable {
    base: c::sqlite3_vtab,
    connected: Connected,
}

pub(super) struct Connected {
    pub link: Rc<Link>,
    pub table: Rc<dyn Table>,
    /// Those that statements have been compiled with. Each knows its own by its number here.
    pub plans: RefCell<Vec<Rc<Plan>>>,
    name: String,
    /// Whether dropping it drops the table in the store.
    is_owner: bool,
}

/// For `CREATE VIRTUAL TABLE`.
static DECLARED: c::sqlite3_module = c::sqlite3_module { xCreate: Some(create), ..CALLS };
/// With no `xCreate`, a module is a table by itself.
static NAMED: c::sqlite3_module = CALLS;

const CALLS: c::sqlite3_module = c::sqlite3_module {
    iVersion: 2,
    xCreate: None,
    xConnect: Some(connect),
    xBestIndex: Some(plan),
    xDisconnect: Some(disconnect),
    xDestroy: Some(destroy),
    xOpen: Some(cursor::open),
    xClose: Some(cursor::close),
    xFilter: Some(cursor::filter),
    xNext: Some(cursor::next),
    xEof: Some(cursor::has_ended),
    xColumn: Some(cursor::column),
    xRowid: Some(cursor::rowid),
    xUpdate: Some(update),
    xBegin: Some(begin),
    xSync: Some(sync),
    xCommit: Some(end),
    xRollback: Some(end),
    xFindFunction: None,
    xRename: Some(rename),
    xSavepoint: Some(savepoint),
    xRelease: Some(release),
    xRollbackTo: Some(roll_back_to),
    xShadowName: None,
    xIntegrity: None,
};

pub(super) unsafe extern "C" fn drop_link(link: *mut c_void) {
    // SAFETY: SQLite gives back, once, what `Rc::into_raw` gave it.
    drop(unsafe { Rc::from_raw(link.cast::<Link>()) });
}

fn register(link: &Rc<Link>, name: &str, module: &'static c::sqlite3_module) -> Outcome {
    let (name, share) = (c_string(name)?, Rc::into_raw(link.clone()).cast_mut().cast());
    // SAFETY: the connection is open, copies the name, and drops the share even if it fails.
    link.database.check(unsafe {
        call!(create_module_v2(link.database.0, name.as_ptr(), module, share, Some(drop_link)))
    })
}

/// Gives a connection all but the store's own names.
pub fn install(link: &Rc<Link>) -> Outcome {
    register(link, catalog::MODULE, &DECLARED)?;
    register(link, catalog::SCHEMA, &NAMED)?;
    entry::add_function(link)
}

/// Makes `name` a table, which is connected when a statement first uses it. Any table that was
/// connected under that name lasts only for the statements that have it.
pub fn offer(link: &Rc<Link>, name: &str) -> Outcome {
    register(link, name, &NAMED)
}

pub fn withdraw(link: &Link, name: &str) -> Outcome {
    let (name, database) = (c_string(name)?, &link.database);
    // SAFETY: the connection is open, and no module means that this one is to go.
    database.check(unsafe {
        call!(create_module_v2(database.0, name.as_ptr(), null(), null_mut(), None))
    })
}

/// Runs a call on a table, and gives its result code.
///
/// # Safety
///
/// `table` is connected, and SQLite is making a call on it or on one of its cursors.
#[inline(always)]
pub(super) unsafe fn on(
    table: *mut c::sqlite3_vtab,
    body: impl FnOnce(&Connected) -> Outcome,
) -> c_int {
    // SAFETY: every table of these modules is a `RawTable`, which lasts through the call.
    let connected = unsafe { &(*table.cast::<RawTable>()).connected };
    match guarded(|| body(connected)) {
        Ok(()) => c::SQLITE_OK,
        // SAFETY: as above.
        Err(failure) => unsafe { fail(table, connected, failure) },
    }
}

/// # Safety
///
/// As for [`on`].
#[cold]
unsafe fn fail(table: *mut c::sqlite3_vtab, connected: &Connected, why: crate::Failure) -> c_int {
    if why.code() == OUTDATED {
        // The statement keeps this table alive, and what else could go wrong matters less.
        let _ = guarded(|| catalog::renew(&connected.link, &connected.name));
    }
    // SAFETY: that is what the field is for.
    unsafe { report(&why.about(&connected.name), &raw mut (*table).zErrMsg) }
}

macro_rules! constructor {
    ($name:ident, $is_new:expr) => {
        unsafe extern "C" fn $name(
            database: *mut c::sqlite3,
            link: *mut c_void,
            count: c_int,
            words: *const *const c_char,
            table: *mut *mut c::sqlite3_vtab,
            error: *mut *mut c_char,
        ) -> c_int {
            // SAFETY: SQLite gives `count` strings, the module's share of its link, and places for
            // the results.
            unsafe {
                let words =
                    Vec::from_iter((0..count as usize).map(|at| owned_text(*words.add(at))));
                Rc::increment_strong_count(link.cast::<Link>());
                let link = Rc::from_raw(link.cast::<Link>());
                match guarded(|| construct(database, link, &words, $is_new)) {
                    Ok(made) => *table = Box::into_raw(made).cast(),
                    Err(failure) => return report(&failure, error),
                }
            }
            c::SQLITE_OK
        }
    };
}

constructor!(create, true);
constructor!(connect, false);

/// `words` are the module, the database, the table, and any arguments.
///
/// # Safety
///
/// `database` is the link's, and is making a table.
unsafe fn construct(
    database: *mut c::sqlite3,
    link: Rc<Link>,
    words: &[String],
    is_new: bool,
) -> Outcome<Box<RawTable>> {
    let (name, arguments) = (words[2].clone(), &words[3..]);
    let (table, is_owner) = match words[0] == catalog::MODULE {
        true => tables::declared(&link, &name, arguments, is_new)?,
        false => {
            let table = tables::named(&link, &name).map_err(|failure| failure.about(&name));
            (table.inspect_err(|failure| link.note_refusal(failure))?, false)
        }
    };
    let declaration = c_string(&table.declaration())?;
    // SAFETY: as the caller vouches.
    unsafe {
        link.database.check(call!(declare_vtab(database, declaration.as_ptr())))?;
        call!(vtab_config(database, c::SQLITE_VTAB_CONSTRAINT_SUPPORT, 1i32));
        // A trigger or a view in a database from elsewhere must not reach the store.
        call!(vtab_config(database, c::SQLITE_VTAB_DIRECTONLY));
    }
    let connected = Connected { link, table, plans: RefCell::default(), name, is_owner };
    Ok(Box::new(RawTable { base: c::sqlite3_vtab::default(), connected }))
}

unsafe extern "C" fn disconnect(table: *mut c::sqlite3_vtab) -> c_int {
    // SAFETY: SQLite gives back, once, what a constructor gave it, and has no more use for it.
    let RawTable { base, connected } = *unsafe { Box::from_raw(table.cast::<RawTable>()) };
    // SAFETY: any message that SQLite has not taken is still ours.
    unsafe { call!(free(base.zErrMsg.cast())) };
    let _ = guarded(move || {
        connected.link.forget_statement();
        Ok(())
    });
    c::SQLITE_OK
}

/// Defines calls whose first argument is the table.
macro_rules! calls {
    ($(fn $name:ident($it:pat_param $(, $argument:ident: $of:ty)*) $body:block)*) => {$(
        unsafe extern "C" fn $name(table: *mut c::sqlite3_vtab $(, $argument: $of)*) -> c_int {
            let body = |$it: &Connected| $body;
            // SAFETY: SQLite is making this call on one of our tables.
            unsafe { on(table, body) }
        }
    )*};
}

calls! {
    fn begin(it) { it.link.join(|| it.table.lock()) }
    fn sync(it) { it.link.commit() }
    fn end(it) { it.link.end() }
    fn savepoint(it, level: c_int) { it.link.set_savepoint(level) }
    fn release(it, level: c_int) { it.link.release(level) }
    fn roll_back_to(it, level: c_int) { it.link.roll_back_to(level) }
    fn drop_declared(it) { tables::drop_declared(&it.link, it.is_owner.then_some(&it.name)) }
    fn rename(it, _name: *const c_char) {
        if it.is_owner { Err(crate::declare::refuse_altering()) } else { Ok(()) }
    }
    fn plan(it, request: *mut c::sqlite3_index_info) {
        let (plan, mut plans) = (it.table.plan(&mut Request(request)), it.plans.borrow_mut());
        let number = plans.iter().position(|known| **known == plan).unwrap_or_else(|| {
            plans.push(Rc::new(plan));
            plans.len() - 1
        });
        // SAFETY: the request is alive.
        unsafe { (*request).idxNum = number as c_int };
        Ok(())
    }
}

unsafe extern "C" fn destroy(table: *mut c::sqlite3_vtab) -> c_int {
    // SAFETY: SQLite is making this call on one of our tables, which it forgets if this succeeds.
    unsafe {
        match drop_declared(table) {
            c::SQLITE_OK => disconnect(table),
            code => code,
        }
    }
}

unsafe extern "C" fn update(
    table: *mut c::sqlite3_vtab,
    count: c_int,
    values: *mut *mut c::sqlite3_value,
    rowid: *mut i64,
) -> c_int {
    // SAFETY: SQLite is making this call on one of our tables, with `count` values and a place.
    unsafe {
        on(table, |it| {
            let change = Change::of(Argument::all(values, count), it.link.database.on_conflict());
            it.table.change(change).map(|new| *rowid = new)
        })
    }
}
