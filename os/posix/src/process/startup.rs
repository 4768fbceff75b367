//! A process's start: as a copy of its parent, or with a program's first stack.

use super::forks::{Inheritance, InheritedRegion};
use super::machine::Fpu;
use super::memory::{HIGH, LOW, Loan, Memory, Region, STACK_BYTES, Shape};
use super::signals::{Actions, IGNORE, die};
use super::{Process, Thread, gate};
use crate::board::{BOARD_BYTES, Seat, bit};
use crate::errno::{Result, of_refusal};
use crate::wire::{self, CHUNK_BYTES, Image, Kept, Op, Reader, Welcome};
use alloc::{boxed::Box, collections::BTreeMap, sync::Arc, vec::Vec};
use bytemuck::Zeroable;
use linux_raw_sys::general::{PROT_READ, PROT_WRITE, SIGKILL};
use perdure_runtime::kernel::abi::{Description, Id, PAGE_BYTES, Registers, Rights};
use perdure_runtime::kernel::view::Window;
use perdure_runtime::kernel::{Mutex, call, cpu, process};

/// The keys of the auxiliary vector.
const HEADERS: u64 = 3;
const HEADER_BYTES: u64 = 4;
const HEADER_COUNT: u64 = 5;
const PAGE_SIZE: u64 = 6;
const ENTRY: u64 = 9;
/// The four IDs of the user, and whether the program has changed those.
const ZEROS: [u64; 5] = [11, 12, 13, 14, 23];
const TICKS: u64 = 17;
const RANDOM: u64 = 25;
const FILE_NAME: u64 = 31;

/// It is given the number of the server's gate.
pub fn run(gate: u64) -> ! {
    match prepare(Id::numbered(gate)) {
        Ok((thread, fpu)) => thread.process.stack_for(thread.peer.id).enter(thread, fpu),
        Err(_) => die(SIGKILL),
    }
}

fn prepare(gate: Id) -> Result<(Thread, Fpu)> {
    let (id, mut bytes) = (call::identify().thread, Vec::new());
    let mut length = u64::MAX;
    while (bytes.len() as u64) < length {
        let room_bytes = if bytes.is_empty() { 8 << 10 } else { CHUNK_BYTES };
        let numbers = [bytes.len() as u64, room_bytes as u64, id.low, 0, 0, 0];
        let (total, reply) = gate::ask(gate, Op::Hello, numbers, [&[]; 6], room_bytes)?;
        let mut reply = Reader(&reply[8..]);
        bytes.extend_from_slice((reply.list(), reply.list()).1);
        length = total;
    }
    let mut rest = Reader(&bytes);
    let welcome: Welcome = rest.take();
    let board = Box::leak(Box::new(
        Window::new(welcome.board, BOARD_BYTES, Rights::READ_WRITE).map_err(of_refusal)?,
    ));
    let process = Box::leak(Box::new(Process {
        gate,
        pid: welcome.pid as u32,
        seat: Seat::new(board, welcome.seat as usize),
        traces: welcome.traces == 1,
        memory: Mutex::new(Memory::new(welcome.memory, 0..0)),
        actions: Mutex::new(Actions::zeroed()),
        threads: Mutex::default(),
        stacks: Mutex::default(),
        name: Mutex::default(),
    }));
    let mut thread = Thread::new(process, process.pid, id, Registers::default(), 0);
    let [image, segments, added, file, inheritance] = [(); 5].map(|()| rest.list());
    let fpu = match wire::items(image).next() {
        Some(image) => {
            thread.load(image, segments, added, file, Reader(inheritance)).map(|()| Fpu::INITIAL)?
        }
        None => thread.inherit(Reader(inheritance))?,
    };
    thread.announce_interest_in_children();
    Ok((thread, fpu))
}

impl Memory {
    fn lay_out(&mut self, regions: impl Iterator<Item = Region>) {
        let mut slots = Vec::new();
        for region in regions {
            self.take(region.range.clone());
            slots.extend(
                (region.shape.protection != 0)
                    .then(|| (region.range.start >> 30, (region.range.end - 1) >> 30)),
            );
            self.add(region);
        }
        slots.dedup();
        slots.into_iter().for_each(|(first, last)| self.publish(first << 30..(last << 30) + 1));
    }
}

