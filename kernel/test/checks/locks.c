// File locks between processes.
#include "../harness/processes.h"
#include <sys/file.h>

static int lock(int fd, int command, int type, long start, long length) {
  return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

CHECK(record_locks_conflict_where_they_overlap) {
  int fd = new_file("file", "");
  OK(lock(fd, F_SETLK, F_WRLCK, 10, 10));
  OK(lock(fd, F_SETLK, F_RDLCK, 30, 0));
  IN_CHILD({
    OK(lock(fd, F_SETLK, F_WRLCK, 20, 10));
    OK(lock(fd, F_SETLK, F_RDLCK, 1000, 1));
    FAILS(lock(fd, F_SETLK, F_RDLCK, 19, 1), EAGAIN);
    FAILS(lock(fd, F_SETLK, F_WRLCK, 1L << 40, 1), EAGAIN);
    struct flock found = {.l_type = F_RDLCK};
    OK(fcntl(fd, F_GETLK, &found));
    TRUE(found.l_type == F_WRLCK && found.l_start == 10 && found.l_len == 10 && found.l_pid == getppid());
  });
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 0));
}

CHECK(unlocking_the_middle_splits_a_lock_and_neighbours_merge) {
  int fd = new_file("file", "");
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 30));
  OK(lock(fd, F_SETLK, F_UNLCK, 10, 10));
  IN_CHILD(OK(lock(fd, F_SETLK, F_WRLCK, 10, 10)); FAILS(lock(fd, F_SETLK, F_RDLCK, 20, 1), EAGAIN));
  OK(lock(fd, F_SETLK, F_WRLCK, 20, -10));
  IN_CHILD(struct flock found = {.l_type = F_RDLCK}; OK(fcntl(fd, F_GETLK, &found)); EQ(found.l_len, 30));
}

CHECK(closing_any_descriptor_frees_the_processs_locks_and_wakes_a_waiter) {
  int fd = new_file("file", ""), other = OK(open("file", O_RDONLY));
  FAILS(lock(other, F_SETLK, F_WRLCK, 0, 0), EBADF);
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 0));
  pid_t child = CHILD(OK(lock(fd, F_SETLKW, F_WRLCK, 0, 0)));
  sleep_ms(20);
  EQ(waitpid(child, NULL, WNOHANG), 0);
  close(other);
  EXITS(child, 0);
}

CHECK(a_deadlock_is_refused) {
  int fd = new_file("file", "");
  Pipe held = new_pipe(0);
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
  pid_t child = CHILD(OK(lock(fd, F_SETLK, F_WRLCK, 1, 1)); put_x(held.out);
                      _exit(lock(fd, F_SETLKW, F_WRLCK, 0, 1) ? errno : 0));
  got(held.in);
  int error = lock(fd, F_SETLKW, F_WRLCK, 1, 1) ? errno : 0;
  close(fd);
  EXITS(child, EDEADLK - error);
}

CHECK(description_locks_and_flock_go_with_the_open_file) {
  int fd = new_file("file", ""), other = OK(open("file", O_RDWR));
  OK(lock(fd, F_OFD_SETLK, F_WRLCK, 0, 0));
  OK(flock(fd, LOCK_EX));
  pid_t child = idle_child();
  close(fd);
  FAILS(lock(other, F_OFD_SETLK, F_RDLCK, 0, 0), EAGAIN);
  FAILS(lock(other, F_SETLK, F_RDLCK, 0, 0), EAGAIN);
  FAILS(flock(other, LOCK_SH | LOCK_NB), EWOULDBLOCK);
  end_child(child);
  OK(lock(other, F_OFD_SETLK, F_RDLCK, 0, 0));
  OK(flock(other, LOCK_SH | LOCK_NB));
}
