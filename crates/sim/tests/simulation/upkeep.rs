//! Loading, copying, unpacking, migrating and collecting, crashed at every point.

use crate::run::{doing, open, options};
use crate::{MEDIA, Verdict, is_soaking, model::digest, try_all};
use fastrand::Rng;
use perdure::{
    CopyOptions, Lifetime, Medium, Migration, PVec, ReadTx, Result, Store, UnpackOptions,
};
use perdure_sim::{Effort, Image, Machine};
use std::{collections::HashSet, fmt, time::Duration};

macro_rules! account {
    ($module:ident { $($field:ident: $of:ty),* }) => {
        mod $module {
            #[derive(perdure::Persistent, Default)]
            #[repr(C)]
            pub struct Account { $(pub $field: $of,)* pub partner: perdure::Ptr<Account> }
        }
    };
}

account!(old { balance: u32 });
account!(new { limit: u64, balance: u64 });

#[derive(Clone, Copy, Debug)]
enum Work {
    Load,
    Copy,
    DeepCopy,
    Unpack,
    Migrate,
    Gc,
}

struct Case(Medium, Work);

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {:?}", self.0, self.1)
    }
}

/// Live data, and every kind of garbage: objects, a cycle, a pinned value and a free tail.
fn populate(store: &Store) -> Result<()> {
    store.write(|tx| {
        let account = |balance| old::Account { balance, ..Default::default() };
        let (one, other) =
            (tx.create("/data/one", account(1))?, tx.create("/data/other", account(2))?);
        tx.point(one.at(|it| &it.partner), other)?;
        tx.point(other.at(|it| &it.partner), one)?;
        tx.put("/data/doc", "", &[["kept by its place"], ["kept by a link"], ["kept by nothing"]])?;
        tx.put("/data/links", "", &[0, 0])?;
        tx.link("/data/links", "/0", "/data/doc", "/1")?;
        tx.link("/data/links", "/1", "/data/doc", "/2")?;
        tx.link("/data/doc", "/2/-", "/data/doc", "/2")?;
        tx.put("/dead", "", &[0])?;
        tx.link("/dead", "/0", "/data/doc", "/0")?;
        let tied = tx.create_object(Lifetime::TiedTo(tx.lookup("/dead")?))?;
        tx.set_root(tied, 1u8)?;
        tx.create("/shrunk", PVec::<u8>::new())?.extend_from_slice(tx, &[7; 200_000])
    })?;
    store.write(|tx| {
        tx.open::<PVec<u8>>("/shrunk")?.handle().clear(tx)?;
        tx.unset("/data/links", "/1")?;
        (0..2).try_for_each(|_| tx.unset("/data/doc", "/1"))?;
        tx.remove("/dead")
    })
}

impl Work {
    /// Doing it twice gives the same as once.
    fn perform(self, store: &Store) -> Result<()> {
        let copy = |name, deep| {
            let options = CopyOptions::new().deep(deep).replace(true);
            store.write(|tx| tx.copy(name, "/new", options)).map(drop)
        };
        match self {
            Self::Load => {
                store.load("/new", true, |builder| builder.value(&vec![7; 1500])).map(drop)
            }
            Self::Copy => copy("/data/doc", false),
            Self::DeepCopy => copy("/data", true),
            Self::Unpack => {
                let mut pack = Vec::new();
                store.pack("/data", &mut pack)?;
                store.unpack(&pack[..], "/new", UnpackOptions::new().replace(true))
            }
            Self::Migrate => {
                store.migrate(&Migration::of::<new::Account>().add("limit", 9u64)).map(drop)
            }
            Self::Gc => store.gc().map(|report| assert!(report.obstacles.is_empty())),
        }
    }
}

fn describe(tx: &ReadTx, name: &str) -> Result<String> {
    if let Ok(it) = tx.open::<old::Account>(name) {
        Ok(format!("old {} {:?}", it.balance, it.follow(|it| &it.partner)?.map(|it| it.balance)))
    } else if let Ok(it) = tx.open::<new::Account>(name) {
        let partner = it.follow(|it| &it.partner)?.map(|it| it.balance);
        Ok(format!("new {} {} {partner:?}", it.limit, it.balance))
    } else if let Ok(bytes) = tx.open::<PVec<u8>>(name) {
        Ok(format!("{} bytes", bytes.len()))
    } else {
        tx.to_json(name, "")
    }
}

/// What every name leads to, in a store that passes its check.
fn contents(store: &Store) -> Verdict<Vec<String>> {
    let problems = store.check().map_err(doing("checking"))?.problems;
    problems.is_empty().then_some(()).ok_or(format!("check found {problems:?}"))?;
    let read = store.read(|tx| {
        let (mut pending, mut found) = (tx.list("/")?, Vec::new());
        while let Some(entry) = pending.pop() {
            match entry.is_directory {
                true => pending.extend(tx.list(&entry.name)?),
                false => found.push(format!("{}: {}", entry.name, describe(tx, &entry.name)?)),
            }
        }
        Ok(found)
    });
    read.map_err(doing("reading"))
}

fn live_objects(store: &Store) -> Verdict<u64> {
    store
        .gc()
        .and_then(|_| store.status())
        .map(|status| status.objects)
        .map_err(doing("collecting"))
}

