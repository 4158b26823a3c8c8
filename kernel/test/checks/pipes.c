// Pipes, FIFOs and eventfd.
#include "../harness/check.h"
#include <sys/eventfd.h>
#include <sys/ioctl.h>

CHECK(a_pipe_is_a_stream_with_an_end) {
  Pipe pipe = new_pipe(0);
  int unread;
  put(pipe.out, "one ");
  put(pipe.out, "two");
  OK(ioctl(pipe.in, FIONREAD, &unread));
  EQ(unread, 7);
  close(pipe.out);
  EQ(ready(pipe.in), POLLIN | POLLHUP);
  SAME(got(pipe.in), "one two");
  SAME(got(pipe.in), "");
  EQ(ready(pipe.in), POLLHUP);
}

CHECK(each_end_goes_one_way_and_cannot_seek) {
  Pipe pipe = new_pipe(O_CLOEXEC);
  FAILS(write(pipe.in, "x", 1), EBADF);
  FAILS(read(pipe.out, (char[1]){0}, 1), EBADF);
  FAILS(lseek(pipe.in, 0, SEEK_SET), ESPIPE);
  FAILS(pwrite(pipe.out, "x", 1, 0), ESPIPE);
  EQ(read(pipe.in, NULL, 0), 0);
  TRUE(S_ISFIFO(stat_of(pipe.in).st_mode));
  EQ(fcntl(pipe.out, F_GETFD), FD_CLOEXEC);
  EQ(fcntl(pipe.out, F_GETFL) & O_ACCMODE, O_WRONLY);
  FAILS(pipe2((int[2]){0}, O_APPEND), EINVAL);
}

CHECK(a_pipe_holds_64_kib_and_small_writes_are_whole) {
  Pipe pipe = new_pipe(O_NONBLOCK);
  char page[PAGE];
  FAILS(read(pipe.in, page, 1), EAGAIN);
  EQ(fcntl(pipe.in, F_GETPIPE_SZ), 65536);
  EQ(fill(pipe.out), 65536);
  EQ(read(pipe.in, page, 100), 100);
  FAILS(write(pipe.out, page, 200), EAGAIN);
  EQ(ready(pipe.out), 0);
  EQ(read(pipe.in, page, PAGE), PAGE);
  EQ(ready(pipe.out), POLLOUT);
}

CHECK(a_pipe_can_be_enlarged) {
  Pipe pipe = new_pipe(O_NONBLOCK);
  EQ(fcntl(pipe.out, F_SETPIPE_SZ, 200000), 262144);
  EQ(fill(pipe.out), 262144);
}

CHECK(megabytes_pass_in_order) {
  Pipe pipe = new_pipe(0);
  pthread_t writer = spawn(write_stream, pipe.out);
  EQ(read_stream(pipe.in), STREAM_BYTES);
  join(writer);
}

CHECK(closing_the_reader_wakes_a_writer_with_sigpipe) {
  Pipe pipe = new_pipe(O_NONBLOCK);
  handle(SIGPIPE, count_signal, 0);
  fill(pipe.out);
  OK(fcntl(pipe.out, F_SETFL, 0));
  pthread_t closer = soon(close_it, pipe.in);
  FAILS(write(pipe.out, "x", 1), EPIPE);
  EQ(caught[SIGPIPE], 1);
  TRUE(ready(pipe.out) & POLLERR);
  join(closer);
}

CHECK(the_end_comes_when_the_last_writer_closes) {
  Pipe pipe = new_pipe(0);
  int copy = OK(dup(pipe.out));
  close(pipe.out);
  EQ(ready(pipe.in), 0);
  pthread_t closer = soon(close_it, copy);
  SAME(got(pipe.in), "");
  join(closer);
}

static long write_to_fifo(long unused) {
  int fd = OK(open("fifo", O_WRONLY));
  put(fd, "hello");
  return close(fd);
}

CHECK(opening_a_fifo_waits_for_the_other_end) {
  OK(mkfifo("fifo", 0600));
  FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
  pthread_t writer = soon(write_to_fifo, 0);
  SAME(contents_of("fifo"), "hello");
  join(writer);
  int both = OK(open("fifo", O_RDWR));
  put(both, "self");
  SAME(got(both), "self");
}

static long take(int fd) {
  eventfd_t value;
  OK(eventfd_read(fd, &value));
  return value;
}

static long add_two(long fd) { return OK(eventfd_write(fd, 2)); }

CHECK(an_eventfd_sums_and_resets) {
  int fd = OK(eventfd(3, 0));
  add_two(fd);
  EQ(ready(fd), POLLIN | POLLOUT);
  EQ(take(fd), 5);
  EQ(ready(fd), POLLOUT);
  pthread_t writer = soon(add_two, fd);
  EQ(take(fd), 2);
  join(writer);
}

CHECK(an_eventfd_semaphore_gives_one_at_a_time) {
  int fd = OK(eventfd(2, EFD_SEMAPHORE | EFD_NONBLOCK));
  EQ(take(fd) + take(fd), 2);
  FAILS(read(fd, (char[8]){0}, 8), EAGAIN);
}

CHECK(an_eventfd_has_limits) {
  int fd = OK(eventfd(0, EFD_NONBLOCK));
  FAILS(eventfd_write(fd, UINT64_MAX), EINVAL);
  FAILS(write(fd, "x", 1), EINVAL);
  FAILS(read(fd, (char[4]){0}, 4), EINVAL);
  OK(eventfd_write(fd, UINT64_MAX - 1));
  FAILS(eventfd_write(fd, 1), EAGAIN);
  EQ(ready(fd), POLLIN);
}
