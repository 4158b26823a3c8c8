// Resizing memory, and advice about it.
#include "../harness/check.h"

static char *three_marked_pages(void) {
  char *memory = map_pages(3, READ_WRITE);
  for (int page = 0; page < 3; page++) memory[page * PAGE] = page + 1;
  return memory;
}

CHECK(mremap_shrinks_and_grows_in_place) {
  char *memory = three_marked_pages();
  EQ(mremap(memory, 3 * PAGE, PAGE, 0), memory);
  EQ(try_read(memory + PAGE).si_signo, SIGSEGV);
  EQ(mremap(memory, PAGE, 3 * PAGE, 0), memory);
  EQ(memory[0] + memory[PAGE] + memory[2 * PAGE], 1);
}

CHECK(mremap_moves_only_when_allowed) {
  char *memory = three_marked_pages();
  FAILS(mremap(memory, 2 * PAGE, 100 * PAGE, 0), ENOMEM);
  char *moved = (char *)OK(mremap(memory, 2 * PAGE, 100 * PAGE, MREMAP_MAYMOVE));
  EQ(moved[PAGE], 2);
  EQ(moved[2 * PAGE] + moved[99 * PAGE], 0);
  EQ(try_read(memory).si_signo, SIGSEGV);
  EQ(memory[2 * PAGE], 3);
}

CHECK(mremap_to_a_fixed_address_keeps_the_protection) {
  char *memory = three_marked_pages(), *target = map_pages(3, PROT_NONE);
  OK(mprotect(memory, 3 * PAGE, PROT_READ));
  EQ(mremap(memory, 3 * PAGE, 3 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target), target);
  EQ(target[2 * PAGE], 3);
  EQ(try_write(target).si_signo, SIGSEGV);
}

CHECK(bad_arguments_to_mremap) {
  char *memory = three_marked_pages();
  FAILS(mremap(memory + 1, PAGE, PAGE, 0), EINVAL);
  FAILS(mremap(memory, PAGE, 0, 0), EINVAL);
  FAILS(mremap(memory, PAGE, PAGE, MREMAP_FIXED, memory + PAGE), EINVAL);
  FAILS(mremap(memory, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, memory + PAGE), EINVAL);
  OK(munmap(memory, 3 * PAGE));
  FAILS(mremap(memory, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
}

CHECK(realloc_keeps_a_large_block) {
  char *memory = NULL;
  for (long size = PAGE; size <= 16 * MIB; size *= 2) (memory = realloc(memory, size))[size - 1] = 1;
  for (long size = PAGE; size <= 16 * MIB; size *= 2) EQ(memory[size - 1], 1);
  free(memory);
}

CHECK(dontneed_zeroes_private_memory_and_keeps_shared) {
  char *memory = three_marked_pages();
  OK(madvise(memory + PAGE, PAGE, MADV_DONTNEED));
  EQ(memory[0] + memory[PAGE] + memory[2 * PAGE], 4);
  char *shared = (char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  shared[0] = 9;
  OK(madvise(shared, PAGE, MADV_DONTNEED));
  EQ(shared[0], 9);
}

CHECK(hints_change_nothing) {
  char *memory = three_marked_pages();
  const int hints[] = {MADV_NORMAL,   MADV_RANDOM,     MADV_SEQUENTIAL,
                       MADV_WILLNEED, MADV_NOHUGEPAGE, MADV_DONTDUMP};
  for (int at = 0; at < COUNT(hints); at++) OK(madvise(memory, 3 * PAGE, hints[at]));
  EQ(memory[PAGE], 2);
  OK(madvise(memory, PAGE, MADV_FREE));
  FAILS(madvise(memory, PAGE, 9999), EINVAL);
  FAILS(madvise(memory + 1, PAGE, MADV_DONTNEED), EINVAL);
  OK(munmap(memory + PAGE, PAGE));
  FAILS(madvise(memory, 3 * PAGE, MADV_DONTNEED), ENOMEM);
}

CHECK(mincore_and_msync_know_what_is_mapped) {
  char *memory = map_pages(2, READ_WRITE);
  unsigned char resident[2];
  memory[PAGE] = 1;
  OK(mincore(memory, 2 * PAGE, resident));
  EQ(resident[0] & 1, 0);
  EQ(resident[1] & 1, 1);
  OK(mlock(memory, PAGE));
  OK(munlock(memory, PAGE));
  OK(munmap(memory, PAGE));
  FAILS(mincore(memory, PAGE, resident), ENOMEM);
  FAILS(msync(memory, PAGE, MS_ASYNC), ENOMEM);
}

CHECK(brk_grows_shrinks_and_refuses) {
  char *start = (char *)syscall(SYS_brk, 0), *end = start + MIB;
  EQ(syscall(SYS_brk, end), end);
  end[-1] = 1;
  EQ(syscall(SYS_brk, start), start);
  EQ(try_read(end - 1).si_signo, SIGSEGV);
  EQ(syscall(SYS_brk, end), end);
  EQ(end[-1], 0);
  EQ(syscall(SYS_brk, 1), end);
  EQ(syscall(SYS_brk, -1L), end);
  EQ(syscall(SYS_brk, start), start);
}
