# The note by which QEMU finds the entry: Xen's PVH protocol.
.section .note.pvh, "a", @note
.balign 4
.long 4, 8, 18
.asciz "Xen"
.quad pvh_start - ({offset})

.macro enter_long_mode
    mov $0x620, %eax                # PAE, and SSE for programs
    mov %eax, %cr4
    mov $(boot_root - ({offset})), %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx
    rdmsr
    or $0x901, %eax                 # long mode, no-execute, syscall
    wrmsr
    mov $0x80010033, %eax           # paging, write protection, caches on
    mov %eax, %cr0
.endm

.section .text.boot, "ax"
.code32
.global pvh_start
pvh_start:
    enter_long_mode
    lgdt boot_gdt_pointer - ({offset})
    ljmp $8, $(1f - ({offset}))
.code64
1:  mov %ebx, %edi
    mov $boot_stack_top, %rsp
    mov ${first}, %rax
    call *%rax

.code16
.global trampoline_start, trampoline_end
trampoline_start:
    cli
    xor %ax, %ax
    mov %ax, %ds
    lgdtl {trampoline} + (boot_gdt_pointer - trampoline_start)
    enter_long_mode
    ljmpl $8, $(2f - ({offset}))
boot_gdt_pointer:
    .word 15
    .long boot_gdt - ({offset})
trampoline_end:
.code64
2:  mov ${next_stack}, %rax
    mov (%rax), %rsp
    mov ${other}, %rax
    call *%rax

.data
.balign 8
boot_gdt:
    .quad 0, 0x00af9b000000ffff

# The first GiB appears at 0 for the way in, and at the kernel's offset. All is in the direct map.
.balign 4096
.global boot_root
boot_root:
    .quad boot_direct - ({offset}) + 3
    .fill 255, 8, 0
    .quad boot_direct - ({offset}) + 3
    .fill 254, 8, 0
    .quad boot_kernel - ({offset}) + 3
boot_direct:
    .set gib, 0
    .rept 512
    .quad (gib << 30) + 0x83
    .set gib, gib + 1
    .endr
boot_kernel:
    .fill 510, 8, 0
    .quad 0x83, 0

.bss
.balign 16
    .skip {stack_bytes}
boot_stack_top:

.text
