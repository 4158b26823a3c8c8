// Sending, blocking and handling signals.
#include "../harness/check.h"
#include <ucontext.h>

static sigset_t mask_in_handler, mask_before_handler;
static volatile long handled_by, values;

static bool is_blocked(int signal) {
  sigset_t mask;
  OK(sigprocmask(SIG_BLOCK, NULL, &mask));
  return sigismember(&mask, signal);
}

static void observe(int signal, siginfo_t *info, void *context) {
  sigprocmask(SIG_BLOCK, NULL, &mask_in_handler);
  memcpy(&mask_before_handler, &((ucontext_t *)context)->uc_sigmask, 8);
  values = values * 10 + info->si_value.sival_int;
  handled_by = gettid();
}

CHECK(siginfo_names_the_sender_and_the_means) {
  handle(SIGUSR1, count_signal, 0);
  OK(kill(getpid(), SIGUSR1));
  EQ(last_signal.si_signo, SIGUSR1);
  EQ(last_signal.si_code, SI_USER);
  EQ(last_signal.si_pid, getpid());
  OK(syscall(SYS_tgkill, getpid(), gettid(), SIGUSR1));
  EQ(last_signal.si_code, SI_TKILL);
  OK(sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 77}));
  EQ(last_signal.si_code, SI_QUEUE);
  EQ(last_signal.si_value.sival_int, 77);
}

CHECK(bad_signals_and_targets) {
  OK(kill(getpid(), 0));
  FAILS(kill(getpid(), 65), EINVAL);
  FAILS(kill(30000, 0), ESRCH);
  FAILS(syscall(SYS_tgkill, getpid(), 30000, 0), ESRCH);
  FAILS(sigaction(SIGKILL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL), EINVAL);
  FAILS(syscall(SYS_rt_sigaction, 0, NULL, (char[32]){0}, 8), EINVAL);
  FAILS(syscall(SYS_rt_sigprocmask, 9, &(sigset_t){0}, NULL, 8), EINVAL);
  FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(sigset_t){0}, NULL, 4), EINVAL);
  block(SIGKILL);
  TRUE(!is_blocked(SIGKILL));
}

CHECK(an_action_reads_back) {
  struct sigaction set = {
      .sa_sigaction = observe, .sa_flags = SA_SIGINFO | SA_RESTART, .sa_mask = set_of(SIGHUP)};
  struct sigaction old;
  OK(sigaction(SIGUSR1, &set, &old));
  EQ(old.sa_handler, SIG_DFL);
  OK(sigaction(SIGUSR1, NULL, &old));
  EQ(old.sa_sigaction, observe);
  EQ(old.sa_flags & (SA_SIGINFO | SA_RESTART | SA_ONSTACK), set.sa_flags);
  TRUE(sigismember(&old.sa_mask, SIGHUP));
}

CHECK(a_blocked_signal_waits_and_does_not_pile_up) {
  handle(SIGUSR1, count_signal, 0);
  block(SIGUSR1);
  for (int round = 0; round < 3; round++) raise(SIGUSR1);
  TRUE(is_pending(SIGUSR1) && !caught[SIGUSR1]);
  unblock(SIGUSR1);
  EQ(caught[SIGUSR1], 1);
}

CHECK(real_time_signals_queue_in_order) {
  handle(SIGRTMAX, observe, 0);
  block(SIGRTMAX);
  values = 0;
  for (int value = 1; value <= 4; value++)
    OK(sigqueue(getpid(), SIGRTMAX, (union sigval){.sival_int = value}));
  unblock(SIGRTMAX);
  EQ(values, 1234);
}

CHECK(ignoring_discards_and_some_are_ignored_by_default) {
  block(SIGUSR1);
  raise(SIGUSR1);
  signal(SIGUSR1, SIG_IGN);
  TRUE(!is_pending(SIGUSR1));
  EQ(raise(SIGCHLD) | raise(SIGURG) | raise(SIGWINCH) | raise(SIGCONT), 0);
}

CHECK(a_handler_runs_under_its_mask_which_is_then_undone) {
  struct sigaction action = {.sa_sigaction = observe, .sa_flags = SA_SIGINFO, .sa_mask = set_of(SIGHUP)};
  OK(sigaction(SIGUSR1, &action, NULL));
  block(SIGUSR2);
  OK(kill(getpid(), SIGUSR1));
  EQ(sigismember(&mask_in_handler, SIGUSR1) + sigismember(&mask_in_handler, SIGHUP), 2);
  TRUE(sigismember(&mask_before_handler, SIGUSR2) && !sigismember(&mask_before_handler, SIGUSR1));
  TRUE(is_blocked(SIGUSR2) && !is_blocked(SIGUSR1) && !is_blocked(SIGHUP));
}

CHECK(nodefer_and_resethand) {
  handle(SIGUSR1, observe, SA_NODEFER | SA_RESETHAND);
  raise(SIGUSR1);
  TRUE(!sigismember(&mask_in_handler, SIGUSR1));
  EQ(signal(SIGUSR1, SIG_IGN), SIG_DFL);
}

static void raise_another(int signal, siginfo_t *info, void *context) {
  raise(SIGUSR2);
  values = caught[SIGUSR2];
}

CHECK(handlers_nest) {
  handle(SIGUSR1, raise_another, 0);
  handle(SIGUSR2, count_signal, 0);
  raise(SIGUSR1);
  EQ(values, 1);
}

static long spin_until_handled(long unused) {
  TRUE(is_blocked(SIGUSR1));
  unblock(SIGUSR1);
  while (!handled_by) {}
  return gettid();
}

CHECK(a_signal_finds_the_thread_that_does_not_block_it) {
  handle(SIGUSR1, observe, 0);
  block(SIGUSR1);
  for (int to_thread = 0; to_thread < 2; to_thread++) {
    handled_by = 0;
    pthread_t spinner = spawn(spin_until_handled, 0);
    sleep_ms(10);
    EQ(to_thread ? pthread_kill(spinner, SIGUSR1) : kill(getpid(), SIGUSR1), 0);
    long tid = join(spinner);
    EQ(handled_by, tid);
  }
}

static long sees_pending(long signal) { return is_pending(signal); }

CHECK(a_signal_for_one_thread_is_not_pending_for_another) {
  block(SIGUSR1);
  raise(SIGUSR1);
  EQ(join(spawn(sees_pending, SIGUSR1)), 0);
  OK(kill(getpid(), SIGUSR1));
  EQ(join(spawn(sees_pending, SIGUSR1)), 1);
}
