// What a debugger does to a tracee: its memory, its registers, breakpoints and steps.
#include "../harness/tracing.h"
#include <elf.h>
#include <sys/uio.h>

static volatile long watched;

__attribute__((noinline, noclone)) static long doubled(long value) { return watched = 2 * value; }

static long word_at(pid_t pid, const volatile void *address) {
  long word;
  OK(TRACE(PTRACE_PEEKDATA, pid, address, &word));
  return word;
}

static siginfo_t signal_of(pid_t pid) {
  siginfo_t info;
  OK(TRACE(PTRACE_GETSIGINFO, pid, 0, &info));
  return info;
}

CHECK(a_breakpoint_changes_only_the_tracees_code) {
  long code = *(long *)doubled;
  pid_t pid = TRACEE(0, block(SIGTRAP); _exit(doubled(4)));
  EQ(word_at(pid, doubled), code);
  OK(TRACE(PTRACE_POKETEXT, pid, doubled, code & ~0xffL | 0xcc));
  EQ(doubled(1), 2);
  RUNS_TO(PTRACE_CONT, pid, SIGTRAP);
  EQ(signal_of(pid).si_code, SI_KERNEL);
  Registers registers = registers_of(pid);
  TRUE(registers.rip == (long)doubled + 1 && registers.rdi == 4 && (long)registers.orig_rax == -1);
  OK(TRACE(PTRACE_POKETEXT, pid, doubled, code));
  registers.rip--, registers.rdi = 21;
  OK(TRACE(PTRACE_SETREGS, pid, 0, &registers));
  FAILS(TRACE(PTRACE_PEEKDATA, pid, BAD, &code), EIO);
  FAILS(TRACE(PTRACE_POKEDATA, pid, BAD, 0), EIO);
  FAILS(TRACE(PTRACE_PEEKUSER, pid, 3, &code), EIO);
  finish(pid, 42);
}

CHECK(a_step_is_one_instruction_even_a_system_call) {
  pid_t pid = TRACEE(0, __asm__ volatile("int3; nop; syscall; nop"
                                         :
                                         : "a"(SYS_getpid)
                                         : "rcx", "r11");
                     _exit(0));
  RUNS_TO(PTRACE_CONT, pid, SIGTRAP);
  long start = registers_of(pid).rip;
  for (int *offset = (int[]){1, 3, 4, 0}; *offset; offset++) {
    RUNS_TO(PTRACE_SINGLESTEP, pid, SIGTRAP);
    EQ(registers_of(pid).rip, start + *offset);
    EQ(registers_of(pid).eflags & 0x100, 0);
  }
  EQ(registers_of(pid).rax, pid);
  finish(pid, 0);
}

CHECK(a_step_with_a_signal_ends_at_its_handler) {
  pid_t pid = TRACEE(0, handle(SIGUSR1, count_signal, 0); raise(SIGUSR1); _exit(caught[SIGUSR1]));
  RUNS_TO(PTRACE_CONT, pid, SIGUSR1);
  OK(TRACE(PTRACE_SINGLESTEP, pid, 0, SIGUSR1));
  STOPS(pid, SIGTRAP);
  EQ(registers_of(pid).rip, count_signal);
  finish(pid, 1);
}

CHECK(a_fault_stops_first_and_then_kills) {
  pid_t pid = TRACEE(0, *(volatile char *)BAD = 0);
  RUNS_TO(PTRACE_CONT, pid, SIGSEGV);
  EQ(signal_of(pid).si_addr, BAD);
  RUNS_TO(PTRACE_CONT, pid, SIGSEGV);
  OK(TRACE(PTRACE_CONT, pid, 0, SIGSEGV));
  DIES(pid, SIGSEGV);
}

#define DEBUG_REGISTER(number) offsetof(struct user, u_debugreg[number])

CHECK(the_debug_registers_watch_code_and_data) {
  pid_t pid = TRACEE(0, _exit(doubled(3)));
  FAILS(TRACE(PTRACE_POKEUSER, pid, DEBUG_REGISTER(0), -PAGE), EINVAL);
  set_register(pid, DEBUG_REGISTER(0), (long)doubled);
  set_register(pid, DEBUG_REGISTER(1), (long)&watched);
  // The first stops at an instruction, and the second after a write to eight bytes.
  set_register(pid, DEBUG_REGISTER(7), 1 | 1 << 2 | 9 << 20);
  for (int hit = 1; hit <= 2; hit++) {
    RUNS_TO(PTRACE_CONT, pid, SIGTRAP);
    EQ(signal_of(pid).si_code, 4);
    long status;
    OK(TRACE(PTRACE_PEEKUSER, pid, DEBUG_REGISTER(6), &status));
    EQ(status & 15, hit);
    EQ(registers_of(pid).rip == (long)doubled, hit == 1);
    EQ(doubled(0), 0);
  }
  EQ(word_at(pid, &watched), 6);
  finish(pid, 6);
}

