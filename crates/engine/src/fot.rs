//! The foreign object table, through which an object's pointers reach other objects.
//!
//! Entries are chained by hash in the object itself, so that storing a pointer finds the entry to
//! share in constant time, in any process.

mod free;

use crate::{Editor, Error, ErrorKind, Layout, Result, Scope};
use alloc::{format, vec::Vec};
use perdure_format::checksum::key_hash;
use perdure_format::fot::{self, BUCKET_BYTES, ENTRY_BYTES, ENTRY_NEXT, Entry, Target};
use perdure_format::header::{FOT, FOT_CAPACITY, FOT_COUNT};
use perdure_format::{ObjectId, RawPointer};

/// A name that is bound each time it is followed. The empty resolver is the store's own.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct LateName<'a> {
    pub resolver: &'a str,
    pub name: &'a str,
}

/// What an entry refers to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Foreign<'a> {
    Id(ObjectId),
    Late(LateName<'a>),
    Dependent(ObjectId),
    /// Nothing: the entry waits to be used again.
    Free,
}

/// Where a pointer leads.
pub enum Destination<'t> {
    /// To an offset in this object, or with offset 0 to its root.
    Object(Scope<'t>),
    /// To the root of whatever bears this name.
    Late { name: LateName<'t>, read_only: bool },
}

impl Foreign<'_> {
    #[inline]
    fn hash(self, seed: u64) -> u64 {
        match self {
            Self::Id(id) | Self::Dependent(id) => fot::id_hash(id, seed),
            Self::Late(late) => key_hash(late.name.as_bytes(), seed),
            Self::Free => 0,
        }
    }
}

#[derive(Clone, Copy)]
struct Table {
    offset: u64,
    count: u64,
    capacity: u64,
}

impl Table {
    #[inline]
    fn entry(self, index: u64) -> u64 {
        self.offset + (index - 1) * ENTRY_BYTES
    }

    #[inline]
    fn bucket(self, hash: u64) -> u64 {
        self.offset + self.capacity * ENTRY_BYTES + (hash & (self.capacity - 1)) * BUCKET_BYTES
    }

    #[inline]
    fn layout(self) -> Layout {
        Layout::internal(self.capacity * (ENTRY_BYTES + BUCKET_BYTES))
    }
}

impl<'t> Scope<'t> {
    #[inline]
    fn table(self) -> Result<Table> {
        let [offset, count, capacity] = [FOT, FOT_COUNT, FOT_CAPACITY].map(|at| self.header(at));
        let table = Table { offset, count, capacity };
        let sound = count <= capacity
            && capacity <= RawPointer::MAX_INDEX + 1
            && capacity & capacity.wrapping_sub(1) == 0
            && offset.saturating_add(table.layout().bytes) <= self.size();
        sound.then_some(table).ok_or_else(|| self.damaged("its foreign object table is misplaced"))
    }

    #[inline]
    fn entry(self, table: Table, index: u64) -> Result<(Entry, Foreign<'t>)> {
        let broken = || self.damaged(format_args!("its foreign object table has no entry {index}"));
        if index == 0 || index > table.count {
            return Err(broken());
        }
        let entry =
            Entry::decode(self.bytes(table.entry(index), ENTRY_BYTES)?).ok_or_else(broken)?;
        let foreign = match entry.target {
            Target::Id(id) => Foreign::Id(id),
            Target::Dependent(id) => Foreign::Dependent(id),
            Target::Free => Foreign::Free,
            Target::Late { text, resolver_bytes, name_bytes } => {
                let text = self.bytes(text, u64::from(resolver_bytes) + u64::from(name_bytes))?;
                let text = core::str::from_utf8(text).ok();
                let parts = text.and_then(|text| text.split_at_checked(resolver_bytes as usize));
                parts
                    .map(|(resolver, name)| Foreign::Late(LateName { resolver, name }))
                    .ok_or_else(broken)?
            }
        };
        Ok((entry, foreign))
    }

