// Clocks, the vDSO and sleeping.
#include "../harness/check.h"
#include <elf.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

static const clockid_t clocks[] = {CLOCK_REALTIME,        CLOCK_MONOTONIC,        CLOCK_MONOTONIC_RAW,
                                   CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME};

static long by_system_call(clockid_t clock) {
  struct timespec time;
  OK(syscall(SYS_clock_gettime, clock, &time));
  TRUE(time.tv_nsec >= 0 && time.tv_nsec < 1000 * MS);
  return time.tv_sec * 1000 * MS + time.tv_nsec;
}

CHECK(there_is_a_vdso) {
  const Elf64_Ehdr *header = (void *)getauxval(AT_SYSINFO_EHDR);
  TRUE(header && !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_type == ET_DYN);
  EQ(try_write((void *)header).si_signo, SIGSEGV);
}

CHECK(the_vdso_and_the_system_call_tell_one_time) {
  for (int at = 0; at < COUNT(clocks); at++) {
    for (int round = 0; round < 300; round++) {
      long before = now_ns(clocks[at]), between = by_system_call(clocks[at]);
      TRUE(before <= between && between <= now_ns(clocks[at]));
    }
  }
}

CHECK(the_date_is_the_hosts) {
  long since_build = time(NULL) - atol(getenv("BUILT_AT"));
  TRUE(since_build > -5 && since_build < 3600);
}

CHECK(older_calls_agree_with_the_real_time_clock) {
  struct timeval fast, slow;
  long before = now_ns(CLOCK_REALTIME) / 1000;
  OK(gettimeofday(&fast, NULL));
  OK(syscall(SYS_gettimeofday, &slow, NULL));
  time_t stored, seconds = syscall(SYS_time, &stored);
  long after = now_ns(CLOCK_REALTIME) / 1000;
  TRUE(before <= fast.tv_sec * MS + fast.tv_usec && !timercmp(&slow, &fast, <));
  TRUE(slow.tv_sec * MS + slow.tv_usec <= after);
  TRUE(seconds == stored && seconds >= before / MS - 1 && seconds <= after / MS);
  TRUE(OK(sched_getcpu()) < atoi(getenv("CPUS")));
}

CHECK(resolutions_and_unknown_clocks) {
  struct timespec time;
  for (int at = 0; at < COUNT(clocks); at++) {
    OK(clock_getres(clocks[at], &time));
    TRUE(time.tv_sec == 0 && time.tv_nsec > 0 && time.tv_nsec <= 10 * MS);
  }
  OK(clock_getres(CLOCK_MONOTONIC, NULL));
  FAILS(clock_gettime(99, &time), EINVAL);
  FAILS(clock_getres(99, &time), EINVAL);
}

CHECK(sleeps_last_as_long_as_asked) {
  TAKES_MS(1, OK(syscall(SYS_nanosleep, AFTER_MS(1), NULL)));
  for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_MONOTONIC; clock++) {
    TAKES_MS(10, EQ(clock_nanosleep(clock, 0, AFTER_MS(10), NULL), 0));
    long end = now_ns(clock) + 10 * MS;
    EQ(clock_nanosleep(clock, TIMER_ABSTIME, (struct timespec[]){timespec_of(end)}, NULL), 0);
    TRUE(now_ns(clock) >= end);
    EQ(clock_nanosleep(clock, TIMER_ABSTIME, AFTER_MS(0), NULL), 0);
  }
}

CHECK(bad_and_endless_sleeps) {
  FAILS(nanosleep(&(struct timespec){-1, 0}, NULL), EINVAL);
  FAILS(nanosleep(&(struct timespec){0, 1000 * MS}, NULL), EINVAL);
  EQ(clock_nanosleep(99, 0, AFTER_MS(1), NULL), EINVAL);
  keep_interrupting(0);
  FAILS(nanosleep(&(struct timespec){INT64_MAX, 999999999}, NULL), EINTR);
}

static long burn_ms(long ms) {
  for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * MS; now_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {}
  return 0;
}

CHECK(processor_time_counts_work_of_all_threads) {
  long before = now_ns(CLOCK_PROCESS_CPUTIME_ID);
  join(spawn(burn_ms, 30));
  TRUE(now_ns(CLOCK_PROCESS_CPUTIME_ID) - before >= 29 * MS);
  struct rusage usage;
  OK(getrusage(RUSAGE_SELF, &usage));
  timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
  TRUE(usage.ru_utime.tv_sec * MS + usage.ru_utime.tv_usec >= 29000 && usage.ru_maxrss > 0);
  struct tms ticks;
  OK(times(&ticks));
  TRUE(ticks.tms_utime + ticks.tms_stime >= 1);
}

CHECK(processor_time_leaves_out_sleep) {
  clockid_t clock;
  EQ(pthread_getcpuclockid(pthread_self(), &clock), 0);
  // On a busy host any one sleep may be charged for time that the vCPU lost.
  long least = INT64_MAX;
  for (int round = 0; round < 50 && least >= 10 * MS; round++) {
    long before = now_ns(clock);
    sleep_ms(20);
    least = now_ns(clock) - before;
  }
  TRUE(least < 10 * MS);
}
