// Memory that is written straight through, or in many scattered places, may lie in large pages. No call may be able to tell.
#include "../harness/processes.h"
#include <sys/prctl.h>

#define BYTES (10 * MIB)
#define LARGE (2 * MIB)

static void mark(char *memory) {
  for (long at = 0; at < BYTES; at += PAGE) {
    *(long *)(memory + at) = at + 1;
    EQ(memory[at + PAGE - 1], 0);
    memory[at + PAGE - 1] = 1;
  }
}

static char *marked(void) {
  char *memory = map_pages(BYTES / PAGE, READ_WRITE);
  mark(memory);
  return memory;
}

// Where a large page would start, well past the first writes.
static long boundary(const char *memory) { return 2 * LARGE + -(unsigned long)memory % LARGE; }

static void intact(const char *memory, long from, long to) {
  for (long at = from; at < to; at += PAGE) EQ(*(long *)(memory + at), at + 1);
}

CHECK(a_hole_leaves_its_neighbours) {
  const long lengths[] = {PAGE, LARGE, LARGE + PAGE};
  for (int shift = 0; shift < 2; shift++)
    for (int at = 0; at < COUNT(lengths); at++) {
      char *memory = marked();
      const long start = boundary(memory) + shift * PAGE, end = start + lengths[at];
      OK(munmap(memory + start, lengths[at]));
      EQ(try_read(memory + start).si_signo, SIGSEGV);
      EQ(try_read(memory + end - 1).si_signo, SIGSEGV);
      intact(memory, 0, start);
      intact(memory, end, BYTES);
      OK(munmap(memory, BYTES));
    }
}

CHECK(dontneed_zeroes_just_its_range) {
  char *memory = marked();
  const long start = boundary(memory) - PAGE, end = start + LARGE + 2 * PAGE;
  OK(madvise(memory + start, end - start, MADV_DONTNEED));
  for (long at = start; at < end; at += PAGE) EQ(*(long *)(memory + at), 0);
  intact(memory, 0, start);
  intact(memory, end, BYTES);
  OK(madvise(memory, BYTES, MADV_DONTNEED));
  mark(memory);
  OK(munmap(memory, BYTES));
}

CHECK(one_page_has_a_protection_of_its_own) {
  char *memory = marked(), *page = memory + boundary(memory) + PAGE;
  EQ(try_call(page).si_signo, SIGSEGV);
  OK(mprotect(page, PAGE, PROT_READ));
  EQ(try_write(page + 8).si_signo, SIGSEGV);
  EQ(try_write(page - 8).si_signo | try_write(page + PAGE + 8).si_signo, 0);
  OK(mprotect(memory, BYTES, PROT_NONE));
  EQ(try_read(page - LARGE).si_signo, SIGSEGV);
  OK(mprotect(memory, BYTES, READ_WRITE));
  EQ(try_write(page + 8).si_signo, 0);
  intact(memory, 0, BYTES);
  OK(munmap(memory, BYTES));
}

CHECK(a_child_and_its_parent_write_apart) {
  char *memory = marked();
  Pipe written = new_pipe(0);
  pid_t child = CHILD(got(written.in); intact(memory, 0, BYTES); memset(memory, 2, BYTES));
  memset(memory, 3, BYTES);
  put_x(written.out);
  EXITS(child, 0);
  for (long at = 0; at < BYTES; at += PAGE) EQ(memory[at], 3);
  OK(munmap(memory, BYTES));
}

CHECK(it_moves_to_any_address) {
  char *memory = marked(), *target = map_pages(BYTES / PAGE + 3, PROT_NONE);
  EQ(mremap(memory, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, target + PAGE), target + PAGE);
  intact(target + PAGE, 0, BYTES);
  OK(munmap(target, BYTES + 3 * PAGE));
}

static long resident_bytes(void) { return atol(strchr(whole_file("/proc/self/statm"), ' ')) * PAGE; }

CHECK(all_of_it_is_resident_until_it_is_unmapped) {
  const long before = resident_bytes();
  char *memory = marked();
  unsigned char resident[BYTES / PAGE];
  OK(mincore(memory, BYTES, resident));
  for (int at = 0; at < COUNT(resident); at++) EQ(resident[at] & 1, 1);
  TRUE(resident_bytes() - before > BYTES - MIB);
  OK(munmap(memory, BYTES));
  TRUE(resident_bytes() - before < MIB);
}

// More than the guest has, by each way of giving it back.
CHECK(it_is_used_again) {
  for (int round = 0; round < 72; round++) {
    if (round % 3 == 0) IN_CHILD(marked());
    char *memory = marked();
    if (round % 8 == 7) OK(mprotect(memory, BYTES, PROT_READ));
    OK(munmap(memory, BYTES));
  }
}

// Writes to that many pages, in an order in which successive ones lie far apart. Each is read first if `reads` is set.
static void scatter(char *memory, int from, int to, int reads) {
  for (long turn = from; turn < to; turn++) {
    const long at = turn * 1583 % (BYTES / PAGE) * PAGE;
    if (reads) EQ(*(volatile long *)(memory + at), 0);
    *(volatile long *)(memory + at) = at + 1;
  }
}

CHECK(scattered_writes_keep_what_came_before_them) {
  for (int reads = 0; reads < 2; reads++) {
    char *memory = map_pages(BYTES / PAGE, READ_WRITE);
    scatter(memory, 0, 100, reads);
    IN_CHILD(scatter(memory, 100, BYTES / PAGE, reads); intact(memory, 0, BYTES); memset(memory, 2, BYTES));
    scatter(memory, 100, BYTES / PAGE, reads);
    intact(memory, 0, BYTES);
    for (long at = 0; at < BYTES; at += PAGE) EQ(memory[at + PAGE - 1], 0);
    OK(munmap(memory, BYTES));
  }
}

CHECK(a_program_that_asks_for_small_pages_pays_for_what_it_writes) {
  for (int way = 0; way < 2; way++)
    IN_CHILD({
      char *memory = map_pages(BYTES / PAGE, READ_WRITE);
      OK(way ? prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) : madvise(memory, BYTES, MADV_NOHUGEPAGE));
      const long before = resident_bytes();
      for (long at = 0; at < BYTES; at += 4 * PAGE) memory[at] = 1;
      TRUE(resident_bytes() - before < BYTES / 4 + MIB);
    });
}
