//! Stores to test on.

use perdure::{Medium, Options, Store};
use std::path::PathBuf;
use tempfile::TempDir;

pub const MEDIA: [Medium; 3] = [Medium::Memory, Medium::Pmem, Medium::Disk];

/// A place for a store, which is removed when this is dropped.
pub struct Scratch {
    directory: TempDir,
    pub medium: Medium,
}

impl Scratch {
    pub fn new(medium: Medium) -> Self {
        let parent = if medium == Medium::Disk { env!("CARGO_TARGET_TMPDIR") } else { "/dev/shm" };
        Self { directory: tempfile::tempdir_in(parent).unwrap(), medium }
    }

    pub fn path(&self) -> PathBuf {
        self.directory.path().join("store")
    }

    /// Opening with these fails if the directory is not on the medium asked for.
    pub fn options(&self) -> Options {
        Options::new().medium(self.medium)
    }

    pub fn open(&self) -> Store {
        self.options().open(self.path()).unwrap()
    }
}

/// `usual` iterations, and many more in a soak.
pub fn scaled(usual: usize) -> usize {
    usual * std::env::var("PERDURE_SOAK").map_or(1, |factor| factor.parse().unwrap())
}
