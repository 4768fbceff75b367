/* The kernel is loaded at 1 MiB, and runs in the last 2 GiB of addresses. */
OFFSET = 0xffffffff80000000;
ENTRY(pvh_start)

PHDRS {
    text PT_LOAD;
    data PT_LOAD;
    note PT_NOTE;
}

SECTIONS {
    . = OFFSET + 1M;
    .text : AT(ADDR(.text) - OFFSET) { KEEP(*(.text.boot)) *(.text .text.*) } :text
    .note : AT(ADDR(.note) - OFFSET) { KEEP(*(.note.pvh)) } :text :note
    .rodata : AT(ADDR(.rodata) - OFFSET) { *(.rodata .rodata.*) } :text
    . = ALIGN(4K);
    .data : AT(ADDR(.data) - OFFSET) { *(.data .data.* .got .got.*) } :data
    .bss : AT(ADDR(.bss) - OFFSET) { *(.bss .bss.*) } :data
    kernel_end = .;
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment) }
}