    /// What entry `index` refers to, and whether it asks for the right to write.
    pub fn foreign(self, index: u64) -> Result<(Foreign<'t>, bool)> {
        self.entry(self.table()?, index).map(|(entry, foreign)| (foreign, entry.writable))
    }

    /// Every entry, from index 1 on.
    pub fn foreigners(self) -> Result<Vec<(Foreign<'t>, bool)>> {
        (1..=self.table()?.count).map(|index| self.foreign(index)).collect()
    }

    pub fn dependents(self) -> Result<Vec<ObjectId>> {
        let ids = self.foreigners()?.into_iter().filter_map(|(foreign, _)| match foreign {
            Foreign::Dependent(id) => Some(id),
            _ => None,
        });
        Ok(ids.collect())
    }

    /// The slow path of [`follow`](Self::follow): locks and maps the target, and caches that.
    pub fn destination(self, pointer: RawPointer) -> Result<Destination<'t>> {
        let index = pointer.index();
        if index == 0 {
            return Ok(Destination::Object(self));
        }
        let target = match self.cached_translation(index) {
            Some(target) => target,
            None => match self.foreign(index)? {
                (Foreign::Id(id), writable) => {
                    self.prefetch_in(id, pointer.offset());
                    let target = self.session.scope(id)?.restricted(!writable);
                    self.cache_translation(index, target);
                    target
                }
                (Foreign::Late(name), writable) => {
                    return Ok(Destination::Late {
                        name,
                        read_only: self.is_read_only() || !writable,
                    });
                }
                (Foreign::Dependent(_), _) => return Err(self.damaged("a pointer uses a tie")),
                (Foreign::Free, _) => return Err(self.damaged("a pointer uses a free entry")),
            },
        };
        Ok(Destination::Object(target.restricted(self.is_read_only())))
    }

    #[inline]
    fn find_entry(self, table: Table, wanted: Foreign<'_>, writable: bool) -> Result<Option<u64>> {
        if table.count == 0 {
            return Ok(None);
        }
        let mut index = *self.get::<u32>(table.bucket(wanted.hash(self.seed())))?;
        // A chain runs from later entries to earlier ones, so it cannot run in a circle.
        while index != 0 {
            let (entry, foreign) = self.entry(table, index.into())?;
            if foreign == wanted && entry.writable == writable {
                return Ok(Some(index.into()));
            }
            if entry.next >= index {
                return Err(self.damaged("its foreign object table runs in a circle"));
            }
            index = entry.next;
        }
        Ok(None)
    }

    /// Verifies that every entry can be read and found.
    pub fn verify_foreigners(self) -> Result<()> {
        let (table, mut chained) = (self.table()?, 0);
        chained += self.count_free_entries(table)?;
        let lost = || self.damaged("its foreign object table has lost an entry");
        for bucket in (0..table.capacity).map(|hash| table.bucket(hash)) {
            let mut index = *self.get::<u32>(bucket)?;
            while index != 0 {
                let (entry, foreign) = self.entry(table, index.into())?;
                if entry.next >= index || table.bucket(foreign.hash(self.seed())) != bucket {
                    return Err(lost());
                }
                (index, chained) = (entry.next, chained + 1);
            }
        }
        if chained == table.count { Ok(()) } else { Err(lost()) }
    }
}

