//! Calls that need the kernel to know the file.

use crate::descriptors::file;
use crate::interpose::HOST;
use crate::paths::refuse;
use crate::pointer::{Ptr, Text};
use libc::{AT_EMPTY_PATH, AT_FDCWD};
use perdure_fs::Errno;
use std::ffi::c_int;

interpose! {
    fn inotify_add_watch(fd: c_int, path: Text, events: u32) -> c_int = [path]
        refuse(AT_FDCWD, path, 0);
    fn fanotify_mark(fd: c_int, flags: u32, events: u64, at: c_int, path: Text) -> c_int = [path]
        refuse(at, path, AT_EMPTY_PATH);
    fn name_to_handle_at(
        at: c_int, path: Text, handle: Ptr, mount: Ptr, flags: c_int
    ) -> c_int = [path] refuse(at, path, flags);
    fn chroot(path: Text) -> c_int = [path] refuse(AT_FDCWD, path, 0);
    fn mount(source: Text, path: Text, kind: Text, flags: u64, data: Ptr) -> c_int = [source, path] {
        let is_bind = flags & (libc::MS_BIND | libc::MS_MOVE) != 0;
        match refuse(AT_FDCWD, path, 0) {
            Err(HOST) if is_bind => refuse(AT_FDCWD, source, 0),
            refused => refused,
        }
    };

    // glibc's threads would use the kernel's descriptor, which is the request's first field.
    fn aio_read | aio_read64 | aio_write | aio_write64(request: Ptr<c_int>) -> c_int = []
        file(request.read()?).and(Err(Errno::OPNOTSUPP));
    fn aio_fsync | aio_fsync64(how: c_int, request: Ptr<c_int>) -> c_int = []
        file(request.read()?).and(Err(Errno::OPNOTSUPP));
    fn lio_listio | lio_listio64(
        how: c_int, requests: Ptr<Ptr<c_int>>, count: u32, event: Ptr
    ) -> c_int = [] {
        let requests = requests.slice(count as usize)?;
        let is_ours = |request: &Ptr<c_int>| request.get().is_some_and(|fd| file(fd).is_ok());
        Err(if requests.iter().any(is_ours) { Errno::OPNOTSUPP } else { HOST })
    };
}