CHECK(vector_registers_are_read_and_changed) {
  pid_t pid = TRACEE(0, {
    long value = 5;
    __asm__ volatile("movq %0, %%xmm3; int3; movq %%xmm3, %0" : "+r"(value) : : "xmm3");
    _exit(value);
  });
  RUNS_TO(PTRACE_CONT, pid, SIGTRAP);
  static unsigned state[4096];
  struct iovec span = {state, sizeof state};
  OK(TRACE(PTRACE_GETREGSET, pid, NT_PRFPREG, &span));
  EQ(span.iov_len, sizeof(struct user_fpregs_struct));
  EQ(state[40 + 3 * 4]++, 5);
  OK(TRACE(PTRACE_SETFPREGS, pid, 0, state));
  span.iov_len = sizeof state;
  if (TRACE(PTRACE_GETREGSET, pid, NT_X86_XSTATE, &span) == 0) {
    EQ(state[40 + 3 * 4], 6);
    OK(TRACE(PTRACE_SETREGSET, pid, NT_X86_XSTATE, &span));
    state[130] = 1;
    FAILS(TRACE(PTRACE_SETREGSET, pid, NT_X86_XSTATE, &span), EINVAL);
  }
  FAILS(TRACE(PTRACE_GETREGSET, pid, 9999, &span), EINVAL);
  finish(pid, 6);
}

CHECK(proc_mem_reads_and_patches_until_the_process_ends) {
  char *pages = map_pages(2, READ_WRITE);
  strcpy(pages + PAGE - 3, "ab");
  OK(mprotect(pages, PAGE, PROT_READ));
  OK(munmap(pages + PAGE, PAGE));
  Pipe pipe = new_pipe(0);
  pid_t pid = CHILD(got(pipe.in); SAME(pages + PAGE - 3, "xb"); EQ(try_write(pages).si_signo, SIGSEGV));
  int fd = OK(open(text_of("/proc/%d/mem", pid), O_RDWR));
  char text[8];
  EQ(pread(fd, text, sizeof text, (long)pages + PAGE - 3), 3);
  SAME(text, "ab");
  FAILS(pread(fd, text, 1, (long)pages + PAGE), EIO);
  OK(lseek(fd, (long)pages + PAGE - 3, SEEK_SET));
  put(fd, "x");
  SAME(pages + PAGE - 3, "ab");
  put_x(pipe.out);
  EXITS(pid, 0);
  EQ(pread(fd, text, 1, (long)pages), 0);
}

static long transfer(long call, pid_t pid, struct iovec *local, long locals, struct iovec *remote,
                     long remotes) {
  return syscall(call, pid, local, locals, remote, remotes, 0L);
}

CHECK(process_vm_moves_what_it_can_and_respects_protection) {
  char *pages = map_pages(3, READ_WRITE), *copy = map_pages(3, READ_WRITE);
  for (long at = 0; at < 3 * PAGE; at++) pages[at] = letter_at(at);
  OK(mprotect(pages + 2 * PAGE, PAGE, PROT_READ));
  pid_t pid = idle_child();
  struct iovec local[] = {{copy, 5}, {NULL, 0}, {copy + 5, 3 * PAGE - 5}};
  struct iovec remote[] = {{pages, PAGE + 1}, {pages + PAGE + 1, PAGE}, {BAD, 1}};
  EQ(transfer(SYS_process_vm_readv, pid, local, 3, remote, 3), 2 * PAGE + 1);
  EQ(memcmp(copy, pages, 2 * PAGE + 1), 0);
  memset(copy, '!', 3 * PAGE);
  EQ(transfer(SYS_process_vm_writev, pid, local, 3, remote, 2), 2 * PAGE);
  memset(copy, 0, 3 * PAGE);
  EQ(transfer(SYS_process_vm_readv, pid, local, 1, remote, 1), 5);
  SAME(copy, "!!!!!");
  EQ(pages[0], 'a');
  FAILS(transfer(SYS_process_vm_readv, pid, local, 1, remote + 2, 1), EFAULT);
  FAILS(transfer(SYS_process_vm_readv, pid, remote + 2, 1, remote, 1), EFAULT);
  FAILS(transfer(SYS_process_vm_readv, pid, local, 1, remote, 1025), EINVAL);
  FAILS(transfer(SYS_process_vm_readv, 4000000, local, 1, remote, 1), ESRCH);
  FAILS(syscall(SYS_process_vm_readv, pid, local, 1L, remote, 1L, 1L), EINVAL);
  IN_CHILD(become(1000); FAILS(transfer(SYS_process_vm_readv, pid, local, 1, remote, 1), EPERM));
  end_child(pid);
}
