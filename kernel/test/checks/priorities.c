// Scheduling policies, resource usage and restartable sequences.
#include "../harness/processes.h"
#include <sched.h>
#include <sys/times.h>

static long set_policy(pid_t tid, int kind, int priority) {
  return syscall(SYS_sched_setscheduler, tid, kind, &priority);
}

static void keep_to_one_cpu(void) { OK(syscall(SYS_sched_setaffinity, 0, 8, &(long){1})); }

static void compute_for_ms(long ms) {
  for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * MS; now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
    for (volatile int count = 0; count < 100000; count++) {}
}

CHECK(a_policy_reads_back_and_needs_privilege) {
  IN_CHILD({
    uint32_t attributes[12];
    FAILS(set_policy(0, SCHED_FIFO, 0), EINVAL);
    OK(set_policy(0, SCHED_RR, 7));
    OK(syscall(SYS_sched_getattr, 0, attributes, sizeof attributes, 0));
    TRUE(attributes[1] == SCHED_RR && attributes[5] == 7);
    IN_CHILD(EQ(syscall(SYS_sched_getscheduler, 0), SCHED_RR));
    OK(set_policy(0, SCHED_FIFO | SCHED_RESET_ON_FORK, 7));
    IN_CHILD(EQ(syscall(SYS_sched_getscheduler, 0), SCHED_OTHER); become(1000);
             FAILS(set_policy(0, SCHED_FIFO, 1), EPERM); OK(set_policy(0, SCHED_BATCH, 0));
             FAILS(setpriority(PRIO_PROCESS, 0, -1), EACCES); FAILS(setpriority(PRIO_PROCESS, getppid(), 5), EPERM));
    FAILS(syscall(SYS_sched_getparam, -1, attributes), EINVAL);
    FAILS(syscall(SYS_sched_getparam, 4000000, attributes), ESRCH);
    OK(syscall(SYS_ioprio_set, 1, 0, 2 << 13 | 6));
    IN_CHILD(EQ(syscall(SYS_ioprio_get, 1, 0), 2 << 13 | 6));
  });
}

CHECK(real_time_threads_run_in_order_and_to_their_end) {
  Pipe order = new_pipe(0);
  IN_CHILD({
    keep_to_one_cpu();
    OK(set_policy(0, SCHED_FIFO, 50));
    for (int at = 0; at < 4; at++) {
      pid_t child = CHILD(put(order.out, text_of("%d", at)); compute_for_ms(10); put(order.out, "."));
      OK(set_policy(child, SCHED_FIFO, "\x0a\x1e\x14\x28"[at]));
    }
    while (wait(NULL) > 0) {}
  });
  SAME(got(order.in), "3.1.2.0.");
}

CHECK(a_real_time_thread_leaves_others_a_little) {
  volatile int *has_run = shared_pages(1);
  IN_CHILD({
    keep_to_one_cpu();
    OK(set_policy(0, SCHED_FIFO | SCHED_RESET_ON_FORK, 1));
    pid_t child = CHILD(*has_run = 1);
    while (!*has_run) {}
    EXITS(child, 0);
  });
}

CHECK(a_nice_thread_gets_less) {
  IN_CHILD({
    keep_to_one_cpu();
    pid_t child = CHILD(for (;;){});
    OK(setpriority(PRIO_PROCESS, child, 15));
    compute_for_ms(200);
    end_child(child);
    struct rusage used;
    OK(getrusage(RUSAGE_CHILDREN, &used));
    TRUE(used.ru_utime.tv_sec == 0 && used.ru_utime.tv_usec < 100000);
  });
}

CHECK(usage_counts_memory_faults_waits_and_both_times) {
  struct rusage used;
  pid_t child = CHILD({
    char *memory = map_pages(8 * MIB / PAGE, READ_WRITE);
    memset(memory, 1, 8 * MIB);
    OK(munmap(memory, 8 * MIB));
    for (int count = 0; count < 5; count++) sleep_ms(1);
    struct tms spent = {0};
    int zeros = OK(open("/dev/zero", O_RDONLY));
    static char buffer[MIB];
    while (spent.tms_stime < 2) OK(read(zeros, buffer, MIB) | times(&spent));
    for (; spent.tms_utime < 2; times(&spent)) compute_for_ms(5);
  });
  EQ(wait4(child, NULL, 0, &used), child);
  TRUE(used.ru_maxrss >= 7 * 1024 && used.ru_maxrss < 64 * 1024);
  TRUE(used.ru_minflt > 0 && used.ru_nvcsw > 0);
  TRUE(used.ru_stime.tv_sec * 1000000 + used.ru_stime.tv_usec >= 20000);
  TRUE(used.ru_utime.tv_sec * 1000000 + used.ru_utime.tv_usec >= 20000);
}

CHECK(the_limit_on_cpu_time_raises_its_signal) {
  DIES(CHILD(OK(setrlimit(RLIMIT_CPU, &(struct rlimit){0, 5})); for (;;){}), SIGXCPU);
}

#define SIGNATURE 0x53053053

// glibc has registered an area for each thread.
static uint32_t *sequence_area(void) {
  extern const long __rseq_offset __attribute__((weak));
  static uint32_t own[8] __attribute__((aligned(32)));
  uint32_t *area = &__rseq_offset ? (void *)((char *)__builtin_thread_pointer() + __rseq_offset) : own;
  if (area == own) OK(syscall(SYS_rseq, own, 32, 0, SIGNATURE));
  FAILS(syscall(SYS_rseq, area, 32, 0, SIGNATURE), EBUSY);
  FAILS(syscall(SYS_rseq, area, 32, 1, 7), EPERM);
  return area;
}

// The sequence is an endless loop, which only the kernel can end.
static void loop_until_aborted(uint32_t *area) {
  uint64_t descriptor[4] __attribute__((aligned(32))) = {0, 0, 6};
  __asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, 8(%%rdi); lea 2f(%%rip), %%rax; mov %%rax, 24(%%rdi)\n"
                   "1: mov %%rdi, 8(%%rsi); jmp 1b\n"
                   ".long 0x53053053\n"
                   "2: movq $0, 8(%%rsi)" ::"D"(descriptor), "S"(area) : "rax", "memory");
}

CHECK(a_sequence_is_aborted_by_a_signal_or_another_thread) {
  IN_CHILD({
    uint32_t *area = sequence_area();
    int last = atoi(getenv("CPUS")) - 1;
    for (int cpu = last; cpu >= 0; cpu--) {
      OK(syscall(SYS_sched_setaffinity, 0, 8, &(long){1 << cpu}));
      EQ(area[1], cpu);
    }
    pid_t rival = CHILD(for (;;){});
    loop_until_aborted(area);
    end_child(rival);
    keep_interrupting(0);
    loop_until_aborted(area);
  });
}
