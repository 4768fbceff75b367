//! Trying what the crash points of a run can leave.

use crate::Verdict;
use crate::model::{Model, digest};
use crate::run::{Run, doing, expect_one_of, observe, open};
use fastrand::Rng;
use perdure::{ErrorKind, Medium};
use perdure_sim::{Effort, Fate, Image, Machine, Site};
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

/// How closely to look.
#[derive(Clone, Copy)]
pub struct Rigour {
    pub effort: Effort,
    /// One in this many crash points is tried, and the last of each step.
    pub point_every: usize,
    /// A guest reads one in this many images before they are recovered.
    pub guest_every: u64,
    /// The recovery of one in this many is crashed in turn. 0 means of none.
    pub again_every: u64,
}

impl Rigour {
    /// One seeded outcome at each crash point.
    pub const GLANCE: Self = Self {
        effort: Effort { exhaustive: 0, singly: 0, seeded: 1 },
        point_every: 1,
        guest_every: 16,
        again_every: 0,
    };
    pub const LIGHT: Self =
        Self { effort: Effort { exhaustive: 1, singly: 1, seeded: 1 }, ..Self::GLANCE };
    pub const CLOSE: Self = Self {
        effort: Effort { exhaustive: 6, singly: 24, seeded: 6 },
        point_every: 1,
        guest_every: 2,
        again_every: 64,
    };
}

#[derive(Default)]
pub struct Judge {
    /// The digest of the state that each image led to, by its hash and the kind of crash.
    known: Mutex<HashMap<u64, u64>>,
    distinct: Mutex<HashSet<u64>>,
    /// What every machine leaves out.
    pub omitted: Option<Site>,
}

impl Judge {
    pub fn omitting(site: Site) -> Self {
        Self { omitted: Some(site), ..Self::default() }
    }

    /// How many different images were recovered and checked.
    pub fn distinct_states(&self) -> usize {
        self.distinct.lock().unwrap().len()
    }

    pub fn boot(&self, (image, model): &(Image, Model)) -> Run {
        let run = Run::boot(image, vec![model.clone()]);
        run.machine.omit(self.omitted);
        run
    }

    /// At each crash point, kills every process, and cuts the power in the ways that `rigour` asks.
    pub fn crash_everywhere(&self, run: Run, rigour: Rigour, random: &mut Rng) -> Verdict {
        for (step, (points, allowed)) in run.moments.iter().enumerate() {
            let restarted: Vec<_> = allowed.iter().map(Model::after_restart).collect();
            let [running, restarted] = [allowed, &restarted].map(|models| Expected::of(models));
            for (at, point) in points.iter().enumerate() {
                if at + 1 != points.len() && random.usize(..rigour.point_every) != 0 {
                    continue;
                }
                let place = |how, why| format!("step {step}, crash point {at}, {how}: {why}");
                self.try_image(&point.after_death(), false, &running, rigour)
                    .map_err(|why| place("death".into(), why))?;
                for fates in point.outcomes(rigour.effort, random) {
                    let letters = || fates.iter().map(letter).collect::<String>();
                    self.try_image(&point.after_power_loss(&fates), true, &restarted, rigour)
                        .map_err(|why| place(format!("power loss {}", letters()), why))?;
                }
            }
        }
        Ok(())
    }

    fn try_image(
        &self,
        image: &Image,
        has_restarted: bool,
        expected: &Expected,
        rigour: Rigour,
    ) -> Verdict {
        let hash = image.content_hash();
        let key = hash ^ digest(&(has_restarted, image.medium() as u8));
        let known = self.known.lock().unwrap().get(&key).copied();
        if known.is_some_and(|state| expected.digests.contains(&state)) {
            return Ok(());
        }
        let mut run = Run::on(Machine::boot_untracked(image), expected.models.into());
        let state = recover(&mut run, hash.is_multiple_of(rigour.guest_every))?;
        self.known.lock().unwrap().insert(key, state);
        self.distinct.lock().unwrap().insert(hash);
        if rigour.again_every != 0 && (hash >> 32).is_multiple_of(rigour.again_every) {
            let mut run = Run::boot(image, expected.models.into());
            run.machine.omit(self.omitted);
            run.machine.record_crash_points();
            recover(&mut run, false)?;
            self.crash_everywhere(run, Rigour::LIGHT, &mut Rng::with_seed(hash))
                .map_err(|why| format!("and then, while recovering, {why}"))?;
        }
        Ok(())
    }
}

fn letter(fate: &Fate) -> char {
    match fate {
        Fate::Dropped => '-',
        Fate::Kept => 'k',
        Fate::Torn(_) => 't',
    }
}

struct Expected<'a> {
    models: &'a [Model],
    digests: Vec<u64>,
}

impl<'a> Expected<'a> {
    fn of(models: &'a [Model]) -> Self {
        Self { models, digests: models.iter().map(digest).collect() }
    }
}

/// Opens, reads, changes and closes the store, and gives the digest of what it read.
fn recover(run: &mut Run, has_guest: bool) -> Verdict<u64> {
    if has_guest {
        read_as_guest(run)?;
    }
    let client = run.open(run.machine.spawn()).map_err(doing("opening"))?;
    run.settle(&client)?;
    let state = digest(&run.allowed[0]);
    run.commit_more(&client)?;
    run.close(client);
    Ok(state)
}

/// What a guest sees while nobody has the store open is what recovery must then give.
pub fn read_as_guest(run: &mut Run) -> Verdict {
    let found = match open(&run.machine.spawn_guest()) {
        // There is no store yet, and a guest cannot make one.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Model::default(),
        store => observe(&store.map_err(doing("opening as a guest"))?, run.machine.spawn_guest())
            .map_err(|why| format!("as a guest, {why}"))?,
    };
    expect_one_of(&found, &run.allowed).map_err(|why| format!("to a guest, {why}"))?;
    run.allowed = vec![found];
    Ok(())
}

pub fn loses_power(medium: Medium) -> bool {
    medium != Medium::Memory
}
