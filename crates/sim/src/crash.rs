//! What a crash can leave.

use crate::buffer::PAGE_BYTES;
use crate::durable::{Content, Effect};
use crate::inode::Inode;
use crate::world::{Names, Node, World, parent, set_entry};
use fastrand::Rng;
use perdure_engine::Medium;
use perdure_format::{checksum, files};
use std::collections::BTreeMap;
use std::{ops::Range, sync::Arc};

/// What becomes of one change that was not durable.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Fate {
    Dropped,
    Kept,
    /// Kept in the parts that this seed picks. What cannot tear is kept whole.
    Torn(u16),
}

/// How many of a crash point's outcomes to try.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// With at most this many undurable changes, every subset is tried.
    pub exhaustive: usize,
    /// With more, up to this many are each dropped alone and kept alone, and so are all and none.
    pub singly: usize,
    /// Seeded subsets, in either case. Half of them tear.
    pub seeded: usize,
}

/// A directory at rest, which a machine can boot from.
#[derive(Clone)]
pub struct Image {
    pub(crate) medium: Medium,
    pub(crate) boot: u64,
    pub(crate) random: u64,
    /// In order.
    pub(crate) entries: Vec<Entry>,
    control: Arc<SparseFile>,
    /// Page `n` of the control file survived if bit `n % 64` is set.
    control_pages: u64,
}

/// A path and its bytes. A directory has none.
type Entry = (Arc<str>, Option<Arc<Vec<u8>>>);

#[derive(Default)]
struct SparseFile {
    length: usize,
    pages: Vec<(usize, Vec<u8>)>,
}

/// A moment at which a machine could lose power, or all its processes.
pub struct CrashPoint {
    /// All but the entries.
    frame: Image,
    names: Arc<Names>,
    name_changes: Vec<(Arc<str>, Option<Node>)>,
    /// By inode, with the place of each file's changes in `file_changes`.
    files: BTreeMap<usize, (Content, Range<usize>)>,
    file_changes: Vec<Effect>,
}

impl Image {
    /// The seed is that of the machine's random numbers.
    pub fn empty(medium: Medium, seed: u64) -> Self {
        let (entries, control) = Default::default();
        Self { medium, boot: 1, random: seed, entries, control, control_pages: 0 }
    }

    pub fn medium(&self) -> Medium {
        self.medium
    }

    /// Leaves files out, as a careless copy would.
    pub fn without(mut self, is_lost: impl Fn(&str) -> bool) -> Self {
        self.entries.retain(|(path, _)| !is_lost(path));
        self
    }

    /// A hash of every name and every byte, but for the bytes of the control file.
    pub fn content_hash(&self) -> u64 {
        self.entries.iter().fold(0, |hash, (path, bytes)| {
            let hash = checksum::mix(hash) ^ checksum::of(path.as_bytes(), 0);
            checksum::mix(hash) ^ bytes.as_ref().map_or(0, |bytes| checksum::of(bytes, 0))
        })
    }

    pub(crate) fn restore_control(&self, file: &mut Inode) {
        if self.control_pages != 0 {
            file.set_length(self.control.length);
            let survived = |page: usize| self.control_pages >> (page % 64) & 1 != 0;
            for (page, bytes) in self.control.pages.iter().filter(|(page, _)| survived(*page)) {
                file.write(page * PAGE_BYTES, bytes);
            }
        }
    }
}

impl CrashPoint {
    pub(crate) fn of(world: &World) -> Self {
        assert!(world.is_tracked, "this machine does not know what is durable");
        let named = world.pending_names.iter().filter_map(|(_, node)| *node);
        let (mut files, mut file_changes) = (BTreeMap::new(), Vec::new());
        for node in named.chain(world.durable_names.values().copied()) {
            let Node::File(at) = node else { continue };
            let Some(durable) = &world.inodes[at].durable else { continue };
            files.entry(at).or_insert_with(|| {
                let start = file_changes.len();
                file_changes.extend(durable.differences(world.medium).cloned());
                (durable.content.clone(), start..file_changes.len())
            });
        }
        let control = world.file(files::CONTROL).map(|at| world.inodes[at].visible.bytes());
        let control = control.unwrap_or_default();
        let pages = (control.chunks(PAGE_BYTES).enumerate())
            .filter(|(_, page)| ![0; PAGE_BYTES].starts_with(page))
            .map(|(at, page)| (at, page.into()));
        let frame = Image {
            boot: world.boot,
            control: Arc::new(SparseFile { length: control.len(), pages: pages.collect() }),
            control_pages: u64::MAX,
            ..Image::empty(world.medium, world.random.get_seed())
        };
        let (names, name_changes) = (world.durable_names.clone(), world.pending_names.clone());
        Self { frame, names, name_changes, files, file_changes }
    }

