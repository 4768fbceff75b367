//! The records in Perdure, through the safe API with every check and lock on.

use anyhow::{Context, Result};
use perdure::{Error, Handle, Options, PBTreeMap, PMap, PRbMap, ReadTx, Store, WriteTx};

use super::{Action, Engine, Key, Records, Request, Setting, Step, Value};
use super::{digest, entry_digest, value};
use crate::harness::Round;

/// What differs between Perdure's collections.
pub trait Table: Sized {
    fn load(store: &Store, name: &str, records: Records) -> perdure::Result<Self>;
    fn scan(&self, tx: &ReadTx) -> perdure::Result<u64>;
    fn get_all(&self, tx: &ReadTx, keys: impl Iterator<Item = Key>) -> perdure::Result<u64>;
    fn put(&self, tx: &mut WriteTx, key: &Key, value: Value) -> perdure::Result<()>;

    /// Gets the loaded records of a range one by one, as a map with no order must.
    fn range(&self, tx: &ReadTx, records: Records, step: Step) -> perdure::Result<u64> {
        self.get_all(tx, (step.number..step.number + step.length).map(|it| records.key(it)))
    }
}

pub struct Stored<T> {
    setting: Setting,
    name: String,
    loaded: Option<(Store, T)>,
}

impl<T: Table> Stored<T> {
    pub fn new(setting: &Setting, name: &str) -> Self {
        Self { setting: setting.clone(), name: name.into(), loaded: None }
    }

    fn load(&mut self) -> Result<u64> {
        let Setting { dir, medium, records, .. } = &self.setting;
        let store = Options::new().medium(*medium).open(dir)?;
        let table = T::load(&store, &self.name, *records)?;
        self.loaded = Some((store, table));
        Ok(0)
    }

    fn answer(&mut self, request: Request) -> Result<u64> {
        let (records, loaded) = (self.setting.records, self.loaded.as_ref());
        let loaded = || loaded.context("nothing is loaded");
        Ok(match request {
            Request::Load => self.load()?,
            Request::Scan => {
                let (store, table) = loaded()?;
                store.read(|tx| table.scan(tx))?
            }
            Request::Together(steps) => {
                let (store, table) = loaded()?;
                store.read(|tx| table.get_all(tx, steps.iter().map(|it| records.key(it.number))))?
            }
            Request::Apart(steps) => {
                let (store, table) = loaded()?;
                let results = steps.iter().map(|&step| transact(store, table, records, step));
                results.sum::<perdure::Result<_>>()?
            }
        })
    }
}

impl<T: Table> Engine for Stored<T> {
    fn run(&mut self, request: Request) -> Result<Round> {
        Round::time(|| self.answer(request))
    }
}

fn transact(
    store: &Store,
    table: &impl Table,
    records: Records,
    step: Step,
) -> perdure::Result<u64> {
    let key = || records.key(step.number);
    match step.action {
        Action::Get => store.read(|tx| table.get_all(tx, [key()].into_iter())),
        Action::Range => store.read(|tx| table.range(tx, records, step)),
        Action::Modify => store.write(|tx| {
            let key = key();
            let seen = table.get_all(tx, [key].into_iter())?;
            let version = seen - u64::from(step.number);
            table.put(tx, &key, value(step.number, version + 1)).map(|()| seen)
        }),
        Action::Put => store
            .write(|tx| table.put(tx, &key(), value(step.number, step.version.into())).map(|()| 0)),
    }
}

pub fn missing() -> Error {
    Error::other("a record is missing")
}

pub type Map = Handle<PMap<Key, Value>>;
pub type BTreeMap = Handle<PBTreeMap<Key, Value>>;
pub type RbMap = Handle<PRbMap<Key, Value>>;

/// The typed maps have the same methods, but no trait.
macro_rules! table {
    ($($map:ident),*) => {$(
        impl Table for Handle<$map<Key, Value>> {
            fn load(store: &Store, name: &str, records: Records) -> perdure::Result<Self> {
                store.write(|tx| {
                    let map = tx.create(name, $map::new())?;
                    map.extend(tx, records.entries()).map(|()| map)
                })
            }

            fn scan(&self, tx: &ReadTx) -> perdure::Result<u64> {
                let entries = tx.get(*self)?.iter();
                entries.map(|it| it.map(|(key, value)| entry_digest(&key[..], &value[..]))).sum()
            }

            fn get_all(&self, tx: &ReadTx, keys: impl Iterator<Item = Key>) -> perdure::Result<u64> {
                let map = tx.get(*self)?;
                keys.map(|key| Ok(digest(&map.get(&key)?.ok_or_else(missing)?[..]))).sum()
            }

            fn put(&self, tx: &mut WriteTx, key: &Key, value: Value) -> perdure::Result<()> {
                self.insert(tx, key, value).map(drop)
            }
        }
    )*};
}

table!(PMap, PBTreeMap, PRbMap);
