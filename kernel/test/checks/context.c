// Faults, signal stacks, and the registers that the kernel must keep.
#include "../harness/check.h"
#include <fenv.h>
#include <setjmp.h>
#include <ucontext.h>

static void divide_by_zero(void) { __asm__ volatile("xor %%ecx, %%ecx; div %%ecx" ::: "rax", "rcx", "rdx"); }
static void undefined(void) { __asm__ volatile("ud2"); }
static void breakpoint(void) { __asm__ volatile("int3"); }
static void halt(void) { __asm__ volatile("hlt"); }
static void mask_interrupts(void) { __asm__ volatile("cli"); }
static void read_port(void) { __asm__ volatile("inb $0x80, %%al" ::: "rax"); }

CHECK(each_fault_has_its_signal) {
  EQ(try_call(divide_by_zero).si_signo, SIGFPE);
  EQ(last_signal.si_code, FPE_INTDIV);
  EQ(try_call(undefined).si_signo, SIGILL);
  EQ(last_signal.si_addr, undefined);
  EQ(try_call(breakpoint).si_signo, SIGTRAP);
  EQ(try_call(halt).si_signo, SIGSEGV);
  EQ(last_signal.si_code, SI_KERNEL);
  EQ(try_call(mask_interrupts).si_signo, SIGSEGV);
  EQ(try_call(read_port).si_signo, SIGSEGV);
}

static void skip_instruction(int signal, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  registers[REG_RIP] += 2;
  registers[REG_RCX] = registers[REG_RAX] + 1;
}

CHECK(a_handler_can_change_the_registers) {
  long result;
  handle(SIGILL, skip_instruction, 0);
  __asm__ volatile("ud2" : "=c"(result) : "a"(41L));
  EQ(result, 42);
}

static void allow_the_write(int signal, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  EQ(registers[REG_TRAPNO], 14);
  TRUE(registers[REG_ERR] & 2);
  OK(mprotect(info->si_addr, PAGE, READ_WRITE));
}

CHECK(a_faulting_instruction_is_tried_again) {
  volatile char *memory = map_pages(1, PROT_READ);
  handle(SIGSEGV, allow_the_write, 0);
  memory[0] = 3;
  EQ(memory[0], 3);
}

static char signal_stack[64 * 1024];
static sigjmp_buf before_overflow;

static void leave_overflow(int signal, siginfo_t *info, void *context) {
  stack_t stack;
  OK(sigaltstack(NULL, &stack));
  EQ(stack.ss_flags, SS_ONSTACK);
  TRUE((char *)&stack > signal_stack && (char *)&stack < signal_stack + sizeof signal_stack);
  EQ(((ucontext_t *)context)->uc_stack.ss_sp, signal_stack);
  FAILS(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), EPERM);
  siglongjmp(before_overflow, 1);
}

static long overflow(long depth) {
  volatile char frame[1000] = {1};
  return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

static long survive_overflow(long unused) {
  stack_t old;
  OK(sigaltstack(&(stack_t){signal_stack, 0, sizeof signal_stack}, &old));
  EQ(old.ss_flags, SS_DISABLE);
  if (!sigsetjmp(before_overflow, 1)) overflow(0);
  return OK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));
}

CHECK(stack_overflow_is_handled_on_the_alternate_stack) {
  handle(SIGSEGV, leave_overflow, SA_ONSTACK);
  survive_overflow(0);
  join(spawn(survive_overflow, 0));
}

CHECK(bad_alternate_stacks) {
  FAILS(syscall(SYS_sigaltstack, &(stack_t){signal_stack, 0, 100}, NULL), ENOMEM);
  FAILS(syscall(SYS_sigaltstack, &(stack_t){signal_stack, 64, sizeof signal_stack}, NULL), EINVAL);
}

static volatile int interruptions;

static void clobber(int signal, siginfo_t *info, void *context) {
  EQ((long)__builtin_frame_address(0) % 16, 0);
  EQ(__builtin_ia32_readeflags_u64() & 0x400, 0);
  EQ(fegetround(), FE_TONEAREST);
  fesetround(FE_DOWNWARD);
  __asm__ volatile("vzeroall");
  interruptions++;
}

// Holds a value in vector and scratch registers and the red zone, with the direction flag set, until
// interrupted.
static long hold_registers(long value) {
  long kept[10];
  fesetround(FE_UPWARD);
  __asm__ volatile("vbroadcastsd %1, %%ymm15; mov %1, %%rcx; mov %%rcx, %%r11; mov %%rcx, -128(%%rsp); std\n"
                   "1: cmpl $8, %2; jl 1b\n"
                   "mov -128(%%rsp), %%rax; pushf; pop 56(%0); cld\n"
                   "vmovdqu %%ymm15, (%0); mov %%rcx, 32(%0); mov %%r11, 40(%0); mov %%rax, 48(%0)"
                   :
                   : "D"(kept), "m"(value), "m"(interruptions)
                   : "rax", "rcx", "r11", "xmm15", "memory");
  for (int at = 0; at < 7; at++) EQ(kept[at], value);
  TRUE(kept[7] & 0x400);
  EQ(fegetround(), FE_UPWARD);
  return fesetround(FE_TONEAREST);
}

CHECK(registers_survive_handlers_and_preemption) {
  TRUE(__builtin_cpu_supports("avx"));
  keep_interrupting(SA_RESTART);
  handle(SIGALRM, clobber, SA_RESTART);
  pthread_t other = spawn(hold_registers, 0x1111222233334444);
  hold_registers(0x5555666677778888);
  join(other);
}

CHECK(a_system_call_keeps_its_argument_registers) {
  register long r8 __asm__("r8") = 8, r9 __asm__("r9") = 9, r10 __asm__("r10") = 10;
  long rax = SYS_sched_yield, rdi = 1, rsi = 2, rdx = 3;
  double vector = 1.5;
  __asm__ volatile("syscall"
                   : "+a"(rax), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r8), "+r"(r9), "+r"(r10), "+x"(vector)
                   :
                   : "rcx", "r11");
  TRUE(rax == 0 && rdi == 1 && rsi == 2 && rdx == 3 && r8 == 8 && r9 == 9 && r10 == 10 && vector == 1.5);
}

static void note_step(int signal, siginfo_t *info, void *context) {
  if (++caught[signal] == 5) ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~0x100;
}

CHECK(the_trap_flag_steps_across_a_system_call) {
  handle(SIGTRAP, note_step, 0);
  long result = SYS_getpid;
  __asm__ volatile("pushf; orq $0x100, (%%rsp); popf; nop; syscall; .fill 8, 1, 0x90"
                   : "+a"(result)
                   :
                   : "rcx", "r11");
  EQ(result, getpid());
  EQ(caught[SIGTRAP], 5);
}
