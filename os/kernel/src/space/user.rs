//! Reaching a program's memory. The kernel never uses a program's address: it looks the page up as
//! the processor would, and copies through the direct map, while no unmapping can come between.

use super::Space;
use super::mappings::Mapped;
use crate::memory::Account;
use crate::object::pieces;
use crate::{Result, arch, sync};
use alloc::sync::Arc;
use core::sync::atomic::Ordering::SeqCst;
use perdure_abi::{PAGE_BYTES, Reason, Refusal, Rights};

/// Another thread can take a page away as fast as it is mapped.
const MAX_TRIES: usize = 1000;

impl Space {
    fn with_page<T>(
        self: &Arc<Self>,
        at: u64,
        needed: Rights,
        account: &Arc<Account>,
        mut act: impl FnMut(&Mapped) -> T,
    ) -> Result<T> {
        for _ in 0..MAX_TRIES {
            let done = sync::replica(&self.mappings, arch::node())
                .read(|mappings| mappings.get(at).filter(|it| it.rights.has(needed)).map(&mut act));
            if let Some(done) = done {
                return Ok(done);
            }
            self.serve(at * PAGE_BYTES, needed, account).map_err(|reason| match reason {
                Reason::NoMemory => Refusal::NoMemory,
                Reason::NoSpace => Refusal::NoSpace,
                _ => Refusal::BadAddress,
            })?;
            super::answer_shootdown();
        }
        Err(Refusal::Busy)
    }

    pub fn read(
        self: &Arc<Self>,
        address: u64,
        out: &mut [u8],
        account: &Arc<Account>,
    ) -> Result<()> {
        pieces(address, out.len()).try_for_each(|(at, offset, part)| {
            let out = &mut out[part];
            self.with_page(at, Rights::READ, account, |it| it.page.local().read(offset, out))
        })
    }

    pub fn write(
        self: &Arc<Self>,
        address: u64,
        bytes: &[u8],
        account: &Arc<Account>,
    ) -> Result<()> {
        pieces(address, bytes.len()).try_for_each(|(at, offset, part)| {
            let bytes = &bytes[part];
            self.with_page(at, Rights::WRITE, account, |it| it.page.local().write(offset, bytes))
        })
    }

    /// A word's object and its offset there, which are the same in every space, and its value.
    pub fn word(
        self: &Arc<Self>,
        address: u64,
        account: &Arc<Account>,
    ) -> Result<((u64, u64), u32)> {
        if !address.is_multiple_of(4) {
            return Err(Refusal::Invalid);
        }
        self.with_page(address / PAGE_BYTES, Rights::READ, account, |it| {
            let (object, shift) = it.window;
            let offset = address.wrapping_add_signed(-shift * PAGE_BYTES as i64);
            ((object, offset), it.page.local().word((address % PAGE_BYTES) as usize).load(SeqCst))
        })
    }
}
