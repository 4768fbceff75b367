//! The calls on the machine. Its devices are the root context's alone.

use crate::object::table;
use crate::task::{Running, process};
use crate::{Result, arch, machine, memory, space};
use perdure_abi::{Counts, Id, Identity, Refusal};

/// The line is slow, and the kernel cannot be interrupted.
const MAX_LINE_BYTES: u64 = 1024;

impl Running<'_> {
    pub(super) fn identity(&self) -> Identity {
        Identity {
            thread: self.thread.object.id,
            process: self.activity.domain.process.object.id,
            view: self.space().view.id,
            context: self.context().id,
            boot: machine::get().boot,
            cpu: arch::cpu() as u64,
            node: arch::node() as u64,
            cpus: machine::cpus() as u64,
            nodes: machine::nodes() as u64,
            clock_scale: arch::clock_scale(),
            epoch_ns: machine::get().epoch_ns,
        }
    }

    pub(super) fn counts(&self, node: u64) -> Result<Counts> {
        self.check_root()?;
        let node =
            Some(node as usize).filter(|it| *it < machine::nodes()).ok_or(Refusal::Invalid)?;
        // What a replica has yet to apply takes memory.
        (0..machine::nodes()).for_each(table::catch_up);
        (0..machine::nodes()).for_each(process::catch_up);
        let ((objects, of_objects), (of_space, remote_pages)) =
            (table::digest(node), self.space().digest(node));
        Ok(Counts {
            calls: self.activity.calls,
            faults: self.activity.faults,
            logged: self.space().logged() + table::logged() + process::logged(),
            shootdowns: space::shootdowns(),
            pages: memory::all_pages(),
            free_pages: memory::free_pages(),
            free_nvdimm_pages: memory::free_nvdimm_pages(),
            heap_bytes: memory::heap_bytes(),
            objects,
            digests: [of_space, process::digest(node), of_objects],
            remote_pages,
        })
    }

    fn check_root(&self) -> Result<()> {
        if self.context().id == Id::ROOT { Ok(()) } else { Err(Refusal::Denied) }
    }

    pub(super) fn send(&self, address: u64, length: u64) -> Result<u64> {
        self.check_root()?;
        Ok(arch::send(&self.get_bytes(address, length.min(MAX_LINE_BYTES))?) as u64)
    }

    pub(super) fn receive(&self, address: u64, room: u64) -> Result<u64> {
        self.check_root()?;
        let mut bytes = Self::buffer(room.min(MAX_LINE_BYTES))?;
        let count = arch::receive(&mut bytes);
        self.put_bytes(address, &bytes[..count]).map(|()| count as u64)
    }

    pub(super) fn power_off(&self) -> Result<()> {
        self.check_root()?;
        arch::stop(format_args!("a program turned it off"))
    }
}
