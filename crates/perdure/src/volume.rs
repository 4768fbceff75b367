//! A volume's objects, and its part in checks and copies. Its insides are in `perdure-fs`.

use crate::native::target;
use crate::typed::describe::spec;
use crate::{
    Error, ErrorKind, Handle, Lifetime, ObjectId, Persistent, Ptr, ReadTx, Result, WriteTx,
};
use alloc::format;
use perdure_engine::{Scope, platform::Open};
use perdure_format::header::{FROZEN, FROZEN_WITH_TAIL, Tie};
use perdure_fs::{Image, Part, Parts, TAIL_START, Volume};

/// The root of the head. All three objects are frozen, and the volume lies past their sizes.
#[derive(Persistent, Default)]
#[repr(C)]
struct FsVolume {
    lines: Ptr<FsPart>,
    blocks: Ptr<FsPart>,
}

#[derive(Persistent)]
#[repr(C)]
struct FsPart {
    /// 0 for the lines, and 1 for the blocks.
    index: u64,
}

/// Makes an empty volume with no name.
pub fn create(tx: &mut WriteTx, owner: (u32, u32), lanes: usize) -> Result<ObjectId> {
    let head = tx.create_object(Lifetime::Persistent)?;
    let root = tx.set_root(head, FsVolume::default())?;
    let mut ids = [head; 3];
    for (index, pointer) in
        [root.at(|it| &it.lines), root.at(|it| &it.blocks)].into_iter().enumerate()
    {
        ids[index + 1] = tx.create_object(Lifetime::TiedTo(head))?;
        tx.set_root(ids[index + 1], FsPart { index: index as u64 })?;
        tx.point(pointer, Handle::new(ids[index + 1], 0, false))?;
    }
    for id in ids {
        tx.session.edit(id)?.freeze_with_tail()?;
        tx.session.seal(id, None)?;
    }
    let open = |id| tx.session.open_file(id, Open::Write);
    perdure_fs::format(tx.session.store(), [&*open(head)?, &*open(ids[1])?], owner, lanes)?;
    Ok(head)
}

/// The volume's objects, if this is the head of one.
pub(crate) fn parts_of(scope: Scope<'_>) -> Result<Option<Parts>> {
    if scope.root_if(spec::<FsVolume>())?.is_none() {
        return Ok(None);
    }
    let (tx, head) = (ReadTx::of(scope.session()), scope.id());
    let root = tx.root::<FsVolume>(head)?;
    let [lines, blocks] = [root.at(|it| &it.lines), root.at(|it| &it.blocks)].map(target);
    let parts = Parts { head, lines: lines?.0, blocks: blocks?.0 };
    let leaves_room =
        |scope: Scope<'_>| scope.header(FROZEN) == FROZEN_WITH_TAIL && scope.size() <= TAIL_START;
    for part in Part::ALL {
        let is_its_own = match tx.root::<FsPart>(parts.id(part)) {
            Ok(it) => {
                it.index == part as u64
                    && it.scope.tie() == Tie::Object(head)
                    && leaves_room(it.scope)
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::TypeMismatch) => {
                false
            }
            Err(error) => return Err(error),
        };
        if !is_its_own || !leaves_room(scope) || head.is_volatile() {
            return Err(scope.damaged("it has lost a part of its volume"));
        }
    }
    Ok(Some(parts))
}

impl ReadTx {
    pub(crate) fn volume_parts(&self, name: &str) -> Result<Parts> {
        parts_of(self.session.scope(self.lookup_or_suggest(name)?)?)?.ok_or_else(|| {
            let message = format!("{name} is not a volume: `perdure fs create` makes one");
            Error::new(ErrorKind::TypeMismatch, message)
        })
    }

    /// In a snapshot, the volume as that has it. Otherwise its writers wait while the image lasts.
    pub(crate) fn volume_image(&self, parts: Parts) -> Result<Image> {
        let store = self.session.store();
        if store.is_direct() && !self.session.drafts().contains(&parts.head) {
            match (Volume::attach(store.clone(), parts), self.session.raw_pin()) {
                // A backup must not need room in the store.
                (Err(error), _) if error.kind() == ErrorKind::NoSpace => {}
                (volume, Some(pin)) => return Image::pinned(volume?, pin),
                (volume, None) => return Image::halted(volume?),
            }
        }
        let open = |id| self.session.open_file(id, Open::Read);
        Image::at_rest(store, parts, [open(parts.head)?, open(parts.lines)?, open(parts.blocks)?])
    }

    /// Verifies the volume, if the object is the head of one. Says whether it is.
    pub(crate) fn check_volume(&self, id: ObjectId) -> Result<bool> {
        let Some(parts) = parts_of(self.session.scope(id)?)? else { return Ok(false) };
        let mut image = self.volume_image(parts)?;
        image.release()?;
        image.check().map(|()| true)
    }

    /// Gives a draft a tail, which `fill` hands over piece by piece.
    pub(crate) fn write_tail(
        &self,
        draft: ObjectId,
        fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (file, mut end) = (self.session.open_file(draft, Open::Write)?, TAIL_START);
        file.reserve(TAIL_START)?;
        fill(&mut |bytes| {
            end += bytes.len() as u64;
            file.write_at(end - bytes.len() as u64, bytes)
        })
    }
}

/// Attaches while the name is locked, so that the collector cannot come between.
pub fn attach(store: &crate::Store, name: &str) -> Result<Volume> {
    let engine = crate::native::engine(store);
    if engine.settings().read_only {
        let message = format!(
            "{name} is a volume, which a store that is open only for reading can check and pack, but not use"
        );
        return Err(Error::new(ErrorKind::PermissionDenied, message));
    }
    store.read(|tx| {
        let attached = Volume::attach(engine.clone(), tx.volume_parts(name)?);
        attached.map_err(|error| error.context(format_args!("cannot open the volume {name}")))
    })
}
