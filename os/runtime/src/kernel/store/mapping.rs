//! A window, as the engine's mapping.

use crate::kernel::view::Window;
use crate::kernel::{as_error, call, process};
use alloc::boxed::Box;
use core::{ops::Range, ptr::NonNull};
use perdure::{Error, ErrorKind, Result};
use perdure_abi::{Description, Id, Rights};
use perdure_engine::platform::Mapping;

/// If its object is the mapping's own, it goes with that.
pub(super) struct Mapped {
    pub window: Window,
    pub length: usize,
    pub rights: Rights,
    pub is_own: bool,
}

// SAFETY: a window starts on a GiB, has at least `length` bytes, and moves only in `resize`.
unsafe impl Mapping for Mapped {
    fn base(&self) -> NonNull<u8> {
        NonNull::new(self.window.at(0, 0)).expect("slot 0 is never a window's")
    }

    fn length(&self) -> usize {
        self.length
    }

    fn resize(&mut self, length: usize) -> Result<()> {
        let (object, addresses) = (self.window.object(), self.window.addresses());
        if self.is_own {
            call::resize(object, length as u64).map_err(as_error)?;
        }
        if length as u64 > addresses.end - addresses.start {
            self.window =
                Window::map(object, length as u64, self.rights, true).map_err(as_error)?;
        }
        self.length = length;
        Ok(())
    }

    fn discard(&mut self, _: Range<usize>) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "only a store on disk has private pages"))
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        if self.is_own {
            let _ = call::delete(self.window.object());
        }
    }
}

/// A new object, which is zeros or a copy of another, and goes with its mapping.
pub(super) fn map_own(source: Id, length: usize) -> Result<Box<dyn Mapping>> {
    let wanted = Description { tie: process::own(), ..Description::data(length as u64) };
    let (id, rights) = (call::copy(source, wanted).map_err(as_error)?, Rights::READ_WRITE);
    let window = Window::new(id, length as u64, rights).inspect_err(|_| _ = call::delete(id));
    Ok(Box::new(Mapped { window: window.map_err(as_error)?, length, rights, is_own: true }))
}
