// The entry for PVH and Multiboot 2 alike: 32-bit protected mode, paging off, ebx holding the start info.
// It maps the first GiB three times (identity, direct map, kernel) and jumps to Rust in the last.
.set KERNEL_BASE, 0xffffffff80000000

.pushsection .note.pvh, "a", @note
.balign 4
.long 4, 8, 18                          // XEN_ELFNOTE_PHYS32_ENTRY
.asciz "Xen"
.quad pvh_entry - KERNEL_BASE
.popsection

.pushsection .text.boot, "ax"
.code32
.global pvh_entry
pvh_entry:
    cld
    mov $(boot_directory - KERNEL_BASE), %edi
    mov $0x83, %eax                     // present, writable, 2 MiB
1:  mov %eax, (%edi)
    add $8, %edi
    add $0x200000, %eax
    cmp $0x40000000, %eax
    jb 1b
    movl $(boot_directory - KERNEL_BASE + 3), (boot_low - KERNEL_BASE)
    movl $(boot_directory - KERNEL_BASE + 3), (boot_high - KERNEL_BASE + 510 * 8)
    movl $(boot_low - KERNEL_BASE + 3), (boot_root - KERNEL_BASE)
    movl $(boot_low - KERNEL_BASE + 3), (boot_root - KERNEL_BASE + 256 * 8)
    movl $(boot_high - KERNEL_BASE + 3), (boot_root - KERNEL_BASE + 511 * 8)
    mov $(boot_root - KERNEL_BASE), %eax
    mov %eax, %cr3
    mov $0x620, %eax                    // PAE, OSFXSR, OSXMMEXCPT
    mov %eax, %cr4
    mov $0xc0000080, %ecx               // EFER: syscall, long mode, no-execute
    mov $0x901, %eax
    xor %edx, %edx
    wrmsr
    lgdt (boot_gdt_pointer - KERNEL_BASE)
    mov $0x80010033, %eax               // paging, write protection, native FPU errors
    mov %eax, %cr0
    ljmp $0x10, $(2f - KERNEL_BASE)
.code64
2:  xor %eax, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov %eax, %fs
    mov %eax, %gs
    mov $stack_end, %rsp
    mov %ebx, %edi
    mov ${start}, %rax
    call *%rax

.balign 8
boot_gdt:
    .quad 0, 0, 0x00af9b000000ffff
boot_gdt_pointer:
    .word 23
    .long boot_gdt - KERNEL_BASE
.popsection

.pushsection .bss.tables, "aw", @nobits
.balign 4096
.global boot_root
boot_root: .skip 4096
boot_low: .skip 4096
boot_high: .skip 4096
boot_directory: .skip 4096
.popsection
