//! The records in redb, with types of fixed width and a cache that holds them all.

use std::ops::Bound;

use anyhow::{Context, Result, bail};
use redb::{Database, Durability, ReadableDatabase, ReadableTable, TableDefinition};

use super::{Action, Engine, Key, Records, Request, Setting, Step, Value};
use super::{digest, entry_digest, value};
use crate::harness::Round;

const TABLE: TableDefinition<&Key, &Value> = TableDefinition::new("records");

pub struct Redb {
    setting: Setting,
    database: Option<Database>,
}

impl Redb {
    pub fn new(setting: &Setting) -> Self {
        Self { setting: setting.clone(), database: None }
    }

    fn load(&mut self) -> Result<u64> {
        let Setting { dir, records, .. } = &self.setting;
        let cache_bytes = (1 << 30) + 256 * records.count as usize;
        let database = Database::builder().set_cache_size(cache_bytes).create(dir.join("redb"))?;
        let transaction = database.begin_write()?;
        let mut table = transaction.open_table(TABLE)?;
        let mut cursor = table.upper_bound_mut(Bound::<&Key>::Unbounded)?;
        records.entries().try_for_each(|(key, value)| cursor.insert_before(&key, &value))?;
        cursor.close()?;
        drop(table);
        transaction.commit()?;
        self.database = Some(database);
        Ok(0)
    }
}

impl Engine for Redb {
    fn run(&mut self, request: Request) -> Result<Round> {
        let records = self.setting.records;
        Round::time(|| match (request, &self.database) {
            (Request::Load, _) => self.load(),
            (_, None) => bail!("nothing is loaded"),
            (Request::Scan, Some(database)) => scan(database),
            (Request::Together(steps), Some(database)) => read(database, records, steps),
            (Request::Apart(steps), Some(database)) => {
                steps.iter().map(|&step| transact(database, records, step)).sum()
            }
        })
    }
}

fn scan(database: &Database) -> Result<u64> {
    let table = database.begin_read()?.open_table(TABLE)?;
    let digests = table.iter()?.map(|entry| {
        let (key, value) = entry?;
        Ok(entry_digest(key.value(), value.value()))
    });
    digests.sum()
}

fn read(database: &Database, records: Records, steps: &[Step]) -> Result<u64> {
    let table = database.begin_read()?.open_table(TABLE)?;
    let digests = steps.iter().map(|step| {
        Ok(digest(table.get(&records.key(step.number))?.context("a record is missing")?.value()))
    });
    digests.sum()
}

fn transact(database: &Database, records: Records, step: Step) -> Result<u64> {
    match step.action {
        Action::Get => read(database, records, &[step]),
        Action::Put => {
            let mut transaction = database.begin_write()?;
            // Anything less would not survive the death of the process. A sync on tmpfs is free.
            transaction.set_durability(Durability::Immediate)?;
            let value = value(step.number, step.version.into());
            transaction.open_table(TABLE)?.insert(&records.key(step.number), &value)?;
            transaction.commit()?;
            Ok(0)
        }
        _ => bail!("redb only gets and puts"),
    }
}
