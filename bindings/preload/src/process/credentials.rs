//! Who the process is, and its umask, kept here so that no file call has to ask the kernel.

use crate::interpose::{Answer, HOST, Returned};
use crate::pointer::{Ptr, Text};
use perdure_fs::Caller;
use rustix::process::{getegid, geteuid, getgid, getgroups, getuid};
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::*};

#[derive(PartialEq)]
struct Identity {
    uid: u32,
    gid: u32,
    groups: Vec<u32>,
}

/// Never freed, since another thread may be using it, and so each identity is made only once.
struct Known {
    identity: Identity,
    earlier: Option<&'static Known>,
}

static LATEST: AtomicPtr<Known> = AtomicPtr::new(ptr::null_mut());
static CURRENT: AtomicPtr<Known> = AtomicPtr::new(ptr::null_mut());
static ARE_REAL_IDS_KNOWN: AtomicBool = AtomicBool::new(false);
static UMASK: AtomicU32 = AtomicU32::new(0);
static IS_UMASK_KNOWN: AtomicBool = AtomicBool::new(false);

#[inline]
fn load(known: &AtomicPtr<Known>) -> Option<&'static Known> {
    // SAFETY: it is null, or a box that is never freed.
    unsafe { known.load(Acquire).as_ref() }
}

#[cold]
fn learn() -> &'static Known {
    let groups = Vec::from_iter(getgroups().into_iter().flatten().map(|group| group.as_raw()));
    let identity = Identity { uid: geteuid().as_raw(), gid: getegid().as_raw(), groups };
    let mut all = std::iter::successors(load(&LATEST), |known| known.earlier);
    let known = all.find(|known| known.identity == identity).unwrap_or_else(|| {
        let new = Box::leak(Box::new(Known { identity, earlier: load(&LATEST) }));
        LATEST.store(new, Release);
        new
    });
    CURRENT.store(ptr::from_ref(known).cast_mut(), Release);
    known
}

#[inline]
pub fn effective() -> Caller<'static> {
    let Identity { uid, gid, groups } = &load(&CURRENT).unwrap_or_else(learn).identity;
    Caller { uid: *uid, gid: *gid, groups, is_checked: true, is_confined: false }
}

/// Whom `access` asks about.
pub fn real() -> Caller<'static> {
    static IDS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
    if !ARE_REAL_IDS_KNOWN.load(Acquire) {
        IDS[0].store(getuid().as_raw(), Relaxed);
        IDS[1].store(getgid().as_raw(), Relaxed);
        ARE_REAL_IDS_KNOWN.store(true, Release);
    }
    Caller { uid: IDS[0].load(Relaxed), gid: IDS[1].load(Relaxed), ..effective() }
}

/// Passes on the result of a call that may have changed the credentials.
pub fn changed(result: impl Returned) -> Answer {
    CURRENT.store(ptr::null_mut(), Release);
    ARE_REAL_IDS_KNOWN.store(false, Release);
    result.answer()
}

/// The first call must come before there are threads, since reading the umask changes it.
#[inline]
pub fn masked(mode: u32) -> u32 {
    if !IS_UMASK_KNOWN.load(Acquire) {
        umask(umask(0o077) as u32);
    }
    mode & !UMASK.load(Relaxed)
}

interpose! {
    fn umask(mask: u32) -> c_int = [] {
        UMASK.store(mask & 0o777, Relaxed);
        IS_UMASK_KNOWN.store(true, Release);
        Err(HOST)
    };
    fn setuid(id: u32) -> c_int = [] changed(real!(setuid(id) -> c_int));
    fn setgid(id: u32) -> c_int = [] changed(real!(setgid(id) -> c_int));
    fn seteuid(id: u32) -> c_int = [] changed(real!(seteuid(id) -> c_int));
    fn setegid(id: u32) -> c_int = [] changed(real!(setegid(id) -> c_int));
    fn setreuid(real: u32, used: u32) -> c_int = [] changed(real!(setreuid(real, used) -> c_int));
    fn setregid(real: u32, used: u32) -> c_int = [] changed(real!(setregid(real, used) -> c_int));
    fn setresuid(real: u32, used: u32, saved: u32) -> c_int = []
        changed(real!(setresuid(real, used, saved) -> c_int));
    fn setresgid(real: u32, used: u32, saved: u32) -> c_int = []
        changed(real!(setresgid(real, used, saved) -> c_int));
    fn setgroups(count: usize, groups: Ptr<u32>) -> c_int = []
        changed(real!(setgroups(count, groups) -> c_int));
    fn initgroups(user: Text, group: u32) -> c_int = []
        changed(real!(initgroups(user, group) -> c_int));
}
