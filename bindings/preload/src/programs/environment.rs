//! The two variables without which a new program would see the directory underneath.

use crate::pointer::{Ptr, Text, Zeroed};
use crate::process::settings::{self, VARIABLE, variable};
use std::ffi::{CString, c_int};

const PRELOAD: &[u8] = b"LD_PRELOAD=";

/// Where this library was loaded from.
pub fn own_path() -> &'static [u8] {
    let mut info = libc::Dl_info::zeroed();
    // SAFETY: it only fills in `info`, whose strings last as long as this library.
    unsafe { libc::dladdr(own_path as *const _, &mut info) };
    Text::new(info.dli_fname).bytes()
}

/// The entries that `environment` needs.
fn lacking(environment: Ptr<Text>) -> Vec<CString> {
    let Some(settings) = settings::get() else { return Vec::new() };
    let (mut lacking, own) = (Vec::new(), own_path());
    if variable(environment, VARIABLE).is_none() {
        lacking.push(settings.whole.to_vec());
    }
    let others = variable(environment, PRELOAD).unwrap_or_default();
    if !others.split(|byte| b": ".contains(byte)).any(|library| library == own) {
        lacking.push([PRELOAD, others, if others.is_empty() { b"" } else { b":" }, own].concat());
    }
    lacking.into_iter().flat_map(CString::new).collect()
}

pub struct Environment {
    entries: Vec<Text>,
    _added: Vec<CString>,
}

impl Environment {
    pub fn completing(given: Ptr<Text>) -> Self {
        let added = lacking(given);
        let has_preload = added.iter().any(|entry| entry.to_bytes().starts_with(PRELOAD));
        let kept =
            given.texts().filter(|entry| !(has_preload && entry.bytes().starts_with(PRELOAD)));
        let entries = kept.chain(added.iter().map(|it| Text::of(it))).chain([Text::NULL]).collect();
        Self { entries, _added: added }
    }

    pub fn list(&self) -> Ptr<Text> {
        Ptr::new(self.entries.as_ptr())
    }
}

/// For the functions in which glibc passes the process's own environment on.
pub fn complete_own() {
    for entry in lacking(settings::environment()) {
        real!(putenv(entry.into_raw()) -> c_int);
    }
}
