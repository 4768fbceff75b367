//! Registers to operate on, and a checker of linearizability.

use std::collections::HashSet;

pub const REGISTERS: usize = 2;
pub type State = [u64; REGISTERS];

#[derive(Clone, Copy, Debug)]
pub enum Call {
    /// Gives the old value.
    Swap(usize, u64),
    Get(usize),
    GetAll,
    /// Exchanges the registers, and gives them as they were.
    Rotate,
}

/// A call, what it gave, and the times before it began and after it ended.
#[derive(Debug)]
pub struct Event {
    pub call: Call,
    pub answer: State,
    pub span: (u64, u64),
}

fn model(state: &mut State, call: Call) -> State {
    match call {
        Call::Swap(register, value) => [std::mem::replace(&mut state[register], value), 0],
        Call::Get(register) => [state[register], 0],
        Call::GetAll => *state,
        Call::Rotate => std::mem::replace(state, [state[1], state[0]]),
    }
}

/// Whether the calls can be put in an order that keeps to real time and explains every answer.
pub fn is_linearizable(events: &[Event]) -> bool {
    assert!(events.len() < 64);
    let (mut pending, mut seen) =
        (vec![((1u64 << events.len()) - 1, [0; REGISTERS])], HashSet::new());
    while let Some((left, state)) = pending.pop() {
        let rest = || events.iter().enumerate().filter(|(at, _)| left >> at & 1 != 0);
        let Some(first_end) = rest().map(|(_, event)| event.span.1).min() else { return true };
        for (at, event) in rest().filter(|(_, event)| event.span.0 < first_end) {
            let mut next = (left ^ 1 << at, state);
            if model(&mut next.1, event.call) == event.answer && seen.insert(next) {
                pending.push(next);
            }
        }
    }
    false
}

#[test]
fn the_checker_tells_a_stale_read_from_an_overlapping_one() {
    let history = |read_span| {
        let swap = Event { call: Call::Swap(0, 1), answer: [0, 0], span: (1, 3) };
        [swap, Event { call: Call::Get(0), answer: [0, 0], span: read_span }]
    };
    assert!(is_linearizable(&history((2, 5))) && !is_linearizable(&history((4, 5))));
}
