//! Timed work. Contestants take turns, so that a slow spell of the machine falls on them all.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{Entry, Findings, Goal, Summary, Unit};

/// One turn of one contestant.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub elapsed: Duration,
    /// What the work computed. Every contestant must get the same in the same round.
    pub result: u64,
}

impl Round {
    /// Times `work`. What a contestant does before and after this call is not counted.
    pub fn time(work: impl FnOnce() -> Result<u64>) -> Result<Self> {
        let start = Instant::now();
        let result = black_box(work()?);
        let elapsed = start.elapsed();
        Ok(Self { elapsed, result })
    }
}

/// Runs one round each time it is called.
pub type Contestant = Box<dyn FnMut() -> Result<Round>>;

pub struct Race {
    contestants: Vec<(&'static str, Contestant)>,
    goals: Vec<Goal>,
    operation: &'static str,
    operations_per_round: u64,
    timed_rounds: usize,
    runs_per_turn: usize,
}

impl Default for Race {
    fn default() -> Self {
        Self {
            contestants: Vec::new(),
            goals: Vec::new(),
            operation: "round",
            operations_per_round: 1,
            timed_rounds: 31,
            runs_per_turn: 1,
        }
    }
}

impl Race {
    /// Says what one round holds, so that times are reported for one `operation`.
    pub fn per_round(&mut self, count: u64, operation: &'static str) {
        self.operations_per_round = count;
        self.operation = operation;
    }

    /// Sets the number of timed rounds. One more comes first, as a warm-up.
    pub fn rounds(&mut self, count: usize) {
        self.timed_rounds = count;
    }

    /// Runs every turn twice and times the second, which finds its own data in the caches.
    pub fn warm_each_turn(&mut self) {
        self.runs_per_turn = 2;
    }

    pub fn add(&mut self, name: &'static str, round: impl FnMut() -> Result<Round> + 'static) {
        self.contestants.push((name, Box::new(round)));
    }

    /// Adds a contestant that is told how many rounds it has run before.
    pub fn add_counting(
        &mut self,
        name: &'static str,
        mut round: impl FnMut(usize) -> Result<Round> + 'static,
    ) {
        let mut count = 0;
        self.add(name, move || {
            count += 1;
            round(count - 1)
        });
    }

    pub fn goal(&mut self, goal: Goal) {
        self.goals.push(goal);
    }

    /// Fails if a contestant does, or if two disagree on a result.
    pub fn run(mut self) -> Result<Findings> {
        self.run_round(0)?;
        let mut samples_ns = vec![Vec::new(); self.contestants.len()];
        for number in 1..=self.timed_rounds {
            for (index, elapsed) in self.run_round(number)? {
                let elapsed_ns = elapsed.as_nanos() as f64;
                samples_ns[index].push(elapsed_ns / self.operations_per_round as f64);
            }
        }
        let mut entries = Vec::new();
        for (&(contestant, _), samples) in self.contestants.iter().zip(samples_ns) {
            let summary = Summary::of(samples).context("a race needs a timed round")?;
            entries.push(Entry { contestant, summary });
        }
        let unit = Unit::NanosecondsPer(self.operation);
        Ok(Findings::judge(unit, entries, &self.goals))
    }

    /// Gives every contestant a turn, and returns their times by index.
    fn run_round(&mut self, number: usize) -> Result<Vec<(usize, Duration)>> {
        let count = self.contestants.len();
        let mut first_answer = None;
        let mut times = Vec::new();
        // The lead moves on each round, so that nobody always goes first.
        for index in (0..count).map(|turn| (turn + number) % count) {
            let (name, contestant) = &mut self.contestants[index];
            let mut run = || contestant().with_context(|| format!("{name} failed"));
            for _ in 1..self.runs_per_turn {
                run()?;
            }
            let Round { elapsed, result } = run()?;
            let (first_name, first_result) = *first_answer.get_or_insert((*name, result));
            ensure!(
                result == first_result,
                "the contestants did different work in round {number}: \
                 {first_name} got {first_result}, but {name} got {result}"
            );
            times.push((index, elapsed));
        }
        Ok(times)
    }
}
