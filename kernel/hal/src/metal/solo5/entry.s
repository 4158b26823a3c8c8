// The tender starts a guest in 64-bit mode, with memory mapped at its physical addresses and rdi holding the boot
// information. This goes on in 32-bit mode at the usual entry, which makes the kernel's own tables.
.pushsection .text.boot, "ax"
.global solo5_entry
solo5_entry:
    mov %edi, %ebx
    lgdt solo5_gdt_pointer(%rip)
    lea pvh_entry(%rip), %rax
    push $8
    push %rax
    lretq

.balign 8
solo5_gdt:
    .quad 0, 0x00cf9b000000ffff
solo5_gdt_pointer:
    .word 15
    .quad solo5_gdt - 0xffffffff80000000
.popsection
