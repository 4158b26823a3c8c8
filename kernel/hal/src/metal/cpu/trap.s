// While a program runs, the ring 0 stack is the end of its `Registers`, so a trap saves them in place.
// It then jumps to the end of `enter` with the vector in eax, or -1 for a system call.

.macro save_and_return result
    .irp register, rcx, rax, rdx, rbx, rbp, rsi, rdi, r15, r14, r13, r12, r11, r10, r9, r8
    push \register
    .endr
    mov eax, \result
    jmp back_from_user
.endm

.pushsection .text.entry, "ax"
.global syscall_entries, trap_stubs, halt_once
.weak back_from_user                    // A router runs no program, and has none.

// Each processor has an entry of its own, which knows where its tables are. So GS is left to the program.
.balign 128
syscall_entries:
.set tables, 0
.rept {cpus}
    .balign 128
    mov [rip + {tables} + tables], rsp
    mov rsp, [rip + {tables} + tables + {ring_0_stack}]
    sub rsp, 8
    push [rip + {tables} + tables]
    mov [rsp - 8], r11
    mov [rsp - 24], rcx
    sub rsp, 40
    save_and_return -1
    .set tables, tables + {tables_bytes}
.endr

.balign 16
trap_stubs:
.set vector, 0
.rept {vectors}
    .balign 16
    .if vector == 2
    iretq                               // An NMI means nothing here.
    .else
    .if ((0x60227d00 >> vector) & 1) == 0
    push 0                              // The processor pushes no error code for this vector.
    .endif
    .byte 0x6a, vector                  // push
    jmp trap_common
    .endif
    .set vector, vector + 1
.endr

trap_common:
    cld
    cmp qword ptr [rsp], 8
    je 3f
    cmp qword ptr [rsp], 18
    je 3f
    test byte ptr [rsp + 24], 3
    jz 1f
    save_and_return [rsp+120]

1:  cmp qword ptr [rsp], 32             // An interrupt in the kernel ends `halt_once`, and can come nowhere else.
    jb 2f
    cmp qword ptr [rsp + 16], offset halt_once
    jb 3f
    cmp qword ptr [rsp + 16], offset woken
    ja 3f
    pop rax
    add rsp, 8
    mov qword ptr [rsp], offset woken
    and qword ptr [rsp + 16], ~0x200
    iretq

2:  cmp qword ptr [rsp], 14             // A page fault while copying for a program ends the copy.
    jne 3f
    cmp qword ptr [rsp + 16], offset user_copy
    jb 3f
    cmp qword ptr [rsp + 16], offset user_copy_failed
    jae 3f
    add rsp, 16
    mov qword ptr [rsp], offset user_copy_failed
    iretq

3:  mov rdi, [rsp]
    mov rsi, [rsp + 16]
    mov rdx, cr2
    and rsp, -16
    call {fatal}

// Returns the vector that woke the processor, or 0. An NMI or a hypervisor can let an interrupt in between `sti` and
// `hlt`, so the handler never goes back to `hlt`: nothing would end it.
halt_once:
    xor eax, eax
    sti
    hlt
woken:
    cli
    ret
.popsection
