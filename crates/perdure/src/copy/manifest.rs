//! What a pack declares before its objects. `docs/backup.md` gives the bytes.

use super::stream::{Reader, Writer, broken};
use crate::names::Path;
use crate::{Error, ErrorKind, ObjectId, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec, vec::Vec};
use std::io::{Read, Write};

/// What a name or a smaller object counts as, so that the limit also bounds their number.
const LEAST_CHARGE_BYTES: u64 = 16 << 10;
/// In an object's size, says that the length of a tail comes next.
const HAS_TAIL: u64 = 1;
const MAX_NAME_BYTES: u64 = 4096;
/// The names that late links were followed to are kept in memory.
const MAX_LATE_NAMES_BYTES: usize = 64 << 20;

pub(super) struct Manifest {
    /// The path that was packed, or empty for an ID.
    pub name: String,
    pub is_directory: bool,
    /// The packed object comes first.
    pub objects: Vec<ObjectId>,
    pub sizes_bytes: Vec<u64>,
    /// How much follows each part of a volume.
    pub tails_bytes: BTreeMap<ObjectId, u64>,
    pub owners: BTreeMap<ObjectId, ObjectId>,
    /// What names outside the packed one were bound to, for the late links that hold them.
    pub late: BTreeMap<String, ObjectId>,
}

/// What follows `directory` in `name`, if that is the directory itself or lies within it.
pub(super) fn within<'a>(directory: &str, name: &'a str) -> Option<impl Iterator<Item = &'a str>> {
    let (directory, name) = (Path::parse(directory).ok()?, Path::parse(name).ok()?);
    let depth = directory.steps().count();
    name.starts_with(directory).then(move || name.steps().skip(depth))
}

fn check_late_names(total_bytes: usize) -> Result<()> {
    if total_bytes <= MAX_LATE_NAMES_BYTES {
        return Ok(());
    }
    let message = "a pack's late links lead to 64 MiB of outside names at most: pack a directory \
                   that holds their targets";
    Err(Error::new(ErrorKind::TooLarge, message))
}

impl Manifest {
    fn charge_bytes(&self) -> u64 {
        let objects = self.sizes_bytes.iter().map(|size| *size.max(&LEAST_CHARGE_BYTES));
        let objects = objects.chain(self.tails_bytes.values().copied());
        objects.fold(self.late.len() as u64 * LEAST_CHARGE_BYTES, u64::saturating_add)
    }

    pub fn write(&self, out: &mut Writer<impl Write>) -> Result<()> {
        check_late_names(self.late.keys().map(String::len).sum())?;
        let text = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
        let (objects, late) = (self.objects.len() as u64, self.late.len() as u64);
        let words = [self.charge_bytes(), objects, late, self.is_directory.into()];
        out.put(words.map(u64::to_le_bytes).as_flattened())?;
        out.put(&text(&self.name))?;
        for (id, size) in self.objects.iter().zip(&self.sizes_bytes) {
            out.put(&id.to_bytes())?;
            out.put(&self.owners.get(id).unwrap_or(id).to_bytes())?;
            let tail = self.tails_bytes.get(id);
            out.put(&(size | if tail.is_some() { HAS_TAIL } else { 0 }).to_le_bytes())?;
            tail.map_or(Ok(()), |bytes| out.put(&bytes.to_le_bytes()))?;
        }
        self.late.iter().try_for_each(|(name, id)| {
            out.put(&id.to_bytes())?;
            out.put(&text(name))
        })
    }

    pub fn read(input: &mut Reader<impl Read>, limit_bytes: u64) -> Result<Self> {
        let (charge_bytes, objects, late) = (word(input)?, word(input)?, word(input)?);
        if charge_bytes > limit_bytes {
            let message = format!(
                "the pack declares {charge_bytes} bytes, and the limit is {limit_bytes}: raise the \
                 limit if you trust the pack"
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let kind = word(input)?;
        if objects == 0 || objects.saturating_add(late) > charge_bytes / LEAST_CHARGE_BYTES {
            return Err(broken("its counts do not match its declared size"));
        }
        let mut manifest = Self {
            name: text(input)?,
            is_directory: kind == 1,
            objects: Vec::new(),
            sizes_bytes: Vec::new(),
            tails_bytes: BTreeMap::new(),
            owners: BTreeMap::new(),
            late: BTreeMap::new(),
        };
        let (mut ids, mut names_bytes) = (BTreeSet::new(), 0);
        for _ in 0..objects {
            let (object, owner) = (id(input)?, id(input)?);
            if !ids.insert(object) {
                return Err(broken(format_args!("it lists {object:?} twice")));
            }
            manifest.objects.push(object);
            manifest.owners.extend((owner != object).then_some((object, owner)));
            let size = word(input)?;
            manifest.sizes_bytes.push(size & !HAS_TAIL);
            if size & HAS_TAIL != 0 {
                manifest.tails_bytes.insert(object, word(input)?);
            }
        }
        for _ in 0..late {
            let (object, name) = (id(input)?, text(input)?);
            names_bytes += name.len();
            check_late_names(names_bytes)?;
            manifest.late.insert(name, object);
        }
        let is_sound = kind <= 1
            && manifest.charge_bytes() == charge_bytes
            && !manifest.owners.contains_key(&manifest.objects[0])
            && manifest.owners.values().chain(manifest.late.values()).all(|id| ids.contains(id));
        if is_sound { Ok(manifest) } else { Err(broken("its list of objects makes no sense")) }
    }
}

fn word(input: &mut Reader<impl Read>) -> Result<u64> {
    input.array().map(u64::from_le_bytes)
}

fn id(input: &mut Reader<impl Read>) -> Result<ObjectId> {
    input.array().map(ObjectId::from_bytes)
}

fn text(input: &mut Reader<impl Read>) -> Result<String> {
    let length = word(input)?;
    if length > MAX_NAME_BYTES {
        return Err(broken("a name in it is too long"));
    }
    let mut bytes = vec![0; length as usize];
    input.fill(&mut bytes)?;
    String::from_utf8(bytes).map_err(|_| broken("a name in it is not UTF-8"))
}
