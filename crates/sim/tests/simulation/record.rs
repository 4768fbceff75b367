//! The kernel's record of objects, losing power at every step.

use crate::barriers::{NEEDLESS, find_in_source};
use crate::{Verdict, soak, try_all};
use fastrand::Rng;
use perdure::Medium;
use perdure_abi::{Description, Id, PAGE_BYTES, Rights, Start};
use perdure_engine::platform::Open;
use perdure_engine::{Platform, Region};
use perdure_record::{Change, Error, Extent, Memory, Record, State, frames};
use perdure_sim::{Effort, Image, Machine, Process, Site};
use std::collections::{BTreeMap, BTreeSet};
use std::{ops::Range, path::Path};

/// So few that the log is full every dozen commits.
const PAGES: u64 = 16;
const EFFORT: Effort = Effort { exhaustive: 4, singly: 3, seeded: 4 };

struct Nvdimm(Process, Region);

impl Nvdimm {
    fn of(machine: &Machine) -> Self {
        let process = machine.spawn();
        let file = process.open("nvdimm", Open::Create).unwrap();
        if file.length().unwrap() == 0 {
            file.reserve(PAGES * PAGE_BYTES).and_then(|()| file.sync()).unwrap();
            process.sync_directory("").unwrap();
        }
        Self(process, Region::map(&*file, (PAGES * PAGE_BYTES) as usize).unwrap())
    }
}

impl Memory for Nvdimm {
    fn pages(&self) -> u64 {
        PAGES
    }

    fn read(&self, at: u64, out: &mut [u8]) {
        self.1.read(at as usize, out);
    }

    fn write(&mut self, at: u64, bytes: &[u8]) {
        self.1.write(at as usize, bytes);
    }

    fn write_word(&mut self, at: u64, word: u64) {
        self.write(at, &word.to_le_bytes());
    }

    fn flush(&mut self, range: Range<u64>) {
        self.1.flush(&self.0, range.start as usize, (range.end - range.start) as usize);
    }

    fn fence(&mut self) {
        self.0.fence();
    }
}

/// An object as a program sees it: its length, the mark in each page, its grants and its entry.
type Seen = (u64, BTreeMap<u64, u64>, BTreeMap<Id, Rights>, Option<u64>);
type Model = BTreeMap<Id, Seen>;

fn frames_of(extent: &Extent) -> impl Iterator<Item = (u64, u64)> + use<> {
    (extent.page..).zip(extent.frame..extent.frame + extent.count)
}

fn look(state: &State, memory: &Nvdimm) -> Model {
    let mark = |(page, frame)| {
        let mut word = [0; 8];
        memory.read(frame * PAGE_BYTES, &mut word);
        (page, u64::from_le_bytes(word))
    };
    let objects = state.objects().iter().map(|(id, it)| {
        let pages = it.extents.values().flat_map(frames_of).map(mark).collect();
        (*id, (it.description.length, pages, it.grants.clone(), it.start.map(|it| it.entry)))
    });
    objects.collect()
}

/// Does what the kernel would for one random call, to the record and to the model.
fn call(record: &mut Record<Nvdimm>, model: &mut Model, random: &mut Rng) {
    let [id, other] = [0; 2].map(|_| Id::numbered(random.u64(..4)));
    let describe = |length| Change::Describe(Description { id, ..Description::data(length) });
    let (mut after, mut changes) = (model.clone(), Vec::new());
    let extents = record.state().objects().values().flat_map(|it| it.extents.values());
    let taken = BTreeSet::from_iter(extents.flat_map(frames_of).map(|it| it.1));
    match (random.u8(..8), after.get_mut(&id)) {
        (0..4, None) if model.contains_key(&other) => {
            let source = record.state().objects()[&other].extents.values();
            changes.push(describe(model[&other].0));
            changes.extend(source.map(|it| Change::Place(id, *it)));
            after.insert(id, (model[&other].0, model[&other].1.clone(), BTreeMap::new(), None));
        }
        (_, None) => {
            changes.push(describe(0));
            after.insert(id, Seen::default());
        }
        (0..4, Some((length, pages, ..))) => {
            let (page, count) = (random.u64(..5), random.u64(1..4));
            let is_free = |first: &u64| taken.range(first..&(first + count)).next().is_none();
            let Some(frame) = (frames(PAGES).start..=PAGES - count).find(is_free) else { return };
            let extent = Extent { page, frame, count };
            for (page, frame) in frames_of(&extent) {
                pages.insert(page, random.u64(1..));
                record.memory().write_word(frame * PAGE_BYTES, pages[&page]);
            }
            *length = (*length).max((page + count) * PAGE_BYTES);
            changes.extend([describe(*length), Change::Place(id, extent)]);
        }
        (4, Some((length, pages, ..))) => {
            *length = random.u64(..=*length);
            pages.retain(|page, _| page * PAGE_BYTES < *length);
            changes.push(describe(*length));
        }
        (5, Some((_, _, grants, _))) => {
            let rights =
                [Rights::READ, Rights::UNSAID][usize::from(grants.remove(&other).is_some())];
            grants.extend((rights == Rights::READ).then_some((other, rights)));
            changes.push(Change::Grant(id, other, rights));
        }
        (6, Some((.., entry))) => changes.push(Change::Start(
            id,
            Start { entry: *entry.insert(random.u64(..)), ..Start::default() },
        )),
        _ => changes.extend(after.remove(&id).map(|_| Change::Delete(id))),
    }
    match record.commit(&changes) {
        Ok(()) => *model = after,
        Err(error) => assert_eq!(error, Error::Full),
    }
}

