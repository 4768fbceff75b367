//! Processes that move amounts between accounts until they are killed.

use super::{Site, Worker};
use std::{fs, time::Duration};

pub struct Tellers<'s> {
    site: &'s Site,
    workers: Vec<Worker>,
    /// Starts the teller of a number, with the store open.
    hire: Box<dyn Fn(usize) -> Worker + 's>,
    rng: fastrand::Rng,
}

impl<'s> Tellers<'s> {
    pub fn start(site: &'s Site, count: usize, hire: impl Fn(usize) -> Worker + 's) -> Self {
        let (hire, rng) = (Box::new(hire), fastrand::Rng::with_seed(count as u64));
        let mut tellers = Self { site, workers: Vec::new(), hire, rng };
        tellers.workers = (0..count).map(|teller| tellers.put_to_work(teller)).collect();
        tellers
    }

    fn put_to_work(&self, teller: usize) -> Worker {
        let mut worker = (self.hire)(teller);
        // It carries on from the stored serial number, which would hide a lost commit later.
        let stored: u64 = worker.number(&format!("get /bank/teller-{teller}"));
        let acknowledged = self.acknowledged(teller);
        assert!(stored >= acknowledged, "{acknowledged} commits returned, but {stored} are there");
        worker.ask(&format!("start-teller {teller}"));
        worker
    }

    fn acknowledged(&self, teller: usize) -> u64 {
        let bytes = fs::read(self.site.directory().join(format!("acknowledged-{teller}")));
        bytes.unwrap_or_default().try_into().map_or(0, u64::from_le_bytes)
    }

    /// After a moment, kills some or all of them, and starts them again.
    pub fn kill_at_random(&mut self) {
        std::thread::sleep(Duration::from_micros(self.rng.u64(..4000)));
        let mut victims: Vec<_> = (0..self.workers.len()).collect();
        self.rng.shuffle(&mut victims);
        if self.rng.u8(..5) != 0 {
            victims.truncate(1);
        }
        victims.iter().for_each(|&teller| self.workers[teller].kill());
        for teller in victims {
            self.workers[teller] = self.put_to_work(teller);
        }
    }

    pub fn all_make_progress(&mut self) {
        self.workers.iter_mut().for_each(Worker::makes_progress);
    }

    /// Kills them all. `auditor` must then find every acknowledged transfer, and only whole ones.
    pub fn kill_and_audit(mut self, auditor: impl FnOnce() -> Worker) {
        self.all_make_progress();
        self.workers.iter_mut().for_each(Worker::kill);
        let serials = auditor().ask("audit");
        for (teller, stored) in serials.split(' ').enumerate() {
            let (stored, acknowledged) = (stored.parse().unwrap(), self.acknowledged(teller));
            let possible = acknowledged..=acknowledged + 1;
            assert!(possible.contains(&stored), "{acknowledged} returned, but {stored} are there");
        }
    }
}
