// Interval timers, POSIX timers and timerfd.
#include "../harness/epoll.h"
#include <sys/time.h>
#include <sys/timerfd.h>

#define SCHEDULE(first_ms, every_ms) (&(struct itimerspec){*AFTER_MS(every_ms), *AFTER_MS(first_ms)})

static siginfo_t wait_for(int signal) {
  siginfo_t info;
  EQ(sigwaitinfo((sigset_t[]){set_of(signal)}, &info), signal);
  return info;
}

CHECK(alarm_gives_what_was_left) {
  EQ(alarm(1000), 0);
  struct itimerval timer;
  OK(getitimer(ITIMER_REAL, &timer));
  TRUE(timer.it_value.tv_sec > 900 && timer.it_value.tv_sec <= 1000 && !timerisset(&timer.it_interval));
  TRUE(syscall(SYS_alarm, 0) > 900);
  EQ(alarm(0), 0);
}

CHECK(an_interval_timer_repeats) {
  block(SIGALRM);
  TAKES_MS(15, {
    OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
    for (int round = 0; round < 3; round++) wait_for(SIGALRM);
  });
  FAILS(setitimer(9, &(struct itimerval){0}, NULL), EINVAL);
  FAILS(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1000000}}, NULL), EINVAL);
}

CHECK(profiling_timers_interrupt_a_busy_loop) {
  const int kinds[][2] = {{ITIMER_PROF, SIGPROF}, {ITIMER_VIRTUAL, SIGVTALRM}};
  for (int at = 0; at < 2; at++) {
    handle(kinds[at][1], count_signal, 0);
    OK(setitimer(kinds[at][0], &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
    while (caught[kinds[at][1]] < 2) {}
    OK(setitimer(kinds[at][0], &(struct itimerval){0}, NULL));
  }
}

static timer_t new_timer(clockid_t clock, struct sigevent event) {
  timer_t timer;
  OK(timer_create(clock, &event, &timer));
  return timer;
}

CHECK(a_posix_timer_carries_its_value_and_counts_overruns) {
  block(SIGUSR1);
  timer_t timer = new_timer(CLOCK_MONOTONIC, (struct sigevent){.sigev_signo = SIGUSR1, .sigev_value = {42}});
  OK(timer_settime(timer, 0, SCHEDULE(1, 2), NULL));
  sleep_ms(20);
  siginfo_t info = wait_for(SIGUSR1);
  EQ(info.si_code, SI_TIMER);
  EQ(info.si_value.sival_int, 42);
  TRUE(timer_getoverrun(timer) >= 5);
  OK(timer_delete(timer));
  FAILS(syscall(SYS_timer_delete, 9999), EINVAL);
}

CHECK(a_silent_timer_counts_down_to_an_absolute_time) {
  timer_t timer = new_timer(CLOCK_REALTIME, (struct sigevent){.sigev_notify = SIGEV_NONE});
  struct itimerspec left;
  OK(timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = {time(NULL) + 1000}}, NULL));
  OK(timer_gettime(timer, &left));
  TRUE(left.it_value.tv_sec > 900 && left.it_value.tv_sec <= 1000);
  OK(timer_delete(timer));
}

CHECK(a_timer_of_processor_time_signals_its_thread) {
  // As Go's profiler makes it. The C libraries differ in their names for these fields.
  int timer, event[16] = {[2] = SIGPROF, [3] = 4 /* SIGEV_THREAD_ID */, [4] = gettid()};
  handle(SIGPROF, count_signal, 0);
  OK(syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, event, &timer));
  OK(syscall(SYS_timer_settime, timer, 0, SCHEDULE(5, 5), NULL));
  while (caught[SIGPROF] < 2) {}
  OK(syscall(SYS_timer_delete, timer));
}

static long expirations(int fd) {
  uint64_t count;
  EQ(read(fd, &count, 8), 8);
  return count;
}

CHECK(a_timerfd_blocks_until_it_expires) {
  int fd = OK(timerfd_create(CLOCK_MONOTONIC, 0));
  TAKES_MS(10, {
    OK(timerfd_settime(fd, 0, SCHEDULE(10, 0), NULL));
    EQ(expirations(fd), 1);
  });
  EQ(ready(fd), 0);
  FAILS(read(fd, (char[4]){0}, 4), EINVAL);
  FAILS(timerfd_create(99, 0), EINVAL);
  FAILS(timerfd_settime(0, 0, SCHEDULE(1, 0), NULL), EINVAL);
}

CHECK(a_timerfd_counts_expirations_until_it_is_set_again) {
  int fd = OK(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK));
  struct itimerspec old;
  OK(timerfd_settime(fd, 0, SCHEDULE(1, 2), NULL));
  sleep_ms(20);
  TRUE(expirations(fd) >= 9);
  await(fd, POLLIN);
  OK(timerfd_settime(fd, 0, SCHEDULE(0, 0), &old));
  EQ(old.it_interval.tv_nsec, 2 * MS);
  FAILS(read(fd, (char[8]){0}, 8), EAGAIN);
  OK(timerfd_gettime(fd, &old));
  EQ(old.it_value.tv_sec + old.it_value.tv_nsec, 0);
}

CHECK(a_timerfd_wakes_epoll_each_time) {
  int fd = OK(timerfd_create(CLOCK_REALTIME, 0)), epoll = watching(fd, EPOLLIN | EPOLLET);
  OK(timerfd_settime(fd, TFD_TIMER_ABSTIME, SCHEDULE(1, 0), NULL));
  EQ(next_event(epoll, -1), EPOLLIN);
  OK(timerfd_settime(fd, 0, SCHEDULE(5, 5), NULL));
  for (int round = 0; round < 3; round++) {
    EQ(next_event(epoll, -1), EPOLLIN);
    TRUE(expirations(fd) >= 1);
  }
}

CHECK(a_timer_faster_than_the_machine_starves_nothing) {
  int fd = OK(timerfd_create(CLOCK_MONOTONIC, 0));
  OK(timerfd_settime(fd, 0, &(struct itimerspec){{0, 1}, {0, 1}}, NULL));
  sleep_ms(5);
  TRUE(expirations(fd) >= 4 * MS);
}
