//! What the tests run on the kernel. Each trial panics if something is amiss, and prints its figures.

#![no_std]
#![no_main]
#![deny(unsafe_code)]

extern crate alloc;

mod bank;
mod counts;
mod exhaustion;
#[allow(unsafe_code)]
mod fuzz;
mod memory;
mod objects;
mod protection;
#[allow(unsafe_code)]
mod raw;
mod replicas;
mod support;
mod threads;

use perdure::{Error, Result};
use support::{id, number};

fn run(arguments: &[&str]) -> Result<()> {
    match *arguments {
        ["nothing"] => {}
        ["spin"] => threads::spin(),
        ["objects"] => objects::try_all(),
        ["objects-before-reboot"] => objects::leave_behind(),
        ["objects-after-reboot"] => objects::find_again(),
        ["threads"] => threads::try_all(),
        ["faults"] => protection::faults(),
        ["gates"] => protection::gates(),
        ["revocation"] => protection::revocation(),
        ["unmap", rounds] => replicas::unmap(number(rounds)),
        ["stress", rounds] => replicas::stress(number(rounds)),
        ["counts"] => counts::report()?,
        ["spawns", count] => memory::spawns(number(count)),
        ["exhaustion", turnovers] => exhaustion::try_all(number(turnovers)),
        ["delete", name] => perdure_runtime::store()?.write(|tx| {
            let object = tx.lookup(name)?;
            tx.remove(name).and_then(|()| tx.delete_object(object))
        })?,
        ["fill-up"] => memory::fill_up()?,
        ["fuzz", seed, count] => fuzz::supervise(number(seed), number(count)),
        ["bank", "open"] => bank::open()?,
        ["bank", "work"] => bank::work()?,
        ["bank", "audit"] => bank::audit()?,
        // The rest are the trials' own children.
        ["misbehave", how, object, at] => protection::misbehave(how, id(object), number(at)),
        ["snoop", object, board] => protection::snoop(id(object), id(board)),
        ["serve", board] => protection::serve(id(board)),
        ["hog", what] => exhaustion::hog(what),
        ["hog-in-rounds", board, gate] => exhaustion::hog_in_rounds(id(board), id(gate)),
        ["call-at-random", seed, board] => fuzz::call_at_random(number(seed), id(board)),
        _ => return Err(Error::other("no such trial")),
    }
    Ok(())
}

perdure_runtime::main!(run);
