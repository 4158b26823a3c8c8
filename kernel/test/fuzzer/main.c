// Usage: fuzzer SEED CALLS. Makes random system calls from several threads, and exits with 0 after so many.
// It would wreck any real system, so it runs only where `uname` names Unikiln.
#include "fuzzer.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { WORKERS = 3, CALLS_PER_WORKER = 2000, PATIENCE_TICKS = 50, NO_THREADS = 3 };

typedef struct {
  uint64_t seed;
  atomic_int tid, calls;
  int seen_calls, idle_ticks;
} Worker;

static atomic_long total_calls;

static void interrupt(int signal) {}

static void *work(void *pointer) {
  Worker *worker = pointer;
  random_state = worker->seed;
  for (worker->tid = gettid(); worker->calls < CALLS_PER_WORKER; worker->calls++) {
    total_calls++;
    Call call = random_call();
    long *a = call.arguments, result = syscall(call.number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result == -1 && errno == ENOSYS && call.number != SYS_futex) retire(call.number);
    if (call.number == SYS_rt_sigprocmask) syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long){0}, NULL, 8);
    // Keeps new descriptors among those that calls name.
    if (below(8) == 0) close(below(24));
  }
  // The kernel's ending of a thread meets whatever addresses the calls left with it.
  return (void *)syscall(SYS_exit, 0);
}

static Worker *start_worker(void) {
  enum { STACK_BYTES = 1 << 17 };
  Worker *worker = calloc(1, sizeof *worker);
  worker->seed = below(UINT64_MAX);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  if (pthread_create(&(pthread_t){0}, &attributes, work, worker)) _exit(NO_THREADS);
  return worker;
}

// Interrupts workers that have blocked, and replaces those that have ended or cannot be woken.
static void supervise(long calls) {
  Worker *workers[WORKERS] = {0};
  while (total_calls < calls) {
    for (int at = 0; at < WORKERS; at++) {
      Worker *worker = workers[at];
      if (!worker || worker->calls == CALLS_PER_WORKER || worker->idle_ticks > PATIENCE_TICKS) {
        workers[at] = start_worker();
      } else if (worker->seen_calls == worker->calls) {
        worker->idle_ticks++;
        syscall(SYS_tkill, worker->tid, SIGRTMAX);
      } else {
        worker->seen_calls = worker->calls, worker->idle_ticks = 0;
      }
    }
    usleep(500);
  }
}

int main(int argc, char **argv) {
  struct utsname system;
  if (argc != 3 || uname(&system) || !strstr(system.version, "Unikiln")) {
    fputs("This runs only inside a Unikiln guest, with a seed and a count.\n", stderr);
    return 2;
  }
  random_state = atol(argv[1]);
  mmap((void *)ARENA, ARENA_PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
       0);
  mprotect((void *)(PLAYGROUND - PAGE), PAGE, PROT_NONE);
  if (chdir("/tmp")) return 1;
  unleash_processes(atol(argv[2]) / 4);
  return_through_damaged_frames(300);
  // The kernel has no ETXTBSY, so root's calls could truncate this very program through /proc/self/exe.
  if (unlink(realpath("/proc/self/exe", NULL))) return 1;

  for (int signal = 1; signal <= SIGRTMAX; signal++) {
    // Directly, since the C library refuses the signals that it keeps for itself.
    syscall(SYS_rt_sigaction, signal, (long[4]){(long)SIG_IGN}, NULL, 8);
  }
  sigaction(SIGRTMAX, &(struct sigaction){.sa_handler = interrupt}, NULL);
  supervise(atol(argv[2]));
  _exit(0);
}
