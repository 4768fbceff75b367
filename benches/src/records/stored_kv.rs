//! The records in Perdure's key-value store.

use perdure::{ReadTx, Result, Store, WriteTx, kv::Kv};

use super::stored::{Table, missing};
use super::{Key, Records, Step, Value, digest, entry_digest, number_of};

impl Table for Kv {
    fn load(store: &Store, name: &str, records: Records) -> Result<Self> {
        Kv::load(store, name, false, |loader| {
            records.entries().try_for_each(|(key, value)| loader.put(&key, &value).map(drop))
        })
    }

    fn scan(&self, tx: &ReadTx) -> Result<u64> {
        let entries = Kv::scan(*self, tx, ..)?;
        entries.map(|entry| entry.and_then(|it| Ok(entry_digest(it.key(), it.value()?)))).sum()
    }

    fn get_all(&self, tx: &ReadTx, keys: impl Iterator<Item = Key>) -> Result<u64> {
        keys.map(|key| Ok(digest(self.get(tx, &key)?.ok_or_else(missing)?))).sum()
    }

    fn put(&self, tx: &mut WriteTx, key: &Key, value: Value) -> Result<()> {
        Kv::put(*self, tx, key, &value).map(drop)
    }

    fn range(&self, tx: &ReadTx, records: Records, step: Step) -> Result<u64> {
        let (first, mut left, mut sum) = (records.key(step.number), step.length, 0);
        let mut entries = Kv::scan(*self, tx, &first[..]..)?;
        while left != 0 {
            let value = entries.next().ok_or_else(missing)??.value()?;
            if number_of(value) < records.count.into() {
                (left, sum) = (left - 1, sum + digest(value));
            }
        }
        Ok(sum)
    }
}
