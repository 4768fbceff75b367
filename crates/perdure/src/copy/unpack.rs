//! Reading a pack into drafts, confining them to each other, and publishing them.
//!
//! Nothing in a pack is trusted: its hash only shows that it is as its writer left it.

use super::manifest::{Manifest, within};
use super::renaming::Renaming;
use super::stream::{Reader, broken};
use crate::names::{DirectoryEntry, Path, check_late, resolve_late};
use crate::volume::parts_of;
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result, Store, WriteTx};
use alloc::{collections::BTreeSet, format, string::String, vec, vec::Vec};
use perdure_engine::{Foreign, LateName};
use perdure_format::header::Tie;
use std::io::Read;

const TAIL_CHUNK_BYTES: usize = 256 << 10;

/// How [`Store::unpack`] unpacks.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct UnpackOptions {
    replace: bool,
    keep_late_links: bool,
    limit_bytes: u64,
}

impl Default for UnpackOptions {
    fn default() -> Self {
        Self { replace: false, keep_late_links: false, limit_bytes: 16 << 30 }
    }
}

impl UnpackOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the name from whatever has it. Only a directory replaces a directory, and one that
    /// is unpacked at `/` replaces every name in the store.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// Lets late links to names outside the packed one follow those names in this store. Without
    /// this they lead to copies of what they led to when the pack was made.
    pub fn keep_late_links(self, keep_late_links: bool) -> Self {
        Self { keep_late_links, ..self }
    }

    /// Refuses a pack that declares more than this, 16 GiB by default. An object counts as at
    /// least 16 KiB.
    pub fn limit_bytes(self, limit_bytes: u64) -> Self {
        Self { limit_bytes, ..self }
    }
}

/// Drafts that are ready to be given a name.
struct Arrival {
    start: ObjectId,
    objects: BTreeSet<ObjectId>,
    /// For `/`, the names that the top directory gets.
    top_names: Vec<(String, DirectoryEntry)>,
}

struct Unpacker<'a> {
    manifest: Manifest,
    name: &'a str,
    is_top: bool,
    options: UnpackOptions,
}

impl Store {
    /// Makes new objects from what [`pack`](Self::pack) wrote, and gives the packed one the name
    /// `name`, all or nothing. A directory can also be unpacked at `/`. It reads `input` to its end.
    ///
    /// Nothing that it makes leads to an object that the store had before, unless you
    /// [allow it](UnpackOptions::keep_late_links).
    pub fn unpack(&self, input: impl Read, name: &str, options: UnpackOptions) -> Result<()> {
        let is_top = Path::parse(name)?.steps().next().is_none();
        let mut input = Reader::new(input)?;
        let manifest = Manifest::read(&mut input, options.limit_bytes)?;
        let unpacker = Unpacker { manifest, name, is_top, options };
        self.read(|tx| unpacker.check_place(tx))?;
        let fill = |tx: &mut WriteTx| unpacker.fill(tx, input);
        self.fill_and_publish(fill, |tx, arrival| unpacker.publish(tx, arrival)).map(drop)
    }
}

