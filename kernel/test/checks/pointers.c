// A bad pointer is EFAULT, and loses nothing.
#include "../harness/check.h"
#include <sys/uio.h>

CHECK(unmapped_kernel_and_non_canonical_addresses) {
  int fd = new_file("file", "abc");
  const long addresses[] = {1, (long)map_pages(1, PROT_NONE), 0x7fffffffffff, 1L << 63, 0xffffffff80100000,
                            -1};
  for (int at = 0; at < COUNT(addresses); at++) {
    FAILS(syscall(SYS_write, fd, addresses[at], 2), EFAULT);
    FAILS(syscall(SYS_read, fd, addresses[at], 2), EFAULT);
    FAILS(syscall(SYS_open, addresses[at], O_RDONLY), EFAULT);
  }
  SAME(got(fd), "abc");
}

CHECK(calls_of_every_kind) {
  FAILS(syscall(SYS_write, 1, BAD, 1), EFAULT);
  FAILS(syscall(SYS_writev, 1, BAD, 1), EFAULT);
  FAILS(syscall(SYS_fstat, 1, BAD), EFAULT);
  FAILS(syscall(SYS_uname, BAD), EFAULT);
  FAILS(syscall(SYS_getcwd, BAD, 100), EFAULT);
  FAILS(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, BAD), EFAULT);
  FAILS(syscall(SYS_nanosleep, BAD, NULL), EFAULT);
  FAILS(syscall(SYS_rt_sigaction, SIGUSR1, BAD, NULL, 8), EFAULT);
  FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, BAD, NULL, 8), EFAULT);
  FAILS(syscall(SYS_poll, BAD, 1, 0), EFAULT);
  FAILS(syscall(SYS_getrandom, BAD, 8, 0), EFAULT);
  FAILS(syscall(SYS_getdents64, open("/", O_RDONLY), BAD, 1000), EFAULT);
}

CHECK(the_kernel_does_not_write_to_read_only_memory) {
  FAILS(read(new_file("file", "abc"), map_pages(1, PROT_READ), 1), EFAULT);
  FAILS(syscall(SYS_uname, (void *)add_check), EFAULT);
}

CHECK(a_failed_pipe_call_leaks_no_descriptor) {
  FAILS(syscall(SYS_pipe2, BAD, 0), EFAULT);
  EQ(dup(0), 3);
}

CHECK(a_failed_read_leaves_the_data_in_the_pipe) {
  Pipe pipe = new_pipe(O_NONBLOCK);
  put(pipe.out, "kept");
  FAILS(read(pipe.in, BAD, 4), EFAULT);
  SAME(got(pipe.in), "kept");
}

CHECK(a_buffer_that_runs_off_its_mapping_gives_a_short_count) {
  char *memory = map_pages(2, READ_WRITE);
  OK(munmap(memory + PAGE, PAGE));
  EQ(read(open("/data/letters", O_RDONLY), memory, 2 * PAGE), PAGE);
  EQ(write(new_file("file", ""), memory, 2 * PAGE), PAGE);
}

CHECK(a_path_may_end_at_the_end_of_a_mapping) {
  char *memory = map_pages(2, READ_WRITE), *path = strcpy(memory + PAGE - 5, "/tmp");
  OK(munmap(memory + PAGE, PAGE));
  OK(access(path, F_OK));
  path[4] = '/';
  FAILS(access(path, F_OK), EFAULT);
}

CHECK(an_empty_transfer_ignores_its_pointer) {
  int fd = new_file("file", "abc");
  EQ(write(fd, NULL, 0) | read(fd, NULL, 0) | writev(fd, NULL, 0), 0);
}
