//! Mutated objects and logs give errors, and never a panic, a signal or a hang.
//!
//! `PERDURE_SEED` picks other mutations. IDs and hash seeds differ from run to run, so a failure
//! also leaves a copy of its store.

mod collections;
mod logs;
mod mutate;
pub mod specimens;
mod tables;

use crate::support::{Place, scaled};
use fastrand::Rng;
use mutate::Anatomy;
use perdure::{Error, ErrorKind, ObjectId, Options, Store};
use perdure_format::header;
use specimens::{SPECIMENS, Specimen};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::{fs, thread, time::Duration};

fn seed() -> u64 {
    let seed = std::env::var("PERDURE_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("PERDURE_SEED={seed}");
    seed
}

/// Ends the process unless it is sent the number of a new round now and then.
fn watchdog(what: String) -> Sender<usize> {
    let (sender, rounds) = channel();
    thread::spawn(move || {
        let mut round = 0;
        loop {
            match rounds.recv_timeout(Duration::from_secs(120)) {
                Ok(next) => round = next,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    // `eprintln!` would be captured, and lost at the exit.
                    let _ = writeln!(std::io::stderr(), "{what} hangs in round {round}");
                    std::process::exit(1);
                }
            }
        }
    });
    sender
}

struct Original {
    id: ObjectId,
    bytes: Vec<u8>,
    anatomy: Anatomy,
}

/// A specimen's store, and what it takes to put it back.
struct Bench<'s> {
    place: Place,
    specimen: &'s Specimen,
    originals: Vec<Original>,
}

impl<'s> Bench<'s> {
    fn new(specimen: &'s Specimen) -> Self {
        let place = Place::in_memory();
        (specimen.build)(&place.open()).unwrap();
        Self::of(place, specimen)
    }

    fn of(place: Place, specimen: &'s Specimen) -> Self {
        assert!(place.open().check().unwrap().problems.is_empty());
        let files = fs::read_dir(place.store().join("objects")).unwrap().map(Result::unwrap);
        let originals = files.map(|file| {
            let id = ObjectId::from_hex(file.file_name().to_str().unwrap()).unwrap();
            let bytes = fs::read(file.path()).unwrap();
            Original { id, anatomy: Anatomy::of(&bytes), bytes }
        });
        let mut originals: Vec<_> = originals.collect();
        originals.sort_by_key(|it| perdure_format::word_at(&it.bytes, header::TOP as usize));
        Self { place, specimen, originals }
    }

    /// Mostly the largest object.
    fn victim(&self, random: &mut Rng) -> &Original {
        let count = self.originals.len();
        &self.originals[random.usize(..4 * count).min(count - 1)]
    }

    fn install(&self, id: ObjectId, bytes: &[u8]) {
        let mut options = fs::File::options();
        let file = options.write(true).create(true).open(self.place.file_of(id)).unwrap();
        file.write_all_at(bytes, 0).and_then(|()| file.set_len(bytes.len() as u64)).unwrap();
    }

    fn restore(&self) {
        fs::remove_dir_all(self.place.store().join("objects")).unwrap();
        fs::create_dir(self.place.store().join("objects")).unwrap();
        self.originals.iter().for_each(|it| self.install(it.id, &it.bytes));
    }

    /// If `round` panics, saves the store as it was given, with `file` holding `bytes`.
    fn guard<T>(&self, file: &str, bytes: &[u8], round: impl FnOnce() -> T) -> T {
        catch_unwind(AssertUnwindSafe(round)).unwrap_or_else(|_| {
            let copy = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
            self.restore();
            fs::write(self.place.store().join(file), bytes).unwrap();
            self.place.program("cp").arg("-r").arg("store").arg(&copy).status().unwrap();
            panic!("{}: {file} of the store in {} did that", self.specimen.name, copy.display())
        })
    }

    /// Says whether `check` found anything, and whether a change was committed.
    fn exercise(&self, store: &Store, id: ObjectId, random: &mut Rng) -> (bool, bool) {
        let is_found = !store.check().unwrap().problems.is_empty();
        let reads = store.read(|tx| {
            let _ = tx.inspect(id, 1 << 14);
            Ok((self.specimen.read)(tx))
        });
        for error in reads.unwrap().into_iter().filter_map(Result::err) {
            let is_excused = is_found || !self.specimen.is_fully_checked;
            assert!(is_excused || error.kind() != ErrorKind::Damaged, "check missed: {error}");
        }
        let written = store.write(|tx| {
            for _ in 0..3 {
                let _ = (self.specimen.write)(tx, random);
            }
            if random.u8(..8) == 0 { Ok(()) } else { Err(Error::other("abort")) }
        });
        if written.is_ok() {
            store.status().unwrap();
            store.read(|tx| Ok((self.specimen.read)(tx))).unwrap();
        }
        (is_found, written.is_ok())
    }
}

/// Gives the number of mutated objects that it tried.
fn fuzz_objects(specimen: &Specimen, seed: u64) -> usize {
    let (bench, mut random) = (Bench::new(specimen), Rng::with_seed(seed));
    // With so few mappings none outlasts its transaction, so files may change between them.
    let store = Options::new().mappings(1).open(bench.place.store()).unwrap();
    let watchdog = watchdog(format!("{} with PERDURE_SEED={seed}", specimen.name));
    let (mut tried, mut found, mut committed) = (0, 0, 0);
    while tried < scaled(specimen.rounds) {
        let victim = bench.victim(&mut random);
        let mut bytes = victim.bytes.clone();
        for _ in 0..random.usize(..6).saturating_sub(2).max(1) {
            victim.anatomy.mutate(&mut bytes, &mut random);
        }
        if bytes == victim.bytes {
            continue;
        }
        // The checksum would hide the checks behind it.
        let state = perdure_format::word_at(&bytes, header::SUM_STATE as usize);
        let is_summed = random.u8(..16) == 0 && state == Some(header::SUM_KEPT);
        if !is_summed {
            mutate::put(&mut bytes, header::SUM_STATE, header::SUM_DROPPED);
        }
        watchdog.send(tried).unwrap();
        bench.install(victim.id, &bytes);
        let file = perdure_format::files::object(victim.id);
        let (is_found, is_committed) =
            bench.guard(&file, &bytes, || bench.exercise(&store, victim.id, &mut random));
        if is_committed {
            bench.restore()
        } else {
            bench.install(victim.id, &victim.bytes)
        }
        assert!(is_found || !is_summed, "the checksum missed a mutation");
        tried += 1;
        found += usize::from(is_found && !is_summed);
        committed += usize::from(is_committed);
    }
    println!(
        "{}: {tried} tried, {found} found by structure, {committed} committed to",
        specimen.name
    );
    assert!(found > tried / 2 && committed > tried / 100);
    assert!(store.check().unwrap().problems.is_empty(), "damage spread to another object");
    tried
}

#[test]
fn mutated_objects_give_only_errors() {
    let seed = seed();
    let tried: usize = thread::scope(|scope| {
        let runs = SPECIMENS.each_ref().map(|it| scope.spawn(move || fuzz_objects(it, seed)));
        runs.into_iter().map(|run| run.join().unwrap()).sum()
    });
    assert!(tried >= scaled(25_000));
}
