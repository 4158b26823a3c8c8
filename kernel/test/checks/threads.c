// Threads: their identity, their state and their turns.
#include "../harness/check.h"
#include <fenv.h>
#include <sched.h>
#include <sys/prctl.h>

static atomic_long turn;
static _Thread_local long own = 5;

static long ids(long pid) {
  EQ(getpid(), pid);
  return gettid();
}

CHECK(threads_share_a_pid_and_differ_in_tid) {
  EQ(gettid(), getpid());
  long tid = join(spawn(ids, getpid()));
  TRUE(tid > 0 && tid != gettid());
}

static long keep_own_value(long value) {
  EQ(own, 5);
  own = value;
  for (int round = 0; round < 20; round++) sched_yield();
  return own;
}

CHECK(two_hundred_threads_keep_their_own_storage) {
  pthread_t threads[200];
  for (int at = 0; at < COUNT(threads); at++) threads[at] = spawn(keep_own_value, at);
  for (int at = 0; at < COUNT(threads); at++) EQ(join(threads[at]), at);
}

CHECK(a_thousand_threads_in_turn) {
  for (int round = 0; round < 1000; round++) join(spawn(ids, getpid()));
}

// Makes no system call, so the other thread runs only if this one is preempted.
static long spin_in_turns(long parity) {
  for (long mine = parity; mine < 10; mine += 2) {
    while (turn != mine) {}
    turn++;
  }
  return 0;
}

CHECK(spinning_threads_are_preempted) {
  turn = 0;
  pthread_t other = spawn(spin_in_turns, 1);
  spin_in_turns(0);
  join(other);
}

static long set_turn(long value) { return turn = value; }

CHECK(a_sleeper_wakes_while_another_thread_spins) {
  turn = 0;
  pthread_t sleeper = soon(set_turn, 1);
  while (!turn) {}
  join(sleeper);
}

static long round_own_way(long parity) {
  EQ(fegetround(), FE_TOWARDZERO);
  fesetround(parity ? FE_UPWARD : FE_DOWNWARD);
  spin_in_turns(parity);
  EQ(fegetround(), parity ? FE_UPWARD : FE_DOWNWARD);
  return __builtin_ia32_stmxcsr() >> 13 & 3;
}

CHECK(the_rounding_mode_is_inherited_and_then_private) {
  turn = 0;
  fesetround(FE_TOWARDZERO);
  pthread_t down = spawn(round_own_way, 0), up = spawn(round_own_way, 1);
  fesetround(FE_TONEAREST);
  EQ(join(down), 1);
  EQ(join(up), 2);
}

static long rename_self(long unused) {
  char name[16];
  OK(prctl(PR_GET_NAME, name));
  SAME(name, "checks");
  OK(prctl(PR_SET_NAME, "a name that is too long"));
  OK(prctl(PR_GET_NAME, name));
  SAME(name, "a name that is ");
  return 0;
}

CHECK(each_thread_has_a_name) {
  for (int round = 0; round < 2; round++) join(spawn(rename_self, 0));
}

static long read_one(long fd) { return read(fd, (char[1]){0}, 1); }

CHECK(a_blocked_thread_can_be_cancelled) {
  pthread_t reader = spawn(read_one, new_pipe(0).in);
  sleep_ms(10);
  EQ(pthread_cancel(reader), 0);
  EQ(join(reader), PTHREAD_CANCELED);
}

CHECK(detached_threads_free_their_own_stacks) {
  for (int round = 0; round < 20; round++) {
    turn = 0;
    EQ(pthread_detach(spawn(set_turn, 1)), 0);
    while (!turn) sched_yield();
  }
  sleep_ms(10);
}

CHECK(clone_refuses_flags_that_contradict) {
  FAILS(syscall(SYS_clone, CLONE_THREAD | CLONE_VM, NULL, NULL, NULL, 0), EINVAL);
  FAILS(syscall(SYS_clone, CLONE_THREAD | CLONE_SIGHAND, NULL, NULL, NULL, 0), EINVAL);
}
