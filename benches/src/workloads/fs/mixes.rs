//! Filebench's four servers at the settings of the Simurgh paper, by `peers/file_mixes.c`.

use anyhow::Result;

use super::{Ground, KERNEL, site::Site};
use crate::workloads::PERDURE;
use crate::{harness::Goal, peer, suite::Suite};

/// Each with its loops in a round, which its threads divide evenly.
const MIXES: [(&str, u64); 4] =
    [("varmail", 16_000), ("webserver", 2000), ("webproxy", 10_000), ("fileserver", 2500)];
/// On disk, each loop of varmail waits for two syncs.
const SYNCED_LOOPS: u64 = 1600;
const TRIAL_LOOPS: u64 = 400;

pub fn run(suite: &mut Suite, ground: Ground) -> Result<()> {
    for (mix, loops) in MIXES {
        suite.race(&ground.name(mix), |race, scratch| {
            let (loops, size_divisor) = match ground {
                Ground { is_trial: true, .. } => (TRIAL_LOOPS, 128),
                Ground { is_disk: true, .. } if mix == "varmail" => (SYNCED_LOOPS, 1),
                _ => (loops, 1),
            };
            race.per_round(loops, "loop");
            race.rounds(ground.rounds(7));
            for site in Site::pair(scratch, ground)? {
                let mut program = site.c_program("file_mixes")?;
                program.arg(mix).args([loops, size_divisor].map(|number| number.to_string()));
                race.add(site.name, peer::start(&mut program)?);
                site.write_back()?;
            }
            if mix == "varmail" {
                ground.aim(race, Goal::times_as_fast(PERDURE, 1.7, KERNEL));
            }
            Ok(())
        })?;
    }
    Ok(())
}
