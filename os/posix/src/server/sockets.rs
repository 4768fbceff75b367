//! Local sockets. A connection is two pipes.

use super::open::{Kind, Open};
use super::paths::Target;
use super::pipes::{Ends, Pipe, Waiters};
use super::{ROOT, Request};
use crate::board::Seat;
use crate::errno::*;
use crate::wire::Op;
use alloc::{collections::VecDeque, sync::Arc, vec::Vec};
use linux_raw_sys::general::*;
use linux_raw_sys::net::{
    AF_UNIX, SO_ERROR, SO_RCVBUF, SO_SNDBUF, SO_TYPE, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM,
};
use perdure_fs::Node;
use perdure_runtime::kernel::{Mutex, stream::CAPACITY};

const FAMILY: [u8; 2] = (AF_UNIX as u16).to_le_bytes();
const MAX_BACKLOG: usize = 128;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    File(Node),
    Abstract(Vec<u8>),
}

pub struct Socket {
    kind: u32,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    /// Its own and its peer's, as they were given.
    addresses: [Vec<u8>; 2],
    ends: Option<Ends>,
    /// If it listens.
    backlog: Option<VecDeque<Socket>>,
    waiters: Waiters,
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.waiters.ring();
    }
}

fn connection(kind: u32) -> Result<[Ends; 2]> {
    let (there, back) = (Pipe::new(kind != SOCK_STREAM)?, Pipe::new(kind != SOCK_STREAM)?);
    let ends = |from: &Arc<Pipe>, to: &Arc<Pipe>| Ends {
        reading: from.ends(O_RDONLY).reading,
        writing: to.ends(O_WRONLY).writing,
    };
    Ok([ends(&back, &there), ends(&there, &back)])
}

impl Socket {
    fn new(kind: u32, ends: Option<Ends>, addresses: [Vec<u8>; 2]) -> Self {
        Self {
            kind,
            inner: Mutex::new(Inner {
                addresses,
                ends,
                backlog: None,
                waiters: Waiters::default(),
            }),
        }
    }

    pub fn with_ends<T>(&self, act: impl FnOnce(&Ends) -> Result<T>) -> Result<T> {
        act(self.inner.lock().ends.as_ref().ok_or(ENOTCONN)?)
    }

    pub fn events(&self, seat: Seat) -> u32 {
        let mut inner = self.inner.lock();
        inner.waiters.add(seat);
        let Some(ends) = &inner.ends else {
            return inner
                .backlog
                .as_ref()
                .map_or(POLLOUT | POLLHUP, |it| u32::from(!it.is_empty()) * POLLIN);
        };
        let events = ends.events(seat);
        let (hears_no_more, says_no_more) = (
            ends.reading.is_none() || events & POLLHUP != 0,
            ends.writing.is_none() || events & POLLERR != 0,
        );
        let when = |is_so: bool, events: u32| u32::from(is_so) * events;
        events & (POLLIN | POLLOUT)
            | when(hears_no_more, POLLIN | POLLRDHUP)
            | when(says_no_more, POLLOUT)
            | when(hears_no_more && says_no_more, POLLHUP)
    }
}

