//! A program's start, its heap and its panics.

use super::{call, clock, console, cpu, lock, process, view};
use alloc::{string::String, vec::Vec};
use core::fmt::{self, Write};
use core::sync::atomic::{AtomicBool, Ordering, Ordering::Relaxed};
use perdure_abi::program::{BASE, GREETING, Greeting, PRISTINE};
use perdure_abi::{Control, Description, Rights, Upcall};
use talc::{ErrOnOom, Span, Talc, Talck};

#[global_allocator]
static HEAP: Talck<lock::Raw, ErrOnOom> = Talc::new(ErrOnOom).lock();
static IS_RESUMED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn main() -> i32;
}

#[doc(hidden)]
pub fn greeting() -> Greeting {
    // SAFETY: the loader has put it there, and nothing changes it.
    unsafe { *(GREETING as *const Greeting) }
}

/// Whether this is a persistent program after a reboot.
pub fn is_resumed() -> bool {
    IS_RESUMED.load(Relaxed)
}

pub(super) fn arguments() -> Vec<String> {
    let start = (GREETING as usize + size_of::<Greeting>()) as *const u8;
    // SAFETY: as in `greeting`.
    let bytes = unsafe { core::slice::from_raw_parts(start, greeting().argument_bytes as usize) };
    String::from_utf8_lossy(bytes).split_terminator('\0').map(String::from).collect()
}

#[unsafe(no_mangle)]
extern "C" fn _start(_: u64, _cpu: u64, is_resumed: u64) -> ! {
    let Greeting { data, data_bytes, is_persistent, .. } = greeting();
    if is_persistent == 1 {
        // Its statics are as the last boot left them, and point into a heap that is gone.
        // SAFETY: the loader has mapped both, and no static has been used yet.
        unsafe {
            ((PRISTINE + data - BASE) as *const u8).copy_to(data as *mut u8, data_bytes as usize)
        };
        core::sync::atomic::compiler_fence(Ordering::SeqCst);
    }
    IS_RESUMED.store(is_resumed == 1, Relaxed);
    cpu::set_up();
    let identity = call::identify();
    clock::set_up(&identity);
    process::note_own(identity.process);
    let bytes = view::HEAP.end - view::HEAP.start;
    let heap = call::create(Description { tie: identity.process, ..Description::data(bytes) });
    view::set_slots(
        view::HEAP,
        heap.expect("there is memory for a heap"),
        Rights::READ_WRITE,
        false,
    );
    // SAFETY: it has just been mapped, and those addresses are kept for it.
    let claimed = unsafe {
        HEAP.lock().claim(Span::from_base_size(view::HEAP.start as *mut u8, bytes as usize))
    };
    claimed.expect("the heap is large enough");
    if is_persistent == 1 {
        // SAFETY: it never goes back.
        let _ = unsafe { super::thread::handle_upcalls(report_fault) };
    }
    super::portable::exit(main() as u8)
}

/// A persistent thread has no parent to say why it has ended.
fn report_fault(upcall: &mut Upcall) {
    let (ended, instruction) = (upcall.reason as u32, upcall.registers.rip);
    let ending =
        process::Ending(Control { ended, status: 0, address: upcall.address, instruction });
    report(format_args!("a persistent thread {ending}"));
    super::portable::exit(ending.status())
}

/// A panic may be about the heap, so its message is put together here.
struct Note([u8; 1024], usize);

impl Write for Note {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let count = text.len().min(self.0.len() - self.1);
        self.0[self.1..][..count].copy_from_slice(&text.as_bytes()[..count]);
        self.1 += count;
        Ok(())
    }
}

fn report(line: fmt::Arguments<'_>) {
    let mut note = Note([0; 1024], 0);
    let _ = writeln!(note, "{line}");
    console::write(true, &note.0[..note.1]);
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    static IS_PANICKING: AtomicBool = AtomicBool::new(false);
    if IS_PANICKING.swap(true, Relaxed) {
        // Another thread may be about to say why.
        clock::sleep_ns(1_000_000_000);
    } else {
        report(format_args!("{info}"));
    }
    super::portable::exit(101)
}
