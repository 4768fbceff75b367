//! The state of a machine: its names, files, tokens and processes.

use crate::crash::CrashPoint;
use crate::durable::Awaits;
use crate::inode::Inode;
use perdure_engine::{Error, ErrorKind, Medium, Result};
use perdure_format::files;
use std::collections::{BTreeMap, BTreeSet};
use std::{panic::Location, sync::Arc};

/// The file, line and column of a call to a sync, flush or fence.
pub type Site = (&'static str, u32, u32);

/// How calls fail.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// [`ErrorKind::NoSpace`] or [`ErrorKind::Io`]. With the latter, a write is half done.
    pub kind: ErrorKind,
    /// Whether every later call fails too, until the process is healed.
    pub lasts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Node {
    Directory,
    File(usize),
}

pub(crate) type Names = BTreeMap<Arc<str>, Node>;

#[derive(Default)]
pub(crate) struct Life {
    pub is_dead: bool,
    /// How many more calls it makes before it is killed.
    pub calls_to_live: Option<u64>,
    /// How many more fallible calls succeed.
    pub fault: Option<(u64, Fault)>,
    pub has_failed: bool,
}

pub(crate) struct Token {
    pub number: u64,
    pub holder: u64,
    pub process: usize,
    pub is_exclusive: bool,
}

pub(crate) struct World {
    pub medium: Medium,
    pub boot: u64,
    pub is_tracked: bool,
    pub names: Names,
    pub durable_names: Arc<Names>,
    pub pending_names: Vec<(Arc<str>, Option<Node>)>,
    pub inodes: Vec<Inode>,
    pub tokens: Vec<Token>,
    pub token_holders: u64,
    pub lives: Vec<Life>,
    /// What the files that a killed process can still store to held when it died.
    pub held_at_death: Vec<(usize, Vec<u8>)>,
    pub now_ns: u64,
    pub random: fastrand::Rng,
    pub crash_points: Option<Vec<CrashPoint>>,
    /// Whether anything that a crash can leave has changed since the last crash point.
    pub has_changed: bool,
    pub omitted: Option<Site>,
    pub reached: BTreeSet<Site>,
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub(crate) fn absent(path: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no {path}"))
}

pub(crate) fn set_entry(names: &mut Names, path: Arc<str>, node: Option<Node>) {
    match node {
        Some(node) => names.insert(path, node),
        None => names.remove(&path),
    };
}

impl World {
    /// Begins a call, and says whether the process lives to make it.
    pub fn enter(&mut self, process: usize) -> bool {
        if self.lives[process].is_dead {
            return false;
        }
        self.find_stores();
        if self.has_changed && self.crash_points.is_some() {
            let point = CrashPoint::of(self);
            self.crash_points.get_or_insert_default().push(point);
            self.has_changed = false;
        }
        match &mut self.lives[process].calls_to_live {
            Some(0) => self.kill(process),
            Some(left) => *left -= 1,
            None => {}
        }
        !self.lives[process].is_dead
    }

    /// The failure that is due, if one is.
    pub fn inject_fault(&mut self, process: usize) -> Result<()> {
        let life = &mut self.lives[process];
        match life.fault {
            Some((0, fault)) => {
                life.has_failed = true;
                life.fault = fault.lasts.then_some((0, fault));
                return Err(Error::new(fault.kind, "a simulated failure"));
            }
            Some((left, fault)) => life.fault = Some((left - 1, fault)),
            None => {}
        }
        Ok(())
    }

    pub fn find_stores(&mut self) {
        assert!(self.held_at_death.is_empty(), "drop a killed process's store before going on");
        for inode in &mut self.inodes {
            self.has_changed |= inode.find_stores();
        }
    }

    /// The process's code runs on until its store is dropped, and its mappings cannot be taken
    /// from under it. So whatever it stores from here on is undone by [`Self::unmap_shared`].
    pub fn kill(&mut self, process: usize) {
        if std::mem::replace(&mut self.lives[process].is_dead, true) {
            return;
        }
        self.find_stores();
        self.tokens.retain(|token| token.process != process);
        let mapped = self.inodes.iter().enumerate().filter(|(_, it)| it.writers.contains(&process));
        self.held_at_death = mapped.map(|(at, inode)| (at, inode.visible.bytes().into())).collect();
    }

    pub fn unmap_shared(&mut self, process: usize, at: usize) {
        let (inode, is_dead) = (&mut self.inodes[at], self.lives[process].is_dead);
        self.has_changed |= !is_dead && inode.find_stores();
        let mapping = inode.writers.iter().position(|writer| *writer == process);
        inode.writers.swap_remove(mapping.expect("every shared mapping is listed"));
        if is_dead
            && !inode.writers.contains(&process)
            && let Some((_, held)) = self.held_at_death.extract_if(.., |it| it.0 == at).next()
        {
            inode.visible.bytes_mut().copy_from_slice(&held);
        }
    }

    /// Notes that a sync, flush or fence was reached, and says whether it is to take effect.
    pub fn reach(&mut self, caller: &'static Location<'static>) -> bool {
        let site = (caller.file(), caller.line(), caller.column());
        if self.is_tracked {
            self.reached.insert(site);
        }
        self.omitted != Some(site)
    }

    pub fn settle(&mut self, inodes: impl Iterator<Item = usize>, event: Awaits) {
        for at in inodes {
            let durable = self.inodes[at].durable.as_mut();
            self.has_changed |= durable.is_some_and(|durable| durable.settle(event));
        }
    }

    pub fn file(&self, path: &str) -> Result<usize> {
        match self.names.get(path) {
            Some(Node::File(inode)) => Ok(*inode),
            _ => Err(absent(path)),
        }
    }

    pub fn check_directory(&self, path: &str) -> Result<()> {
        let exists = path.is_empty() || self.names.get(path) == Some(&Node::Directory);
        if exists { Ok(()) } else { Err(absent(path)) }
    }

    /// The control file and companions are never synced and mean nothing after a crash, so they are
    /// not tracked.
    pub fn add_inode(&mut self, path: &str, bytes: &Arc<Vec<u8>>) -> usize {
        let is_tracked = self.is_tracked && path != files::CONTROL && !path.ends_with(".shared");
        self.inodes.push(Inode::new(self.medium, bytes, is_tracked));
        self.inodes.len() - 1
    }

    pub fn set_name(&mut self, path: &str, node: Option<Node>) {
        let path = Arc::<str>::from(path);
        set_entry(&mut self.names, path.clone(), node);
        self.pending_names.push((path, node));
        self.has_changed = true;
    }

    pub fn sync_directory(&mut self, directory: &str) {
        for (path, node) in self.pending_names.extract_if(.., |(it, _)| parent(it) == directory) {
            set_entry(Arc::make_mut(&mut self.durable_names), path, node);
            self.has_changed = true;
        }
    }
}
