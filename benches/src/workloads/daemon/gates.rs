//! Calls to another process, which answers each number with the next. A round counts up from zero
//! in that way, with no pause between calls, and its result is the last answer.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use anyhow::Result;
use perdure::Medium;
use perdure::gate::{Gate, Service};
use rustix::time::{ClockId, clock_gettime};

use super::Scale;
use super::server::{self, Daemon, READING, WRITING};
use crate::harness::{Goal, Round, Unit};
use crate::peer::Peer;
use crate::scratch::Scratch;
use crate::suite::Suite;

const GATE: &str = "gate";
const SOCKET: &str = "UNIX socket";
const NAME: &str = "/counter";
const ENTRY: &str = "next";

pub fn run(suite: &mut Suite, scale: Scale) -> Result<()> {
    suite.race("daemon/gate", |race, scratch| {
        let calls = scale.of(20_000);
        race.per_round(calls, "call");
        race.rounds(scale.rounds);
        let (mut gate, service, daemon) = start_gate(scratch)?;
        let round = move || {
            let _stays = &service;
            count(calls, |number| Ok(gate.call(ENTRY, &number, &[])?.bytes().try_into()?))
        };
        race.add(GATE, daemon.outlive(Box::new(round)));

        let path = scratch.in_memory("socket")?.join("socket");
        let service = super::start(&[&"socket", &path])?;
        let mut socket = UnixStream::connect(path)?;
        race.add(SOCKET, move || {
            let _stays = &service;
            count(calls, |mut number| {
                socket.write_all(&number)?;
                Ok(socket.read_exact(&mut number).map(|()| number)?)
            })
        });
        race.goal(Goal::times_as_fast(GATE, 10.0, SOCKET));
        Ok(())
    })?;
    // The processor time of a service whose caller stays connected after a call.
    suite.tally("daemon/gate-idle", Unit::NanosecondsPer("second"), |tally, scratch| {
        let (mut gate, mut service, daemon) = start_gate(scratch)?;
        gate.call(ENTRY, &[0; 8], &[])?;
        service.send(b"\n")?;
        let Round { elapsed, result: used_ns } = service.receive()?;
        tally.add(GATE, used_ns as f64 / elapsed.as_secs_f64());
        tally.goal(Goal::under(GATE, 1e6));
        drop((gate, service, daemon));
        Ok(())
    })
}

fn start_gate(scratch: &Scratch) -> Result<(Gate, Peer, Daemon)> {
    let daemon = Daemon::start(&scratch.in_memory("gate")?, Medium::Memory)?;
    let service = super::start(&[&"gate", &daemon.socket])?;
    Ok((Gate::open(&server::connect(&daemon.socket, READING)?, NAME)?, service, daemon))
}

fn count(calls: u64, mut call: impl FnMut([u8; 8]) -> Result<[u8; 8]>) -> Result<Round> {
    Round::time(|| (0..calls).try_fold([0; 8], |number, _| call(number)).map(u64::from_le_bytes))
}

fn next(number: [u8; 8]) -> [u8; 8] {
    (u64::from_le_bytes(number) + 1).to_le_bytes()
}

pub fn serve_gate(socket: &str) -> Result<()> {
    let mut service = Service::open(&server::connect(socket, WRITING)?, NAME, &[ENTRY])?;
    std::thread::spawn(|| super::attend(report_a_second));
    while let Some(call) = service.next(Duration::MAX)? {
        let answer = next(call.bytes().try_into()?);
        call.reply(&answer, &[])?;
    }
    Ok(())
}

/// Prints how long it watched, and the processor time that all of this process used meanwhile.
fn report_a_second() {
    let used_ns = || {
        let time = clock_gettime(ClockId::ProcessCPUTime);
        time.tv_sec * 1_000_000_000 + time.tv_nsec
    };
    let (start, before_ns) = (Instant::now(), used_ns());
    std::thread::sleep(Duration::from_secs(1));
    println!("{} {}", start.elapsed().as_nanos(), used_ns() - before_ns);
}

pub fn serve_socket(path: &str) -> Result<()> {
    let listener = UnixListener::bind(path)?;
    std::thread::spawn(|| super::attend(|| {}));
    let (mut socket, mut number) = (listener.accept()?.0, [0; 8]);
    while socket.read_exact(&mut number).is_ok() {
        socket.write_all(&next(number))?;
    }
    Ok(())
}
