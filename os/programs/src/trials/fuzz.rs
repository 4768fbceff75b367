//! Random system calls, from confined processes on every processor at once.
//!
//! Arguments are drawn from what is likely to mean something: IDs that exist, addresses of
//! well-formed structures, edges of ranges. A caller soon wrecks itself, and another takes its place.

use crate::raw::OWN;
use crate::support::{assert_no_leak, data, map, text};
use alloc::{format, vec, vec::Vec};
use bytemuck::bytes_of;
use core::sync::atomic::Ordering::SeqCst;
use fastrand::Rng;
use perdure_runtime::kernel::abi::view::{self, Entry, SLOT_BYTES};
use perdure_runtime::kernel::abi::*;
use perdure_runtime::kernel::view::Window;
use perdure_runtime::kernel::{call, clock, process, thread};
use perdure_runtime::println;

/// The words of the board: how many calls were made, and for each number how many succeeded.
const MADE: usize = 0;
const SUCCEEDED: usize = 8;
const CALLS_PER_LIFE: usize = 1000;
const SCRATCH_PAGES: u64 = 40;

pub fn supervise(seed: u64, count: u64) {
    let board = alloc::sync::Arc::new(map(data(1)));
    let run = |count| {
        let goal = board.word(MADE).load(SeqCst) + count;
        let keeper = |_| {
            let board = board.clone();
            thread::request_core(move |cpu| {
                keep_calling(&board, seed << 32 | (cpu as u64) << 24 | count, goal)
            })
            .unwrap()
        };
        Vec::from_iter((0..call::identify().cpus).map(keeper))
            .into_iter()
            .map(|it| it.join().unwrap())
            .sum::<u64>()
    };
    let mut lives = run(count / 20);
    // This program's own heap and page tables may grow a little.
    assert_no_leak(32, || lives += run(count));
    let succeeded = |call: &Call| board.word(SUCCEEDED + *call as usize * 8).load(SeqCst);
    let never = Vec::from_iter(Call::ALL.iter().filter(|it| succeeded(it) == 0));
    let (made, good) =
        (board.word(MADE).load(SeqCst), Call::ALL.iter().map(succeeded).sum::<u64>());
    println!("{made} calls from {lives} processes, of which {good} succeeded");
    println!("none came back with success of: {never:?}");
}

/// Two processes at a time share a context, and so each other's objects. Gives how many there were.
fn keep_calling(board: &Window, seed: u64, goal: u64) -> u64 {
    let (mut random, mut lives) = (Rng::with_seed(seed), 0);
    while board.word(MADE).load(SeqCst) < goal {
        let wanted = Description {
            traits: Traits::PERSISTENT,
            tie: process::own(),
            ..Description::of(Kind::Context)
        };
        let context = call::create(wanted).unwrap();
        call::grant(board.object(), context, Rights::READ_WRITE).unwrap();
        let arguments = [0; 2].map(|_| {
            [
                "trials".into(),
                "call-at-random".into(),
                format!("{}", random.u64(..)),
                text(board.object()),
            ]
        });
        let callers = arguments.iter().map(|it| it.each_ref().map(|word| word.as_str()));
        // The first may wreck the second before that has started.
        let callers = Vec::from_iter(
            callers.filter_map(|it| crate::support::program().spawn(&it, Some(context)).ok()),
        );
        let deadline_ns = clock::now_ns() + 500_000_000;
        while !callers.iter().all(|it| process::has_ended(*it)) && clock::now_ns() < deadline_ns {
            clock::sleep_ns(5_000_000);
        }
        call::delete(context).unwrap();
        lives += callers.len() as u64;
    }
    lives
}

struct Caller {
    random: Rng,
    scratch: Window,
    /// What it has made, and then things that it would not like to lose or may not touch.
    made: Vec<(Id, u64)>,
    others: Vec<Id>,
    me: Identity,
}

extern "C" fn leave_at_once(_: u64, message: *const u8, length: u64) -> ! {
    // SAFETY: none, as for every call here.
    let _ = unsafe { call::raw(Call::Leave as u64, [message as u64, length, 0, 0, 0, 0]) };
    call::exit(0)
}

