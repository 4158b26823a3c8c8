// Copies rdx bytes from rsi to rdi, lowest first, and keeps rax. Long runs use `rep movsb` where that is fast.
// A vector register would halve the instructions of the others, but take an emulator nearly three times as long.
// `tail` copies the last 31 bytes or fewer, and returns.
.macro copy_forward tail
    cmp rdx, 32
    jb 3f
    cmp rdx, [rip + {fast_strings_from}]
    jae 8f
    cmp rdx, 128
    jb 2f
1:  .irp at, 0, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120
    mov rcx, [rsi + \at]
    mov [rdi + \at], rcx
    .endr
    add rsi, 128
    add rdi, 128
    sub rdx, 128
    cmp rdx, 128
    jae 1b
    cmp rdx, 32
    jb 3f
2:  .irp at, 0, 8, 16, 24
    mov rcx, [rsi + \at]
    mov [rdi + \at], rcx
    .endr
    add rsi, 32
    add rdi, 32
    sub rdx, 32
    cmp rdx, 32
    jae 2b
3:  \tail
8:  mov rcx, rdx
    rep movsb
    ret
.endm

// With few branches: the two ends overlap, and both are loaded before either is stored.
.macro overlapping_tail
    cmp edx, 16
    jb 4f
    mov rcx, [rsi]
    mov r8, [rsi + 8]
    mov r9, [rsi + rdx - 16]
    mov rsi, [rsi + rdx - 8]
    mov [rdi], rcx
    mov [rdi + 8], r8
    mov [rdi + rdx - 16], r9
    mov [rdi + rdx - 8], rsi
    ret
4:  cmp edx, 8
    jb 5f
    mov rcx, [rsi]
    mov rsi, [rsi + rdx - 8]
    mov [rdi], rcx
    mov [rdi + rdx - 8], rsi
    ret
5:  cmp edx, 4
    jb 6f
    mov ecx, [rsi]
    mov esi, [rsi + rdx - 4]
    mov [rdi], ecx
    mov [rdi + rdx - 4], esi
    ret
6:  test edx, edx
    jz 7f
    mov cl, [rsi]
    mov [rdi], cl
    inc rsi
    inc rdi
    dec edx
    jmp 6b
7:  ret
.endm

.macro copy_word at, register
    mov \register, [rsi + \at]
    mov [rdi + \at], \register
.endm

.macro copy_part bytes, register
    test dl, \bytes
    jz 4f
    mov \register, [rsi]
    mov [rdi], \register
    add rsi, \bytes
    add rdi, \bytes
4:
.endm

// Stores each byte once: a second store could undo what another thread has written since the first.
.macro exact_tail
    test dl, 16
    jz 4f
    mov rcx, [rsi]
    mov [rdi], rcx
    mov rcx, [rsi + 8]
    mov [rdi + 8], rcx
    add rsi, 16
    add rdi, 16
4:  copy_part 8, rcx
    test dl, 7
    jz 5f
    copy_part 4, ecx
    copy_part 2, cx
    copy_part 1, cl
5:  ret
.endm

.pushsection .text.hot, "ax"
.global memcpy, memmove, memset, move_shared, fill_shared, user_copy, user_compare_exchange, user_copy_failed

// These two return -1, or the address of the page fault: `trap.s` sends those to `user_copy_failed`.
// `user_copy` changes only its arguments, rax and rcx.
user_copy:
    mov rax, -1
    cmp rdx, 4
    je user_copy_4
    copy_forward exact_tail
// These keep rax, unless they fault.
user_copy_4:
    copy_word 0, ecx
    ret
.if {has_value_copies}
.global user_copy_4, user_copy_8, user_copy_12, user_copy_16
user_copy_8:
    copy_word 0, rcx
    ret
user_copy_12:
    copy_word 0, rcx
    copy_word 8, ecx
    ret
user_copy_16:
    copy_word 0, rcx
    copy_word 8, rcx
    ret
.endif
user_compare_exchange:
    mov eax, [rsi]
    lock cmpxchg [rdi], edx
    mov [rsi], eax
    mov rax, -1
    ret
user_copy_failed:
    mov rax, cr2
    ret

move_shared:
memmove:
    mov rax, rdi
    sub rax, rsi
    cmp rax, rdx
    jb move_backward
memcpy:
    mov rax, rdi
    copy_forward overlapping_tail

move_backward:
    mov rax, rdi
2:  cmp rdx, 8
    jb 3f
    sub rdx, 8
    mov rcx, [rsi + rdx]
    mov [rdi + rdx], rcx
    jmp 2b
3:  sub rdx, 1
    jb 4f
    mov cl, [rsi + rdx]
    mov [rdi + rdx], cl
    jmp 3b
4:  ret

fill_shared:
memset:
    mov r8, rdi
    movzx eax, sil
    cmp rdx, [rip + {fast_strings_from}]
    jae 6f
    movabs rcx, 0x0101010101010101
    imul rax, rcx
    add rdx, -128
    jnc 7f
2:  .irp at, 0, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120
    mov [rdi + \at], rax
    .endr
    sub rdi, -128
    add rdx, -128
    jc 2b
7:  sub rdx, -128
3:  cmp rdx, 8
    jb 4f
    sub rdx, 8
    mov [rdi + rdx], rax
    jmp 3b
4:  sub rdx, 1
    jb 5f
    mov [rdi + rdx], al
    jmp 4b
6:  mov rcx, rdx
    rep stosb
5:  mov rax, r8
    ret
.popsection
