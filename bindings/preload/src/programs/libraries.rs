//! `dlopen` of a library that lies in the volume, by way of a copy in memory.

use super::image;
use crate::interpose::{Answer, HOST};
use crate::paths::{Path, on_path, touches_volume};
use crate::pointer::{Ptr, Text, terminated};
use perdure_fs::Node;
use std::ffi::{CStr, CString, c_int, c_void};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

/// The name under which each file was loaded, by which the loader knows it again.
static NAMES: Mutex<Vec<(Node, CString)>> = Mutex::new(Vec::new());

/// glibc searches from the library that called it, which it tells by the return address. So this
/// asks [`choose`] who is to serve the call, and jumps there.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn dlopen() {
    std::arch::naked_asm!(
        "push rdi", "push rsi", "push rsi",
        "call {}",
        "pop rsi", "pop rsi", "pop rdi",
        "jmp rax",
        sym choose,
    )
}

extern "C" fn choose(name: Text) -> usize {
    let is_ours = name.bytes().contains(&b'/') && touches_volume(libc::AT_FDCWD, name, 0).is_ok();
    if is_ours { load as *const () as usize } else { real!(@address dlopen) }
}

fn load_from(path: Text, flags: c_int) -> Ptr {
    real!(dlopen(path, flags) -> Ptr)
}

extern "C-unwind" fn load(name: Text, flags: c_int) -> Ptr {
    let mut path = Path::new(name);
    match load_copy(&mut path, flags) {
        Ok(library) => library,
        Err(HOST) => load_from(path.text(), flags),
        // The loader finds nothing underneath, and so `dlerror` has something to say.
        Err(_) => load_from(name, flags),
    }
}

/// The descriptor's number will be used again, so the name is made unique with `./` and `/`.
fn unique_name(copy: &OwnedFd, serial: usize) -> Answer<CString> {
    let padding = format!("{serial:b}").replace('0', "/").replace('1', "./");
    terminated(format!("/proc/self/fd/{padding}{}", copy.as_raw_fd()))
}

fn is_loaded(name: &CStr) -> bool {
    unsafe extern "C" fn is_it(
        info: *mut libc::dl_phdr_info,
        _: usize,
        name: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader gives a record with a name, and `name` is the caller's.
        unsafe { c_int::from(libc::strcmp((*info).dlpi_name, name.cast()) == 0) }
    }
    // SAFETY: `is_it` only reads the name, which outlasts the call.
    unsafe { libc::dl_iterate_phdr(Some(is_it), name.as_ptr().cast_mut().cast()) != 0 }
}

fn load_copy(path: &mut Path, flags: c_int) -> Answer<Ptr> {
    let names = || NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let given = path.text().bytes();
    let status =
        on_path(libc::AT_FDCWD, path, 0, |volume, caller, place| volume.status(caller, place))?;
    let known = names().iter().rfind(|(it, _)| *it == status.node).map(|(_, name)| name.clone());
    // For a name that it does not know, the loader would read whatever has that number by now.
    let loaded = known
        .filter(|name| is_loaded(name))
        .map(|name| load_from(Text::of(&name), flags | libc::RTLD_NOLOAD));
    if let Some(library) = loaded.filter(|library| !library.is_null()) {
        return Ok(library);
    }
    let copy = crate::process::with_volume(|volume, caller| {
        image::copy(volume, caller, status.node, given)
    })?;
    let name = {
        let mut names = names();
        let name = unique_name(&copy, names.len())?;
        names.push((status.node, name.clone()));
        name
    };
    Ok(load_from(Text::of(&name), flags))
}
