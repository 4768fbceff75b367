//! Objects: the one thing that the kernel has. Contexts, processes, threads and gates are kinds of them.
//!
//! An object's `contents` lock is held while its pages are mapped, unmapped or recorded. All its
//! other locks are held briefly, and with none taken inside them.

mod contents;
mod durable;
mod lifetime;
mod page;
mod rights;
pub mod table;

pub use contents::{Life, Open, pieces};
pub use lifetime::{Chore, create, settle};
pub use page::Page;

use crate::memory::{Account, Charge};
use crate::space::Space;
use crate::sync::Lock;
use crate::task::Gate;
use crate::{Result, arch};
use alloc::collections::BTreeMap;
use alloc::sync::{Arc, Weak};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_abi::{Description, Id, Kind, PAGE_BYTES, Traits};
use spin::Once;

/// Others, by their serial numbers.
pub type Others<T> = Lock<BTreeMap<u64, Weak<T>>>;

pub struct Object {
    pub id: Id,
    /// Never that of another, even one with the same ID.
    pub serial: u64,
    pub kind: Kind,
    pub traits: Traits,
    /// Only the root context has none.
    pub owner: Option<Arc<Object>>,
    contents: Lock<contents::Contents>,
    links: Lock<lifetime::Links>,
    /// By the context's serial number.
    grants: Lock<BTreeMap<u64, rights::Grant>>,
    /// The address spaces that may have its pages.
    pub mappers: Others<Space>,
    /// Of a view: its address space for each context.
    pub spaces: Others<Space>,
    pub gate: Lock<Option<Arc<Gate>>>,
    /// Of a context other than the root: what its processes hold together.
    pub account: Option<Arc<Account>>,
    _charge: Charge,
}

static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
static KERNEL_ACCOUNT: Once<Arc<Account>> = Once::new();

pub fn new_serial() -> u64 {
    NEXT_SERIAL.fetch_add(1, Relaxed)
}

/// For what is no process's.
pub fn kernel_account() -> &'static Arc<Account> {
    KERNEL_ACCOUNT.call_once(|| Account::of_process(None))
}

pub fn set_up() {
    // Numbered IDs are serial numbers, and must not be those of an earlier boot.
    NEXT_SERIAL.store(1 << 62 | arch::random() >> 3, Relaxed);
    let root =
        Description { id: Id::ROOT, traits: Traits::PERSISTENT, ..Description::of(Kind::Context) };
    let root = Object::new(&root, None, kernel_account()).expect("there is memory at boot");
    table::set_up(&root);
    durable::load();
    let contexts = [Id::STORE, Id::COMMONS].map(|id| Description { id, ..root.describe() });
    let line = Description { id: Id::LINE, ..Description::data(PAGE_BYTES) };
    for wanted in contexts.iter().chain([&line]).filter(|it| table::find(it.id).is_err()) {
        create(wanted, &root, None, None, kernel_account()).expect("there is room at boot");
    }
}

impl Object {
    fn new(
        wanted: &Description,
        owner: Option<&Arc<Self>>,
        account: &Arc<Account>,
    ) -> Result<Arc<Self>> {
        let serial = new_serial();
        let kind = Kind::from_number(wanted.kind).ok_or(perdure_abi::Refusal::Invalid)?;
        Ok(Arc::new(Self {
            id: if wanted.id == Id::NONE { Id::numbered(serial) } else { wanted.id },
            serial,
            kind,
            traits: wanted.traits,
            owner: owner.cloned(),
            contents: Lock::new(contents::Contents::new(wanted)),
            links: Lock::default(),
            grants: Lock::default(),
            mappers: Lock::default(),
            spaces: Lock::default(),
            gate: Lock::default(),
            account: (kind == Kind::Context)
                .then(|| owner.map(|it| Account::of_context(it.account.clone())))
                .flatten(),
            _charge: account.charge_heap(size_of::<Self>() as u64 * 2)?,
        }))
    }

    pub fn is_persistent(&self) -> bool {
        self.traits.has(Traits::PERSISTENT)
    }

    pub fn describe(&self) -> Description {
        self.lock().describe()
    }
}

/// Those that still exist. The lock is let go before any can be dropped.
pub fn living<T>(others: &Others<T>) -> alloc::vec::Vec<Arc<T>> {
    others.lock().values().filter_map(Weak::upgrade).collect()
}
