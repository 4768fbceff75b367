//! What mappings are lent: a file's blocks, an object of the store, or memory to share.

use super::open::{Device, Kind, Open};
use super::{Owned, Request};
use crate::errno::*;
use crate::wire::{ABSENT, Piece};
use alloc::{sync::Arc, vec, vec::Vec};
use linux_raw_sys::general::{O_RDONLY, S_IFREG};
use perdure_runtime::kernel::abi::{Description, Id, MAX_OBJECT_BYTES, Rights};
use perdure_runtime::kernel::call;

const MAX_LOANS: usize = 2000;
const MAX_PIECES: usize = 900;

/// It lasts while any process has it mapped, and keeps these meanwhile.
#[derive(Default)]
pub struct Loan {
    open: Option<Arc<Open>>,
    blocks: Option<Arc<Open>>,
    _memory: Option<Owned>,
}

impl Loan {
    pub fn sync(&self) -> Result<u64> {
        self.blocks.as_ref().map_or(Ok(0), |blocks| blocks.sync())
    }
}

impl Request<'_> {
    pub(super) fn lend(&mut self) -> Result<u64> {
        let [descriptor, offset, length, is_shared, is_written, _] = self.numbers;
        let open = (descriptor != ABSENT).then(|| self.file(descriptor)).transpose()?;
        let may_write = open.as_ref().is_none_or(|it| it.may(true));
        if open.as_ref().is_some_and(|it| !it.may(false))
            || (is_shared, is_written, may_write) == (1, 1, false)
        {
            return Err(EACCES);
        } else if self.me().loans.len() >= MAX_LOANS
            || offset.saturating_add(length) > MAX_OBJECT_BYTES
        {
            return Err(ENOMEM);
        }
        let mut loan = Loan { open, ..Loan::default() };
        let piece = |start, length, object, offset| Piece {
            start,
            length,
            object,
            offset,
            may_write: may_write.into(),
        };
        let pieces = match loan.open.as_ref().map(|it| &it.kind) {
            Some(Kind::File(_, _, S_IFREG) | Kind::Store(_) | Kind::Device(Device::Zero))
                if is_shared == 0 =>
            {
                Vec::new()
            }
            // It is longer than was asked for, which says that the mapping can grow.
            Some(Kind::Store(file)) => vec![piece(0, MAX_OBJECT_BYTES - offset, file.id, offset)],
            Some(&Kind::File(handle, node, S_IFREG)) => {
                let mapped = self.server.volume.map(handle, offset, length, true)?;
                loan.blocks = Some(Open::new(
                    self.server,
                    Kind::File(mapped.handle, node, S_IFREG),
                    O_RDONLY,
                ));
                let blocks = self.open_blocks_to_programs(may_write)?;
                let mut pieces = Vec::from_iter(mapped.runs.iter().map(|it| {
                    piece(it.file_offset - offset, it.length_bytes, blocks, it.data_offset)
                }));
                let end = pieces.last().map_or(0, |it| it.start + it.length);
                pieces.extend((end < length).then(|| piece(end, length - end, Id::NONE, 0)));
                pieces
            }
            None | Some(Kind::Device(Device::Zero)) => {
                let memory = call::create(Description {
                    owner: self.server.context,
                    ..Description::data(length)
                })
                .map_err(of_refusal)?;
                loan._memory = Some(Owned(memory));
                vec![piece(0, length, memory, 0)]
            }
            _ => return Err(ENODEV),
        };
        if pieces.len() > MAX_PIECES {
            return Err(ENOMEM);
        }
        self.give_bytes(5, bytemuck::cast_slice(&pieces))?;
        self.state.last_loan += 1;
        let number = self.state.last_loan;
        self.me().loans.insert(number, Arc::new(loan));
        Ok(number)
    }

    /// The blocks hold files' bytes and nothing else, and every program may change any file.
    fn open_blocks_to_programs(&mut self, to_write: bool) -> Result<Id> {
        let blocks = self.server.guarded()[2];
        self.state.has_lent_to_write |= to_write;
        let rights = if self.state.has_lent_to_write { Rights::READ_WRITE } else { Rights::READ };
        call::grant(blocks, self.server.context, rights).map(|()| blocks).map_err(of_refusal)
    }
}
