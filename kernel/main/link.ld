/* The kernel is loaded at 1 MiB and runs in the top 2 GiB. The builder puts the payload at `kernel_end`. */
KERNEL_BASE = 0xffffffff80000000;
ENTRY(pvh_entry)

PHDRS {
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
    note PT_NOTE FLAGS(4);
}

SECTIONS {
    . = KERNEL_BASE + 1M;
    text_start = .;
    /* What every system call runs comes first, on one page: the entry, the loop that it jumps to, and the copies. */
    .text : AT(1M) { *(.text.entry) *(.text.*unikiln_linux3run3run*) *(.text.hot) *(.text .text.*) } :text
    . = ALIGN(4K);
    text_end = .;
    .note : AT(ADDR(.note) - KERNEL_BASE) { KEEP(*(.note.pvh)) KEEP(*(.note.unikiln)) } :rodata :note
    .rodata : AT(ADDR(.rodata) - KERNEL_BASE) { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got) } :rodata
    . = ALIGN(4K);
    data_start = .;
    .data : AT(ADDR(.data) - KERNEL_BASE) { *(.data .data.*) } :data
    .bss : AT(ADDR(.bss) - KERNEL_BASE) {
        *(.bss .bss.*)
        . = ALIGN(4K);
        stack_guard = .;
        . += 4K + 48K;
        stack_end = .;
    } :data
    kernel_end = .;
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment) }
}
