//! Threads, cores and upcalls.

use super::view::Window;
use super::{Mutex, Result, call, process};
use alloc::{boxed::Box, sync::Arc, vec};
use core::mem::ManuallyDrop;
use perdure_abi::{Description, Handler, Id, Kind, Rights, Start, Upcall};

const STACK_BYTES: u64 = 8 << 20;
const HANDLER_STACK_BYTES: usize = 64 << 10;

type Body = Box<dyn FnOnce(usize) + Send>;

/// A thread of this process. It runs on if this is dropped.
pub struct Thread<T> {
    id: Id,
    stack: ManuallyDrop<Window>,
    result: Arc<Mutex<Option<T>>>,
}

/// Starts a thread, on any processor.
pub fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> Result<Thread<T>> {
    start(false, |_| run())
}

/// Asks for a processor that this process does not have yet, and is called there with its number.
/// The thread stays on it. Once the process has them all, this is refused as `Busy`.
pub fn request_core<T: Send + 'static>(
    run: impl FnOnce(usize) -> T + Send + 'static,
) -> Result<Thread<T>> {
    start(true, run)
}

extern "C" fn begin(body: *mut Body, cpu: usize) -> ! {
    // SAFETY: `start` made it for this thread alone.
    unsafe { Box::from_raw(body)(cpu) };
    call::exit(0)
}

fn start<T: Send + 'static>(
    wants_core: bool,
    run: impl FnOnce(usize) -> T + Send + 'static,
) -> Result<Thread<T>> {
    let me = call::identify();
    let id = call::create(Description { tie: me.process, ..Description::of(Kind::Thread) })?;
    let launch = || {
        let stack = call::create(Description { tie: id, ..Description::data(STACK_BYTES) })?;
        let stack = Window::new(stack, STACK_BYTES, Rights::READ_WRITE)?;
        let result = Arc::new(Mutex::new(None));
        let theirs = result.clone();
        let body: *mut Body = Box::into_raw(Box::new(Box::new(move |cpu| {
            let value = run(cpu);
            *theirs.lock() = Some(value);
        })));
        let start = Start {
            process: me.process,
            view: me.view,
            context: me.context,
            entry: begin as *const () as u64,
            stack: stack.addresses().start + STACK_BYTES - 8,
            argument: body.expose_provenance() as u64,
            wants_core: wants_core.into(),
        };
        // SAFETY: the stack is the thread's own, and stays until it has been joined. If the thread
        // does not start, its body is still ours.
        unsafe { call::start(id, &start).inspect_err(|_| drop(Box::from_raw(body))) }?;
        Ok(Thread { id, stack: ManuallyDrop::new(stack), result })
    };
    launch().inspect_err(|_| _ = call::delete(id))
}

impl<T> Thread<T> {
    /// Its control object.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Waits for its result. `None` if it was deleted, or ended in some other way than by returning.
    pub fn join(self) -> Option<T> {
        process::await_end(self.id, &[]).ok()?;
        drop(ManuallyDrop::into_inner(self.stack));
        self.result.lock().take()
    }
}

/// Has this thread's faults, foreign calls and interrupts go to a function. When that returns, the
/// thread goes on with the registers as it left them.
///
/// # Safety
///
/// The function can come between any two instructions, and must leave registers that are fit for that.
pub unsafe fn handle_upcalls(handle: fn(&mut Upcall)) -> Result<()> {
    extern "C" fn entry(upcall: &mut Upcall) -> ! {
        // The function lies at the stack's end, which is aligned to its size.
        let end = (upcall as *mut Upcall as usize | (HANDLER_STACK_BYTES - 1)) - 15;
        // SAFETY: `handle_upcalls` put it there, and its caller answers for the registers.
        unsafe {
            (*(end as *const fn(&mut Upcall)))(upcall);
            call::resume(upcall)
        }
    }
    let room = vec![0u8; 2 * HANDLER_STACK_BYTES].leak().as_mut_ptr().expose_provenance();
    let stack_bottom = room.next_multiple_of(HANDLER_STACK_BYTES) as u64;
    let stack_top = stack_bottom + HANDLER_STACK_BYTES as u64 - 16;
    // SAFETY: both lie in memory that was leaked for them.
    unsafe {
        (stack_top as *mut fn(&mut Upcall)).write(handle);
        call::set_handler(&Handler { entry: entry as *const () as u64, stack_bottom, stack_top })
    }
}