impl Request<'_> {
    pub(super) fn make_sockets(
        &mut self,
        [family, kind, protocol]: [u32; 3],
        is_pair: bool,
    ) -> Result<u64> {
        let (kind, flags) = (kind & !(O_CLOEXEC | O_NONBLOCK), kind & (O_CLOEXEC | O_NONBLOCK));
        if family != AF_UNIX {
            return Err(EAFNOSUPPORT);
        } else if protocol != 0
            || !(matches!(kind, SOCK_STREAM | SOCK_SEQPACKET) || kind == SOCK_DGRAM && is_pair)
        {
            return Err(ESOCKTNOSUPPORT);
        }
        let server = self.server;
        let open = |ends| {
            Open::new(
                server,
                Kind::Socket(Socket::new(kind, ends, Default::default())),
                flags | O_RDWR,
            )
        };
        match is_pair {
            true => self.add_pair(3, connection(kind)?.map(Some).map(open), flags),
            false => self.me().files.add(open(None), 0, flags),
        }
    }

    fn socket_name(&mut self, makes: bool) -> Result<Name> {
        let path = self.inputs[1]
            .strip_prefix(&FAMILY)
            .filter(|it| (1..=108).contains(&it.len()))
            .ok_or(EINVAL)?;
        if path[0] == 0 {
            return Ok(Name::Abstract(path.into()));
        }
        let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
        let Target::Volume(found) = self.find(AT_FDCWD as u64, path, 0)? else {
            return Err(EACCES);
        };
        let (bits, volume) = (S_IFSOCK | 0o777 & !self.me().umask, &self.server.volume);
        let status = if makes {
            volume.make(ROOT, found.place(), bits, 0)
        } else {
            volume.status(ROOT, found.place())
        };
        status
            .map(|it| Name::File(it.node))
            .map_err(|errno| if errno == EEXIST { EADDRINUSE } else { errno })
    }

    pub(super) fn use_socket(&mut self, op: Op, open: &Arc<Open>) -> Result<u64> {
        let Kind::Socket(socket) = &open.kind else { return Err(ENOTSOCK) };
        let ([_, second, third, ..], seat) = (self.numbers, self.me().seat);
        self.state.named_sockets.retain(|_, it| it.strong_count() != 0);
        let mut inner = socket.inner.lock();
        match op {
            Op::Bind if !inner.addresses[0].is_empty() => return Err(EINVAL),
            Op::Bind => {
                let name = self.socket_name(true)?;
                if matches!(name, Name::Abstract(_)) && self.state.named_sockets.contains_key(&name)
                {
                    return Err(EADDRINUSE);
                }
                self.state.named_sockets.insert(name, Arc::downgrade(open));
                inner.addresses[0] = self.inputs[1].into();
            }
            Op::Listen if inner.addresses[0].is_empty() || inner.ends.is_some() => {
                return Err(EINVAL);
            }
            Op::Listen => _ = inner.backlog.get_or_insert_default(),
            Op::Accept => {
                self.me().files.lowest_free(0)?;
                let Some(new) = inner.backlog.as_mut().ok_or(EINVAL)?.pop_front() else {
                    inner.waiters.add(seat);
                    return open.or_again(0, Err(NOT_YET));
                };
                inner.waiters.ring();
                let flags = second as u32 & (O_CLOEXEC | O_NONBLOCK);
                let new = Open::new(self.server, Kind::Socket(new), flags | O_RDWR);
                return self.me().files.add(new, 0, flags);
            }
            Op::Connect if inner.ends.is_some() => return Err(EISCONN),
            Op::Connect => {
                let name = self.socket_name(false)?;
                let other = self.state.named_sockets.get(&name).and_then(|it| it.upgrade());
                let other = other.filter(|it| !Arc::ptr_eq(it, open)).ok_or(ECONNREFUSED)?;
                let Kind::Socket(listener) = &other.kind else { return Err(ECONNREFUSED) };
                let Inner { addresses, backlog, waiters, .. } = &mut *listener.inner.lock();
                let backlog = backlog.as_mut().ok_or(ECONNREFUSED)?;
                if listener.kind != socket.kind {
                    return Err(EPROTOTYPE);
                } else if backlog.len() == MAX_BACKLOG {
                    waiters.add(seat);
                    return open.or_again(0, Err(NOT_YET));
                }
                let [ours, theirs] = connection(socket.kind)?;
                backlog.push_back(Socket::new(
                    socket.kind,
                    Some(theirs),
                    [addresses[0].clone(), inner.addresses[0].clone()],
                ));
                (inner.ends, inner.addresses[1]) = (Some(ours), addresses[0].clone());
                waiters.ring();
            }
            Op::Shutdown => {
                let (how, ends) = (
                    Some(second as u32).filter(|it| *it <= 2).ok_or(EINVAL)?,
                    inner.ends.as_mut().ok_or(ENOTCONN)?,
                );
                ends.reading.take_if(|_| how != 1);
                ends.writing.take_if(|_| how != 0);
            }
            Op::SocketName if third == 1 && inner.ends.is_none() => return Err(ENOTCONN),
            Op::SocketName => {
                let address = &inner.addresses[usize::from(third == 1)];
                return self.give_bytes(1, if address.is_empty() { &FAMILY } else { address });
            }
            _ => {
                return match second as u32 {
                    SO_TYPE => Ok(socket.kind.into()),
                    SO_ERROR => Ok(0),
                    SO_SNDBUF | SO_RCVBUF => Ok(CAPACITY as u64),
                    _ => Err(ENOPROTOOPT),
                };
            }
        }
        Ok(0)
    }
}
