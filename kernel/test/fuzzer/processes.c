// Random calls from processes that may also fork, exec, signal and trace each other, and die.
// They run as a user, who cannot signal the fuzzer itself, and are swept away every so often.
#include "fuzzer.h"
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USER = 1000, MAX_PROCESSES = 24, CALLS_PER_PROCESS = 150, PATIENCE_US = 4000 };

// Makes random requests of each tracee that stops, and restarts it in a random way.
static void trace_wildly(void) {
  for (pid_t pid; (pid = waitpid(-1, NULL, __WALL)) > 0;) {
    for (int count = below(3); count > 0; count--) {
      long address = below(2) ? 8 * PICK(below(28), 106 + below(8)) : any_value();
      syscall(SYS_ptrace, ptrace_request(), pid, address, any_value());
    }
    if (below(8) == 0) ptrace(PTRACE_SETOPTIONS, pid, 0, below(256));
    ptrace(PICK(PTRACE_SYSCALL, PTRACE_SYSCALL, PTRACE_CONT, PTRACE_SINGLESTEP), pid, 0,
           below(20) ? 0 : below(65));
  }
  _exit(0);
}

static void run_wild(atomic_long *total) {
  setrlimit(RLIMIT_NPROC, &(struct rlimit){MAX_PROCESSES, MAX_PROCESSES});
  if (setuid(USER) || prctl(PR_SET_DUMPABLE, 1) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) _exit(1);
  if (below(4) == 0) {
    if (fork()) trace_wildly();
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    raise(SIGSTOP);
  }
  for (int count = 0; count < CALLS_PER_PROCESS; count++, ++*total) {
    Call call = below(4) ? random_call() : random_process_call();
    long *a = call.arguments;
    // Tells a new child from its parent.
    random_state += syscall(call.number, a[0], a[1], a[2], a[3], a[4], a[5]) == 0;
  }
  _exit(0);
}

void unleash_processes(long calls) {
  atomic_long *total = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  while (*total < calls) {
    for (int count = 0; count < 3; count++) {
      uint64_t seed = below(UINT64_MAX);
      if (fork() == 0) random_state = seed, run_wild(total);
    }
    for (long seen = -1; seen != *total && *total < calls; usleep(PATIENCE_US)) seen = *total;
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0) {}
  }
}
