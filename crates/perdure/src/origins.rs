//! What a store remembers of its pushes and pulls, and where its lazy objects come from.

use crate::{Error, ErrorKind, Handle, ObjectId, PMap, PString, Persistent};
use crate::{ReadTx, Ref, Result, WriteTx};
use alloc::{boxed::Box, collections::BTreeMap, format};
use perdure_engine::{Session, Source, if_found, platform::Open};
use perdure_format::files;
use std::sync::OnceLock;

type Fetcher = fn(&str, ObjectId) -> Result<Box<dyn Source>>;

/// What opens a lazy object, given where it comes from.
pub static FETCHER: OnceLock<Fetcher> = OnceLock::new();

#[derive(Persistent, Default)]
#[repr(C)]
struct RemoteOrigins {
    history: PString,
    lazy: PMap<[u8; 16], PString>,
    /// Whether a lazy object may point into one that has a file.
    is_mixed: bool,
}

impl ReadTx {
    fn origins(&self) -> Result<Option<Ref<'_, RemoteOrigins>>> {
        let id = self.session.store().root().of_origins();
        let before = self.session.stay_local(true);
        let found = self.root(id);
        self.session.stay_local(before);
        if_found(found)
    }

    /// Empty if there has been no push or pull.
    #[doc(hidden)]
    pub fn remote_history(&self) -> Result<&str> {
        self.origins()?.map_or(Ok(""), |origins| origins.at(|it| &it.history).as_str())
    }

    /// `gc` reads only objects that have files, so it would miss what the others point to.
    pub(crate) fn check_collectable(&self) -> Result<()> {
        if !has_mark(&self.session) || self.origins()?.is_none_or(|it| !it.is_mixed) {
            return Ok(());
        }
        let message = "a lazy pull shares objects with what is here whole, and gc cannot tell what \
                       it needs of them: pull it again without --lazy";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

impl WriteTx {
    fn edit_origins(&mut self) -> Result<Handle<RemoteOrigins>> {
        self.edit_record(self.session.store().root().of_origins())
    }

    /// Comes first in a transaction that records a push or a pull. It fetches no lazy object.
    #[doc(hidden)]
    pub fn begin_remote_change(&mut self) -> Result<()> {
        self.session.stay_local(true);
        self.edit_origins().map(drop)
    }

    #[doc(hidden)]
    pub fn set_remote_history(&mut self, history: &str) -> Result<()> {
        self.edit_origins()?.at(|it| &it.history).set(self, history)
    }

    /// Says where each object of every lazy pull comes from, and whether any of them has a file.
    #[doc(hidden)]
    pub fn set_lazy_objects(
        &mut self,
        sources: &BTreeMap<ObjectId, &str>,
        is_mixed: bool,
    ) -> Result<()> {
        let (origins, store) = (self.edit_origins()?, self.session.store().clone());
        if !sources.is_empty() {
            store.platform().open(files::LAZY, Open::Create)?.sync()?;
            store.platform().sync_directory("")?;
        }
        let lazy = origins.at(|it| &it.lazy);
        lazy.clear(self)?;
        for (id, source) in sources {
            lazy.insert(self, &id.to_bytes(), PString::default())?.set(self, source)?;
        }
        self.set(origins.at(|it| &it.is_mixed), is_mixed)
    }
}

/// It spares a store that has never pulled lazily from locking anything for an object that is gone.
fn has_mark(session: &Session) -> bool {
    let store = session.store();
    !store.is_served() && store.platform().open(files::LAZY, Open::Read).is_ok()
}

pub(crate) fn find_source(session: &Session, id: ObjectId) -> Result<Option<Box<dyn Source>>> {
    let origins = if has_mark(session) { ReadTx::of(session).origins()? } else { None };
    let Some(origins) = origins else { return Ok(None) };
    let Some(source) = origins.at(|it| &it.lazy).get(&id.to_bytes())? else { return Ok(None) };
    let fetch = FETCHER.get().ok_or_else(|| {
        let message = format!(
            "object {id:?} was pulled lazily, and this program cannot fetch: pull it whole, or call \
             perdure_remote::enable first"
        );
        Error::new(ErrorKind::Unsupported, message)
    })?;
    fetch(source.as_str()?, id).map(Some)
}
