//! Descriptors that travel over sockets, and sockets that have names.

use crate::descriptors::{self, sharing};
use crate::interpose::{Answer, HOST, Returned, require};
use crate::paths::{Path, refuse};
use crate::pointer::{Ptr, Text};
use libc::{cmsghdr, msghdr};
use std::ffi::c_int;

const HEADER_BYTES: usize = size_of::<cmsghdr>();
const MAX_PATH_BYTES: usize = 108;

fn for_each_passed(message: Ptr<msghdr>, act: impl Fn(c_int) -> Answer<()>) -> Answer<()> {
    let Some(message) = message.get() else { return Ok(()) };
    let mut rest = Ptr::new(message.msg_control.cast::<u8>()).slice(message.msg_controllen)?;
    while rest.len() >= HEADER_BYTES {
        let header = Ptr::new(rest.as_ptr().cast::<cmsghdr>()).read()?;
        let Some(data) = rest.get(HEADER_BYTES..header.cmsg_len) else { break };
        if (header.cmsg_level, header.cmsg_type) == (libc::SOL_SOCKET, libc::SCM_RIGHTS) {
            data.as_chunks().0.iter().try_for_each(|fd| act(c_int::from_ne_bytes(*fd)))?;
        }
        rest = rest.get(header.cmsg_len.next_multiple_of(8)..).unwrap_or_default();
    }
    Ok(())
}

fn refuse_address(address: Ptr, length: u32) -> Answer {
    require(length > 2 && address.cast().get() == Some(libc::AF_UNIX as u16), HOST)?;
    let given = address.add(2).slice((length as usize - 2).min(MAX_PATH_BYTES))?;
    require(given[0] != 0, HOST)?;
    let mut path = [0; MAX_PATH_BYTES + 1];
    path[..given.len()].copy_from_slice(given);
    refuse(libc::AT_FDCWD, &mut Path::new(Text::new(path.as_ptr().cast())), 0)
}

interpose! {
    fn sendmsg(socket: c_int, message: Ptr<msghdr>, flags: c_int) -> isize = [] {
        for_each_passed(message, |fd| match sharing::share(fd) {
            Err(HOST) => Ok(()),
            shared => shared.map(drop),
        })?;
        Err(HOST)
    };
    fn recvmsg(socket: c_int, message: Ptr<msghdr>, flags: c_int) -> isize = [] {
        let length = real!(recvmsg(socket, message, flags) -> isize).answer()?;
        for_each_passed(message, |fd| Ok(()).inspect(|()| descriptors::reconsider(fd)))?;
        Ok(length)
    };
    fn bind(socket: c_int, address: Ptr, length: u32) -> c_int = [] refuse_address(address, length);
}