impl Caller {
    fn id(&mut self, kind: Kind) -> Id {
        let fitting =
            Vec::from_iter(self.made.iter().filter(|it| it.1 == kind as u64).map(|it| it.0));
        match self.random.u16(..500) {
            0 => self.random.choice(&self.others).copied(),
            1..10 => Some(Id { high: self.number(), low: self.number() }),
            10..50 => self.random.choice(&self.made).map(|it| it.0),
            _ => self.random.choice(fitting),
        }
        .unwrap_or(Id::NONE)
    }

    fn any_id(&mut self) -> Id {
        let kind = *self.random.choice(Kind::ALL).unwrap();
        self.id(kind)
    }

    fn number(&mut self) -> u64 {
        let edges =
            [view::END, 1 << 47, 1 << 63, 0, MAX_TRANSFER_BYTES as u64, 0xffff_8000_0000_0000];
        match self.random.u8(..12) {
            0 => self.random.u64(..),
            1 => self.random.choice(edges).unwrap().wrapping_add_signed(self.random.i64(-2..3)),
            2..5 => self.random.u64(..16) * PAGE_BYTES,
            5..8 => self.random.u64(..20_000),
            _ => self.random.u64(..4),
        }
    }

    fn address(&mut self) -> u64 {
        match self.random.u8(..12) {
            0 => self.number(),
            1..4 => OWN + self.random.u64(..4) * SLOT_BYTES + self.number() % (1 << 17) / 4 * 4,
            _ => {
                self.scratch.addresses().start
                    + self.random.u64(..(SCRATCH_PAGES + 1) * PAGE_BYTES / 4) * 4
            }
        }
    }

    /// The address of these bytes, now and then with a word spoilt, or some other address.
    fn pass(&mut self, bytes: &[u8]) -> u64 {
        let at = self.random.usize(..2 * PAGE_BYTES as usize);
        self.scratch.write(at, bytes);
        match self.random.u8(..16) {
            0 => return self.address(),
            1 | 2 => {
                let (spoilt, word) =
                    (at + self.random.usize(..=bytes.len() / 8) * 8, self.number());
                self.scratch.write(spoilt, &word.to_le_bytes());
            }
            _ => {}
        }
        self.scratch.addresses().start + at as u64
    }

    fn maybe(&mut self, id: Id) -> Id {
        if self.random.u8(..4) == 0 { id } else { Id::NONE }
    }

    fn description(&mut self) -> Description {
        let kind = self.random.choice([0, 0, 0, 0, 1, 2, 3, 4]).unwrap();
        let (owner, tie, traits) = (
            self.id(Kind::Context),
            self.any_id(),
            Traits(self.random.u64(..6) / 3 * self.random.u64(..4)),
        );
        let length = if kind == 0 { self.number() } else { 0 };
        Description {
            kind,
            traits,
            owner: self.maybe(owner),
            tie: self.maybe(tie),
            ..Description::data(length)
        }
    }