fn crash_everywhere(case: &Case) -> Verdict {
    let Case(medium, work) = *case;
    let machine = Machine::boot(&Image::empty(medium, 0));
    let store = open(&machine.spawn()).map_err(doing("opening"))?;
    populate(&store).map_err(doing("populating"))?;
    let before = contents(&store)?;
    machine.record_crash_points();
    work.perform(&store).map_err(doing("the work"))?;
    let (points, after) = (machine.take_crash_points(), contents(&store)?);
    let objects = live_objects(&store)?;
    assert_eq!(before == after, matches!(work, Work::Gc));

    let (mut random, mut seen) = (Rng::with_seed(digest(&case.to_string())), HashSet::new());
    let effort = Effort { exhaustive: 1, singly: 0, seeded: if is_soaking() { 16 } else { 2 } };
    for (at, point) in points.iter().enumerate() {
        let is_last = at + 1 == points.len();
        let losses = point.outcomes(effort, &mut random).into_iter();
        for image in losses.map(|fates| point.after_power_loss(&fates)).chain([point.after_death()])
        {
            if !seen.insert(image.content_hash()) && !is_last {
                continue;
            }
            let recover = || {
                let store =
                    open(&Machine::boot_untracked(&image).spawn()).map_err(doing("opening"))?;
                let found = contents(&store)?;
                (found == after || found == before && !is_last)
                    .then_some(())
                    .ok_or(format!("{found:?}"))?;
                work.perform(&store).map_err(doing("the work again"))?;
                let found = (live_objects(&store)?, contents(&store)?);
                (found == (objects, after.clone()))
                    .then_some(())
                    .ok_or(format!("at last {found:?}"))
            };
            recover().map_err(|why| format!("crash point {at}: {why}"))?;
        }
    }
    println!("{case}: {} distinct crash states", seen.len());
    Ok(())
}

#[test]
fn each_is_whole_or_absent_after_a_crash_and_gc_finds_what_was_left() {
    use Work::*;
    let works = [Load, Copy, DeepCopy, Unpack, Migrate, Gc];
    let cases: Vec<_> = works.iter().flat_map(|work| MEDIA.map(|on| Case(on, *work))).collect();
    try_all(&cases, crash_everywhere);
}

mod moving_name {
    use super::*;
    use std::cell::RefCell;

    thread_local!(static MOVER: RefCell<Option<(Store, u64)>> = const { RefCell::new(None) });

    /// At one of the collector's calls, makes a new directory the only way to an old object.
    fn move_the_name(_: bool) {
        MOVER.with_borrow_mut(|mover| {
            let Some((store, calls_left)) = mover else { return };
            *calls_left = calls_left.saturating_sub(1);
            if *calls_left == 0 && store.write(|tx| tx.rename("/precious", "/new/precious")).is_ok()
            {
                *mover = None;
            }
        });
    }

    #[test]
    fn an_object_that_moves_into_a_new_directory_at_any_point_of_gc_survives() {
        for calls in 1.. {
            let machine = Machine::boot_untracked(&Image::empty(Medium::Memory, 0));
            let store =
                options().timeout(Duration::ZERO).open_on(Box::new(machine.spawn())).unwrap();
            store.write(|tx| tx.put("/precious", "", &1)).unwrap();
            let process = machine.with_scheduler(move_the_name).spawn();
            let collector = options().mappings(1).open_on(Box::new(process)).unwrap();
            MOVER.set(Some((store.clone(), calls)));
            collector.gc().unwrap();
            if MOVER.take().is_some() {
                return assert!(calls > 10);
            }
            assert_eq!(store.read(|tx| tx.to_json("/new/precious", "")).unwrap(), "1", "{calls}");
        }
    }
}

mod moving_link {
    use super::*;
    use std::cell::RefCell;

    const HOLDERS: usize = 6;

    thread_local!(static MOVER: RefCell<Option<(Store, Rng, usize)>> = const { RefCell::new(None) });

    /// Runs between the collector's calls, and does nothing where that holds a lock.
    fn move_the_link(_: bool) {
        MOVER.with_borrow_mut(|mover| {
            let Some((store, random, at)) = mover else { return };
            let to = random.usize(..HOLDERS);
            let [from_name, to_name] = [*at, to].map(|holder| format!("/{holder}"));
            let moved = store.write(|tx| {
                tx.link(&to_name, "/-", &from_name, "/0")?;
                tx.unset(&from_name, "/0")
            });
            match moved {
                Ok(()) => *at = to,
                Err(error) => assert_eq!(error.kind(), perdure::ErrorKind::Timeout, "{error}"),
            }
        });
    }

    #[test]
    fn a_value_whose_only_link_keeps_moving_survives_gc() {
        let machine = Machine::boot_untracked(&Image::empty(Medium::Memory, 0));
        let store = options().timeout(Duration::ZERO).open_on(Box::new(machine.spawn())).unwrap();
        let made = store.write(|tx| {
            tx.put("/owner", "", &[["precious"]])?;
            (0..HOLDERS).try_for_each(|holder| tx.put(&format!("/{holder}"), "", &[0; 0]))?;
            tx.link("/0", "/-", "/owner", "/0")?;
            tx.unset("/owner", "/0")
        });
        made.unwrap();
        // With no mappings kept, the collector makes calls for each object that it reads.
        let process = machine.with_scheduler(move_the_link).spawn();
        let collector = options().mappings(1).open_on(Box::new(process)).unwrap();
        MOVER.set(Some((store.clone(), Rng::with_seed(1), 0)));
        for _ in 0..150 {
            collector.gc().unwrap();
            let at = MOVER.with_borrow(|mover| mover.as_ref().unwrap().2);
            assert_eq!(
                store.read(|tx| tx.to_json(&format!("/{at}"), "")).unwrap(),
                r#"[["precious"]]"#
            );
        }
        MOVER.take();
    }
}
