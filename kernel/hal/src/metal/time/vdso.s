// A whole shared object in under a page: one segment, a hash table with one chain, and one symbol version.
.pushsection .rodata.vdso, "a"
.balign 16
.global vdso_start, vdso_end
vdso_start:
    .byte 0x7f, 'E', 'L', 'F', 2, 1, 1, 0
    .quad 0
    .word 3, 62                         // ET_DYN, x86-64
    .long 1
    .quad 0, 64, 0
    .long 0
    .word 64, 56, 2, 64, 0, 0
    .long 1, 5                          // PT_LOAD, readable and executable
    .quad 0, 0, 0, 4096, 4096, 4096
    .long 2, 4                          // PT_DYNAMIC
    .quad .Ldynamic - vdso_start, .Ldynamic - vdso_start, .Ldynamic - vdso_start, 160, 160, 8
.Ldynamic:
    .quad 4, .Lhash - vdso_start
    .quad 5, .Lnames - vdso_start
    .quad 6, .Lsymbols - vdso_start
    .quad 10, .Lnames_end - .Lnames
    .quad 11, 24
    .quad 14, .Lsoname - .Lnames
    .quad 0x6ffffff0, .Lsymbol_versions - vdso_start
    .quad 0x6ffffffc, .Lversions - vdso_start
    .quad 0x6ffffffd, 2
    .quad 0, 0
.Lsymbols:
    .quad 0, 0, 0
    .irp function, clock_gettime, gettimeofday, time
    .long .Lname_\function - .Lnames
    .byte 0x12, 0                       // a global function
    .word 1
    .quad .L\function - vdso_start, 0
    .endr
.Lhash:
    .long 1, 4, 1, 0, 2, 3, 0
.Lversions:
    .word 1, 1, 1, 1                    // The object's own name, with its ELF hash,
    .long 0x0deebfa1, 20, 28, .Lsoname - .Lnames, 0
    .word 1, 0, 2, 1                    // and the version that every function has.
    .long 0x03ae75f6, 20, 0, .Lversion - .Lnames, 0
.Lsymbol_versions:
    .word 0, 2, 2, 2
.Lnames:
    .byte 0
.Lversion:
    .asciz "LINUX_2.6"
.Lsoname:
    .asciz "linux-vdso.so.1"
    .irp function, clock_gettime, gettimeofday, time
.Lname_\function:
    .asciz "__vdso_\function"
    .endr
.Lnames_end:

// The kernel writes these words: see wall.rs, and `Course` in wall_clock.rs.
.set .Lsequence, vdso_start + {clock_at}
.set .Lstart, .Lsequence + 8
.set .Loffset_at_start, .Lsequence + 16
.set .Lgain, .Lsequence + 24
.set .Lslew, .Lsequence + 32
.set .Lscale, .Lsequence + 40

// Leaves monotonic nanoseconds in r8.
.macro read_tsc
    lfence
    rdtsc
    shl rdx, 32
    or rax, rdx
    mul qword ptr [rip + .Lscale]
    shrd rax, rdx, 32
    mov r8, rax
.endm

// One body serves all three functions, with no call, so that the return address stays on top of the stack for a
// profiler. r10d is 0 for time, 1 for gettimeofday and 2 for clock_gettime.
.Lclock_gettime:
    cmp edi, 7
    ja 2f
    mov r10d, 2
    mov eax, 0x21                       // REALTIME and its COARSE kind
    bt eax, edi
    jc .Lread_realtime
    mov eax, 0xd2                       // MONOTONIC, its RAW and COARSE kinds, and BOOTTIME
    bt eax, edi
    jnc 2f
    read_tsc
    jmp .Lstore
2:  mov eax, 228
    syscall
    ret

.Ltime:
    mov r10d, 0
    jmp .Lread_realtime

.Lgettimeofday:
    mov r10d, 1
    test rsi, rsi
    jz .Lread_realtime
    mov qword ptr [rsi], 0

.Lread_realtime:
    mov r9, [rip + .Lsequence]
    read_tsc
    sub rax, [rip + .Lstart]
    mov rcx, rax
    imul qword ptr [rip + .Lgain]
    shrd rax, rdx, 32
    add r8, rax
    add r8, [rip + .Loffset_at_start]
    sar rcx, {slew_shift}               // The most that can have been slewed, either way.
    mov rax, [rip + .Lslew]
    cmp rax, rcx
    cmovg rax, rcx
    neg rcx
    cmp rax, rcx
    cmovl rax, rcx
    add r8, rax
    and r9, -2
    cmp r9, [rip + .Lsequence]
    jne .Lread_realtime

// Splits r8 into seconds in rax and nanoseconds in rdx.
.Lstore:
    mov rdx, r8
    shr rdx, 9
    movabs rax, 0x44b82fa09b5a53        // Dividing by 10^9, as a multiplication.
    mul rdx
    shr rdx, 11
    mov rax, rdx
    imul rdx, rdx, -1000000000
    add rdx, r8
    cmp r10d, 1
    jbe 2f
    mov [rsi], rax
    mov [rsi + 8], rdx
    xor eax, eax
    ret
2:  test rdi, rdi
    jz 3f
    mov [rdi], rax
    test r10d, r10d
    jz 3f
    imul rdx, rdx, 274877907            // Dividing by 1000.
    shr rdx, 38
    mov [rdi + 8], rdx
3:  test r10d, r10d                     // `time` returns the seconds, and `gettimeofday` 0.
    jz 4f
    xor eax, eax
4:  ret

vdso_end:
.popsection