impl Thread {
    fn inherit(&mut self, mut from: Reader<'_>) -> Result<Fpu> {
        let (inherited, fpu): (Inheritance, Fpu) = (from.take(), from.take());
        (self.registers, self.mask, self.other_stack) =
            (inherited.registers, inherited.mask, inherited.other_stack);
        (*self.process.actions.lock(), *self.process.name.lock()) =
            (inherited.actions, inherited.name);
        let (mut loans, gate) = (BTreeMap::new(), self.process.gate);
        let region = |InheritedRegion { range: [start, end], shape, loan: number }| {
            let loan = (number != 0).then(|| {
                loans.entry(number).or_insert_with(|| Arc::new(Loan { gate, number })).clone()
            });
            Region { range: start..end, shape, loan }
        };
        let mut memory = self.process.memory.lock();
        memory.heap = inherited.heap[0]..inherited.heap[1];
        memory.lay_out(wire::items(from.list()).map(region));
        drop(memory);
        self.tid_address = inherited.tid_addresses[1];
        self.put_any(inherited.tid_addresses[0], &self.tid).map(|_| fpu)
    }

    fn load(
        &mut self,
        image: Image,
        segments: &[u8],
        added: &[u8],
        file: &[u8],
        mut from: Reader<'_>,
    ) -> Result<()> {
        let Kept { ignored, mask } = from.take();
        for signal in (1..=64).filter(|signal| ignored & bit(*signal) != 0) {
            self.process.actions.lock()[signal as usize].handler = IGNORE;
        }
        self.process.rename(file.rsplit(|byte| *byte == b'/').next().unwrap_or_default());
        let segments = Vec::from_iter(wire::items::<[u64; 3]>(segments));
        let end = segments
            .iter()
            .map(|it| it[1])
            .filter(|end| *end < LOW.end)
            .max()
            .unwrap_or(LOW.end / 4);
        let stack = [HIGH.end - STACK_BYTES, HIGH.end, (PROT_READ | PROT_WRITE).into()];
        let region = |[start, end, rights]: [u64; 3]| Region {
            range: start..end,
            shape: Shape::private(rights as u32),
            loan: None,
        };
        let wanted = Description { tie: process::own(), ..Description::data(0) };
        let mut memory = self.process.memory.lock();
        *memory = Memory::new(call::copy(image.object, wanted).map_err(of_refusal)?, end..end);
        memory.lay_out(segments.into_iter().chain([stack]).map(region));
        drop(memory);

        // An interpreter's words take the place of the first argument.
        let (given, environment) = (from.list(), from.list());
        let skipped = given
            .iter()
            .position(|byte| *byte == 0)
            .filter(|_| !added.is_empty())
            .map_or(0, |at| at + 1);
        let arguments = [added, &given[skipped..]].concat();
        let rsp = self.fill_stack(image, [&arguments, environment], file)?;
        (self.mask, self.registers) =
            (mask, Registers { rip: image.entry, rsp, ..Registers::default() });
        Ok(())
    }

    fn fill_stack(&self, image: Image, lists: [&[u8]; 2], file: &[u8]) -> Result<u64> {
        let random = [cpu::random(), cpu::random()];
        let strings = [lists[0], lists[1], file, &[0], bytemuck::bytes_of(&random)].concat();
        let start = HIGH.end - 8 - strings.len() as u64;
        let (mut words, mut at) =
            (Vec::from([lists[0].iter().filter(|byte| **byte == 0).count() as u64]), start);
        for list in lists {
            for text in list.split_inclusive(|byte| *byte == 0) {
                words.push(at);
                at += text.len() as u64;
            }
            words.push(0);
        }
        words.extend([HEADERS, image.headers, HEADER_BYTES, 56, HEADER_COUNT, image.header_count]);
        words.extend([PAGE_SIZE, PAGE_BYTES, ENTRY, image.entry, TICKS, 100]);
        words.extend([FILE_NAME, at, RANDOM, at + file.len() as u64 + 1]);
        words.extend(ZEROS.into_iter().chain([0]).flat_map(|key| [key, 0]));
        let rsp = (start - 8 * words.len() as u64) & !15;
        self.process.write(start, &strings)?;
        self.process.write(rsp, bytemuck::cast_slice(&words)).map(|()| rsp)
    }
}
