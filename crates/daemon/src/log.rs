//! The daemon's log, on standard error. No client can fill it, or stall the daemon by way of it.

use crate::lock;
use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};
use std::{collections::HashMap, fmt::Display, io, sync::Mutex, thread};

const LINES_PER_SECOND: u32 = 20;

pub(crate) struct Log {
    lines: SyncSender<String>,
    /// For each user: when its current second began, and how many refusals it has had since.
    rates: Mutex<HashMap<u32, (Instant, u32)>>,
}

pub(crate) fn write_now(line: impl Display) {
    let text = line.to_string().replace(char::is_control, " ");
    // With standard error closed there is nobody left to tell.
    let _ = io::stderr().write_all(format!("perdure: {text}\n").as_bytes());
}

impl Log {
    pub fn start() -> io::Result<Self> {
        let (lines, queue) = sync_channel(1024);
        thread::Builder::new()
            .name("perdure-log".into())
            .spawn(|| queue.into_iter().for_each(write_now))?;
        Ok(Self { lines, rates: Mutex::default() })
    }

    pub fn note(&self, line: impl Display) {
        let _ = self.lines.try_send(line.to_string());
    }

    pub fn refusal(&self, user: u32, process_id: u32, why: impl Display) {
        let mut rates = lock(&self.rates);
        let (since, count) = rates.entry(user).or_insert((Instant::now(), 0));
        if since.elapsed() > Duration::from_secs(1) {
            (*since, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(1);
        if *count <= LINES_PER_SECOND {
            self.note(format_args!("refused process {process_id} of user {user}: {why}"));
        } else if *count == LINES_PER_SECOND + 1 {
            self.note(format_args!("leaving out the other refusals of user {user} in this second"));
        }
    }
}
