// While a program runs, the ring 0 stack is the end of its `Registers`, so a trap saves them in place.
// It then returns from `enter_user` with the vector in eax, or -1 for a system call.

.macro save_and_return result
    .irp register, rcx, rax, rdx, rbx, rbp, rsi, rdi, r15, r14, r13, r12, r11, r10, r9, r8
    push \register
    .endr
    mov eax, \result
    mov rsp, [rip + kernel_stack]
    pop rbp
    pop rbx
    ret
.endm

.macro restore
    push rbx
    push rbp
    mov [rip + kernel_stack], rsp
    lea rax, [rdi + {registers_bytes}]
    mov [rip + {tss} + 4], rax
    mov rsp, rdi
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    pop \register
    .endr
.endm

.pushsection .text.hot, "ax"
.global enter_user_by_sysret, enter_user_by_iret, syscall_entry, trap_stubs

enter_user_by_sysret:
    restore
    mov rsp, [rsp + 40]
    sysretq

enter_user_by_iret:
    restore
    add rsp, 16
    iretq

syscall_entry:
    mov [rip + user_stack], rsp
    mov rsp, [rip + {tss} + 4]
    sub rsp, 8
    push [rip + user_stack]
    mov [rsp - 8], r11
    mov [rsp - 24], rcx
    sub rsp, 40
    save_and_return -1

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

.pushsection .bss, "aw", @nobits
.balign 8
kernel_stack: .skip 8
user_stack: .skip 8
.popsection
