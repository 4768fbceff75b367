//! The first touch of an object. There are `FILES` small files on tmpfs, each holding its index
//! as a `u64`. A round maps each and reads that word; the result is their sum. Unmapping comes
//! after the timing.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::{self, File};
use std::path::Path;
use std::ptr;

use anyhow::Result;
use perdure::Store;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use super::PERDURE;
use super::foreign::{self, Hub};
use crate::harness::{Contestant, Round};
use crate::suite::Suite;

const FILES: u64 = 500;
const FILE_BYTES: usize = 4096;

pub fn run(suite: &mut Suite) -> Result<()> {
    suite.race("mapping/first-touch", |race, scratch| {
        race.per_round(FILES, "file");
        race.add("open, mmap and read", bare(&scratch.in_memory("bare")?)?);
        race.add(PERDURE, perdure(&scratch.in_memory("perdure")?)?);
        Ok(())
    })
}

/// Each round opens the store anew, so that nothing is mapped, and follows a pointer to each object.
fn perdure(dir: &Path) -> Result<Contestant> {
    let (pointers, dir) = (Hub::build(dir, FILES)?.pointers, dir.to_owned());
    Ok(Box::new(move || {
        Store::open(&dir)?.try_read(|tx| Round::time(|| Ok(foreign::sum(tx, pointers)?)))
    }))
}

fn bare(dir: &Path) -> Result<Contestant> {
    let mut paths = Vec::new();
    for index in 0..FILES {
        let path = dir.join(index.to_string());
        fs::write(&path, index.to_ne_bytes().repeat(FILE_BYTES / 8))?;
        paths.push(path);
    }
    Ok(Box::new(move || {
        let mut mappings = Vec::with_capacity(paths.len());
        Round::time(|| {
            let mut sum = 0;
            for path in &paths {
                let mapping = Mapping::open(path)?;
                sum += mapping.first_word();
                mappings.push(mapping);
            }
            Ok(sum)
        })
    }))
}

/// A read-only mapping of one of the files that `bare` wrote.
struct Mapping(*mut c_void);

impl Mapping {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let (anywhere, protection) = (ptr::null_mut(), ProtFlags::READ);
        // SAFETY: the kernel picks the address, so no memory in use is replaced.
        let address = unsafe { mmap(anywhere, FILE_BYTES, protection, MapFlags::SHARED, file, 0) };
        Ok(Self(address?))
    }

    fn first_word(&self) -> u64 {
        // SAFETY: the mapping is live and aligned to a page, and nothing changes its file.
        unsafe { self.0.cast::<u64>().read_volatile() }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `open` mapped exactly this range, and no reference into it exists.
        let _ = unsafe { munmap(self.0, FILE_BYTES) };
    }
}
