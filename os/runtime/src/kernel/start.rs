//! A program's start, its heap and its panics, and the instructions that it needs.

use super::{call, clock, console, lock, process, view};
use alloc::{string::String, vec::Vec};
use core::arch::{asm, x86_64};
use core::fmt::{self, Write};
use core::sync::atomic::{AtomicBool, Ordering, Ordering::Relaxed};
use perdure_abi::program::{BASE, GREETING, Greeting, PRISTINE};
use perdure_abi::{Control, Description, Id, Rights, Upcall};
use talc::{ErrOnOom, Span, Talc, Talck};

#[global_allocator]
static HEAP: Talck<lock::Raw, ErrOnOom> = Talc::new(ErrOnOom).lock();
static IS_RESUMED: AtomicBool = AtomicBool::new(false);
static HAS_CLWB: AtomicBool = AtomicBool::new(false);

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
    HAS_CLWB.store(
        x86_64::__cpuid(0).eax >= 7 && x86_64::__cpuid_count(7, 0).ebx >> 24 & 1 != 0,
        Relaxed,
    );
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
    let mut note = Note([0; 1024], 0);
    let _ = writeln!(note, "a persistent thread {ending}");
    console::write(true, &note.0[..note.1]);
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

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    static IS_PANICKING: AtomicBool = AtomicBool::new(false);
    if IS_PANICKING.swap(true, Relaxed) {
        // Another thread may be about to say why.
        clock::sleep_ns(1_000_000_000);
    } else {
        let mut note = Note([0; 1024], 0);
        let _ = writeln!(note, "{info}");
        console::write(true, &note.0[..note.1]);
    }
    let _ = call::end(Id::NONE, 101);
    call::exit(101)
}

pub(super) fn cycles() -> u64 {
    // SAFETY: every x86-64 has it.
    unsafe { x86_64::_rdtsc() }
}

pub fn random() -> u64 {
    let mut word = 0;
    // SAFETY: the kernel does not boot without it.
    while unsafe { x86_64::_rdrand64_step(&mut word) } == 0 {}
    word
}

/// Starts writing back the cache lines under a value.
pub fn flush<T: ?Sized>(value: &T) {
    let start = (value as *const T).cast::<u8>().expose_provenance();
    for line in
        (start & !63..start + size_of_val(value)).step_by(64).filter(|_| size_of_val(value) != 0)
    {
        // SAFETY: neither changes any memory, and the processor has the one that is chosen.
        unsafe {
            if HAS_CLWB.load(Relaxed) {
                asm!("clwb [{}]", in(reg) line, options(nostack));
            } else {
                asm!("clflush [{}]", in(reg) line, options(nostack));
            }
        }
    }
}

/// Waits until what this thread has flushed is durable.
pub fn fence() {
    // SAFETY: it only orders stores.
    unsafe { asm!("sfence", options(nostack)) };
}

pub(super) fn store_words(to: &mut [[u8; 8]], from: &[[u8; 8]]) {
    for (to, from) in to.iter_mut().zip(from) {
        // SAFETY: one store to eight bytes that are borrowed for it.
        unsafe {
            asm!("mov [{}], {}", in(reg) to, in(reg) u64::from_ne_bytes(*from), options(nostack))
        };
    }
}
