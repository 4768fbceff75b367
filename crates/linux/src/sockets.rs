//! UNIX sockets that never block, with paths of any length, and descriptors in their messages.

use crate::Unforked;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::{fs, mem::MaybeUninit, path::Path, time::Duration};

pub use rustix::net::SocketType;

const MOST_DESCRIPTORS: usize = 8;
const SPACE_BYTES: usize = rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS));
const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

fn new_socket(kind: SocketType) -> io::Result<Unforked> {
    Ok(Unforked::open(|| net::socket_with(AddressFamily::UNIX, kind, FLAGS, None))?)
}

/// An address has room for 107 bytes, so a longer path goes by way of its directory's descriptor.
fn at_address(
    path: &Path,
    act: impl FnOnce(&SocketAddrUnix) -> rustix::io::Result<()>,
) -> io::Result<()> {
    match (SocketAddrUnix::new(path), path.parent().zip(path.file_name())) {
        (Err(_), Some((parent, name))) => {
            let directory =
                rustix::fs::open(parent, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            let short = Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string());
            Ok(act(&SocketAddrUnix::new(short.join(name))?)?)
        }
        (address, _) => Ok(act(&address?)?),
    }
}

pub fn connect(path: &Path, kind: SocketType) -> io::Result<Unforked> {
    let socket = new_socket(kind)?;
    let descriptor = socket.get()?;
    at_address(path, |address| net::connect(descriptor, address)).map(|()| socket)
}

pub fn is_socket(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|status| status.file_type().is_socket())
}

/// Takes the place of a socket that nobody listens on. It appears ready, and open to all who can
/// reach its directory. `unique` keeps two callers apart until then.
pub fn listen(path: &Path, kind: SocketType, unique: u64) -> io::Result<Unforked> {
    let is_dead = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if path.symlink_metadata().is_ok()
        && !(is_socket(path) && connect(path, kind).is_err_and(is_dead))
    {
        return Err(if is_socket(path) { Errno::ADDRINUSE } else { Errno::EXIST }.into());
    }
    let (socket, new) = (new_socket(kind)?, path.with_file_name(format!(".{unique:016x}")));
    let descriptor = socket.get()?;
    at_address(&new, |address| net::bind(descriptor, address))?;
    let placed = fs::set_permissions(&new, fs::Permissions::from_mode(0o666))
        .and_then(|()| Ok(net::listen(descriptor, 4096)?))
        .and_then(|()| fs::rename(&new, path));
    placed.inspect_err(|_| drop(fs::remove_file(&new))).map(|()| socket)
}

pub fn accept(listener: &Unforked) -> io::Result<Unforked> {
    let listener = listener.get()?;
    Ok(Unforked::open(|| net::accept_with(listener, FLAGS))?)
}

/// Two ends that keep messages apart.
pub fn pair() -> io::Result<[Unforked; 2]> {
    let make = || net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None);
    let ((), ends) = Unforked::open_all(|| make().map(|(one, other)| ((), vec![one, other])))?;
    ends.try_into().map_err(|_| Errno::INVAL.into())
}

/// The user and the process that made the other end, as the kernel says. It goes by way of the C
/// library, since rustix has no room for the process ID 0 of a peer outside this PID namespace.
#[allow(unsafe_code)]
pub fn peer(socket: &Unforked) -> io::Result<(u32, u32)> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let (mut bytes, out) = (size_of_val(&peer) as libc::socklen_t, (&raw mut peer).cast());
    let socket = socket.get()?.as_raw_fd();
    // SAFETY: the option fills at most `bytes` of a `ucred`.
    match unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut bytes) }
    {
        0 => Ok((peer.uid, peer.pid as u32)),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Says how many bytes went. The descriptors go with the first.
pub fn send(
    socket: &Unforked,
    parts: &[IoSlice<'_>],
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); SPACE_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    assert!(descriptors.is_empty() || control.push(SendAncillaryMessage::ScmRights(descriptors)));
    let (socket, flags) = (socket.get()?, SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
    Ok(retry_on_intr(|| net::sendmsg(socket, parts, &mut control, flags))?)
}

/// Descriptors that come along are dropped by the kernel.
pub fn receive(socket: &Unforked, out: &mut [u8]) -> io::Result<usize> {
    let socket = socket.get()?;
    Ok(retry_on_intr(|| net::recv(socket, &mut *out, RecvFlags::DONTWAIT))?.0)
}

/// There are fewer descriptors than were sent if this process has no room for them.
pub fn receive_with_descriptors(
    socket: &Unforked,
    out: &mut [u8],
) -> io::Result<(usize, Vec<Unforked>)> {
    let (socket, flags) = (socket.get()?, RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC);
    Unforked::open_all(|| {
        let mut space = [MaybeUninit::uninit(); SPACE_BYTES];
        let (mut control, mut parts) =
            (RecvAncillaryBuffer::new(&mut space), [IoSliceMut::new(out)]);
        let received = retry_on_intr(|| net::recvmsg(socket, &mut parts, &mut control, flags))?;
        let mut descriptors = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(passed) = message {
                descriptors.extend(passed);
            }
        }
        Ok((received.bytes, descriptors))
    })
}

#[derive(Clone, Copy)]
pub enum Until {
    Readable,
    Writable,
}

/// Waits for any of the sockets, and says which are ready or have been hung up on.
pub fn wait(sockets: &[&Unforked], until: Until, limit: Duration) -> io::Result<Vec<bool>> {
    let events = if matches!(until, Until::Readable) { PollFlags::IN } else { PollFlags::OUT };
    let each = sockets.iter().map(|it| Ok(PollFd::from_borrowed_fd(it.get()?, events)));
    let mut polled = each.collect::<io::Result<Vec<_>>>()?;
    match poll(&mut polled, Timespec::try_from(limit).ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(polled.iter().map(|it| !it.revents().is_empty()).collect()),
        Err(error) => Err(error.into()),
    }
}

pub fn is_hung_up(socket: &Unforked) -> bool {
    let Ok(socket) = socket.get() else { return true };
    let mut polled = [PollFd::from_borrowed_fd(socket, PollFlags::empty())];
    poll(&mut polled, Some(&Timespec::default())).is_ok_and(|count| count != 0)
}

/// Lets only a dozen or two small messages wait unread.
pub fn keep_queue_short(socket: &Unforked) -> io::Result<()> {
    Ok(net::sockopt::set_socket_send_buffer_size(socket.get()?, 8 << 10)?)
}

pub fn stop_receiving(socket: &Unforked) -> io::Result<()> {
    Ok(net::shutdown(socket.get()?, net::Shutdown::Read)?)
}
