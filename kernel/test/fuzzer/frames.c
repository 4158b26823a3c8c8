// Returns from signal handlers whose frames have been damaged. The program may fault; the kernel may not.
#include "fuzzer.h"
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

enum { PRIVILEGE_GAINED = 4 };

static sigjmp_buf start;

static void recover(int signal) { siglongjmp(start, 1); }

static void damage(int signal, siginfo_t *info, void *pointer) {
  mcontext_t *context = &((ucontext_t *)pointer)->uc_mcontext;
  switch (below(5)) {
  case 0: context->gregs[REG_RIP] = PICK(1L << 47, 1L << 63, 0xffffffff80100000); break;
  case 1: context->gregs[REG_RSP] = any_value(); break;
  case 2: context->gregs[REG_EFL] = below(UINT64_MAX); break;
  case 3: context->fpregs = (void *)any_value(); break;
  default:
    // The control words, and the software-reserved bytes and header of the XSAVE area.
    ((uint32_t *)context->fpregs)[PICK(0, 6, 7, 116, 117, 118, 120, 128, 129, 130, 131, 135)] =
        below(UINT32_MAX);
  }
}

void return_through_damaged_frames(int count) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL);
  // On a wild stack the C library may abort.
  const int faults[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  for (size_t at = 0; at < COUNT(faults); at++) {
    sigaction(faults[at], &(struct sigaction){.sa_handler = recover, .sa_flags = SA_ONSTACK}, NULL);
  }
  sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = damage, .sa_flags = SA_SIGINFO}, NULL);
  for (volatile int left = count; left--;) {
    if (sigsetjmp(start, 1)) continue;
    raise(SIGUSR1);
    // This must fault, whatever I/O privilege the frame claimed.
    __asm__ volatile("cli");
    _exit(PRIVILEGE_GAINED);
  }
}