/// Every state that a power loss could have left since the last time must be one of those allowed, and
/// what one leaves right now must be the last of them. Gives how many there were.
fn judge(
    machine: &Machine,
    allowed: &[&Model],
    random: &mut Rng,
    is_nested: bool,
) -> Verdict<usize> {
    let (points, mut count) = (machine.take_crash_points(), 0);
    for (number, point) in points.iter().enumerate() {
        let allowed =
            if number + 1 == points.len() { &allowed[allowed.len() - 1..] } else { allowed };
        for fates in point.outcomes(EFFORT, random) {
            let image = point.after_power_loss(&fates);
            let memory = Nvdimm::of(&Machine::boot_untracked(&image));
            let found =
                look(&perdure_record::read(&memory).map_err(|it| it.to_string())?.0, &memory);
            if !allowed.contains(&&found) {
                return Err(format!("found {found:?}, and not one of {allowed:?}"));
            }
            count += 1;
            if !is_nested && random.u8(..16) == 0 {
                let again = Machine::boot(&image);
                let memory = Nvdimm::of(&again);
                again.record_crash_points();
                Record::open(memory).map_err(|it| it.to_string())?;
                count += judge(&again, &[&found], random, true)?;
            }
        }
    }
    Ok(count)
}

/// Gives the number of crash states, and the barriers that were passed.
fn live(seed: u64, omitted: Option<Site>) -> Verdict<(usize, BTreeSet<Site>)> {
    let (machine, mut random) =
        (Machine::boot(&Image::empty(Medium::Pmem, seed)), Rng::with_seed(seed));
    let (mut record, mut model, mut count) =
        (Record::format(Nvdimm::of(&machine)), Model::new(), 0);
    machine.omit(omitted);
    machine.record_crash_points();
    for step in 1..=60 {
        let before = model.clone();
        if step % 50 == 0 {
            record = Record::open(Nvdimm::of(&machine)).map_err(|it| it.to_string())?;
        } else {
            call(&mut record, &mut model, &mut random);
        }
        count += judge(&machine, &[&before, &model], &mut random, false)?;
    }
    let generation = perdure_record::read(record.memory()).unwrap().1;
    assert!(generation > 2, "the log was never full");
    Ok((count, machine.reached_sites()))
}

#[test]
fn every_crash_leaves_each_call_whole_or_undone() {
    try_all(&Vec::from_iter(0..6 * soak() as u64), |seed| {
        live(*seed, None).map(|(count, _)| println!("seed {seed}: {count} crash states"))
    });
}

#[test]
fn leaving_out_any_flush_or_fence_is_noticed() {
    let (mut in_source, reached) = (Vec::new(), live(0, None).unwrap().1);
    find_in_source(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."),
        "os/record/src",
        &mut in_source,
    );
    assert_eq!(in_source.len(), 6);
    try_all(&in_source, |wanted| {
        let site = reached
            .iter()
            .find(|(file, line, column)| format!("{file}:{line}:{column}") == *wanted);
        let site = *site.ok_or("nothing reaches this call")?;
        (0..6).find_map(|seed| live(seed, Some(site)).err()).map(drop).ok_or(NEEDLESS.into())
    });
}

#[test]
fn a_full_record_refuses_growth_and_still_deletes() {
    let mut record =
        Record::format(Nvdimm::of(&Machine::boot_untracked(&Image::empty(Medium::Pmem, 0))));
    let make = |number| {
        [Change::Describe(Description { id: Id::numbered(number), ..Description::data(0) })]
    };
    let refused = (0..1000).find(|number| record.commit(&make(*number)).is_err()).unwrap();
    assert_eq!(record.state().objects().len() as u64, refused);
    record.commit(&[Change::Delete(Id::numbered(0))]).unwrap();
    record.commit(&make(refused)).unwrap();
    assert_eq!(perdure_record::read(record.memory()).unwrap().0, *record.state());
}
