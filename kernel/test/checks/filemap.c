// Files mapped into memory.
#include "../harness/check.h"

static char *map(int fd, long pages, int protection, int flags) {
  return (char *)OK(mmap(NULL, pages * PAGE, protection, flags, fd, 0));
}

CHECK(a_file_of_the_image_maps_at_an_offset_with_a_zero_tail) {
  int fd = OK(open("/data/letters", O_RDONLY));
  long size = stat_of(fd).st_size;
  char *memory = (char *)OK(mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE, fd, PAGE));
  close(fd);
  for (long at = PAGE; at < 4 * PAGE; at++) EQ(memory[at - PAGE], at < size ? letter_at(at) : 0);
}

CHECK(private_writes_reach_neither_the_file_nor_other_mappings) {
  const int files[] = {OK(open("/data/letters", O_RDONLY)), new_file("file", "abc")};
  for (int at = 0; at < COUNT(files); at++) {
    volatile char *mine = map(files[at], 1, READ_WRITE, MAP_PRIVATE);
    char *other = map(files[at], 1, PROT_READ, MAP_PRIVATE);
    EQ(mine[0] + other[0], 2 * 'a');
    mine[0] = '!';
    EQ(other[0], 'a');
    EQ(got(files[at])[0], 'a');
    OK(madvise((char *)mine, PAGE, MADV_DONTNEED));
    EQ(mine[0], 'a');
  }
}

CHECK(a_private_page_made_writable_later_is_still_copied) {
  int fd = OK(open("/data/letters", O_RDONLY));
  char *memory = map(fd, 2, PROT_READ, MAP_PRIVATE);
  EQ(memory[0] + memory[PAGE], 'a' + letter_at(PAGE));
  OK(mprotect(memory, 2 * PAGE, READ_WRITE));
  memory[0] = '!';
  EQ(read(new_file("file", "?"), memory + PAGE, 1), 1);
  char *other = map(fd, 2, PROT_READ, MAP_PRIVATE);
  EQ(other[0] + other[PAGE], 'a' + letter_at(PAGE));
}

CHECK(shared_mappings_and_the_file_are_one) {
  int fd = new_file("file", "abc");
  char *writer = map(fd, 1, READ_WRITE, MAP_SHARED), *reader = map(fd, 1, PROT_READ, MAP_SHARED);
  SAME(reader, "abc");
  writer[0] = 'X';
  EQ(pwrite(fd, "Y", 1, 1), 1);
  SAME(reader, "XYc");
  OK(msync(writer, PAGE, MS_SYNC));
  OK(munmap(writer, PAGE));
  SAME(got(fd), "XYc");
}

CHECK(a_mapping_outlives_the_name_and_the_descriptor) {
  int fd = new_file("file", "abc");
  char *memory = map(fd, 1, READ_WRITE, MAP_SHARED);
  close(fd);
  OK(unlink("file"));
  SAME(memory, "abc");
}

CHECK(past_the_end_is_sigbus_until_the_file_grows) {
  int fd = new_file("file", "abc");
  char *memory = map(fd, 2, READ_WRITE, MAP_SHARED);
  siginfo_t fault = try_read(memory + PAGE);
  EQ(fault.si_signo, SIGBUS);
  EQ(fault.si_code, BUS_ADRERR);
  FAILS(write(new_pipe(0).out, memory + PAGE, 1), EFAULT);
  OK(ftruncate(fd, 2 * PAGE));
  EQ(try_write(memory + PAGE).si_signo, 0);
}

CHECK(truncation_takes_pages_out_of_mappings) {
  int fd = new_file("file", "abc");
  char *memory = map(fd, 1, READ_WRITE, MAP_SHARED);
  SAME(memory, "abc");
  OK(ftruncate(fd, 0));
  EQ(try_read(memory).si_signo, SIGBUS);
  put(fd, "new");
  SAME(memory, "new");
}

CHECK(a_file_can_be_copied_through_its_own_untouched_mapping) {
  int fd = new_file("file", "abc");
  EQ(pwrite(fd, map(fd, 1, PROT_READ, MAP_SHARED), 3, 3), 3);
  char *memory = map(fd, 1, READ_WRITE, MAP_SHARED);
  EQ(pread(fd, memory + 4, 2, 0), 2);
  SAME(memory, "abcaab");
}

CHECK(mremap_extends_a_file_mapping) {
  char *memory = map(OK(open("/data/letters", O_RDONLY)), 1, PROT_READ, MAP_SHARED);
  memory = (char *)OK(mremap(memory, PAGE, 3 * PAGE, MREMAP_MAYMOVE));
  EQ(memory[2 * PAGE], letter_at(2 * PAGE));
}

CHECK(access_modes_limit_mappings) {
  close(new_file("file", "abc"));
  int reader = OK(open("file", O_RDONLY)), writer = OK(open("file", O_WRONLY));
  FAILS(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, reader, 0), EACCES);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, writer, 0), EACCES);
  FAILS(mprotect(map(reader, 1, PROT_READ, MAP_SHARED), PAGE, READ_WRITE), EACCES);
  FAILS(syscall(SYS_mmap, NULL, PAGE, PROT_READ, MAP_PRIVATE, reader, 1), EINVAL);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, new_pipe(0).in, 0), ENODEV);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open(".", O_RDONLY), 0), ENODEV);
}

CHECK(a_memfd_mapped_twice_makes_a_ring) {
  int fd = OK(memfd_create("ring", MFD_CLOEXEC));
  OK(ftruncate(fd, PAGE));
  char *ring = map_pages(2, PROT_NONE);
  for (int half = 0; half < 2; half++)
    OK(mmap(ring + half * PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0));
  strcpy(ring + PAGE - 2, "wrap");
  SAME(got(fd), "ap");
  EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
}
