// Anonymous memory: mapping, unmapping and protecting.
#include "../harness/check.h"

CHECK(new_memory_is_zero_and_aligned) {
  for (int round = 0; round < 3; round++) {
    char *memory = map_pages(64, READ_WRITE);
    EQ((long)memory % PAGE, 0);
    for (long at = 0; at < 64 * PAGE; at += 511) EQ(memory[at], 0);
    memset(memory, 0xff, 64 * PAGE);
    OK(munmap(memory, 64 * PAGE));
  }
}

CHECK(bad_arguments_to_mmap) {
  FAILS(mmap(NULL, 0, PROT_READ, ANONYMOUS, -1, 0), EINVAL);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_ANONYMOUS, -1, 0), EINVAL);
  FAILS(mmap((void *)0x10000001, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, 99, 0), EBADF);
  FAILS(mmap(NULL, 1L << 60, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
  FAILS(syscall(SYS_mmap, NULL, -1L, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
  FAILS(mmap((void *)0xffff800000000000, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), ENOMEM);
}

CHECK(a_page_that_may_only_be_written_can_be_read) {
  volatile char *memory = map_pages(2, PROT_WRITE);
  EQ(memory[0], 0);
  memory[0] = 5;
  EQ(memory[0], 5);
  FAILS(access((char *)memory + PAGE, F_OK), ENOENT);
}

CHECK(a_free_hint_is_taken_and_a_used_one_is_not) {
  char *hint = (char *)0xc000000000;
  EQ(mmap(hint, PAGE, READ_WRITE, ANONYMOUS, -1, 0), hint);
  TRUE(OK(mmap(hint, PAGE, READ_WRITE, ANONYMOUS, -1, 0)) != (long)hint);
  FAILS(mmap(hint, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
}

CHECK(a_fixed_mapping_replaces_only_what_it_covers) {
  char *memory = memset(map_pages(3, READ_WRITE), 1, 3 * PAGE);
  OK(mmap(memory + PAGE, 1, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0));
  EQ(memory[PAGE - 1] + memory[2 * PAGE], 2);
  EQ(memory[PAGE] + memory[2 * PAGE - 1], 0);
}

CHECK(munmap_splits_a_mapping_and_spans_holes) {
  char *memory = memset(map_pages(3, READ_WRITE), 1, 3 * PAGE);
  OK(munmap(memory + PAGE, PAGE));
  siginfo_t fault = try_read(memory + PAGE + 5);
  EQ(fault.si_signo, SIGSEGV);
  EQ(fault.si_code, SEGV_MAPERR);
  EQ(fault.si_addr, memory + PAGE + 5);
  EQ(memory[0] + memory[2 * PAGE], 2);
  OK(munmap(memory, 3 * PAGE));
  EQ(try_read(memory + 2 * PAGE).si_signo, SIGSEGV);
  FAILS(munmap(memory + 1, PAGE), EINVAL);
  FAILS(munmap(memory, 0), EINVAL);
}

CHECK(mprotect_takes_effect_at_once_and_keeps_contents) {
  char *memory = memset(map_pages(3, READ_WRITE), 7, 3 * PAGE), *middle = memory + PAGE;
  OK(mprotect(middle, PAGE, PROT_READ));
  EQ(try_write(middle).si_code, SEGV_ACCERR);
  EQ(try_read(middle).si_signo + try_write(memory).si_signo + try_write(middle + PAGE).si_signo, 0);
  OK(mprotect(middle, PAGE, PROT_NONE));
  EQ(try_read(middle).si_code, SEGV_ACCERR);
  OK(mprotect(memory, 3 * PAGE, READ_WRITE));
  EQ(++middle[0], 8);
}

CHECK(pages_that_were_only_read_stay_apart_when_written) {
  volatile char *memory = map_pages(2, PROT_READ);
  EQ(memory[0] + memory[PAGE], 0);
  OK(mprotect((char *)memory, 2 * PAGE, READ_WRITE));
  memory[0] = 1;
  EQ(memory[PAGE] + map_pages(1, PROT_READ)[0], 0);
}

CHECK(bad_arguments_to_mprotect) {
  char *memory = map_pages(2, READ_WRITE);
  OK(munmap(memory + PAGE, PAGE));
  FAILS(mprotect(memory, 2 * PAGE, PROT_READ), ENOMEM);
  FAILS(syscall(SYS_mprotect, memory + 1, PAGE, PROT_READ), EINVAL);
  FAILS(mprotect(memory, PAGE, 0x100), EINVAL);
  OK(mprotect(memory, 0, PROT_READ));
}

CHECK(generated_code_runs_once_it_is_executable) {
  char *code = memcpy(map_pages(1, READ_WRITE), "\xb8\x2a\0\0\0\xc3", 6);
  EQ(try_call(code).si_addr, code);
  OK(mprotect(code, PAGE, PROT_READ | PROT_EXEC));
  EQ(((int (*)(void))code)(), 42);
}

CHECK(a_32_gib_reservation_can_be_used_in_part) {
  char *memory = map_pages((32L << 30) / PAGE, PROT_NONE), *part = memory + (20L << 30);
  OK(mprotect(part, MIB, READ_WRITE));
  memset(part, 1, MIB);
  EQ(try_read(part + MIB).si_signo, SIGSEGV);
  OK(munmap(memory, 32L << 30));
}

CHECK(a_terabyte_without_reserve_costs_only_what_is_touched) {
  char *memory = (char *)OK(mmap(NULL, 1L << 40, READ_WRITE, ANONYMOUS | MAP_NORESERVE, -1, 0));
  for (long at = 0; at < 1L << 40; at += 1L << 35) memory[at] = 1;
  OK(madvise(memory, 1L << 40, MADV_DONTNEED));
  OK(munmap(memory, 1L << 40));
}

CHECK(unmapped_memory_is_given_back) {
  for (int round = 0; round < 12; round++) {
    char *memory = map_pages(16 * MIB / PAGE, READ_WRITE);
    for (long at = 0; at < 16 * MIB; at += PAGE) memory[at] = 1;
    OK(munmap(memory, 16 * MIB));
  }
}

CHECK(thousands_of_mappings) {
  char *memory = map_pages(4000, PROT_NONE);
  for (long page = 0; page < 4000; page += 2) OK(mprotect(memory + page * PAGE, PAGE, READ_WRITE));
  EQ(try_write(memory + 3000 * PAGE).si_signo, 0);
  EQ(try_write(memory + 3001 * PAGE).si_signo, SIGSEGV);
  OK(munmap(memory, 4000 * PAGE));
}

CHECK(shared_populated_stack_and_low_mappings) {
  const int flags[] = {MAP_SHARED, MAP_PRIVATE | MAP_POPULATE, MAP_PRIVATE | MAP_STACK,
                       MAP_PRIVATE | MAP_32BIT};
  for (int at = 0; at < COUNT(flags); at++) {
    char *memory = (char *)OK(mmap(NULL, 2 * PAGE, READ_WRITE, flags[at] | MAP_ANONYMOUS, -1, 0));
    EQ(++memory[PAGE], 1);
    if (flags[at] & MAP_32BIT) TRUE((long)memory < 1L << 31);
  }
}
