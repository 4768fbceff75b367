//! Playing steps on a volume, and judging what a crash or a death leaves of them.

use super::steps::{Contents, Step, contents, furnish};
use crate::Verdict;
use fastrand::Rng;
use perdure::Medium;
use perdure_engine::{Settings, Store};
use perdure_fs::{Parts, Volume};
use perdure_sim::{CrashPoint, Effort, Image, Machine, Process, Site};
use std::collections::BTreeSet;
use std::fmt::{self, Debug, Display};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

pub static STATES: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone)]
pub struct Case {
    pub medium: Medium,
    /// Each step, and whether a sync follows it. One follows the last.
    pub steps: Vec<(Step, bool)>,
}

impl Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.medium)?;
        let sync = |syncs: bool| if syncs { " sync" } else { "" };
        self.steps.iter().try_for_each(|((name, _), syncs)| write!(out, " {name}{}", sync(*syncs)))
    }
}

pub fn why<E: Debug>(doing: &str) -> impl Fn(E) -> String {
    move |error| format!("{doing} failed: {error:?}")
}

/// A furnished volume, all of it durable.
pub fn start(medium: Medium) -> &'static (Image, Parts) {
    static STARTS: [OnceLock<(Image, Parts)>; 3] = [const { OnceLock::new() }; 3];
    STARTS[crate::MEDIA.iter().position(|it| *it == medium).unwrap()].get_or_init(|| {
        let machine = Machine::boot(&Image::empty(medium, 9));
        let store = crate::run::open(&machine.spawn()).unwrap();
        store
            .write(|tx| {
                perdure::native::create_volume(tx, (0, 0), 2).and_then(|it| tx.bind("/v", it))
            })
            .unwrap();
        let volume = perdure::native::volume(&store, "/v").unwrap();
        furnish(&volume).unwrap();
        let parts = volume.parts();
        drop((volume, store));
        (machine.crash_point().after_death(), parts)
    })
}

pub struct Rig {
    pub medium: Medium,
    pub omitted: Option<Site>,
    pub effort: Effort,
    /// Recovery is itself crashed after one image in this many.
    pub again_every: usize,
    pub reached: Mutex<BTreeSet<Site>>,
    random: Mutex<Rng>,
}

impl Rig {
    pub fn new(medium: Medium, effort: Effort, again_every: usize) -> Self {
        let (reached, random) = (Mutex::default(), Mutex::new(Rng::with_seed(1)));
        Self { medium, omitted: None, effort, again_every, reached, random }
    }

    pub fn boot(&self, image: &Image) -> Machine {
        let machine = Machine::boot(image);
        machine.omit(self.omitted);
        machine
    }

    pub fn attach(&self, process: &Process) -> perdure::Result<Volume> {
        Volume::attach(
            Store::open(Box::new(process.clone()), Settings::default())?,
            start(self.medium).1,
        )
    }

    /// What the volume holds before the steps, and after each. A step that no longer applies
    /// changes nothing.
    pub fn states(&self, case: &Case) -> Vec<Contents> {
        let volume = self.attach(&Machine::boot_untracked(&start(self.medium).0).spawn()).unwrap();
        let mut states = vec![contents(&volume).unwrap()];
        for (number, ((name, step), syncs)) in case.steps.iter().enumerate() {
            assert!(step(&volume).is_ok() || number > 0, "{name} fails");
            assert!(!syncs || volume.sync().is_ok());
            states.push(contents(&volume).unwrap());
        }
        states
    }

    /// The volume must be sound, and hold one of these.
    pub fn judge(&self, process: &Process, allowed: &[Contents]) -> Verdict<Contents> {
        let volume = self.attach(process).map_err(why("attaching"))?;
        let found = contents(&volume).map_err(why("reading"))?;
        perdure_fs::Image::halted(volume).and_then(|it| it.check()).map_err(why("the check"))?;
        if !allowed.contains(&found) {
            let last = allowed.last().unwrap();
            let differs = |path: &&String| found.get(*path) != last.get(*path);
            let paths = BTreeSet::from_iter(found.keys().chain(last.keys()).filter(differs));
            return Err(format!(
                "it is in none of {} states: {paths:?} differ from the last",
                allowed.len()
            ));
        }
        Ok(found)
    }

