//! What the firmware's tables say of processors, nodes and the NVDIMM.

use crate::arch::{self, MAX_CPUS, MAX_NODES};
use alloc::vec::Vec;
use core::ops::Range;

const HEADER_BYTES: usize = 36;
/// How the NFIT marks byte-addressable persistent memory: 66F0D379-B4F3-4074-AC43-0D3318B78CDB.
const PERSISTENT_MEMORY: u128 = 0xdb8c_b718_330d_43ac_4074_b4f3_66f0_d379;

#[derive(Default)]
pub struct Topology {
    /// The APIC ID and the node of each. The first is the one that boots.
    pub cpus: Vec<(u8, usize)>,
    pub nodes: usize,
    /// Addresses, and their node.
    pub memory: Vec<(Range<u64>, usize)>,
    pub nvdimm: Range<u64>,
    pub io_apic: u64,
    pub timer_port: u16,
}

fn number(bytes: &[u8], at: usize, size: usize) -> u64 {
    let field = bytes.get(at..at + size).unwrap_or_default();
    field.iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte))
}

fn range(bytes: &[u8], at: usize) -> Range<u64> {
    number(bytes, at, 8)..number(bytes, at, 8).saturating_add(number(bytes, at + 8, 8))
}

fn table(address: u64) -> &'static [u8] {
    arch::firmware(address, number(arch::firmware(address, HEADER_BYTES), 4, 4) as usize)
}

/// Each begins with its kind and its length, of `width` bytes each.
fn entries(table: &[u8], start: usize, width: usize) -> impl Iterator<Item = (u64, &[u8])> {
    let mut rest = table.get(start..).unwrap_or_default();
    core::iter::from_fn(move || {
        let entry = rest.split_off(..(number(rest, width, width) as usize).max(1))?;
        Some((number(entry, 0, width), entry))
    })
}

pub fn read(rsdp: u64) -> Topology {
    let root = table(number(arch::firmware(rsdp, 20), 16, 4));
    let find = |name: &[u8]| {
        let mut tables = root[HEADER_BYTES..].chunks_exact(4).map(|it| table(number(it, 0, 4)));
        tables.find(|table| table.starts_with(name)).unwrap_or_default()
    };
    let mut found =
        Topology { timer_port: number(find(b"FACP"), 76, 4) as u16, ..Topology::default() };
    for (kind, entry) in entries(find(b"APIC"), 44, 1) {
        match kind {
            0 if number(entry, 4, 4) & 1 != 0 => found.cpus.push((entry[3], 0)),
            1 if number(entry, 8, 4) == 0 => found.io_apic = number(entry, 4, 4),
            _ => {}
        }
    }
    found.cpus.truncate(MAX_CPUS);
    found.read_nodes(find(b"SRAT"));
    let is_persistent = |entry: &[u8]| entry.get(16..32) == Some(&PERSISTENT_MEMORY.to_le_bytes());
    let nvdimm = entries(find(b"NFIT"), 40, 2).find(|(kind, it)| *kind == 0 && is_persistent(it));
    found.nvdimm = nvdimm.map_or(0..0, |(_, entry)| range(entry, 32));
    assert!(!found.cpus.is_empty() && found.timer_port != 0, "ACPI lists no processor or timer");
    found
}

impl Topology {
    /// Only a domain with processors is a node. The memory of any other counts as the first's.
    fn read_nodes(&mut self, srat: &[u8]) {
        let mut domains = Vec::new();
        for (_, entry) in entries(srat, 48, 1).filter(|(kind, it)| *kind == 0 && it[4] & 1 != 0) {
            let domain = number(entry, 2, 1) | number(entry, 9, 3) << 8;
            let Some(cpu) = self.cpus.iter_mut().find(|cpu| cpu.0 == entry[3]) else { continue };
            if !domains.contains(&domain) && domains.len() < MAX_NODES {
                domains.push(domain);
            }
            cpu.1 = domains.iter().position(|it| *it == domain).unwrap_or(0);
        }
        self.nodes = domains.len().max(1);
        for (_, entry) in entries(srat, 48, 1).filter(|(kind, it)| *kind == 1 && it[28] & 1 != 0) {
            let node = domains.iter().position(|it| *it == number(entry, 2, 4));
            self.memory.push((range(entry, 8), node.unwrap_or(0)));
        }
        if self.memory.is_empty() {
            self.memory.push((0..u64::MAX, 0));
        }
    }
}
