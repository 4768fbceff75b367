//! What a store should hold, and finding out what it does hold.

use crate::Verdict;
use perdure::{ErrorKind, PBox, PVec, Persistent, Ptr, ReadTx, Ref, Result};
use perdure_engine::{Mode, Session, Settings};
use perdure_sim::Process;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{fmt, sync::Arc};

pub const LEDGER: &str = "/ledger";
pub const DOCUMENT: &str = "/document";

#[derive(Persistent, Default)]
#[repr(C)]
pub struct Item {
    pub tag: u64,
    pub counter: u64,
    pub boxed: PBox<[u64; 12]>,
    pub list: PVec<u64>,
    pub link: Ptr<Item>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Debug)]
pub struct ItemModel {
    pub tag: u64,
    pub counter: u64,
    pub boxed: Option<[u64; 12]>,
    pub list: List,
    /// The target's tag.
    pub link: Option<u64>,
}

/// Too long to print.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct List(pub Vec<u64>);

#[derive(Clone, Default, PartialEq, Eq, Hash, Debug)]
pub struct Model {
    /// A counter in an object that only one operation touches.
    pub ledger: Option<u64>,
    /// By name. Each is the root of its own object.
    pub items: BTreeMap<String, ItemModel>,
    /// The strings in a list.
    pub document: Option<Vec<String>>,
    /// The counters in volatile objects, by name.
    pub volatile: BTreeMap<String, u64>,
    /// Objects that have no name.
    pub nameless: usize,
}

impl fmt::Debug for List {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} words with hash {:x}", self.0.len(), digest(self))
    }
}

pub fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Model {
    pub fn after_restart(&self) -> Self {
        Self { volatile: BTreeMap::new(), ..self.clone() }
    }

    /// Reads all that has a name. [`Self::add_nameless`] completes it.
    pub fn read(tx: &ReadTx) -> Result<Self> {
        let mut model = Self::default();
        for name in tx.list("/")?.into_iter().map(|entry| entry.name) {
            if name == LEDGER {
                model.ledger = Some(*tx.open(LEDGER)?);
            } else if name == DOCUMENT {
                let list = tx.document(DOCUMENT)?.as_list().expect("the document is a list");
                let texts = list.iter().map(|it| Ok(it?.as_str().unwrap_or("no text").into()));
                model.document = Some(texts.collect::<Result<_>>()?);
            } else if name.starts_with("/volatile") {
                let counter = *tx.open(&name)?;
                model.volatile.insert(name, counter);
            } else {
                let item = ItemModel::read(tx.open(&name)?)?;
                model.items.insert(name, item);
            }
        }
        Ok(model)
    }

    pub fn add_nameless(&mut self, live_objects: usize) {
        let single = 1 + usize::from(self.ledger.is_some()) + usize::from(self.document.is_some());
        self.nameless = live_objects - single - self.items.len() - self.volatile.len();
    }
}

impl ItemModel {
    fn read(item: Ref<'_, Item>) -> Result<Self> {
        Ok(Self {
            tag: item.tag,
            counter: item.counter,
            boxed: item.at(|item| &item.boxed).get()?.map(|words| *words),
            list: List(item.at(|item| &item.list).as_slice()?.into()),
            link: item.follow(|item| &item.link)?.map(|target| target.tag),
        })
    }
}

/// Verifies the sum and the heap of every object that shows, and counts them.
pub fn verify_objects(process: Process) -> Verdict<usize> {
    let verify = || -> Result<usize> {
        let store = perdure_engine::Store::open(Box::new(process), Settings::default())?;
        let (mut session, mut live) = (Session::new(store.clone(), Arc::new(()))?, 0);
        session.begin(Mode::Read)?;
        for id in store.objects()? {
            let scope = match session.scope(id) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                scope => scope?,
            };
            assert!(scope.verify_sum()? || store.medium() != perdure::Medium::Disk);
            scope.survey()?;
            live += 1;
        }
        Ok(live)
    };
    verify().map_err(|error| format!("verifying failed: {error:?}"))
}