impl Unpacker<'_> {
    fn check_place(&self, tx: &ReadTx) -> Result<()> {
        let is_directory = self.manifest.is_directory;
        if !self.is_top {
            tx.check_place(self.name, is_directory, self.options.replace)
        } else if !is_directory {
            let message = "the pack holds no directory, so it needs a name such as /restored";
            Err(Error::new(ErrorKind::InvalidInput, message))
        } else if self.options.replace || tx.list("/")?.is_empty() {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::AlreadyExists, "/ holds names already"))
        }
    }

    fn fill(&self, tx: &mut WriteTx, mut input: Reader<impl Read>) -> Result<Arrival> {
        let Manifest { objects, sizes_bytes, owners, .. } = &self.manifest;
        let renaming = Renaming::draw(tx, objects, owners)?;
        for (&old, &size) in objects.iter().zip(sizes_bytes) {
            tx.session.receive(old, renaming.object(old), size, |chunk| input.fill(chunk))?;
            if let Some(&tail_bytes) = self.manifest.tails_bytes.get(&old) {
                receive_tail(tx, renaming.object(old).id, tail_bytes, &mut input)?;
            }
        }
        input.finish()?;
        self.settle(tx, &renaming).map_err(|error| match error.kind() {
            ErrorKind::Damaged | ErrorKind::TypeMismatch | ErrorKind::Stale => broken(error),
            _ => error,
        })
    }

    fn settle(&self, tx: &mut WriteTx, renaming: &Renaming<'_>) -> Result<Arrival> {
        let new_id = |old: &ObjectId| renaming.object(*old).id;
        let start = new_id(&self.manifest.objects[0]);
        let objects: BTreeSet<_> = self.manifest.objects.iter().map(new_id).collect();
        for old in &self.manifest.objects {
            // Names first: in a hostile object they can overlap the table, which must win.
            renaming.rewrite_names(tx, new_id(old))?;
            self.rewrite_table(tx, renaming, *old)?;
            tx.session.seal(new_id(old), None)?;
        }
        let reader = ReadTx::of_mut(&mut tx.session);
        self.manifest.tails_bytes.keys().try_for_each(|old| verify_tail(reader, new_id(old)))?;
        let mut is_start_used = false;
        for &id in &objects {
            reader.release();
            for target in reader.targets_of(id)? {
                if !objects.contains(&target) && !renaming.is_ended(target) {
                    return Err(Error::damaged(id, "it leads out of the pack"));
                }
                is_start_used |= target == start;
            }
            reader.verify(id)?;
        }
        if self.manifest.is_directory
            && let Some((parent, _)) = reader.find_second_place(start)?
        {
            return Err(Error::damaged(parent, "it names a directory that has another place"));
        }
        let mut arrival = Arrival { start, objects, top_names: Vec::new() };
        if self.is_top {
            for name in tx.names_in(start)? {
                let (step, entry) = name?;
                arrival.top_names.push((format!("/{step}"), *entry));
            }
            if !is_start_used && !self.manifest.owners.values().any(|it| new_id(it) == start) {
                tx.delete_object(start)?;
                arrival.objects.remove(&start);
            }
        }
        Ok(arrival)
    }

    /// Rewrites every entry, late names too, whose text may lie anywhere in a hostile object.
    fn rewrite_table(
        &self,
        tx: &mut WriteTx,
        renaming: &Renaming<'_>,
        old: ObjectId,
    ) -> Result<()> {
        let id = renaming.object(old).id;
        let scope = tx.session.scope(id)?;
        let (mut entries, mut names) = (Vec::new(), Vec::new());
        let mut room_bytes = scope.size() as usize;
        let copy_of = |to| Foreign::Id(renaming.find(to).unwrap_or_else(|| renaming.ended()));
        for (index, (foreign, _)) in (1..).zip(scope.foreigners()?) {
            match foreign {
                Foreign::Id(to) => entries.push((index, copy_of(to))),
                Foreign::Dependent(to) => entries.push((index, renaming.tie(old, to))),
                Foreign::Free => {}
                Foreign::Late(late) => match self.carried_target(late) {
                    Some(to) => entries.push((index, copy_of(to))),
                    None => {
                        let left = room_bytes.checked_sub(late.resolver.len() + late.name.len());
                        room_bytes = left.ok_or_else(|| scope.damaged("its late names overlap"))?;
                        names.push((index, String::from(late.resolver), self.moved(late)));
                    }
                },
            }
        }
        if !names.is_empty() {
            scope.survey()?;
        }
        for (index, resolver, name) in &names {
            entries.push((*index, Foreign::Late(check_late(LateName { resolver, name })?)));
        }
        tx.session.edit(id)?.redirect(&entries)
    }

    /// What a late link is to be bound to. One that spells out an ID cannot stay as it is.
    fn carried_target(&self, late: LateName<'_>) -> Option<ObjectId> {
        let is_bound = late.resolver.is_empty()
            && (!self.options.keep_late_links || late.name.starts_with("id:"));
        self.manifest.late.get(late.name).copied().filter(|_| is_bound)
    }

    /// A name within the packed one moves along with it.
    fn moved(&self, late: LateName<'_>) -> String {
        match within(&self.manifest.name, late.name).filter(|_| late.resolver.is_empty()) {
            Some(steps) => {
                let rest: String = steps.flat_map(|step| ["/", step]).collect();
                let name = format!("{}{rest}", self.name.trim_end_matches('/'));
                if name.is_empty() { "/".into() } else { name }
            }
            None => late.name.into(),
        }
    }

    fn publish(&self, tx: &mut WriteTx, arrival: &Arrival) -> Result<()> {
        self.check_place(tx)?;
        if self.is_top {
            tx.list("/")?.iter().try_for_each(|old| tx.remove_all(&old.name))?;
            for (name, entry) in &arrival.top_names {
                tx.put_entry(Path::parse(name)?, *entry)?;
            }
        } else {
            let entry = DirectoryEntry::new(arrival.start, self.manifest.is_directory);
            tx.put_entry(Path::parse(self.name)?, entry)?;
        }
        for &id in arrival.objects.iter().filter(|_| !self.options.keep_late_links) {
            tx.release();
            for (foreign, _) in tx.session.scope(id)?.foreigners()? {
                if let Foreign::Late(late) = foreign {
                    self.check_late_link(tx, late, arrival)?;
                }
            }
        }
        Ok(())
    }

    fn check_late_link(&self, tx: &ReadTx, late: LateName<'_>, arrival: &Arrival) -> Result<()> {
        let found = resolve_late(tx, late).and_then(|id| tx.session.scope(id).map(|_| id));
        let is_confined = match found.as_ref().map_err(Error::kind) {
            Ok(id) => {
                arrival.objects.contains(id) || self.is_top && *id == tx.session.store().root()
            }
            Err(ErrorKind::NotFound | ErrorKind::InvalidInput) => true,
            // Another program's resolver. At `/`, every name that it can find is the pack's.
            Err(ErrorKind::Unsupported) => self.is_top,
            Err(_) => return found.map(drop),
        };
        if is_confined {
            return Ok(());
        }
        let message = format!(
            "a late link in the pack would follow {:?} out of it, into this store: keep late links \
             if you trust the pack",
            late.name
        );
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }
}

fn receive_tail(
    tx: &WriteTx,
    draft: ObjectId,
    tail_bytes: u64,
    input: &mut Reader<impl Read>,
) -> Result<()> {
    let mut buffer = vec![0; TAIL_CHUNK_BYTES];
    tx.write_tail(draft, |out| {
        (0..tail_bytes).step_by(TAIL_CHUNK_BYTES).try_for_each(|done| {
            let chunk = &mut buffer[..(tail_bytes - done).min(TAIL_CHUNK_BYTES as u64) as usize];
            input.fill(chunk).and_then(|()| out(chunk))
        })
    })
}

/// Only the lines and the blocks of a volume in the pack may have one.
fn verify_tail(tx: &mut ReadTx, id: ObjectId) -> Result<()> {
    tx.release();
    let parts = match tx.session.scope(id)?.tie() {
        Tie::Object(head) => parts_of(tx.session.scope(head)?)?,
        _ => None,
    };
    match parts.is_some_and(|parts| [parts.lines, parts.blocks].contains(&id)) {
        true => Ok(()),
        false => Err(Error::damaged(id, "it has a tail, and is no part of a volume")),
    }
}