impl Editor<'_> {
    /// The pointer that this object must hold to reach `offset` in `target`.
    #[inline]
    pub fn pointer_to(
        &mut self,
        target: ObjectId,
        offset: u64,
        writable: bool,
    ) -> Result<RawPointer> {
        let is_local = target == self.id() && writable && offset != 0;
        let index = if is_local { 0 } else { self.entry_for(Foreign::Id(target), writable)? };
        Ok(RawPointer::new(index, offset))
    }

    /// The pointer that this object must hold to reach whatever bears a name.
    pub fn late_pointer_to(&mut self, name: LateName<'_>) -> Result<RawPointer> {
        Ok(RawPointer::new(self.entry_for(Foreign::Late(name), true)?, 0))
    }

    pub(crate) fn add_dependent(&mut self, id: ObjectId) -> Result<()> {
        self.entry_for(Foreign::Dependent(id), true).map(drop)
    }

    /// Makes every pointer into `old` lead to the same offset in `new`. Says if there were entries.
    pub fn retarget(&mut self, old: ObjectId, new: ObjectId) -> Result<bool> {
        let (table, mut found) = (self.scope().table()?, false);
        for index in 1..=table.count {
            let (entry, foreign) = self.scope().entry(table, index)?;
            if foreign == Foreign::Id(old) {
                self.set(table.entry(index), &Entry { target: Target::Id(new), ..entry }.encode())?;
                found = true;
            }
        }
        if found {
            self.scope().session.view.forget_translations();
            self.chain_all(table)?;
        }
        Ok(found)
    }

    #[inline]
    fn entry_for(&mut self, foreign: Foreign<'_>, writable: bool) -> Result<u64> {
        let table = self.scope().table()?;
        let found = self.scope().find_entry(table, foreign, writable)?;
        found.map_or_else(|| self.add_entry(table, foreign, writable), Ok)
    }

    #[cold]
    fn add_entry(&mut self, mut table: Table, foreign: Foreign<'_>, writable: bool) -> Result<u64> {
        let reused = self.take_free_entry(table)?;
        if reused.is_none() && table.count >= RawPointer::MAX_INDEX {
            let message =
                format!("object {:?} already points into {} others", self.id(), table.count);
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let target = self.target_for(foreign)?;
        let entry = Entry { target, writable, epoch: 0, next: 0 }.encode();
        if let Some(index) = reused {
            self.set(table.entry(index), &entry)?;
            return self.chain(table, index).map(|()| index);
        }
        if table.count == table.capacity {
            table = self.double_table(table)?;
        }
        table.count += 1;
        self.set_any(FOT_COUNT, table.count)?;
        self.set(table.entry(table.count), &entry)?;
        self.chain(table, table.count).map(|()| table.count)
    }

    /// A late name is copied into the object.
    pub(crate) fn target_for(&mut self, foreign: Foreign<'_>) -> Result<Target> {
        Ok(match foreign {
            Foreign::Id(id) => Target::Id(id),
            Foreign::Dependent(id) => Target::Dependent(id),
            Foreign::Free => Target::Free,
            Foreign::Late(LateName { resolver, name }) => {
                let joined = [resolver, name].concat();
                let text = self.allocate(Layout::internal(joined.len() as u64))?;
                self.fill(text, joined.len() as u64)?.copy_from_slice(joined.as_bytes());
                Target::Late {
                    text,
                    resolver_bytes: resolver.len() as u32,
                    name_bytes: name.len() as u32,
                }
            }
        })
    }

    fn double_table(&mut self, old: Table) -> Result<Table> {
        let mut table = Table { capacity: (old.capacity * 2).max(4), ..old };
        table.offset = self.allocate(table.layout())?;
        self.copy_to_new(old.offset, table.offset, old.count * ENTRY_BYTES)?;
        self.set_any(FOT, table.offset)?;
        self.set_any(FOT_CAPACITY, table.capacity)?;
        self.chain_all(table)?;
        if old.capacity != 0 {
            self.free(old.offset, old.layout())?;
        }
        Ok(table)
    }

    pub(crate) fn rechain(&mut self) -> Result<()> {
        self.scope().session.view.forget_translations();
        self.chain_all(self.scope().table()?)
    }

    fn chain_all(&mut self, table: Table) -> Result<()> {
        self.write(table.bucket(0), table.capacity * BUCKET_BYTES)?.fill(0);
        (1..=table.count).try_for_each(|index| self.chain(table, index))
    }

    fn chain(&mut self, table: Table, index: u64) -> Result<()> {
        let Some(link) = self.scope().link_before(table, index)? else { return Ok(()) };
        let next = *self.scope().get::<u32>(link)?;
        self.set(table.entry(index) + ENTRY_NEXT, &next)?;
        self.set(link, &(index as u32))
    }
}
