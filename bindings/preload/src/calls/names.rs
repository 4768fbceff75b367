//! Making, moving, removing and following names.

use crate::interpose::{Answer, HOST, Returned, done, require};
use crate::paths::{PATH_BYTES, Path, on_path, on_paths, own_link};
use crate::pointer::{Ptr, Text, Zeroed, terminated};
use crate::process::{credentials::masked, cwd, settings};
use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW};
use perdure_fs::{Errno, Rename, mode};
use std::ffi::c_int;

fn make(at: c_int, path: &mut Path, mode: u32, device: u64) -> Answer {
    on_path(at, path, AT_SYMLINK_NOFOLLOW, |volume, caller, place| {
        volume.make(caller, place, masked(mode), device).map(done)
    })
}

fn make_directory(at: c_int, path: &mut Path, mode: u32) -> Answer {
    make(at, path, mode::DIRECTORY | mode & 0o1777, 0)
}

fn make_node(at: c_int, path: &mut Path, mode: u32, device: u64) -> Answer {
    let mode = mode & 0xffff;
    match mode & mode::KIND {
        0 => make(at, path, mode | mode::REGULAR, 0),
        mode::REGULAR | mode::FIFO | mode::SOCKET => make(at, path, mode, 0),
        mode::CHARACTER | mode::BLOCK => make(at, path, mode, device),
        mode::DIRECTORY => Err(Errno::PERM),
        _ => Err(Errno::INVAL),
    }
}

fn make_symlink(target: Text, at: c_int, path: &mut Path) -> Answer {
    require(!target.is_null(), Errno(libc::EFAULT))?;
    on_path(at, path, AT_SYMLINK_NOFOLLOW, |volume, caller, place| {
        volume.symlink(caller, place, target.bytes()).map(done)
    })
}

fn find((at, path): (c_int, Text), flags: c_int) -> Answer {
    super::status::fstatat(at, path, Ptr::to(&mut libc::stat::zeroed()), flags).answer()
}

fn find_parent((at, path): (c_int, Text)) -> Answer {
    let path = path.bytes();
    let last_letter = path.iter().rposition(|byte| *byte != b'/').unwrap_or(0);
    let name = path[..last_letter].iter().rposition(|byte| *byte == b'/').map_or(0, |at| at + 1);
    let parent = terminated([&path[..name], b"."].concat())?;
    require(!path.is_empty(), Errno::NOENT).and(find((at, Text::of(&parent)), 0))
}

/// Linux follows one path and then the other, and only then compares their file systems.
fn first_error(errno: Errno, follow_both: impl FnOnce() -> Answer) -> Errno {
    match errno {
        Errno(libc::EXDEV) | Errno::LOOP => follow_both().err().unwrap_or(errno),
        _ => errno,
    }
}

fn make_link(from: (c_int, &mut Path), to: (c_int, &mut Path), flags: c_int) -> Answer {
    require(flags & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) == 0, Errno::INVAL)?;
    let how = if flags & AT_SYMLINK_FOLLOW == 0 { flags | AT_SYMLINK_NOFOLLOW } else { flags };
    let (source, target) = ((from.0, from.1.given()), (to.0, to.1.given()));
    on_paths(from, to, how, |volume, caller, from, to| volume.link(caller, from, to).map(done))
        .map_err(|errno| {
            first_error(errno, || find(source, how & !AT_SYMLINK_FOLLOW).and(find_parent(target)))
        })
}

#[inline]
fn remove_name(at: c_int, path: &mut Path, flags: c_int) -> Answer {
    require(flags & !AT_REMOVEDIR == 0, Errno::INVAL)?;
    on_path(at, path, AT_SYMLINK_NOFOLLOW, |volume, caller, place| match flags {
        0 => volume.unlink(caller, place).map(done),
        // As for a mount point.
        _ if place.path == b"." && place.start == volume.root() => Err(Errno::BUSY),
        _ => volume.remove_directory(caller, place).map(done),
    })
}

#[inline]
fn move_name(from: (c_int, &mut Path), to: (c_int, &mut Path), flags: u32) -> Answer {
    let (source, target) = ((from.0, from.1.given()), (to.0, to.1.given()));
    on_paths(from, to, AT_SYMLINK_NOFOLLOW, |volume, caller, from, to| {
        let how = match flags {
            0 => Rename::Replace,
            libc::RENAME_NOREPLACE => Rename::NoReplace,
            libc::RENAME_EXCHANGE => Rename::Exchange,
            _ => return Err(Errno::INVAL),
        };
        volume.rename(caller, from, to, how).map(done)
    })
    .map_err(|errno| first_error(errno, || find_parent(source).and(find_parent(target))))
    // As for a mount point. Told `EXDEV`, `mv` would carry every file out of the volume.
    .map_err(|errno| if errno.0 == libc::EXDEV && is_root(source) { Errno::BUSY } else { errno })
}

fn is_root((at, path): (c_int, Text)) -> bool {
    on_path(at, &mut Path::new(path), AT_SYMLINK_NOFOLLOW, |volume, caller, place| {
        Ok(volume.status(caller, place)?.node == volume.root())
    }) == Ok(true)
}

