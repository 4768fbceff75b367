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

struct Pin {
    handle: Handle,
    since: Instant,
    /// Those that the kernel has not forgotten yet.
    lookups: u64,
}

#[derive(Default)]
pub struct Pins(Mutex<HashMap<Node, Pin>>);

impl Pins {
    /// Takes the handle over.
    pub fn hold(&self, volume: &Volume, opened: &Opened) {
        let mut pins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let lookups = pins.get(&opened.status.node).map_or(0, |pin| pin.lookups) + 1;
        let pin = Pin { handle: opened.handle, since: Instant::now(), lookups };
        if let Some(earlier) = pins.insert(opened.status.node, pin) {
            close(volume, earlier.handle);
        }
        if pins.len() > CAPACITY {
            let mut times = Vec::from_iter(pins.values().map(|pin| pin.since));
            let median = *times.select_nth_unstable(CAPACITY / 2).1;
            drop(pins);
            self.release_if(volume, |since| since <= median);
        }
    }

    /// A lookup may be forgotten after a later one, whose call still needs the file.
    pub fn forget(&self, volume: &Volume, node: Node, lookups: u64, is_nameless: bool) {
        let mut pins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(pin) = pins.get_mut(&node) else { return };
        pin.lookups = pin.lookups.saturating_sub(lookups);
        if is_nameless && pin.lookups == 0 {
            close(volume, pin.handle);
            pins.remove(&node);
        }
    }

    pub fn release_old(&self, volume: &Volume) {
        self.release_if(volume, |since| since.elapsed() >= LIFETIME);
    }

    pub fn release_all(&self, volume: &Volume) {
        self.release_if(volume, |_| true);
    }

    fn release_if(&self, volume: &Volume, is_due: impl Fn(Instant) -> bool) {
        let mut pins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pins.extract_if(|_, pin| is_due(pin.since)).for_each(|(_, pin)| close(volume, pin.handle));
    }
}

fn close(volume: &Volume, handle: Handle) {
    // The volume closes what is left once this process has ended.
    let _ = volume.close(handle);
}
