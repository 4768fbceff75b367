//! Freeing table entries that no pointer uses, and using them again.

use super::{Foreign, Table};
use crate::{Editor, Layout, Result, Scope};
use perdure_format::fot::{ENTRY_NEXT, Entry, Target};
use perdure_format::header::FOT_FREE;

impl Scope<'_> {
    /// Where its chain names, or should name, entry `index`. A free entry has no chain.
    pub(super) fn link_before(self, table: Table, index: u64) -> Result<Option<u64>> {
        let foreign = self.entry(table, index)?.1;
        if foreign == Foreign::Free {
            return Ok(None);
        }
        let (mut link, mut previous) = (table.bucket(foreign.hash(self.seed())), table.count + 1);
        loop {
            match u64::from(*self.get::<u32>(link)?) {
                next if next <= index => return Ok(Some(link)),
                next if next < previous => {
                    (link, previous) = (table.entry(next) + ENTRY_NEXT, next)
                }
                _ => return Err(self.damaged("its foreign object table runs in a circle")),
            }
        }
    }

    fn next_free_entry(self, table: Table, index: u64) -> Result<u64> {
        match self.entry(table, index)? {
            (entry, Foreign::Free) => Ok(entry.next.into()),
            _ => Err(self.damaged(format_args!("table entry {index} is both free and in use"))),
        }
    }

    pub(super) fn count_free_entries(self, table: Table) -> Result<u64> {
        let mut index = self.header(FOT_FREE);
        for count in 0..=table.count {
            if index == 0 {
                return Ok(count);
            }
            index = self.next_free_entry(table, index)?;
        }
        Err(self.damaged("its free table entries run in a circle"))
    }
}

impl Editor<'_> {
    /// Frees an entry that no pointer uses.
    pub fn free_entry(&mut self, index: u64) -> Result<()> {
        let scope = self.scope();
        let (table, first_free) = (scope.table()?, scope.header(FOT_FREE) as u32);
        let entry = scope.entry(table, index)?.0;
        let Some(link) = scope.link_before(table, index)? else { return Ok(()) };
        if u64::from(*scope.get::<u32>(link)?) != index {
            return Err(scope.damaged("its foreign object table has lost an entry"));
        }
        scope.session.view.forget_translations();
        self.set(link, &entry.next)?;
        let free = Entry { target: Target::Free, writable: false, epoch: 0, next: first_free };
        self.set(table.entry(index), &free.encode())?;
        if let Target::Late { text, resolver_bytes, name_bytes } = entry.target {
            self.free(text, Layout::internal(u64::from(resolver_bytes) + u64::from(name_bytes)))?;
        }
        self.set_any(FOT_FREE, index)
    }

    pub(super) fn take_free_entry(&mut self, table: Table) -> Result<Option<u64>> {
        let index @ 1.. = self.scope().header(FOT_FREE) else { return Ok(None) };
        self.set_any(FOT_FREE, self.scope().next_free_entry(table, index)?).map(|()| Some(index))
    }
}