    fn arguments(&mut self, call: Call) -> [u64; 6] {
        let (entry, stack) = (
            leave_at_once as *const () as u64,
            self.scratch.addresses().start + SCRATCH_PAGES * PAGE_BYTES - 8,
        );
        let [first, second, third] = [0; 3].map(|_| self.number());
        let (id, rest) = match call {
            Call::Create => {
                let (wanted, source) = (self.description(), self.id(Kind::Data));
                let source = self.maybe(source);
                return [self.pass(bytes_of(&wanted)), source.high, source.low, 0, 0, 0];
            }
            Call::Delete | Call::Untie => (self.any_id(), vec![]),
            Call::Describe | Call::List | Call::Relabel => {
                (self.any_id(), vec![self.address(), first])
            }
            Call::Resize | Call::Fill | Call::Discard => (self.id(Kind::Data), vec![first, second]),
            Call::Read | Call::Write => (self.id(Kind::Data), vec![first, self.address(), second]),
            Call::Grant => {
                let context = self.id(Kind::Context);
                (
                    self.any_id(),
                    vec![
                        context.high,
                        context.low,
                        self.random.choice([first % 16, u64::MAX, second]).unwrap(),
                    ],
                )
            }
            Call::SetView => (if first == 0 { self.id(Kind::Data) } else { self.me.view }, vec![]),
            Call::Invalidate => (Id::NONE, vec![self.address(), first]),
            Call::Start => {
                let (process, context) = (self.id(Kind::Process), self.id(Kind::Context));
                let view = if first % 2 == 0 { self.me.view } else { self.id(Kind::Data) };
                let context = if second % 2 == 0 { self.me.context } else { context };
                let start =
                    Start { process, view, context, entry, stack, argument: 0, wants_core: third };
                (self.id(Kind::Thread), vec![self.pass(bytes_of(&start))])
            }
            Call::End => (
                Some(self.id(Kind::Process)).filter(|it| *it != Id::NONE).unwrap_or(Id::ROOT),
                vec![first],
            ),
            Call::Wait => {
                let watches = [0; 4].map(|_| Watch { address: self.address(), seen: first });
                return [
                    self.pass(bytes_of(&watches)),
                    second,
                    clock::now_ns() + third % 100_000,
                    0,
                    0,
                    0,
                ];
            }
            Call::SetHandler => {
                let handler = Handler {
                    entry: self.address(),
                    stack_bottom: first,
                    stack_top: self.address(),
                };
                return [self.pass(bytes_of(&handler)), 0, 0, 0, 0, 0];
            }
            Call::Resume => {
                let words = [0; 22].map(|_| self.address());
                return [self.pass(bytes_of(&words)), 0, 0, 0, 0, 0];
            }
            Call::Interrupt => (self.id(Kind::Thread), vec![]),
            Call::OpenGate => {
                let first_lane = self.scratch.addresses().start;
                let entrance = Entrance {
                    entry,
                    argument: 0,
                    first_lane,
                    lane_bytes: SCRATCH_PAGES * PAGE_BYTES,
                    lanes: first,
                };
                (self.id(Kind::Gate), vec![self.pass(bytes_of(&entrance))])
            }
            Call::Enter => {
                (self.id(Kind::Gate), vec![self.address(), first, self.address(), second])
            }
            _ => return [self.address(), first, second, third, 0, 0],
        };
        let words = [&[id.high, id.low], &rest[..]].concat();
        core::array::from_fn(|at| words.get(at).copied().unwrap_or(third))
    }
}

pub fn call_at_random(seed: u64, board: Id) {
    let (board, me, scratch) = (map(board), call::identify(), map(data(SCRATCH_PAGES)));
    let mut others = Vec::from_iter(
        call::list(Id::NONE, Id::numbered(u64::MAX)).unwrap().iter().map(|it| it.id),
    );
    others.retain(|it| *it != board.object());
    others.extend([Id::ROOT, Id::STORE, Id::COMMONS, Id::BUNDLE, Id::LINE, me.context]);
    let mut caller = Caller { random: Rng::with_seed(seed), scratch, made: Vec::new(), others, me };
    for _ in 0..CALLS_PER_LIFE {
        let number = match caller.random.u64(..Call::ALL.len() as u64 + 6) {
            number if number > Call::ALL.len() as u64 => Call::Create as u64,
            number => number,
        };
        let call = Call::from_number(number);
        if matches!(call, Some(Call::Exit | Call::Resume | Call::SetView))
            && caller.random.u8(..40) != 0
        {
            let (address, object) = (OWN + caller.random.u64(..4) * SLOT_BYTES, caller.any_id());
            let entry = Entry {
                offset: caller.number(),
                next: caller.number(),
                lingers: caller.number(),
                ..Entry::new(address, caller.number(), object, Rights(caller.random.u64(..8)))
            };
            crate::raw::set_own_entry(entry);
            continue;
        }
        let arguments = caller.arguments(call.unwrap_or(Call::Yield));
        board.word(MADE).fetch_add(1, SeqCst);
        // SAFETY: none. This process is there to be wrecked.
        if unsafe { call::raw(number, arguments) }.is_ok() {
            board.word(SUCCEEDED + number as usize * 8).fetch_add(1, SeqCst);
            let at = arguments[0].wrapping_sub(caller.scratch.addresses().start);
            if call == Some(Call::Create) && at < 2 * PAGE_BYTES {
                let mut made = Description::data(0);
                caller.scratch.read(at as usize, bytemuck::bytes_of_mut(&mut made));
                caller.made.push((made.id, made.kind));
                caller.made.drain(..caller.made.len().saturating_sub(24));
            }
        }
    }
}