    /// How many changes are not durable.
    fn changes(&self) -> usize {
        self.file_changes.len() + self.name_changes.len()
    }

    /// What is left if every process is killed, and the machine runs on.
    pub fn after_death(&self) -> Image {
        self.image(&vec![Fate::Kept; self.changes()])
    }

    /// What is left after a power loss, given the fate of each change. The control file comes back
    /// empty, whole with its stale locks, or with some of its pages.
    pub fn after_power_loss(&self, fates: &[Fate]) -> Image {
        assert!(self.frame.medium != Medium::Memory, "memory does not outlast its power");
        let kept =
            |hash, fate: &Fate| checksum::mix(hash + 1 + u64::from(*fate == Fate::Kept)) >> 1;
        let seed = fates.iter().fold(self.frame.random >> 1, kept);
        let control_pages = [0, u64::MAX, seed][(seed % 3) as usize];
        Image { boot: self.frame.boot + 1, control_pages, ..self.image(fates) }
    }

    /// Whether a file would lose its old name and not get its new one, which no file system does.
    pub fn splits_a_rename(&self, fates: &[Fate]) -> bool {
        let left = self.names_after(&fates[self.file_changes.len()..]);
        let latest = self.names_after(&vec![Fate::Kept; self.name_changes.len()]);
        let has = |names: &Names, node: &Node| names.values().any(|it| it == node);
        self.names.values().any(|node| has(&latest, node) && !has(&left, node))
    }

    fn names_after(&self, name_fates: &[Fate]) -> Names {
        let mut names = Names::clone(&self.names);
        for ((path, node), fate) in self.name_changes.iter().zip(name_fates) {
            if *fate != Fate::Dropped {
                set_entry(&mut names, path.clone(), *node);
            }
        }
        names
    }

    fn image(&self, fates: &[Fate]) -> Image {
        let (file_fates, name_fates) = fates.split_at(self.file_changes.len());
        let names = self.names_after(name_fates);
        let is_reachable = |path: &str| parent(path).is_empty() || names.contains_key(parent(path));
        let entries = names.iter().filter(|(path, _)| is_reachable(path)).map(|(path, node)| {
            let Node::File(inode) = node else { return (path.clone(), None) };
            let (mut content, changes) = self.files.get(inode).cloned().unwrap_or_default();
            for at in changes {
                self.apply(&mut content, &self.file_changes[at], file_fates[at]);
            }
            (path.clone(), Some(content.into_file()))
        });
        Image { entries: entries.collect(), ..self.frame.clone() }
    }

    fn apply(&self, content: &mut Content, effect: &Effect, fate: Fate) {
        match (fate, effect) {
            (Fate::Dropped, _) => {}
            (Fate::Torn(seed), Effect::Bytes(start, new)) => {
                let atom_bytes = if self.frame.medium == Medium::Disk { 1 } else { 8 };
                let kept_atoms = Rng::with_seed(seed.into()).u64(..);
                let old = content.bytes_at(effect.range());
                for (at, (old, new)) in (*start..).zip(old.iter_mut().zip(new.iter())) {
                    if kept_atoms >> (at / atom_bytes % 64) & 1 != 0 {
                        *old = *new;
                    }
                }
            }
            _ => content.apply(effect),
        }
    }

    /// Fates to give to [`after_power_loss`](Self::after_power_loss). Memory has none.
    pub fn outcomes(&self, effort: Effort, random: &mut Rng) -> Vec<Vec<Fate>> {
        let count = self.changes();
        let subset = |is_kept: &dyn Fn(usize) -> bool| -> Vec<_> {
            (0..count).map(|at| if is_kept(at) { Fate::Kept } else { Fate::Dropped }).collect()
        };
        let mut outcomes = Vec::new();
        if self.frame.medium == Medium::Memory {
            return outcomes;
        } else if count <= effort.exhaustive {
            outcomes.extend((0..1 << count).map(|bits: u64| subset(&|at| bits >> at & 1 != 0)));
        } else if effort.singly != 0 {
            outcomes.extend([subset(&|_| false), subset(&|_| true)]);
            for one in random.choose_multiple(0..count, effort.singly.min(count)) {
                outcomes.extend([subset(&|at| at == one), subset(&|at| at != one)]);
            }
        }
        outcomes.extend((0..effort.seeded).map(|_| self.seeded_outcome(random)));
        outcomes
    }

    /// Anything from nearly all dropped to nearly all kept.
    pub fn seeded_outcome(&self, random: &mut Rng) -> Vec<Fate> {
        let (kept_eighths, tears) = (random.u8(1..8), random.bool());
        let fate = |_| match random.u8(..8) < kept_eighths {
            true if tears && random.u8(..3) == 0 => Fate::Torn(random.u16(..)),
            true => Fate::Kept,
            false => Fate::Dropped,
        };
        (0..self.changes()).map(fate).collect()
    }
}
