//! `dprintf`, which from glibc 2.37 writes to its descriptor without a stream.

use super::transfer::write;
use crate::descriptors::file;
use crate::interpose::{Answer, Returned};
use crate::pointer::{Ptr, Text};
use std::ffi::c_int;

fn print(fd: c_int, strictness: c_int, format: Text, arguments: Ptr) -> Answer {
    file(fd)?;
    let mut text = Ptr::<u8>::NULL;
    let length = real!(__vasprintf_chk(&raw mut text, strictness, format, arguments) -> c_int);
    let length = length.answer()?;
    let mut written = Ok(0);
    while let Some(done) = written.ok().filter(|done| *done < length) {
        written = write(fd, text.add(done), length - done).answer().map(|step| done + step);
    }
    // SAFETY: glibc allocated it, and nothing else has it.
    unsafe { libc::free(text.raw().cast()) };
    written
}

interpose! {
    fn vdprintf(fd: c_int, format: Text, arguments: Ptr) -> c_int = []
        print(fd, 0, format, arguments);
    fn __vdprintf_chk(fd: c_int, strictness: c_int, format: Text, arguments: Ptr) -> c_int = []
        print(fd, strictness, format, arguments);
}

/// Stable Rust cannot define a variadic function. This builds the `va_list` of the x86-64 ABI, and
/// passes it in the register after the fixed arguments.
macro_rules! variadic {
    ($name:ident, $fixed_count:literal, $register:literal => $with_list:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 216",
                ".cfi_adjust_cfa_offset 216",
                "mov [rsp + 48], rdx", "mov [rsp + 56], rcx",
                "mov [rsp + 64], r8", "mov [rsp + 72], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                r"movaps [rsp + 80 + 16 * \n], xmm\n",
                ".endr",
                // How far each kind of register is used up, the stack's arguments, the registers'.
                "mov dword ptr [rsp], {used_bytes}",
                "mov dword ptr [rsp + 4], 48",
                "lea rax, [rsp + 224]", "mov [rsp + 8], rax",
                "lea rax, [rsp + 32]", "mov [rsp + 16], rax",
                concat!("mov ", $register, ", rsp"),
                "call {with_list}",
                "add rsp, 216",
                ".cfi_adjust_cfa_offset -216",
                "ret",
                ".cfi_endproc",
                used_bytes = const 8 * $fixed_count,
                with_list = sym $with_list,
            )
        }
    };
}

variadic!(dprintf, 2, "rdx" => vdprintf);
variadic!(__dprintf_chk, 3, "rcx" => __vdprintf_chk);
