//! The stored log. Each user has a journal for each of its contexts.

use perdure::gate::{Caller, MAX_MESSAGE_BYTES};
use perdure::{PMap, PString, PVec, Persistent, Result, Store};

const NAME: &str = "/logger/journals";
pub const MOST_ENTRY_BYTES: usize = 4096;

type Journals = PMap<PString, PVec<Entry>>;

#[derive(Persistent, Default)]
#[repr(C)]
struct Entry {
    process_id: u32,
    text: PString,
}

/// Whose journal a caller's entries go into. No part of this is the caller's own word.
pub fn author(caller: &Caller) -> String {
    format!("user {} in {}", caller.user, caller.context.as_deref().unwrap_or("no context"))
}

pub fn prepare(store: &Store) -> Result<()> {
    store.write(|tx| match tx.exists(NAME)? {
        true => Ok(()),
        false => tx.create(NAME, Journals::default()).map(drop),
    })
}

pub fn append(store: &Store, caller: &Caller, texts: &[Vec<u8>]) -> Result<()> {
    store.write(|tx| {
        let journals = tx.open::<Journals>(NAME)?.handle();
        let journal = journals.get_or_insert(tx, &author(caller), PVec::new())?;
        texts.iter().try_for_each(|text| {
            // With a line break, a client could make up a line that bears another's stamp.
            let text = String::from_utf8_lossy(text).replace(char::is_control, " ");
            let entry = Entry { process_id: caller.process_id, text: PString::new() };
            journal.push(tx, entry)?.at(|entry| &entry.text).set(tx, &text)
        })
    })
}

/// The caller's own entries from `first` on, as many as one reply carries.
pub fn page(store: &Store, caller: &Caller, first: usize) -> Result<String> {
    store.read(|tx| {
        let (author, mut page) = (author(caller), String::new());
        let Some(journal) = tx.open::<Journals>(NAME)?.get(&author)? else { return Ok(page) };
        for index in first..journal.len() {
            let Some(entry) = journal.get(index)? else { break };
            let text = entry.at(|entry| &entry.text).as_str()?;
            let line = format!("{author}, process {}: {text}\n", entry.process_id);
            if page.len() + line.len() > MAX_MESSAGE_BYTES {
                break;
            }
            page += &line;
        }
        Ok(page)
    })
}
