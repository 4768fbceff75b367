//! Keeps files alive for a moment after the kernel has looked them up.
//!
//! One `open` or `stat` is several requests. If a rename replaced the file between two of them, the
//! call would fail, though the name was never missing. Holding a file for as long as the kernel
//! remembers it would instead keep the space of all that other processes remove.

use perdure_fs::{Handle, Node, Opened, Volume};
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_secs(1);
/// Past this many, the older half goes.
const CAPACITY: usize = 1024;

#[derive(Default)]
pub struct Pins(Mutex<HashMap<Node, (Handle, Instant)>>);

impl Pins {
    /// Takes the handle over.
    pub fn hold(&self, volume: &Volume, opened: &Opened) {
        let mut pins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((earlier, _)) = pins.insert(opened.status.node, (opened.handle, Instant::now()))
        {
            close(volume, earlier);
        }
        if pins.len() > CAPACITY {
            let mut times = Vec::from_iter(pins.values().map(|&(_, since)| since));
            let median = *times.select_nth_unstable(CAPACITY / 2).1;
            drop(pins);
            self.release_if(volume, |since| since <= median);
        }
    }

    pub fn release(&self, volume: &Volume, node: Node) {
        let pin = self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&node);
        pin.into_iter().for_each(|(handle, _)| close(volume, handle));
    }

    pub fn release_old(&self, volume: &Volume) {
        self.release_if(volume, |since| since.elapsed() >= LIFETIME);
    }

    pub fn release_all(&self, volume: &Volume) {
        self.release_if(volume, |_| true);
    }

    fn release_if(&self, volume: &Volume, is_due: impl Fn(Instant) -> bool) {
        let mut pins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pins.extract_if(|_, (_, since)| is_due(*since)).for_each(|(_, it)| close(volume, it.0));
    }
}

fn close(volume: &Volume, handle: Handle) {
    // The volume closes what is left once this process has ended.
    let _ = volume.close(handle);
}
