//! Single kinds of call, by `peers/file_calls.c`. A create includes its `close`. Reads and
//! overwrites are of random blocks, in a file that fits the processor's caches and in one that does
//! not. Each `fallocate` adds 4 MiB to a file, which is removed after the round. Nothing is synced.

use anyhow::Result;

use super::{Ground, KERNEL, site::Site};
use crate::harness::{Goal, Race, Round};
use crate::workloads::{PERDURE, cores};
use crate::{peer::Peer, suite::Suite};

const SMALL_BLOCKS: u64 = 256;
const LARGE_BLOCKS: u64 = 32_768;
const ROUNDS: usize = 11;

#[derive(Clone, Copy)]
pub struct Work {
    kind: &'static str,
    /// In a round, by all processes together.
    calls: u64,
    /// The files of a directory, or the blocks of a file.
    extent: u64,
}

const fn work(kind: &'static str, calls: u64, extent: u64) -> Work {
    Work { kind, calls, extent }
}

/// Each with how many times as fast as the kernel it should be.
pub const ON_NAMES: [(&str, Work, f64); 3] = [
    ("create", work("create", 20_000, 1), 4.0),
    ("rename", work("rename", 20_000, 1), 4.0),
    ("unlink", work("unlink", 20_000, 1), 4.0),
];
const ON_FILES: [(&str, Work, f64); 7] = [
    ("stat", work("stat", 100_000, 1), 3.0),
    ("read/1mib", work("read", 100_000, SMALL_BLOCKS), 1.3),
    ("read/128mib", work("read", 50_000, LARGE_BLOCKS), 1.3),
    ("overwrite/1mib", work("overwrite", 100_000, SMALL_BLOCKS), 1.3),
    ("overwrite/128mib", work("overwrite", 50_000, LARGE_BLOCKS), 1.3),
    // Each round's file stays, so the volume must take new space from beneath.
    ("append/growing", work("append-and-keep", 16_000, 1), 1.3),
    ("append/reusing", work("append-and-remove", 16_000, 1), 1.3),
];

const FALLOCATE: Work = work("fallocate", 32, 1);

/// The calls are those of two processes. A larger team makes as many for each member.
const TOGETHER: [(&str, Work, Option<f64>); 3] = [
    ("shared/directory", work("create", 40_000, 1), Some(1.6)),
    ("shared/read", work("read", 100_000, LARGE_BLOCKS), None),
    ("shared/overwrite", work("overwrite", 100_000, LARGE_BLOCKS), None),
];
const TEAMS: [[&str; 3]; 2] = [
    ["Perdure, one process", "Perdure, two processes", "Perdure, all processes"],
    ["kernel, one process", "kernel, two processes", "kernel, all processes"],
];

const LOOKUPS: [Work; 3] = [
    work("look-up-warm", 100_000, 1000),
    work("look-up-warm", 100_000, 1_000_000),
    work("look-up-any", 100_000, 1_000_000),
];
const LOOKERS: [[&str; 3]; 2] = [
    ["Perdure, a thousand", "Perdure, 1,000 of a million", "Perdure, any of a million"],
    ["kernel, a thousand", "kernel, 1,000 of a million", "kernel, any of a million"],
];

pub fn run_alone(suite: &mut Suite, ground: Ground, works: &[(&str, Work, f64)]) -> Result<()> {
    for &(name, work, factor) in works {
        suite.race(&ground.name(name), |race, scratch| {
            ground.aim(race, Goal::times_as_fast(PERDURE, factor, KERNEL));
            let sites = Site::pair(scratch, ground)?;
            sites.iter().try_for_each(|site| enter(race, ground, site.name, site, work, 1))
        })?;
    }
    Ok(())
}

pub fn run(suite: &mut Suite, ground: Ground) -> Result<()> {
    run_alone(suite, ground, &ON_NAMES)?;
    run_alone(suite, ground, &ON_FILES)?;
    suite.race(&ground.name("fallocate"), |race, scratch| {
        let sites = Site::pair(scratch, ground)?;
        sites.iter().try_for_each(|site| enter(race, ground, site.name, site, FALLOCATE, 1))
    })?;
    for (name, work, factor) in TOGETHER {
        for (workload, count) in cores::teams(&ground.name(name))? {
            suite.race(&workload, |race, scratch| {
                if let (2, Some(factor)) = (count, factor) {
                    ground.aim(race, Goal::times_as_fast(TEAMS[0][1], factor, TEAMS[0][0]));
                }
                let work = Work { calls: work.calls / 2 * count as u64, ..work };
                for (site, [one, two, all]) in Site::pair(scratch, ground)?.iter().zip(TEAMS) {
                    let team = if count == 2 { two } else { all };
                    enter(race, ground, one, site, work, 1)?;
                    enter(race, ground, team, site, work, count as u64)?;
                }
                Ok(())
            })?;
        }
    }
    suite.race(&ground.name("lookup"), |race, scratch| {
        ground.aim(race, Goal::at_most_times(LOOKERS[0][1], 2.0, LOOKERS[0][0]));
        for (site, names) in Site::pair(scratch, ground)?.iter().zip(LOOKERS) {
            for (name, work) in names.into_iter().zip(LOOKUPS) {
                enter(race, ground, name, site, work, 1)?;
            }
        }
        Ok(())
    })
}

fn enter(
    race: &mut Race,
    ground: Ground,
    name: &'static str,
    site: &Site,
    work: Work,
    processes: u64,
) -> Result<()> {
    let (calls, extent) = (ground.size(work.calls), ground.size(work.extent));
    race.per_round(calls, "call");
    race.rounds(ground.rounds(ROUNDS));
    let start = |member: u64| {
        let numbers = [calls / processes, extent, member].map(|number| number.to_string());
        Peer::start(site.c_program("file_calls")?.arg(work.kind).args(numbers))
    };
    let mut team = (1..=processes).map(start).collect::<Result<Vec<_>>>()?;
    race.add(name, move || {
        team.chunks_mut(1).try_for_each(|member| ask(member, b"b").map(drop))?;
        let mut round = ask(&mut team, b"w")?;
        round.result += ask(&mut team, b"a")?.result;
        Ok(round)
    });
    Ok(())
}

/// One process times itself. Several are timed from here, until the last has answered.
fn ask(team: &mut [Peer], request: &[u8]) -> Result<Round> {
    if let [alone] = team {
        return alone.send(request).and_then(|()| alone.receive());
    }
    Round::time(|| {
        team.iter_mut().try_for_each(|member| member.send(request))?;
        team.iter_mut().map(|member| Ok(member.receive()?.result)).sum()
    })
}
