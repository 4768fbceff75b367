//! The sizes at which collections are measured, and engines that several races share.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
use perdure::Medium;

use crate::harness::{Race, Round};
use crate::records::{Engine, Entrant, Mix, Records, Request, Script, Setting, Step};
use crate::scratch::{self, Scratch};

/// No engine takes more memory than this for a record, its cache included.
const MOST_BYTES_PER_RECORD: u64 = 220;

#[derive(Clone, Copy)]
pub struct Size {
    /// Starts the name of each workload.
    pub label: &'static str,
    pub records: u32,
    /// In a round that reads. One that writes has a quarter of them.
    pub steps: u32,
    pub rounds: usize,
    /// For work that covers all the records.
    pub long_rounds: usize,
}

impl Size {
    pub const FULL: [Self; 2] = [
        Self { label: "1m", records: 1_000_000, steps: 100_000, rounds: 11, long_rounds: 5 },
        Self { label: "10m", records: 10_000_000, steps: 100_000, rounds: 7, long_rounds: 3 },
    ];
    pub const TRIAL: Self =
        Self { label: "trial", records: 2000, steps: 400, rounds: 1, long_rounds: 1 };

    pub fn name(self, workload: &str) -> String {
        format!("{}/{workload}", self.label)
    }

    pub fn writes(self) -> u32 {
        self.steps / 4
    }

    /// Steps for the warm-up and every round.
    pub fn draw(self, script: &mut Script, mix: Mix, steps: u32) -> Rc<[Vec<Step>]> {
        (0..=self.rounds).map(|_| script.draw(mix, steps)).collect()
    }
}

/// What several races share. The first that needs it makes it.
pub fn shared<T>(place: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    match place {
        Some(made) => Ok(made),
        None => Ok(place.insert(make()?)),
    }
}

/// Engines that hold the same records on tmpfs. The first race that needs them loads them.
pub struct Field {
    size: Size,
    medium: Medium,
    entrants: &'static [Entrant],
    script: Script,
    engines: Vec<Rc<RefCell<Box<dyn Engine>>>>,
    /// Last, since it must outlive the engines.
    scratch: Option<Scratch>,
}

impl Field {
    pub fn new(size: Size, medium: Medium, entrants: &'static [Entrant]) -> Self {
        let script = Script::new(Records::new(size.records));
        Self { size, medium, entrants, script, engines: Vec::new(), scratch: None }
    }

    /// A race of `steps` steps a round, each in a transaction of its own.
    pub fn apart(
        &mut self,
        race: &mut Race,
        scratch: &Scratch,
        mix: Mix,
        steps: u32,
    ) -> Result<()> {
        self.stepping(race, scratch, mix, steps, |steps| Request::Apart(steps))
    }

    /// A race of gets, with one transaction for a whole round.
    pub fn together(&mut self, race: &mut Race, scratch: &Scratch) -> Result<()> {
        self.stepping(race, scratch, Mix::Gets, self.size.steps, |steps| Request::Together(steps))
    }

    pub fn scan(&mut self, race: &mut Race, scratch: &Scratch) -> Result<()> {
        race.per_round(self.size.records.into(), "record");
        race.rounds(self.size.long_rounds);
        self.enter(race, scratch, |engine, _| engine.run(Request::Scan))
    }

    fn stepping(
        &mut self,
        race: &mut Race,
        scratch: &Scratch,
        mix: Mix,
        steps: u32,
        request: fn(&[Step]) -> Request<'_>,
    ) -> Result<()> {
        race.per_round(steps.into(), "operation");
        race.rounds(self.size.rounds);
        let rounds = self.size.draw(&mut self.script, mix, steps);
        self.enter(race, scratch, move |engine, round| engine.run_checked(request(&rounds[round])))
    }

    fn enter(
        &mut self,
        race: &mut Race,
        scratch: &Scratch,
        turn: impl Fn(&mut dyn Engine, usize) -> Result<Round> + Clone + 'static,
    ) -> Result<()> {
        if self.scratch.is_none() {
            self.load(scratch.another()?)?;
        }
        for (entrant, engine) in self.entrants.iter().zip(&self.engines) {
            let (engine, turn) = (engine.clone(), turn.clone());
            race.add_counting(entrant.name(), move |round| {
                turn(engine.borrow_mut().as_mut(), round)
            });
        }
        Ok(())
    }

    fn load(&mut self, scratch: Scratch) -> Result<()> {
        let (size, scratch) = (self.size, self.scratch.insert(scratch));
        let records = u64::from(size.records) * self.entrants.len() as u64;
        scratch.need_memory(records * MOST_BYTES_PER_RECORD)?;
        for &entrant in self.entrants {
            let setting = Setting {
                dir: scratch.in_memory(entrant.name())?,
                medium: scratch::medium(self.medium)?,
                records: Records::new(size.records),
                spare: size.writes() * (size.rounds as u32 + 1),
            };
            let mut engine = entrant.start(&setting)?;
            engine.run(Request::Load).with_context(|| format!("{} failed", entrant.name()))?;
            self.engines.push(Rc::new(RefCell::new(engine)));
        }
        Ok(())
    }
}