fn read_link(at: c_int, path: &mut Path, buffer: Ptr, capacity_bytes: usize) -> Answer {
    require(capacity_bytes > 0, Errno::INVAL)?;
    let target = match own_link(path.text().bytes()) {
        // Only a directory knows its name.
        Some(node) => cwd::path_of(node?).map_err(|_| Errno::NOENT)?,
        None => on_path(at, path, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, |volume, caller, place| {
            let is_unnamed = |errno| errno == Errno::INVAL && place.path.is_empty();
            let target = volume.read_link(caller, place);
            target.map_err(|errno| if is_unnamed(errno) { Errno::NOENT } else { errno })
        })?,
    };
    let length = target.len().min(capacity_bytes);
    buffer.slice_mut(length)?.copy_from_slice(&target[..length]);
    Ok(length)
}

fn resolve(path: &mut Path, buffer: Text) -> Answer {
    let directory = settings::get().ok_or(HOST)?.directory;
    match on_path(AT_FDCWD, path, 0, |volume, caller, place| volume.resolve(caller, place)) {
        // Before glibc 2.36, `dlsym` finds the old `realpath`, which needs a buffer.
        Err(HOST) if buffer.is_null() => {
            real!(canonicalize_file_name(path.text()) -> Text).answer()
        }
        inside => {
            let whole = [directory, &inside?].concat();
            let capacity_bytes = if buffer.is_null() { whole.len() + 1 } else { PATH_BYTES };
            buffer.fill(capacity_bytes, &whole).map_err(|_| Errno::NAMETOOLONG)
        }
    }
}

interpose! {
    fn mkdir(path: Text, mode: u32) -> c_int = [path] make_directory(AT_FDCWD, path, mode);
    fn mkdirat(at: c_int, path: Text, mode: u32) -> c_int = [path] make_directory(at, path, mode);
    fn mknod(path: Text, mode: u32, device: u64) -> c_int = [path]
        make_node(AT_FDCWD, path, mode, device);
    fn mknodat(at: c_int, path: Text, mode: u32, device: u64) -> c_int = [path]
        make_node(at, path, mode, device);
    fn __xmknod(version: c_int, path: Text, mode: u32, device: Ptr<u64>) -> c_int = []
        mknod(path, mode, device.read()?).answer();
    fn __xmknodat(version: c_int, at: c_int, path: Text, mode: u32, device: Ptr<u64>) -> c_int = []
        mknodat(at, path, mode, device.read()?).answer();
    fn mkfifo(path: Text, mode: u32) -> c_int = [path]
        make_node(AT_FDCWD, path, mode | mode::FIFO, 0);
    fn mkfifoat(at: c_int, path: Text, mode: u32) -> c_int = [path]
        make_node(at, path, mode | mode::FIFO, 0);

    fn symlink(target: Text, path: Text) -> c_int = [path] make_symlink(target, AT_FDCWD, path);
    fn symlinkat(target: Text, at: c_int, path: Text) -> c_int = [path]
        make_symlink(target, at, path);
    fn link(from: Text, to: Text) -> c_int = [from, to]
        make_link((AT_FDCWD, from), (AT_FDCWD, to), 0);
    fn linkat(from_at: c_int, from: Text, to_at: c_int, to: Text, flags: c_int) -> c_int = [from, to]
        make_link((from_at, from), (to_at, to), flags);

    fn unlink(path: Text) -> c_int = [path] remove_name(AT_FDCWD, path, 0);
    fn rmdir(path: Text) -> c_int = [path] remove_name(AT_FDCWD, path, AT_REMOVEDIR);
    fn unlinkat(at: c_int, path: Text, flags: c_int) -> c_int = [path] remove_name(at, path, flags);
    fn remove(path: Text) -> c_int = [path] match remove_name(AT_FDCWD, path, 0) {
        Err(Errno::ISDIR) => remove_name(AT_FDCWD, path, AT_REMOVEDIR),
        answer => answer,
    };

    fn rename(from: Text, to: Text) -> c_int = [from, to]
        move_name((AT_FDCWD, from), (AT_FDCWD, to), 0);
    fn renameat(from_at: c_int, from: Text, to_at: c_int, to: Text) -> c_int = [from, to]
        move_name((from_at, from), (to_at, to), 0);
    fn renameat2(
        from_at: c_int, from: Text, to_at: c_int, to: Text, flags: u32
    ) -> c_int = [from, to] move_name((from_at, from), (to_at, to), flags);

    fn readlink(path: Text, buffer: Ptr, length: usize) -> isize = [path]
        read_link(AT_FDCWD, path, buffer, length);
    fn readlinkat(at: c_int, path: Text, buffer: Ptr, length: usize) -> isize = [path]
        read_link(at, path, buffer, length);
    fn __readlink_chk(path: Text, buffer: Ptr, length: usize, room: usize) -> isize = [path]
        if length > room { Err(HOST) } else { read_link(AT_FDCWD, path, buffer, length) };
    fn __readlinkat_chk(
        at: c_int, path: Text, buffer: Ptr, length: usize, room: usize
    ) -> isize = [path] if length > room { Err(HOST) } else { read_link(at, path, buffer, length) };

    fn realpath(path: Text, buffer: Text) -> Text = [path] resolve(path, buffer);
    fn __realpath_chk(path: Text, buffer: Text, room: usize) -> Text = [path]
        if room < PATH_BYTES { Err(HOST) } else { resolve(path, buffer) };
    fn canonicalize_file_name(path: Text) -> Text = [path] resolve(path, Text::NULL);
}
