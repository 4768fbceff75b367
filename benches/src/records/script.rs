//! Seeded steps, drawn before a round so that no contestant pays for drawing them.

use fastrand::Rng;

use super::{Action, Records, Step, mix, scale};

const ZIPF_EXPONENT: f64 = 0.99;
const LONGEST_RANGE: u32 = 100;

/// What a round is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mix {
    /// Of loaded records, each as likely as any other.
    Gets,
    /// Likewise.
    Overwrites,
    Inserts,
    /// Half gets and half overwrites. In all of YCSB, popularity is Zipfian.
    YcsbA,
    /// 95% gets and 5% overwrites.
    YcsbB,
    /// Only gets.
    YcsbC,
    /// 95% gets, of which the latest records are the most popular, and 5% inserts.
    YcsbD,
    /// 95% ranges of 1 to 100 records, and 5% inserts.
    YcsbE,
    /// Half gets, and half reads that modify and write.
    YcsbF,
}

impl Mix {
    /// By letter. D and E are last, because they add records.
    pub const YCSB: [(char, Self); 6] = [
        ('a', Self::YcsbA),
        ('b', Self::YcsbB),
        ('c', Self::YcsbC),
        ('f', Self::YcsbF),
        ('d', Self::YcsbD),
        ('e', Self::YcsbE),
    ];

    /// The steps of a round, where other mixes have `usual`. A range is much more work than a get.
    pub fn steps(self, usual: u32) -> u32 {
        if self == Self::YcsbE { usual / 10 } else { usual }
    }
}

/// All the steps that one data set sees, one round after another.
pub struct Script {
    records: Records,
    random: Rng,
    next_number: u32,
    version: u32,
    /// For each rank, the weight of it and all more popular ones.
    zipf_totals: Vec<f64>,
}

impl Script {
    pub fn new(records: Records) -> Self {
        let (random, zipf_totals) = (Rng::with_seed(1), Vec::new());
        Self { records, random, next_number: records.count, version: 0, zipf_totals }
    }

    pub fn draw(&mut self, mix: Mix, count: u32) -> Vec<Step> {
        (0..count).map(|_| self.step(mix)).collect()
    }

    fn step(&mut self, mix: Mix) -> Step {
        let percent = self.random.u32(..100);
        let (action, number) = match (mix, percent) {
            (Mix::Gets, _) => (Action::Get, self.random.u32(..self.records.count)),
            (Mix::Overwrites, _) => (Action::Put, self.random.u32(..self.records.count)),
            (Mix::Inserts, _) | (Mix::YcsbD | Mix::YcsbE, ..5) => {
                self.next_number += 1;
                (Action::Put, self.next_number - 1)
            }
            (Mix::YcsbA, ..50) | (Mix::YcsbB, ..5) => (Action::Put, self.popular()),
            (Mix::YcsbF, ..50) => (Action::Modify, self.popular()),
            (Mix::YcsbA | Mix::YcsbB | Mix::YcsbC | Mix::YcsbF, _) => (Action::Get, self.popular()),
            (Mix::YcsbD, _) => (Action::Get, self.next_number - 1 - self.rank()),
            (Mix::YcsbE, _) => (Action::Range, self.popular()),
        };
        let length = match action {
            Action::Range => self.random.u32(1..=LONGEST_RANGE).min(self.records.count - number),
            _ => 1,
        };
        self.version += 1;
        Step { action, number, length, version: self.version }
    }

    /// The popular records are scattered, so that they share no page.
    fn popular(&mut self) -> u32 {
        scale(mix(self.rank().into()), self.records.count.into()) as u32
    }

    fn rank(&mut self) -> u32 {
        if self.zipf_totals.is_empty() {
            let mut total = 0.0;
            self.zipf_totals.extend((1..=self.records.count).map(|rank| {
                total += f64::from(rank).powf(-ZIPF_EXPONENT);
                total
            }));
        }
        let point = self.random.f64() * self.zipf_totals[self.zipf_totals.len() - 1];
        self.zipf_totals.partition_point(|&total| total < point) as u32
    }
}
