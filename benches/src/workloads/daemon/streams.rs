//! Logging to another process, one message at a time. The time runs until that process has read a
//! round's messages and has answered with the sum of their bytes, which is the result.

use std::io::Read;
use std::time::Duration;

use anyhow::Result;
use perdure::Medium;
use perdure::stream::{self, Reader, Writer};

use super::Scale;
use super::server::{self, Daemon, WRITING};
use crate::harness::{Goal, Round};
use crate::suite::Suite;

const STREAM: &str = "stream";
const PIPE: &str = "pipe";
const NAME: &str = "/messages";
const MESSAGE_BYTES: usize = 100;
/// Of the stream, of the pipe, and of each reader's buffer.
const CAPACITY: usize = 1 << 20;

pub fn run(suite: &mut Suite, scale: Scale) -> Result<()> {
    suite.race("daemon/stream", |race, scratch| {
        let count = scale.of(200_000);
        let round_bytes = (count * MESSAGE_BYTES as u64).to_string();
        race.per_round(count, "message");
        race.rounds(scale.rounds);

        let daemon = Daemon::start(&scratch.in_memory("stream")?, Medium::Memory)?;
        let store = server::connect(&daemon.socket, WRITING)?;
        store.write(|tx| stream::create(tx, NAME, CAPACITY))?;
        // In this order, since the reader ends when the writer has gone.
        let mut ends = (
            Writer::open(&store, NAME)?,
            super::start(&[&"stream", &daemon.socket, &round_bytes])?,
        );
        let round = move || {
            let (writer, reader) = &mut ends;
            Round::time(|| {
                log(count, |message| Ok(writer.send(message)?))?;
                Ok(reader.receive()?.result)
            })
        };
        race.add(STREAM, daemon.outlive(Box::new(round)));

        let mut reader = super::start(&[&"pipe", &round_bytes])?;
        race.add(PIPE, move || {
            Round::time(|| {
                log(count, |message| reader.send(message))?;
                Ok(reader.receive()?.result)
            })
        });
        race.goal(Goal::times_as_fast(STREAM, 5.0, PIPE));
        Ok(())
    })
}

fn log(count: u64, mut send: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut message = [b'.'; MESSAGE_BYTES];
    (0..count).try_for_each(|number| {
        message[..8].copy_from_slice(&number.to_le_bytes());
        send(&message)
    })
}

pub fn read_stream(socket: &str, round_bytes: usize) -> Result<()> {
    let mut reader = Reader::open(&server::connect(socket, WRITING)?, NAME)?;
    reader.set_timeout(Duration::MAX);
    sum_rounds(reader, round_bytes)
}

pub fn read_pipe(round_bytes: usize) -> Result<()> {
    rustix::pipe::fcntl_setpipe_size(std::io::stdin(), CAPACITY)?;
    sum_rounds(std::io::stdin().lock(), round_bytes)
}

fn sum_rounds(mut input: impl Read, round_bytes: usize) -> Result<()> {
    let mut buffer = vec![0; CAPACITY];
    println!("ready");
    loop {
        let (mut left, mut sum) = (round_bytes, 0);
        while left > 0 {
            let count = input.read(&mut buffer[..left.min(CAPACITY)])?;
            if count == 0 {
                return Ok(());
            }
            sum += u64::from(buffer[..count].iter().map(|&byte| u32::from(byte)).sum::<u32>());
            left -= count;
        }
        println!("0 {sum}");
    }
}
