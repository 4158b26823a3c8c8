// The descriptor table: dup, fcntl and locks.
#include "../harness/check.h"
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

CHECK(the_lowest_free_number_is_used) {
  EQ(dup(0), 3);
  EQ(dup(0), 4);
  OK(close(3));
  FAILS(close(3), EBADF);
  FAILS(close(-1), EBADF);
  EQ(open("/", O_RDONLY), 3);
  EQ(fcntl(0, F_DUPFD, 50), 50);
  EQ(fcntl(0, F_DUPFD_CLOEXEC, 50), 51);
  EQ(fcntl(51, F_GETFD), FD_CLOEXEC);
}

CHECK(copies_share_the_offset_and_status_but_not_close_on_exec) {
  int fd = new_file("file", "abc");
  OK(fcntl(fd, F_SETFD, FD_CLOEXEC));
  int copy = OK(dup(fd));
  OK(lseek(fd, 1, SEEK_SET));
  SAME(got(copy), "bc");
  OK(fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK | O_WRONLY));
  EQ(fcntl(copy, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK | O_CREAT | O_EXCL),
     O_RDWR | O_APPEND | O_NONBLOCK);
  EQ(fcntl(copy, F_GETFD), 0);
}

CHECK(dup2_closes_what_it_replaces) {
  Pipe pipe = new_pipe(0);
  FAILS(dup2(99, pipe.out), EBADF);
  EQ(dup2(pipe.out, pipe.out), pipe.out);
  EQ(ready(pipe.in), 0);
  EQ(dup3(0, pipe.out, O_CLOEXEC), pipe.out);
  EQ(ready(pipe.in), POLLHUP);
  EQ(fcntl(pipe.out, F_GETFD), FD_CLOEXEC);
  FAILS(syscall(SYS_dup3, 0, 0, 0), EINVAL);
  FAILS(dup2(0, INT32_MAX), EBADF);
  FAILS(fcntl(0, F_DUPFD, -1), EINVAL);
  FAILS(fcntl(0, 9999), EINVAL);
}

CHECK(the_limit_on_open_files_holds) {
  struct rlimit old;
  OK(getrlimit(RLIMIT_NOFILE, &old));
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){5, old.rlim_max}));
  EQ(dup(0), 3);
  FAILS(pipe((int[2]){0}), EMFILE);
  EQ(dup(0), 4);
  FAILS(open("file", O_CREAT | O_WRONLY, 0600), EMFILE);
  FAILS(access("file", F_OK), ENOENT);
  FAILS(dup2(0, 5), EBADF);
  OK(setrlimit(RLIMIT_NOFILE, &old));
}

CHECK(close_range_closes_or_marks) {
  for (int fd = 3; fd < 7; fd++) EQ(dup(0), fd);
  OK(syscall(SYS_close_range, 5, ~0U, 0));
  OK(syscall(SYS_close_range, 4, 4, 4 /* CLOSE_RANGE_CLOEXEC */));
  EQ(fcntl(3, F_GETFD), 0);
  EQ(fcntl(4, F_GETFD), FD_CLOEXEC);
  FAILS(fcntl(6, F_GETFD), EBADF);
}

CHECK(ioctls_that_every_descriptor_takes) {
  int fd = new_pipe(0).in;
  OK(ioctl(fd, FIONBIO, &(int){1}));
  TRUE(fcntl(fd, F_GETFL) & O_NONBLOCK);
  OK(ioctl(fd, FIOCLEX));
  EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  FAILS(ioctl(fd, TIOCGWINSZ, &(struct winsize){0}), ENOTTY);
}

CHECK(flock_excludes_other_opens_until_closed) {
  int first = new_file("file", ""), second = OK(open("file", O_RDONLY));
  OK(flock(first, LOCK_SH));
  OK(flock(second, LOCK_SH));
  OK(flock(second, LOCK_UN));
  OK(flock(first, LOCK_EX));
  FAILS(flock(second, LOCK_SH | LOCK_NB), EWOULDBLOCK);
  pthread_t closer = soon(close_it, first);
  OK(flock(second, LOCK_EX));
  join(closer);
}

CHECK(a_process_never_conflicts_with_its_own_record_locks) {
  int first = new_file("file", ""), second = OK(open("file", O_RDWR));
  struct flock lock = {.l_type = F_WRLCK, .l_len = 10};
  OK(fcntl(first, F_SETLK, &lock));
  OK(fcntl(second, F_SETLKW, &lock));
  OK(fcntl(second, F_GETLK, &lock));
  EQ(lock.l_type, F_UNLCK);
}
