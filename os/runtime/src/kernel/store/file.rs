//! An object, as the engine's file.

use super::label;
use super::mapping::{Mapped, map_own};
use crate::kernel::view::Window;
use crate::kernel::{as_error, call, process};
use alloc::{boxed::Box, format};
use perdure::Result;
use perdure_abi::store::{id_of, is_persistent};
use perdure_abi::{Description, Id, PAGE_BYTES, Refusal, Rights, Traits};
use perdure_engine::platform::{File, Mapping, Sharing};
use perdure_format::files;

pub struct ObjectFile(pub Id);

pub fn open(path: &str, creates: bool) -> Result<ObjectFile> {
    open_as(path, creates.then(process::own))
}

/// It is made if there is a process to make it for. A draft ends with that.
pub fn open_as(path: &str, maker: Option<Id>) -> Result<ObjectFile> {
    let (id, label) = (id_of(path), label(path)?);
    let find = || {
        call::describe(id).and_then(|it| (it.label == label).then_some(id).ok_or(Refusal::NotFound))
    };
    let create = || {
        let traits = if is_persistent(path) { Traits::PERSISTENT } else { Traits::NONE };
        let tie = maker.filter(|_| path.starts_with(files::DRAFTS)).unwrap_or(Id::NONE);
        call::create(Description {
            id,
            owner: Id::STORE,
            tie,
            traits,
            label,
            ..Description::data(0)
        })
    };
    let opened = match find() {
        Err(Refusal::NotFound) if maker.is_some() => {
            create().or_else(|refusal| find().or(Err(refusal)))
        }
        found => found,
    };
    opened
        .map(ObjectFile)
        .map_err(|refusal| as_error(refusal).context(format_args!("the store's {path}")))
}

/// An open file that has been removed is empty, and takes writes to no effect.
fn unless_gone<T: Default>(outcome: Result<T, Refusal>) -> Result<T> {
    outcome.or_else(|it| if it == Refusal::NotFound { Ok(T::default()) } else { Err(as_error(it)) })
}

impl File for ObjectFile {
    fn length(&self) -> Result<u64> {
        unless_gone(call::describe(self.0).map(|it| it.length))
    }

    fn stored_bytes(&self) -> Result<u64> {
        unless_gone(call::describe(self.0).map(|it| it.length.min(it.pages * PAGE_BYTES)))
    }

    fn reserve(&self, length: u64) -> Result<()> {
        let old = call::describe(self.0).map_err(as_error)?;
        let start = if old.pages == old.length.div_ceil(PAGE_BYTES) { old.length } else { 0 };
        let filled = call::fill(self.0, start..length);
        // A volatile one may be the control file, which others grow too.
        if filled.is_err() && old.traits == Traits::PERSISTENT {
            self.truncate(old.length)?;
        }
        filled
            .map_err(|refusal| as_error(refusal).context(format!("cannot reserve {length} bytes")))
    }

    fn truncate(&self, length: u64) -> Result<()> {
        unless_gone(call::resize(self.0, length))
    }

    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        unless_gone(call::read(self.0, offset, out))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        unless_gone(call::write(self.0, offset, bytes))
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn map(&self, length: usize, sharing: Sharing) -> Result<Box<dyn Mapping>> {
        let rights = match sharing {
            Sharing::Private => return map_own(self.0, length),
            Sharing::ReadOnly => Rights::READ,
            Sharing::Shared => Rights::READ_WRITE,
        };
        // A session looks at the header of an object that another has deleted, before it lets go.
        let window = Window::map(self.0, length as u64, rights, true).map_err(as_error)?;
        Ok(Box::new(Mapped { window, length, rights, is_own: false }))
    }
}
