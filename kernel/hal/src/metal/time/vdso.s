// A whole shared object in under a page: one segment, a hash table with one chain, and one symbol version.
.pushsection .rodata.vdso, "a"
.balign 16
.global vdso_start, vdso_clock, vdso_end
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

.balign 8
vdso_clock:
.Lscale: .quad 0
.Lepoch_offset: .quad 0

// Leaves seconds in rax and nanoseconds in rdx, having added r8.
.macro read_clock
    lfence
    rdtsc
    shl rdx, 32
    or rax, rdx
    mul qword ptr [rip + .Lscale]
    shrd rax, rdx, 32
    add r8, rax
    mov rdx, r8
    shr rdx, 9
    movabs rax, 0x44b82fa09b5a53        // Dividing by 10^9, as a multiplication.
    mul rdx
    shr rdx, 11
    mov rax, rdx
    imul rdx, rdx, -1000000000
    add rdx, r8
.endm

.Lclock_gettime:
    cmp edi, 7
    ja 3f
    mov eax, 0xd2                       // MONOTONIC, its RAW and COARSE kinds, and BOOTTIME
    xor r8d, r8d
    bt eax, edi
    jc 2f
    mov eax, 0x21                       // REALTIME and its COARSE kind
    mov r8, [rip + .Lepoch_offset]
    bt eax, edi
    jnc 3f
2:  read_clock
    mov [rsi], rax
    mov [rsi + 8], rdx
    xor eax, eax
    ret
3:  mov eax, 228
    syscall
    ret

.Lgettimeofday:
    test rsi, rsi
    jz 2f
    mov qword ptr [rsi], 0
2:  test rdi, rdi
    jz 3f
    mov r8, [rip + .Lepoch_offset]
    read_clock
    mov [rdi], rax
    imul rdx, rdx, 274877907            // Dividing by 1000.
    shr rdx, 38
    mov [rdi + 8], rdx
3:  xor eax, eax
    ret

.Ltime:
    mov r8, [rip + .Lepoch_offset]
    read_clock
    test rdi, rdi
    jz 2f
    mov [rdi], rax
2:  ret

vdso_end:
.popsection
