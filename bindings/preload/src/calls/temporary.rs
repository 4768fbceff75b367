//! Files and directories with made-up names.

use super::{names::mkdir, open::open, status::lstat};
use crate::interpose::{Answer, HOST, Returned, require};
use crate::paths::touches_volume;
use crate::pointer::{Ptr, Text, Zeroed};
use libc::{O_ACCMODE, O_CREAT, O_EXCL, O_RDWR};
use perdure_fs::Errno;
use std::ffi::c_int;

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const BLANK: &[u8] = b"XXXXXX";
const MAX_TRIES: usize = 10_000;

/// Fills in the template until `make` finds the name free.
fn invent(template: Text, suffix_bytes: c_int, make: impl Fn() -> Answer) -> Answer {
    touches_volume(libc::AT_FDCWD, template, libc::AT_SYMLINK_NOFOLLOW)?;
    let tail_bytes = usize::try_from(suffix_bytes).map_err(|_| Errno::INVAL)? + BLANK.len();
    let blank_at = template.bytes().len().checked_sub(tail_bytes).ok_or(Errno::INVAL)?;
    require(template.bytes()[blank_at..].starts_with(BLANK), Errno::INVAL)?;
    for _ in 0..MAX_TRIES {
        let mut random = [0u8; BLANK.len()];
        real!(getentropy(random.as_mut_ptr(), random.len()) -> c_int).answer()?;
        let letters = random.map(|byte| LETTERS[usize::from(byte) % LETTERS.len()]);
        template.add(blank_at).cast().write(letters)?;
        match make() {
            Err(Errno::EXIST) => {}
            made => return made,
        }
    }
    Err(Errno::EXIST)
}

fn make_file(template: Text, suffix_bytes: c_int, flags: c_int) -> Answer {
    let flags = flags & !O_ACCMODE | O_RDWR | O_CREAT | O_EXCL;
    invent(template, suffix_bytes, || open(template, flags, 0o600).answer())
}

interpose! {
    fn mkstemp | mkstemp64(template: Text) -> c_int = [] make_file(template, 0, 0);
    fn mkostemp | mkostemp64(template: Text, flags: c_int) -> c_int = []
        make_file(template, 0, flags);
    fn mkstemps | mkstemps64(template: Text, suffix_bytes: c_int) -> c_int = []
        make_file(template, suffix_bytes, 0);
    fn mkostemps | mkostemps64(template: Text, suffix_bytes: c_int, flags: c_int) -> c_int = []
        make_file(template, suffix_bytes, flags);
    fn mkdtemp(template: Text) -> Text = []
        invent(template, 0, || mkdir(template, 0o700).answer()).and(Ok(template.address()));
    fn mktemp(template: Text) -> Text = [] {
        let is_free = || match lstat(template, Ptr::to(&mut libc::stat::zeroed())).answer() {
            Err(Errno::NOENT) => Ok(0),
            found => found.and(Err(Errno::EXIST)),
        };
        match invent(template, 0, is_free) {
            Err(HOST) => Err(HOST),
            Err(_) => template.write(0).and(Ok(template.address())),
            Ok(_) => Ok(template.address()),
        }
    };
}
