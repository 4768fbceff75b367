//! Writing a pack.

use super::manifest::{Manifest, within};
use super::{reach::Reach, scrub::write_scrubbed, stream::Writer};
use crate::names::Path;
use crate::volume::parts_of;
use crate::{ErrorKind, ObjectId, ReadTx, Result, Store};
use alloc::{collections::BTreeMap, rc::Rc, string::String, vec::Vec};
use perdure_fs::{Image, Part};
use std::io::Write;

/// A snapshot keeps what a walk has read in memory, so larger objects are only streamed.
pub(super) const WALK_LIMIT_BYTES: u64 = 256 << 20;

pub(super) type Tails = BTreeMap<ObjectId, (Rc<Image>, Part)>;

impl Store {
    /// Writes all that `name` reaches at one moment, as a stream for [`unpack`](Self::unpack).
    /// `name` may be `/`. It needs the cargo feature `pack`.
    ///
    /// It reads a [snapshot](Self::snapshot), so it blocks no writer. For a user who cannot take
    /// one it reads in a transaction, which does.
    ///
    /// Every object is verified, and damage is an error. What was written by then never unpacks.
    /// Free space is written as zeros.
    pub fn pack(&self, name: &str, out: impl Write) -> Result<()> {
        match self.snapshot() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.read(|tx| tx.pack(name, out))
            }
            snapshot => snapshot?.pack(name, out),
        }
    }
}

impl ReadTx {
    fn pack(&mut self, name: &str, out: impl Write) -> Result<()> {
        let start = self.lookup_or_suggest(name)?;
        let Reach { objects, owners, late, .. } =
            Reach::of(self, start, WALK_LIMIT_BYTES, |target| within(name, target).is_none())?;
        let sizes_bytes = objects.iter().map(|&id| {
            self.release();
            Ok(self.session.scope(id)?.size())
        });
        let sizes_bytes = sizes_bytes.collect::<Result<Vec<_>>>()?;
        let tails = self.tails(&objects)?;
        let tails_bytes =
            tails.iter().map(|(id, (image, part))| Ok((*id, image.tail_bytes(*part)?)));
        let manifest = Manifest {
            sizes_bytes,
            tails_bytes: tails_bytes.collect::<Result<_>>()?,
            name: Path::parse(name).map_or(String::new(), |_| name.into()),
            is_directory: self.holds_names(start)?,
            objects,
            owners,
            late,
        };
        let mut out = Writer::new(out)?;
        manifest.write(&mut out)?;
        for (&id, &size) in manifest.objects.iter().zip(&manifest.sizes_bytes) {
            self.release();
            // A volume is verified as its blocks are written.
            if size <= WALK_LIMIT_BYTES && parts_of(self.session.scope(id)?)?.is_none() {
                self.verify(id)?;
            } else {
                self.session.scope(id)?.verify_sum()?;
            }
            write_scrubbed(self.session.scope(id)?, &mut |_, chunk| out.put(chunk))?;
            if let Some((image, part)) = tails.get(&id) {
                image.export(*part, &mut |bytes| out.put(bytes))?;
            }
        }
        out.finish()
    }

    /// The parts of the volumes among these objects.
    pub(super) fn tails(&mut self, objects: &[ObjectId]) -> Result<Tails> {
        let mut tails = BTreeMap::new();
        for &id in objects {
            self.release();
            if let Some(parts) = parts_of(self.session.scope(id)?)? {
                let image = Rc::new(self.volume_image(parts)?);
                tails.extend(Part::ALL.map(|part| (parts.id(part), (image.clone(), part))));
            }
        }
        Ok(tails)
    }
}
