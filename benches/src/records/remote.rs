//! An engine in a process of its own.
//!
//! A request is a letter, the number of steps, and the steps, all numbers as 32-bit words.
//! The answer is a [peer](crate::peer)'s. The steps have arrived before the timing starts.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, bail};

use super::{Action, Engine, Request, Step};
use crate::harness::Round;
use crate::peer::Peer;

const ACTIONS: [Action; 4] = [Action::Get, Action::Put, Action::Modify, Action::Range];

impl Engine for Peer {
    fn run(&mut self, request: Request) -> Result<Round> {
        self.send(&encode(request))?;
        self.receive()
    }
}

pub fn encode(request: Request) -> Vec<u8> {
    let (letter, steps) = match request {
        Request::Load => (b'l', &[][..]),
        Request::Scan => (b's', &[][..]),
        Request::Together(steps) => (b'r', steps),
        Request::Apart(steps) => (b't', steps),
    };
    let fields = steps.iter().flat_map(|it| [it.action as u32, it.number, it.length, it.version]);
    let words = [steps.len() as u32].into_iter().chain(fields);
    [letter].into_iter().chain(words.flat_map(u32::to_ne_bytes)).collect()
}

/// Makes this process a peer, until its input ends.
pub fn serve(engine: &mut dyn Engine) -> Result<()> {
    let (mut input, mut letter) = (io::stdin().lock(), [0]);
    writeln!(io::stdout(), "ready")?;
    while input.read(&mut letter)? != 0 {
        let steps = (0..read_word(&mut input)?).map(|_| read_step(&mut input));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let Round { elapsed, result } = engine.run(match letter[0] {
            b'l' => Request::Load,
            b's' => Request::Scan,
            b'r' => Request::Together(&steps),
            b't' => Request::Apart(&steps),
            other => bail!("no request has the letter {other}"),
        })?;
        writeln!(io::stdout(), "{} {result}", elapsed.as_nanos())?;
    }
    Ok(())
}

fn read_step(input: &mut impl Read) -> Result<Step> {
    Ok(Step {
        action: *ACTIONS.get(read_word(input)? as usize).context("no such action")?,
        number: read_word(input)?,
        length: read_word(input)?,
        version: read_word(input)?,
    })
}

fn read_word(input: &mut impl Read) -> Result<u32> {
    let mut bytes = [0; 4];
    input.read_exact(&mut bytes)?;
    Ok(u32::from_ne_bytes(bytes))
}
