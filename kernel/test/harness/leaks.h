// Helpers for checks in which a child takes all of something, and never gives it back.
#pragma once
#include "processes.h"
#include <sys/sysinfo.h>

static inline long free_bytes(void) {
  struct sysinfo info;
  OK(sysinfo(&info));
  return info.freeram * info.mem_unit;
}

// Asserts that nine tenths of that memory are soon free again, and that a program can really use seven tenths.
static inline void assert_memory_returns(long before) {
  // Linux frees much in the background.
  for (int tries = 0; tries < 300 && free_bytes() < before / 10 * 9; tries++) sleep_ms(100);
  long percent = free_bytes() * 100 / before;
  if (percent < 90) EQ(percent, 100);
  long pages = before / 10 * 7 / PAGE;
  IN_CHILD(for (char *page = map_pages(pages, READ_WRITE); pages-- > 0; page += PAGE) *page = 1);
}

// Takes one more of something, and says whether it could. It is given how many it has so far.
typedef bool (*Take)(long count);

static inline bool stuff(int fd) {
  static char bytes[16 * PAGE];
  return write(fd, bytes, sizeof bytes) > 0;
}

static inline bool full_pipe(long count) {
  int ends[2];
  return pipe2(ends, O_NONBLOCK) == 0 && stuff(ends[1]);
}

static inline void take_all(Take take, long floor_bytes, volatile long *count) {
  // Linux does not charge kernel memory to a process, so it must be told which to kill.
  int score = open("/proc/self/oom_score_adj", O_WRONLY);
  if (score >= 0 && write(score, "1000", 4) >= 0) close(score);
  OK(setpgid(0, 0));
  while ((floor_bytes == 0 || free_bytes() > floor_bytes) && take(*count)) ++*count;
}

// A child takes until it is refused or killed, or until only `floor_bytes` are free. Then it and its descendants end.
static inline void in_child_take(Take take, long floor_bytes) {
  long before = free_bytes(), *count = shared_pages(1);
  pid_t child = CHILD(take_all(take, floor_bytes, count));
  int status = status_of(child, 0);
  if (status != SIGKILL) EQ(status, 0);
  kill(-child, SIGKILL);
  // If this process is the first, it inherits the orphans.
  while (wait(NULL) > 0) {}
  // A call that fails for another reason would pass too.
  TRUE(*count >= 16);
  OK(munmap(count, PAGE));
  assert_memory_returns(before);
}

// The check passes if the guest lives, and its memory comes back.
static inline void leak(Take take) { in_child_take(take, 0); }
// The same, for a child that stops while a quarter of the memory is still free.
static inline void fill_memory(Take take) { in_child_take(take, free_bytes() / 4); }
