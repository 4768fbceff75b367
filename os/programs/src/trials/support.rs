//! What the trials share.

use alloc::{format, string::String, vec::Vec};
use perdure_runtime::kernel::abi::bundle::{self, Item};
use perdure_runtime::kernel::abi::{Counts, Description, Id, PAGE_BYTES, Rights};
use perdure_runtime::kernel::process::{self, Ending, Program};
use perdure_runtime::kernel::view::{self, Window};
use perdure_runtime::kernel::{Mutex, call, clock};

pub const PAGE: usize = PAGE_BYTES as usize;

pub fn number(text: &str) -> u64 {
    text.parse().unwrap()
}

pub fn id(text: &str) -> Id {
    Id::numbered(number(text))
}

pub fn text(id: Id) -> String {
    format!("{}", id.low)
}

/// This very program.
pub fn program() -> &'static Program<'static> {
    static PROGRAM: Mutex<Option<&Program<'static>>> = Mutex::new(None);
    PROGRAM.lock().get_or_insert_with(|| {
        let bundle = view::bundle().unwrap();
        let mut brought = bundle::find(bundle, Item::Name).zip(bundle::find(bundle, Item::Program));
        let file = brought.find(|it| it.0 == b"trials").unwrap().1;
        alloc::boxed::Box::leak(Program::load_own(file).unwrap().into())
    })
}

pub fn spawn(arguments: &[&str], context: Option<Id>) -> Id {
    program().spawn(&[&["trials"], arguments].concat(), context).unwrap()
}

pub fn finish(process: Id) -> Ending {
    process::await_end(process, &[]).unwrap()
}

pub fn data(pages: u64) -> Id {
    call::create(Description { tie: process::own(), ..Description::data(pages * PAGE_BYTES) })
        .unwrap()
}

pub fn map(object: Id) -> Window {
    Window::new(object, 1, Rights::READ_WRITE).unwrap()
}

pub fn bytes_of(object: Id, offset: u64, length: usize) -> Vec<u8> {
    let mut bytes = alloc::vec![0; length];
    let count = call::read(object, offset, &mut bytes).unwrap();
    bytes[..count].into()
}

pub fn counts() -> Counts {
    call::count(call::identify().node).unwrap()
}

/// Whether it comes true within some seconds.
pub fn soon(mut is_done: impl FnMut() -> bool) -> bool {
    let deadline_ns = clock::now_ns() + 30_000_000_000;
    while !is_done() {
        if clock::now_ns() > deadline_ns {
            return false;
        }
        clock::sleep_ns(200_000);
    }
    true
}

/// Free pages of memory and of the NVDIMM, and objects.
fn holdings() -> (u64, u64, u64) {
    let Counts { free_pages, free_nvdimm_pages, objects, .. } = counts();
    (free_pages, free_nvdimm_pages, objects)
}

/// Runs something, and insists that all the memory it took comes back. It has run before, so that
/// this program's own pages and the kernel's tables have grown to what they need.
pub fn assert_no_leak(most_pages: u64, run: impl FnOnce()) {
    // Another processor may still be clearing up after the last process, even after this.
    clock::sleep_ns(100_000_000);
    let (before, heap_before) = (holdings(), counts().heap_bytes);
    run();
    let is_back = || {
        let now = holdings();
        now.0 + most_pages >= before.0 && now.1 >= before.1 && now.2 <= before.2
    };
    assert!(soon(is_back), "{before:?} before, and {:?} after", holdings());
    let (pages, heap_bytes) =
        (before.0.saturating_sub(holdings().0), counts().heap_bytes as i64 - heap_before as i64);
    // Trees and queues have some slack, which does not grow with the work.
    assert!(heap_bytes < 32 << 10, "the heap grew by {heap_bytes} bytes");
    perdure_runtime::println!("kept: {pages} pages, {heap_bytes} bytes of heap");
}
