//! The `exec` family.

use super::launch::{Launch, search, share_inherited};
use crate::interpose::{Answer, Returned};
use crate::pointer::{Ptr, Text};
use crate::process::settings::environment;
use libc::AT_FDCWD;
use perdure_fs::Errno;
use std::ffi::c_int;

type List = Ptr<Text>;

fn run(launch: Launch, is_first: bool) -> Answer {
    launch.check(share_inherited()? || is_first)?;
    let (path, arguments, all) =
        (launch.path.as_ptr(), launch.arguments.as_ptr(), launch.environment.list());
    match (launch.at, launch.flags) {
        (AT_FDCWD, 0) => real!(execve(path, arguments, all) -> c_int).answer(),
        (at, flags) => real!(execveat(at, path, arguments, all, flags) -> c_int).answer(),
    }
}

fn search_and_run(name: Text, arguments: List, environment: List, is_first: bool) -> Answer {
    let path = search(AT_FDCWD, name.text())?;
    let launch = |path, arguments| {
        run(Launch::new((AT_FDCWD, true), path, 0, arguments, environment)?, is_first)
    };
    match launch(&path, arguments) {
        Err(Errno(libc::ENOEXEC)) => {
            let first = [Text::of(c"/bin/sh"), Text::of(&path)].into_iter();
            let all = Vec::from_iter(first.chain(arguments.texts().skip(1)).chain([Text::NULL]));
            launch(c"/bin/sh", Ptr::new(all.as_ptr()))
        }
        failed => failed,
    }
}

/// Runs the command that `fs run` was given, or says why not.
pub fn run_first(command: List) -> Errno {
    let name = command.get().unwrap_or(Text::NULL);
    search_and_run(name, command, environment(), true).err().unwrap_or(Errno::INVAL)
}

interpose! {
    fn execveat(at: c_int, path: Text, arguments: List, all: List, flags: c_int) -> c_int = []
        run(Launch::new((at, false), path.text(), flags, arguments, all)?, false);
    fn execve(path: Text, arguments: List, all: List) -> c_int = []
        execveat(AT_FDCWD, path, arguments, all, 0).answer();
    fn fexecve(fd: c_int, arguments: List, all: List) -> c_int = []
        execveat(fd, Text::of(c""), arguments, all, libc::AT_EMPTY_PATH).answer();
    fn execv(path: Text, arguments: List) -> c_int = []
        execve(path, arguments, environment()).answer();
    fn execvpe(name: Text, arguments: List, all: List) -> c_int = []
        search_and_run(name, arguments, all, false);
    fn execvp(name: Text, arguments: List) -> c_int = []
        search_and_run(name, arguments, environment(), false);
}

/// The environment follows the null that ends the arguments.
extern "C-unwind" fn exec_listed(path: Text, arguments: List) -> c_int {
    execve(
        path,
        arguments,
        arguments.add(arguments.texts().count() + 1).cast().get().unwrap_or(Ptr::NULL),
    )
}

/// Stable Rust cannot define a variadic function. This puts the five arguments that came in
/// registers just below those that came on the stack, and passes the whole as one list.
macro_rules! variadic {
    ($($name:ident => $with_list:ident,)*) => {$(
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            std::arch::naked_asm!(
                "pop rax",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push rax",
                "call {}",
                "pop rcx",
                "add rsp, 40",
                "push rcx",
                "ret",
                sym $with_list,
            )
        }
    )*};
}

variadic! {
    execl => execv,
    execlp => execvp,
    execle => exec_listed,
}
