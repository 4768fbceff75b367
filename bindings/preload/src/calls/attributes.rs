//! Extended attributes.

use crate::descriptors::on_opened;
use crate::interpose::{Answer, done, require};
use crate::paths::{Path, on_path};
use crate::pointer::{Ptr, Text};
use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use perdure_fs::{Caller, Errno, Place, SetAttribute, Volume};
use std::ffi::c_int;

#[derive(Clone, Copy)]
enum Request {
    Get(Text, Ptr, usize),
    List(Ptr, usize),
    Set(Text, Ptr, usize, c_int),
    Remove(Text),
}

use Request::{Get, List, Remove, Set};

impl Request {
    fn serve(self, volume: &Volume, caller: &Caller, place: Place) -> Answer {
        match self {
            Get(name, out, room) => {
                give(&volume.attribute(caller, place, name.bytes())?, out, room)
            }
            List(out, room) => give(&volume.attributes(caller, place)?, out, room),
            Set(name, value, length, flags) => {
                let how = match flags {
                    0 => SetAttribute::Either,
                    libc::XATTR_CREATE => SetAttribute::Create,
                    libc::XATTR_REPLACE => SetAttribute::Replace,
                    _ => return Err(Errno::INVAL),
                };
                volume
                    .set_attribute(caller, place, name.bytes(), value.slice(length)?, how)
                    .map(done)
            }
            Remove(name) => volume.remove_attribute(caller, place, name.bytes()).map(done),
        }
    }

    fn at(self, path: &mut Path, flags: c_int) -> Answer {
        on_path(AT_FDCWD, path, flags, |volume, caller, place| self.serve(volume, caller, place))
    }

    fn on(self, fd: c_int) -> Answer {
        on_opened(fd, |volume, caller, it| self.serve(volume, caller, it.status.node.into()))
    }
}

/// With no room at all, the caller asks only for the length.
fn give(bytes: &[u8], out: Ptr, room: usize) -> Answer {
    if room > 0 {
        require(bytes.len() <= room, Errno::RANGE)?;
        out.slice_mut(bytes.len())?.copy_from_slice(bytes);
    }
    Ok(bytes.len())
}

interpose! {
    fn getxattr(path: Text, name: Text, out: Ptr, room: usize) -> isize = [path]
        Get(name, out, room).at(path, 0);
    fn lgetxattr(path: Text, name: Text, out: Ptr, room: usize) -> isize = [path]
        Get(name, out, room).at(path, AT_SYMLINK_NOFOLLOW);
    fn fgetxattr(fd: c_int, name: Text, out: Ptr, room: usize) -> isize = []
        Get(name, out, room).on(fd);

    fn listxattr(path: Text, out: Ptr, room: usize) -> isize = [path] List(out, room).at(path, 0);
    fn llistxattr(path: Text, out: Ptr, room: usize) -> isize = [path]
        List(out, room).at(path, AT_SYMLINK_NOFOLLOW);
    fn flistxattr(fd: c_int, out: Ptr, room: usize) -> isize = [] List(out, room).on(fd);

    fn setxattr(path: Text, name: Text, value: Ptr, length: usize, flags: c_int) -> c_int = [path]
        Set(name, value, length, flags).at(path, 0);
    fn lsetxattr(path: Text, name: Text, value: Ptr, length: usize, flags: c_int) -> c_int = [path]
        Set(name, value, length, flags).at(path, AT_SYMLINK_NOFOLLOW);
    fn fsetxattr(fd: c_int, name: Text, value: Ptr, length: usize, flags: c_int) -> c_int = []
        Set(name, value, length, flags).on(fd);

    fn removexattr(path: Text, name: Text) -> c_int = [path] Remove(name).at(path, 0);
    fn lremovexattr(path: Text, name: Text) -> c_int = [path]
        Remove(name).at(path, AT_SYMLINK_NOFOLLOW);
    fn fremovexattr(fd: c_int, name: Text) -> c_int = [] Remove(name).on(fd);
}
