// Helpers for time, threads and signals.
#include "check.h"
#include <setjmp.h>
#include <sys/time.h>

long now_ns(clockid_t clock) {
  struct timespec time;
  OK(clock_gettime(clock, &time));
  return time.tv_sec * 1000 * MS + time.tv_nsec;
}

struct timespec timespec_of(long ns) { return (struct timespec){ns / (1000 * MS), ns % (1000 * MS)}; }

void sleep_ms(long ms) {
  struct timespec left = timespec_of(ms * MS);
  while (nanosleep(&left, &left)) EQ(errno, EINTR);
}

typedef struct {
  Task task;
  long argument, delay_ms;
} Start;

static void *run_task(void *pointer) {
  Start start = *(Start *)pointer;
  free(pointer);
  if (start.delay_ms) sleep_ms(start.delay_ms);
  return (void *)start.task(start.argument);
}

static pthread_t start_task(Start start) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 * 1024);
  EQ(pthread_create(&thread, &attributes, run_task, memcpy(malloc(sizeof start), &start, sizeof start)), 0);
  return thread;
}

pthread_t spawn(Task task, long argument) { return start_task((Start){task, argument, 0}); }
pthread_t soon(Task task, long argument) { return start_task((Start){task, argument, 15}); }

long join(pthread_t thread) {
  void *result;
  EQ(pthread_join(thread, &result), 0);
  return (long)result;
}

volatile sig_atomic_t caught[65];
siginfo_t last_signal;

void count_signal(int signal, siginfo_t *info, void *context) {
  last_signal = *info;
  caught[signal]++;
}

void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
  OK(sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL));
}

sigset_t set_of(int signal) {
  sigset_t set = {0};
  sigaddset(&set, signal);
  return set;
}

void block(int signal) { OK(sigprocmask(SIG_BLOCK, (sigset_t[]){set_of(signal)}, NULL)); }
void unblock(int signal) { OK(sigprocmask(SIG_UNBLOCK, (sigset_t[]){set_of(signal)}, NULL)); }

bool is_pending(int signal) {
  sigset_t pending;
  OK(sigpending(&pending));
  return sigismember(&pending, signal);
}

void keep_interrupting(int flags) {
  handle(SIGALRM, count_signal, flags);
  OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 8000}, {0, 8000}}, NULL));
}

static sigjmp_buf before_fault;

static void leave_fault(int signal, siginfo_t *info, void *context) {
  last_signal = *info;
  siglongjmp(before_fault, 1);
}

static siginfo_t attempt(void (*access)(void *), void *address) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  for (int at = 0; at < COUNT(faults); at++) handle(faults[at], leave_fault, 0);
  last_signal.si_signo = 0;
  if (!sigsetjmp(before_fault, 1)) access(address);
  for (int at = 0; at < COUNT(faults); at++) signal(faults[at], SIG_DFL);
  return last_signal;
}

static void read_byte(void *address) { *(volatile char *)address; }
static void write_byte(void *address) { __asm__ volatile("lock orb $0, (%0)" : : "r"(address) : "memory"); }
siginfo_t try_read(const void *address) { return attempt(read_byte, (void *)address); }
siginfo_t try_write(void *address) { return attempt(write_byte, address); }
siginfo_t try_call(void *address) { return attempt(address, NULL); }
