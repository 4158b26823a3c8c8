// The cost of four basic operations, in TSC cycles and in nanoseconds. Each is warmed up before it is timed.

#define _GNU_SOURCE
#include <err.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

enum { CALLS = 200000, BLOCKS = 256, BLOCK_BYTES = 1 << 20, PAGE_BYTES = 4096 };

struct memory_cycles {
  double allocation, first_write;
};

static uint64_t cycles(void) {
  _mm_lfence();
  return __rdtsc();
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

// Through `syscall`, so that no library can answer from a cache.
static double time_call(long number, int count) {
  const uint64_t start = cycles();
  for (int i = 0; i < count; i++)
    if (syscall(number) < 0) err(1, "system call %ld", number);
  return (double)(cycles() - start) / count;
}

// `malloc` writes its header to the block's first page, so that page counts as allocation.
static struct memory_cycles time_memory(int blocks) {
  uint64_t allocating = 0, writing = 0;
  for (int i = 0; i < blocks; i++) {
    const uint64_t start = cycles();
    volatile char *block = malloc(BLOCK_BYTES);
    const uint64_t allocated = cycles();
    if (!block) err(1, "malloc");
    for (int at = PAGE_BYTES; at < BLOCK_BYTES; at += PAGE_BYTES) block[at] = 1;
    writing += cycles() - allocated;
    allocating += allocated - start;
    for (int at = PAGE_BYTES; at < BLOCK_BYTES; at += PAGE_BYTES)
      if (block[at] != 1 || block[at + 1] != 0) errx(1, "fresh memory holds the wrong bytes");
    free((void *)block);
  }
  const int pages = blocks * (BLOCK_BYTES / PAGE_BYTES - 1);
  return (struct memory_cycles){(double)allocating / blocks, (double)writing / pages};
}

static void report(const char *name, double count, double cycle_ns) {
  printf("metric %s %.3f\nmetric %s_cycles %.3f\n", name, count * cycle_ns, name, count);
}

int main(void) {
  // Left alone, the library would raise this and keep the block, and the kernel would have no part.
  mallopt(M_MMAP_THRESHOLD, BLOCK_BYTES / 2);
  const double start_ns = nanoseconds();
  const uint64_t start = cycles();

  time_call(SYS_getpid, CALLS / 10);
  const double getpid_cycles = time_call(SYS_getpid, CALLS);
  time_call(SYS_sched_yield, CALLS / 10);
  const double yield_cycles = time_call(SYS_sched_yield, CALLS);
  time_memory(BLOCKS / 10);
  const struct memory_cycles memory = time_memory(BLOCKS);

  const double cycle_ns = (nanoseconds() - start_ns) / (cycles() - start);
  report("getpid", getpid_cycles, cycle_ns);
  report("sched_yield", yield_cycles, cycle_ns);
  report("allocation", memory.allocation, cycle_ns);
  report("first_write", memory.first_write, cycle_ns);
}
