//! Work through a daemon, whose clients are held to a context.

mod gates;
mod requests;
mod server;
mod streams;
mod transactions;

use std::process::Command;

use anyhow::{Result, bail};

use crate::peer::Peer;
use crate::suite::Suite;

/// With this flag the benchmark program calls [`play`] and nothing else.
pub const PART_FLAG: &str = "--daemon-part";

#[derive(Clone, Copy)]
pub struct Scale {
    /// What every count is divided by.
    divisor: u64,
    rounds: usize,
}

impl Scale {
    pub const FULL: Self = Self { divisor: 1, rounds: 31 };
    pub const TRIAL: Self = Self { divisor: 50, rounds: 1 };

    fn of(self, count: u64) -> u64 {
        count / self.divisor
    }
}

pub fn run(suite: &mut Suite, scale: Scale) -> Result<()> {
    transactions::run(suite, scale)?;
    requests::run(suite, scale)?;
    gates::run(suite, scale)?;
    streams::run(suite, scale)
}

/// Is one of the other processes of a workload.
pub fn play(part: &[&str]) -> Result<()> {
    match *part {
        ["daemon", dir, medium] => server::serve(dir.as_ref(), medium),
        ["onlooker", store, ref context @ ..] => transactions::look_on(store, context.first()),
        ["gate", socket] => gates::serve_gate(socket),
        ["socket", socket] => gates::serve_socket(socket),
        ["stream", socket, bytes] => streams::read_stream(socket, bytes.parse()?),
        ["pipe", bytes] => streams::read_pipe(bytes.parse()?),
        _ => bail!("no part is called {part:?}"),
    }
}

fn start(part: &[&dyn AsRef<std::ffi::OsStr>]) -> Result<Peer> {
    let mut program = Command::new(std::env::current_exe()?);
    Peer::start(program.arg(PART_FLAG).args(part.iter().map(|word| word.as_ref())))
}

/// Says that this peer is ready, runs `on_request` for each line of input, and then ends it.
fn attend(mut on_request: impl FnMut()) -> ! {
    println!("ready");
    std::io::stdin().lines().map_while(Result::ok).for_each(|_| on_request());
    std::process::exit(0)
}
