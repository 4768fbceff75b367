//! `tar` unpacking a source tree and packing it, and `git add` and `commit` of it. The tree is Debian's
//! Linux 6.1 less `drivers`. It is unpacked from the page cache, outside the volume, and packed into a
//! file beside it. A time includes starting `perdure fs run`. That syncs as it ends, so on disk both
//! contestants' times include a sync.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::site::Site;
use super::{Ground, KERNEL};
use crate::harness::{Goal, Round};
use crate::scratch::{Scratch, bench_dir};
use crate::workloads::PERDURE;
use crate::{inputs::fingerprint, peer::output, suite::Suite};

const SOURCE: &str = "/usr/src/linux-source-6.1.tar.xz";
/// The other volume unpacks into the space that its last round left.
const GROWING: &str = "Perdure, a new volume";
const UNPACK: &str = r#"exec tar -xf "$1""#;
const EMPTY: &str = "find . -mindepth 1 -delete";

pub fn run(suite: &mut Suite, ground: Ground) -> Result<()> {
    suite.race(&ground.name("tar"), |race, scratch| {
        let archive = archive(scratch, ground)?;
        race.per_round(1, "tree");
        race.rounds(ground.rounds(5));
        for name in [PERDURE, GROWING, KERNEL] {
            let (site, archive) = (Site::new(scratch, ground, name)?, archive.clone());
            race.add(name, move || unpack(&site, ground, &archive));
        }
        for ours in [PERDURE, GROWING] {
            ground.aim(race, Goal::times_as_fast(ours, 1.5, KERNEL));
        }
        Ok(())
    })?;
    suite.race(&ground.name("tar-pack"), |race, scratch| {
        let archive = archive(scratch, ground)?;
        race.per_round(1, "tree");
        race.rounds(ground.rounds(3));
        for site in Site::pair(scratch, ground)? {
            output(site.shell(UNPACK)?.arg(&archive))?;
            race.add(site.name, move || pack(&site, ground));
        }
        Ok(())
    })?;
    suite.race(&ground.name("git"), |race, scratch| {
        let archive = archive(scratch, ground)?;
        race.per_round(1, "tree");
        race.rounds(ground.rounds(2));
        ground.aim(race, Goal::times_as_fast(PERDURE, 1.0, KERNEL));
        for site in Site::pair(scratch, ground)? {
            output(site.shell(UNPACK)?.arg(&archive))?;
            // A round takes long, so the warm-up has only part of the tree.
            let mut part = "':(glob)**/fs/*'";
            race.add(site.name, move || commit(&site, ground, std::mem::replace(&mut part, ".")));
        }
        Ok(())
    })
}

/// The result stands for every file's path, kind, mode and size.
fn unpack(site: &Site, ground: Ground, archive: &Path) -> Result<Round> {
    let timed = time(site, ground, site.shell(UNPACK)?.arg(archive))?;
    let listing = output(&mut site.shell(r"find . ! -type d -printf '%p %y %m %s\n'")?)?;
    if site.name == GROWING {
        site.start_afresh()?;
    } else {
        output(&mut site.shell(EMPTY)?)?;
    }
    Ok(Round { result: listing.lines().map(fingerprint).fold(0, u64::wrapping_add), ..timed })
}

/// The result stands for the archive's size and the paths in it, in any order.
fn pack(site: &Site, ground: Ground) -> Result<Round> {
    let timed = time(site, ground, &mut site.shell("exec tar -cf .packed *")?)?;
    let listing = output(&mut site.shell("tar -tf .packed; stat -c %s .packed; rm .packed")?)?;
    Ok(Round { result: listing.lines().map(fingerprint).fold(0, u64::wrapping_add), ..timed })
}

/// The result stands for the hash of the committed tree.
fn commit(site: &Site, ground: Ground, part: &str) -> Result<Round> {
    let git = |script: &str| {
        let mut shell = site.shell(script)?;
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        anyhow::Ok(shell)
    };
    output(&mut git("rm -rf .git; git init -q")?)?;
    let settings = "-c gc.auto=0 -c user.name=bench -c user.email=bench@example.org";
    let script = format!("git add --force {part}; git {settings} commit -qm all");
    let timed = time(site, ground, &mut git(&script)?)?;
    Ok(Round { result: fingerprint(&output(&mut git("git rev-parse HEAD^{tree}")?)?), ..timed })
}

fn time(site: &Site, ground: Ground, command: &mut Command) -> Result<Round> {
    let write_back = || if ground.is_disk { site.write_back() } else { Ok(()) };
    write_back()?;
    Round::time(|| output(command).and_then(|_| write_back()).map(|()| 0))
}

/// An uncompressed archive, made once. A trial has this folder's sources instead.
fn archive(scratch: &Scratch, ground: Ground) -> Result<PathBuf> {
    let room = scratch.in_memory("source")?;
    let shell = |script: &str, from: &str, to: &Path| {
        output(Command::new("sh").args(["-ec", script, from]).arg(to).current_dir(&room))
    };
    if ground.is_trial {
        let archive = room.join("tree.tar");
        shell(r#"tar -cf "$1" -C "$0" peers src"#, env!("CARGO_MANIFEST_DIR"), &archive)?;
        return Ok(archive);
    }
    let archive = bench_dir()?.join("linux-without-drivers.tar");
    if !archive.exists() {
        ensure!(Path::new(SOURCE).exists(), "{SOURCE} is missing: install linux-source-6.1");
        eprintln!("generating {}", archive.display());
        let script = r#"tar -xf "$0" --anchored --exclude=linux-source-6.1/drivers
            tar -cf "$1.partial" --sort=name *; sync "$1.partial"; mv "$1.partial" "$1"; rm -r *"#;
        shell(script, SOURCE, &archive)?;
    }
    Ok(archive)
}
