//! What a test does to a machine and its processes.

use crate::crash::{CrashPoint, Image};
use crate::world::{Fault, Life, Node, Site, World};
use perdure_engine::{Error, ErrorKind, Result};
use perdure_format::files;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// One store directory, and the processes that use it. Only one of them may run at a time.
#[derive(Clone)]
pub struct Machine {
    world: Arc<Mutex<World>>,
    pub(crate) switch: Option<fn(is_waiting: bool)>,
}

/// A [`Platform`](perdure_engine::Platform). Its clones are the same process.
#[derive(Clone)]
pub struct Process {
    pub(crate) machine: Machine,
    pub(crate) id: usize,
    pub(crate) may_write: bool,
}

impl Machine {
    /// Starts a machine that keeps track of what is durable.
    pub fn boot(image: &Image) -> Self {
        Self::new(image, true)
    }

    /// Starts a faster machine, which has no crash points.
    pub fn boot_untracked(image: &Image) -> Self {
        Self::new(image, false)
    }

    fn new(image: &Image, is_tracked: bool) -> Self {
        let mut world = World {
            medium: image.medium,
            boot: image.boot,
            is_tracked,
            names: Default::default(),
            durable_names: Default::default(),
            pending_names: Vec::new(),
            inodes: Vec::with_capacity(image.entries.len() + 2),
            tokens: Vec::new(),
            token_holders: 0,
            lives: Vec::new(),
            held_at_death: Vec::new(),
            now_ns: 0,
            random: fastrand::Rng::with_seed(image.random),
            crash_points: None,
            has_changed: false,
            omitted: None,
            reached: BTreeSet::new(),
        };
        for (path, bytes) in &image.entries {
            let file = bytes.as_ref().map(|bytes| Node::File(world.add_inode(path, bytes)));
            world.names.insert(path.clone(), file.unwrap_or(Node::Directory));
        }
        if let Ok(control) = world.file(files::CONTROL) {
            image.restore_control(&mut world.inodes[control]);
        }
        if is_tracked {
            world.durable_names = Arc::new(world.names.clone());
        }
        Self { world: Arc::new(Mutex::new(world)), switch: None }
    }

    /// Has `switch` called before each call of the processes that are spawned from now on.
    pub fn with_scheduler(self, switch: fn(is_waiting: bool)) -> Self {
        Self { switch: Some(switch), ..self }
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn spawn(&self) -> Process {
        let lives = &mut self.world().lives;
        lives.push(Life::default());
        Process { machine: self.clone(), id: lives.len() - 1, may_write: true }
    }

    /// A process that may only read the directory.
    pub fn spawn_guest(&self) -> Process {
        Process { may_write: false, ..self.spawn() }
    }

    /// Makes the sync, flush or fence at this site do nothing.
    pub fn omit(&self, site: Option<Site>) {
        self.world().omitted = site;
    }

    /// The syncs, flushes and fences that have been called.
    pub fn reached_sites(&self) -> BTreeSet<Site> {
        self.world().reached.clone()
    }

    /// From now on, notes a crash point before each call that finds anything changed.
    pub fn record_crash_points(&self) {
        self.world().crash_points.get_or_insert_default();
    }

    /// Those noted since the last time, and the present one. None unless they are being recorded.
    pub fn take_crash_points(&self) -> Vec<CrashPoint> {
        let points = self.world().crash_points.as_mut().map(std::mem::take);
        let Some(mut points) = points else { return Vec::new() };
        points.push(self.crash_point());
        self.world().has_changed = false;
        points
    }

    /// The present one.
    pub fn crash_point(&self) -> CrashPoint {
        let mut world = self.world();
        world.find_stores();
        CrashPoint::of(&world)
    }
}

impl Process {
    /// From now on its calls do nothing and its tokens are free. Drop its store before another
    /// process runs: that undoes what it has stored to shared memory since.
    pub fn kill(&self) {
        self.machine.world().kill(self.id);
    }

    /// Lets it make this many more calls, and kills it as it begins the next.
    pub fn kill_after(&self, calls: u64) {
        self.machine.world().lives[self.id].calls_to_live = Some(calls);
    }

    pub fn is_dead(&self) -> bool {
        self.machine.world().lives[self.id].is_dead
    }

    /// Lets this many more of the calls that can fail succeed.
    pub fn fail_after(&self, calls: u64, fault: Fault) {
        self.machine.world().lives[self.id].fault = Some((calls, fault));
    }

    /// Calls off any failure or death to come, and says whether a call has failed.
    pub fn heal(&self) -> bool {
        let life = &mut self.machine.world().lives[self.id];
        (life.fault, life.calls_to_live) = (None, None);
        std::mem::take(&mut life.has_failed)
    }

    /// A call that does nothing: a place to crash or to be killed.
    pub fn step(&self) {
        drop(self.enter());
    }

    /// Begins a call that cannot fail. `None` if the process is dead.
    pub(crate) fn enter(&self) -> Option<MutexGuard<'_, World>> {
        self.machine.switch.inspect(|switch| switch(false));
        let mut world = self.machine.world();
        world.enter(self.id).then_some(world)
    }

    /// Begins a call whose failure has effects of its own, and gives that failure.
    pub(crate) fn attempt(&self) -> Result<(MutexGuard<'_, World>, Result<()>)> {
        let mut world = self.enter().ok_or_else(|| Error::new(ErrorKind::Io, "it was killed"))?;
        let outcome = world.inject_fault(self.id);
        Ok((world, outcome))
    }

    /// Begins a call that either fails or takes effect.
    pub(crate) fn call(&self) -> Result<MutexGuard<'_, World>> {
        self.attempt().and_then(|(world, outcome)| outcome.map(|()| world))
    }
}
