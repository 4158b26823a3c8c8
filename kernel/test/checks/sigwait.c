// Waiting for signals, and calls that they interrupt.
#include "../harness/epoll.h"
#include <sys/select.h>
#include <sys/signalfd.h>

static long send_to_process(long signal) { return OK(kill(getpid(), signal)); }

CHECK(a_read_is_interrupted_without_sa_restart) {
  keep_interrupting(0);
  FAILS(read(new_pipe(0).in, (char[1]){0}, 1), EINTR);
}

static long put_after_interruptions(long fd) {
  block(SIGALRM);
  for (int until = caught[SIGALRM] + 3; caught[SIGALRM] < until;) sleep_ms(2);
  return put_x(fd);
}

CHECK(a_read_goes_on_with_sa_restart) {
  Pipe pipe = new_pipe(0);
  keep_interrupting(SA_RESTART);
  pthread_t writer = spawn(put_after_interruptions, pipe.out);
  SAME(got(pipe.in), "x");
  join(writer);
}

CHECK(an_interrupted_write_gives_its_count) {
  keep_interrupting(SA_RESTART);
  long count = OK(write(new_pipe(0).out, map_pages(MIB / PAGE, PROT_READ), MIB));
  TRUE(count > 0 && count < MIB);
}

CHECK(sleeps_and_polls_never_restart) {
  keep_interrupting(SA_RESTART);
  struct timespec left;
  FAILS(nanosleep(AFTER_MS(100000), &left), EINTR);
  TRUE(left.tv_sec > 50 && left.tv_sec <= 100);
  FAILS(poll(NULL, 0, -1), EINTR);
  FAILS(select(0, NULL, NULL, NULL, NULL), EINTR);
  FAILS(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1), EINTR);
  FAILS(pause(), EINTR);
}

CHECK(an_ignored_signal_interrupts_nothing) {
  pthread_t sender = soon(send_to_process, SIGWINCH);
  OK(nanosleep(AFTER_MS(40), NULL));
  join(sender);
}

CHECK(calls_that_take_a_mask_hold_it_only_while_they_wait) {
  sigset_t none = {0};
  handle(SIGUSR1, count_signal, SA_RESTART);
  block(SIGUSR1);
  raise(SIGUSR1);
  FAILS(sigsuspend(&none), EINTR);
  raise(SIGUSR1);
  FAILS(ppoll(NULL, 0, NULL, &none), EINTR);
  raise(SIGUSR1);
  FAILS(pselect(0, NULL, NULL, NULL, NULL, &none), EINTR);
  raise(SIGUSR1);
  FAILS(epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, &none), EINTR);
  EQ(ppoll(NULL, 0, AFTER_MS(1), &none), 0);
  raise(SIGUSR1);
  EQ(caught[SIGUSR1], 4);
}

CHECK(sigtimedwait_takes_waits_and_times_out) {
  sigset_t set = set_of(SIGUSR1);
  siginfo_t info;
  block(SIGUSR1);
  FAILS(sigtimedwait(&set, &info, AFTER_MS(0)), EAGAIN);
  TAKES_MS(10, FAILS(sigtimedwait(&set, &info, AFTER_MS(10)), EAGAIN));
  pthread_t sender = soon(send_to_process, SIGUSR1);
  EQ(sigwaitinfo(&set, &info), SIGUSR1);
  EQ(info.si_pid, getpid());
  TRUE(!is_pending(SIGUSR1));
  join(sender);
}

CHECK(a_blocked_signal_is_kept_even_if_its_default_is_to_ignore) {
  block(SIGCHLD);
  raise(SIGCHLD);
  EQ(sigtimedwait((sigset_t[]){set_of(SIGCHLD)}, NULL, AFTER_MS(0)), SIGCHLD);
}

CHECK(signalfd_reads_the_signals_in_its_mask_lowest_first) {
  sigset_t set = set_of(SIGUSR2);
  struct signalfd_siginfo infos[3];
  int fd = OK(signalfd(-1, &set, SFD_NONBLOCK));
  block(SIGUSR1);
  block(SIGUSR2);
  send_to_process(SIGUSR1);
  FAILS(read(fd, infos, sizeof infos), EAGAIN);
  OK(sigqueue(getpid(), SIGUSR2, (union sigval){.sival_int = 5}));
  EQ(ready(fd), POLLIN);
  sigaddset(&set, SIGUSR1);
  EQ(signalfd(fd, &set, 0), fd);
  FAILS(read(fd, infos, 8), EINVAL);
  EQ(read(fd, infos, sizeof infos), 2 * sizeof *infos);
  EQ(infos[0].ssi_signo, SIGUSR1);
  EQ(infos[0].ssi_pid, getpid());
  EQ(infos[1].ssi_int, 5);
  EQ(ready(fd), 0);
}

CHECK(signalfd_wakes_epoll_and_a_reader) {
  struct signalfd_siginfo info;
  block(SIGTERM);
  int fd = OK(signalfd(-1, (sigset_t[]){set_of(SIGTERM)}, 0)), epoll = watching(fd, EPOLLIN);
  for (int polls = 0; polls < 2; polls++) {
    pthread_t sender = soon(send_to_process, SIGTERM);
    if (polls) EQ(next_event(epoll, -1), EPOLLIN);
    EQ(read(fd, &info, sizeof info), sizeof info);
    join(sender);
  }
}
