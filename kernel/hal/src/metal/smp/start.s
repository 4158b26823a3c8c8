// Copied to low memory, where a processor starts in real mode. It goes straight to long mode, as `boot.s` sets it up.
.pushsection .rodata.trampoline, "a"
.global trampoline_start, trampoline_end
.code16
trampoline_start:
    cli
    cld
    mov $(boot_root - 0xffffffff80000000), %eax
    mov %eax, %cr3
    mov $0x620, %eax
    mov %eax, %cr4
    mov $0xc0000080, %ecx
    mov $0x901, %eax
    xor %edx, %edx
    wrmsr
    lgdtl %cs:(4f - trampoline_start)
    mov $0x80010033, %eax
    mov %eax, %cr0
    ljmpl $0x10, $({page} + 2f - trampoline_start)
.code64
2:  xor %eax, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov {stack}, %rsp
    mov ${entry}, %rax
    call *%rax
3:  .quad 0, 0, 0x00af9b000000ffff
4:  .word 23
    .long {page} + 3b - trampoline_start
trampoline_end:
.popsection
