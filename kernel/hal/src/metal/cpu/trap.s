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
.global syscall_entries, trap_stubs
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

1:  cmp qword ptr [rsp], 32             // An interrupt in the kernel ends `hlt`: leave its vector for `idle`.
    jb 2f
    pop rax
    and qword ptr [rsp + 24], ~0x200
    add rsp, 8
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
.popsection
