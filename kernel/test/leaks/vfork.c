// Chains of vfork, each parent suspended until its child ends, as `stress-ng --vforkmany` makes them.
#include "../harness/leaks.h"

// Goes deeper until the time is up or vfork fails. Each level then reaps its child and ends. The frames must not overlap,
// since all levels share one stack.
static void __attribute__((noinline)) descend(long deadline, int depth, volatile int *deepest) {
  if (depth > *deepest) *deepest = depth;
  if (depth == 4096 || (depth >= 16 && now_ns(CLOCK_MONOTONIC) >= deadline)) return;
  pid_t child = vfork();
  if (child == 0) {
    descend(deadline, depth + 1, deepest);
    _exit(0);
  }
  if (child > 0) status_of(child, 0);
}

CHECK(two_chains_unwind) {
  long before = free_bytes(), deadline = now_ns(CLOCK_MONOTONIC) + 1000 * MS;
  int *deepest = shared_pages(1);
  pid_t chains[2];
  for (int at = 0; at < 2; at++) chains[at] = CHILD(descend(deadline, 0, deepest + at));
  for (int at = 0; at < 2; at++) status_of(chains[at], 0);
  TRUE(deepest[0] >= 16 && deepest[1] >= 16);
  assert_memory_returns(before);
}