    /// Loses power at each point, in several ways.
    pub fn lose_power(
        &self,
        points: &[CrashPoint],
        allowed: &[Contents],
        may_recur: bool,
    ) -> Verdict {
        let mut seen = BTreeSet::new();
        for point in points {
            let outcomes = point.outcomes(self.effort, &mut self.random.lock().unwrap());
            let outcomes = outcomes.iter().filter(|fates| !point.splits_a_rename(fates));
            let images = outcomes.map(|fates| point.after_power_loss(fates));
            for image in
                images.chain([point.after_death()]).filter(|it| seen.insert(it.content_hash()))
            {
                STATES.fetch_add(1, Relaxed);
                if may_recur && self.random.lock().unwrap().usize(..self.again_every) == 0 {
                    self.crash_recovery(&image, allowed)?;
                } else {
                    self.judge(&Machine::boot_untracked(&image).spawn(), allowed)?;
                }
            }
        }
        Ok(())
    }

    /// What recovery finds must stay so, wherever it is cut short, and under what comes after it.
    fn crash_recovery(&self, image: &Image, allowed: &[Contents]) -> Verdict {
        let machine = self.boot(image);
        machine.record_crash_points();
        let process = machine.spawn();
        let found = self.judge(&process, allowed)?;
        let mut points = machine.take_crash_points();
        let volume = self.attach(&process).map_err(why("attaching"))?;
        self.lose_power(&points, std::slice::from_ref(&found), false)
            .map_err(why("in recovery, a crash"))?;
        super::steps::follow_up(&volume)
            .and(volume.sync())
            .map_err(why("after recovery, a change"))?;
        points = machine.take_crash_points();
        let changed = contents(&volume).map_err(why("reading"))?;
        self.reached.lock().unwrap().extend(machine.reached_sites());
        self.lose_power(&points, &[found, changed], false).map_err(why("after recovery, a crash"))
    }

    pub fn crash_everywhere(&self, case: &Case) -> Verdict {
        let (states, machine) = (self.states(case), self.boot(&start(self.medium).0));
        let volume = self.attach(&machine.spawn()).map_err(why("attaching"))?;
        machine.record_crash_points();
        let mut durable = 0;
        for (number, ((_, step), syncs)) in case.steps.iter().enumerate() {
            let _ = step(&volume);
            if *syncs {
                volume.sync().map_err(why("a sync"))?;
            }
            self.lose_power(&machine.take_crash_points(), &states[durable..number + 2], true)?;
            if *syncs || self.medium != Medium::Disk {
                durable = number + 1;
                self.lose_power(&[machine.crash_point()], &states[durable..=durable], false)?;
            }
        }
        self.reached.lock().unwrap().extend(machine.reached_sites());
        Ok(())
    }

    /// Has `harm` strike a process at each of its calls in turn. Another, which was attached all
    /// along if there `is_witness`, then carries on, and what it syncs must last.
    pub fn strike_everywhere(
        &self,
        case: &Case,
        is_witness: bool,
        harm: fn(&Process, u64),
    ) -> Verdict {
        let states = self.states(case);
        for calls in 0..10_000 {
            let machine = self.boot(&start(self.medium).0);
            let (victim, survivor) = (machine.spawn(), machine.spawn());
            let witness = is_witness.then(|| self.attach(&survivor).unwrap());
            let (volume, mut done) = (self.attach(&victim).unwrap(), 0);
            harm(&victim, calls);
            for ((_, step), syncs) in &case.steps {
                if step(&volume).is_err() || *syncs && volume.sync().is_err() || victim.is_dead() {
                    break;
                }
                done += 1;
            }
            let was_harmed = victim.is_dead() | victim.heal();
            drop(volume);
            let context = |failure: String| format!("struck at call {calls}, {failure}");
            machine.record_crash_points();
            let allowed = &states[done..states.len().min(done + 2)];
            let found = self.judge(&survivor, allowed).map_err(context)?;
            let volume = self.attach(&survivor).map_err(why("attaching"))?;
            super::steps::follow_up(&volume)
                .and(volume.sync())
                .map_err(why("going on"))
                .map_err(context)?;
            let changed = contents(&volume).map_err(why("reading"))?;
            let allowed = [allowed, &[found, changed.clone()]].concat();
            self.lose_power(&machine.take_crash_points(), &allowed, false).map_err(context)?;
            self.lose_power(&[machine.crash_point()], &[changed], false).map_err(context)?;
            self.reached.lock().unwrap().extend(machine.reached_sites());
            drop(witness);
            if !was_harmed {
                return Ok(());
            }
        }
        Err("the steps never end".into())
    }
}
