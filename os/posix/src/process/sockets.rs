//! The system calls on sockets.

use super::Thread;
use super::gate::Argument::*;
use crate::errno::*;
use crate::wire::{ABSENT, Op};
use linux_raw_sys::net::{SO_RCVBUF, SO_REUSEADDR, SO_SNDBUF, SOL_SOCKET};
use syscalls::Sysno as Call;

const MAX_ADDRESS_BYTES: usize = 110;

impl Thread {
    pub(super) fn call_on_sockets(
        &mut self,
        call: Call,
        arguments @ [a, b, c, d, e, f]: [u64; 6],
    ) -> Option<Result<u64>> {
        let [first, second, third, fourth, ..] = arguments.map(Number);
        let address = In(b, c as u32 as usize);
        let is_socket =
            |thread: &Self| thread.ask(Op::SocketName, &[first, Output(MAX_ADDRESS_BYTES)]);
        Some(match call {
            Call::socket => self.ask(Op::Socket, &[first, second, third]),
            Call::socketpair => self.ask(Op::SocketPair, &[first, second, third, Out(d, 8)]),
            Call::bind => self.ask(Op::Bind, &[first, address]),
            Call::listen => self.ask(Op::Listen, &[first]),
            Call::connect => self.insist(Op::Connect, &[first, address]),
            Call::accept | Call::accept4 => {
                let flags = if call == Call::accept { Number(0) } else { fourth };
                self.insist(Op::Accept, &[first, flags])
                    .and_then(|new| self.socket_name(new, [b, c], true).map(|_| new))
            }
            Call::shutdown => self.ask(Op::Shutdown, &[first, second]),
            Call::getsockname | Call::getpeername => {
                self.socket_name(a, [b, c], call == Call::getpeername)
            }
            Call::getsockopt if b as u32 == SOL_SOCKET => self
                .ask(Op::SocketOption, &[first, third])
                .and_then(|value| self.put_sized(&(value as u32).to_le_bytes(), [d, e])),
            // Linux takes these as hints, or ignores them for a local socket.
            Call::setsockopt
                if b as u32 == SOL_SOCKET
                    && matches!(c as u32, SO_REUSEADDR | SO_SNDBUF | SO_RCVBUF) =>
            {
                is_socket(self).map(|_| 0)
            }
            Call::getsockopt | Call::setsockopt => is_socket(self).and(Err(ENOPROTOOPT)),
            Call::sendto if e != 0 => is_socket(self).and(Err(EOPNOTSUPP)),
            Call::sendto => is_socket(self)
                .and_then(|_| self.transfer(Op::Write, a, &[[b, c]], ABSENT, d as u32)),
            Call::recvfrom => (is_socket(self).and_then(|_| self.put_sized(&[], [e, f])))
                .and_then(|_| self.transfer(Op::Read, a, &[[b, c]], ABSENT, d as u32)),
            Call::sendmsg | Call::recvmsg => {
                is_socket(self).and_then(|_| self.message(call == Call::sendmsg, a, b, c as u32))
            }
            _ => return None,
        })
    }

    /// Into a buffer whose length lies at the second address, and is replaced there.
    fn put_sized(&self, bytes: &[u8], [address, length]: [u64; 2]) -> Result<u64> {
        if address == 0 {
            return Ok(0);
        }
        self.process
            .write(address, &bytes[..bytes.len().min(self.get::<u32>(length)? as usize)])?;
        self.put(length, &(bytes.len() as u32))
    }

    fn socket_name(&self, descriptor: u64, buffer: [u64; 2], is_peer: bool) -> Result<u64> {
        let arguments = [Number(descriptor), Output(MAX_ADDRESS_BYTES), Number(is_peer.into())];
        self.put_sized(&self.fetch(Op::SocketName, &arguments)?.1, buffer)
    }

    fn message(&mut self, is_sent: bool, descriptor: u64, header: u64, flags: u32) -> Result<u64> {
        let [name, _, vectors, count, control, control_bytes, _] = self.get::<[u64; 7]>(header)?;
        if is_sent && (name != 0 || control_bytes != 0) {
            return Err(EOPNOTSUPP);
        } else if !is_sent {
            self.put(header, &[name, 0, vectors, count, control, 0, 0])?;
        }
        let op = if is_sent { Op::Write } else { Op::Read };
        self.transfer(op, descriptor, &self.vectors(vectors, count)?, ABSENT, flags)
    }
}
