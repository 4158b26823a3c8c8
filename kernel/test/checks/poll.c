// poll and select.
#include "../harness/check.h"
#include <sys/select.h>

CHECK(poll_reports_each_descriptor) {
  Pipe pipe = new_pipe(0);
  struct pollfd watched[] = {
      {pipe.in, POLLIN, -1},          {pipe.out, POLLIN | POLLOUT}, {-1, POLLIN, -1}, {99, 0},
      {new_file("file", ""), POLLIN},
  };
  EQ(poll(watched, COUNT(watched), -1), 3);
  const int expected[] = {0, POLLOUT, 0, POLLNVAL, POLLIN};
  for (int at = 0; at < COUNT(watched); at++) EQ(watched[at].revents, expected[at]);
}

CHECK(poll_waits_for_data_and_for_a_hang_up_that_was_not_asked_for) {
  Pipe pipe = new_pipe(0);
  struct pollfd watched = {pipe.in, POLLRDNORM};
  TAKES_MS(10, EQ(poll(&watched, 1, 10), 0));
  pthread_t other = soon(put_x, pipe.out);
  EQ(poll(&watched, 1, -1), 1);
  EQ(watched.revents, POLLRDNORM);
  join(other);
  watched.events = 0;
  other = soon(close_it, pipe.out);
  EQ(poll(&watched, 1, -1), 1);
  EQ(watched.revents, POLLHUP);
  join(other);
}

static long await_input(long fd) {
  await(fd, POLLIN);
  return 0;
}

CHECK(every_poller_is_woken) {
  Pipe pipe = new_pipe(0);
  pthread_t first = spawn(await_input, pipe.in), second = spawn(await_input, pipe.in);
  join(soon(put_x, pipe.out));
  join(first);
  join(second);
}

CHECK(bad_arguments_to_poll_and_select) {
  fd_set set = {0};
  FD_SET(20, &set);
  FAILS(select(21, &set, NULL, NULL, NULL), EBADF);
  FAILS(select(-1, NULL, NULL, NULL, NULL), EINVAL);
  FAILS(syscall(SYS_poll, BAD, 1 << 30, 0), EINVAL);
  FAILS(ppoll(NULL, 0, &(struct timespec){0, -1}, NULL), EINVAL);
}

CHECK(select_keeps_only_the_ready_bits_and_counts_each) {
  Pipe idle = new_pipe(0), ended = new_pipe(0);
  int file = OK(dup2(new_file("file", ""), 100));
  close(ended.out);
  fd_set reads = {0}, writes = {0}, errors = {0};
  FD_SET(idle.in, &reads);
  FD_SET(ended.in, &reads);
  FD_SET(file, &reads);
  FD_SET(file, &writes);
  FD_SET(file, &errors);
  EQ(select(FD_SETSIZE, &reads, &writes, &errors, NULL), 3);
  TRUE(!FD_ISSET(idle.in, &reads) && FD_ISSET(ended.in, &reads) && FD_ISSET(file, &reads));
  TRUE(FD_ISSET(file, &writes) && !FD_ISSET(file, &errors));
}

CHECK(select_writes_back_the_time_left) {
  Pipe pipe = new_pipe(0);
  fd_set reads = {0};
  FD_SET(pipe.in, &reads);
  struct timeval left = {0, 10000};
  TAKES_MS(10, EQ(syscall(SYS_select, pipe.in + 1, &reads, NULL, NULL, &left), 0));
  EQ(left.tv_sec + left.tv_usec + FD_ISSET(pipe.in, &reads), 0);
  FD_SET(pipe.in, &reads);
  left.tv_sec = 100;
  pthread_t writer = soon(put_x, pipe.out);
  EQ(syscall(SYS_select, pipe.in + 1, &reads, NULL, NULL, &left), 1);
  TRUE(left.tv_sec > 50 && left.tv_sec < 100);
  join(writer);
}
