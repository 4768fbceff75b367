# `enter_user` returns when the thread next traps, with the address of its registers.
.global enter_user
enter_user:
    .irp name, rbx, rbp, r12, r13, r14, r15
    push \name
    .endr
    mov gs:[{kernel_stack}], rsp
    mov rsp, rdi
    .irp name, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
    pop \name
    .endr
    add rsp, 16
    swapgs
    iretq

# This pushes what an interrupt would have.
.global system_call_entry
system_call_entry:
    swapgs
    mov gs:[{user_stack}], rsp
    mov rsp, gs:[{trap_stack}]
    push {user_data}
    push qword ptr gs:[{user_stack}]
    push r11
    push {user_code}
    push rcx
    push 0
    push {system_call}
    jmp leave_user

.balign 16
.global trap_stubs
trap_stubs:
    .set number, 0
    .rept 256
    .balign 16
    .if number > 31 || ((0x60227d00 >> (number & 31)) & 1) == 0
    push 0                          # the processor pushes no error code
    .endif
    .byte 0x68
    .long number
    jmp trapped
    .set number, number + 1
    .endr

trapped:
    cmp qword ptr [rsp], 2
    je ignore
    test byte ptr [rsp + 24], 3
    jz in_kernel
    swapgs
leave_user:
    cld
    .irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    push \name
    .endr
    mov rax, rsp
    mov rsp, gs:[{kernel_stack}]
    .irp name, r15, r14, r13, r12, rbp, rbx
    pop \name
    .endr
    ret

in_kernel:
    cmp qword ptr [rsp], 1          # a program's single step can be put off until here
    je ignore
    cmp qword ptr [rsp], 32
    jb fatal
    pop qword ptr gs:[{vector}]     # interrupts are on only in a halt, and one is enough
    add rsp, 8
    btr qword ptr [rsp + 16], 9
    iretq
ignore:
    add rsp, 16
    iretq
fatal:
    pop rdi
    pop rsi
    pop rdx
    and rsp, -16
    call {kernel_fault}
