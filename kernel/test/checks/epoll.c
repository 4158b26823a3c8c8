// epoll, on everything but sockets.
#include "../harness/epoll.h"
#include <sys/eventfd.h>

static int readable(void) { return OK(eventfd(1, 0)); }

CHECK(a_level_is_reported_while_it_lasts) {
  Pipe pipe = new_pipe(0);
  int epoll = watching(pipe.in, EPOLLIN);
  TAKES_MS(10, EQ(next_event(epoll, 10), 0));
  pthread_t writer = soon(put_x, pipe.out);
  EQ(next_event(epoll, -1), EPOLLIN);
  EQ(next_event(epoll, 0), EPOLLIN);
  got(pipe.in);
  EQ(next_event(epoll, 0), 0);
  join(writer);
}

CHECK(each_write_is_an_edge_even_if_nothing_is_read) {
  Pipe pipe = new_pipe(0);
  int counter = OK(eventfd(0, 0));
  const Pipe kinds[] = {{counter, counter}, pipe};
  for (int at = 0; at < COUNT(kinds); at++) {
    int epoll = watching(kinds[at].in, EPOLLIN | EPOLLET);
    for (int round = 0; round < 2; round++) {
      OK(eventfd_write(kinds[at].out, 1));
      EQ(next_event(epoll, 0), EPOLLIN);
      EQ(next_event(epoll, 0), 0);
    }
  }
}

CHECK(an_edge_that_is_over_is_not_reported) {
  Pipe pipe = new_pipe(0);
  int epoll = watching(pipe.in, EPOLLIN | EPOLLET);
  put_x(pipe.out);
  got(pipe.in);
  EQ(next_event(epoll, 0), 0);
}

CHECK(oneshot_and_edge_are_armed_again_by_a_change) {
  const uint32_t modes[] = {EPOLLONESHOT, EPOLLET};
  for (int at = 0; at < COUNT(modes); at++) {
    int fd = readable(), epoll = watching(fd, EPOLLIN | modes[at]);
    EQ(next_event(epoll, 0), EPOLLIN);
    if (modes[at] == EPOLLONESHOT) OK(eventfd_write(fd, 1));
    EQ(next_event(epoll, 0), 0);
    OK(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLOUT | modes[at]));
    EQ(next_event(epoll, 0), EPOLLIN | EPOLLOUT);
  }
}

CHECK(hang_ups_and_errors_need_no_asking) {
  Pipe first = new_pipe(0), second = new_pipe(0);
  int reader = watching(first.in, 0), writer = watching(second.out, 0);
  close(first.out);
  close(second.in);
  EQ(next_event(reader, 0), EPOLLHUP);
  EQ(next_event(writer, 0), EPOLLERR);
}

CHECK(a_short_array_gets_every_descriptor_in_turn) {
  int epoll = OK(epoll_create(1));
  uint64_t seen = 0;
  for (int at = 0; at < 60; at++) {
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, readable(), &(struct epoll_event){EPOLLIN, {.u64 = 1UL << at}}));
  }
  struct epoll_event events[100];
  for (int round = 0; round < 6; round++) {
    EQ(epoll_wait(epoll, events, 10, 0), 10);
    for (int at = 0; at < 10; at++) seen |= events[at].data.u64;
  }
  EQ(seen, (1UL << 60) - 1);
  EQ(epoll_wait(epoll, events, 100, 0), 60);
}

CHECK(interest_lasts_until_the_last_copy_is_closed) {
  int fd = readable(), copy = OK(dup(fd)), epoll = watching(fd, EPOLLIN);
  close(fd);
  EQ(next_event(epoll, 0), EPOLLIN);
  close(copy);
  EQ(next_event(epoll, 0), 0);
  EQ(readable(), fd);
  OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN));
  OK(epoll_ctl(epoll, EPOLL_CTL_DEL, fd, NULL));
  EQ(next_event(epoll, 0), 0);
}

CHECK(copies_and_instances_are_watched_apart) {
  int fd = OK(eventfd(0, 0)), first = watching(fd, EPOLLIN | EPOLLET),
      second = watching(fd, EPOLLIN | EPOLLET);
  OK(control(first, EPOLL_CTL_ADD, dup(fd), EPOLLIN));
  OK(eventfd_write(fd, 1));
  EQ(epoll_wait(first, (struct epoll_event[4]){0}, 4, 0), 2);
  EQ(next_event(second, 0), EPOLLIN);
}

CHECK(bad_arguments_to_epoll) {
  int fd = readable(), epoll = watching(fd, EPOLLIN);
  FAILS(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN), EEXIST);
  FAILS(control(epoll, EPOLL_CTL_MOD, readable(), EPOLLIN), ENOENT);
  FAILS(control(epoll, EPOLL_CTL_DEL, readable(), 0), ENOENT);
  FAILS(control(epoll, EPOLL_CTL_ADD, 99, EPOLLIN), EBADF);
  FAILS(control(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN), EINVAL);
  FAILS(control(fd, EPOLL_CTL_ADD, readable(), EPOLLIN), EINVAL);
  FAILS(control(epoll, EPOLL_CTL_ADD, new_file("file", ""), EPOLLIN), EPERM);
  FAILS(control(epoll, EPOLL_CTL_ADD, open("/dev/null", O_RDONLY), EPOLLIN), EPERM);
  FAILS(control(epoll, 9, fd, EPOLLIN), EINVAL);
  FAILS(epoll_wait(epoll, &(struct epoll_event){0}, (volatile int){0}, 0), EINVAL);
  FAILS(epoll_wait(epoll, BAD, 1, 0), EFAULT);
  FAILS(epoll_create1(1), EINVAL);
  EQ(next_event(epoll, 0), EPOLLIN);
}

CHECK(instances_nest_but_not_in_a_ring) {
  Pipe pipe = new_pipe(0);
  int inner = watching(pipe.in, EPOLLIN), middle = watching(inner, EPOLLIN),
      outer = watching(middle, EPOLLIN);
  pthread_t writer = soon(put_x, pipe.out);
  EQ(next_event(outer, -1), EPOLLIN);
  EQ(ready(inner), POLLIN);
  got(pipe.in);
  EQ(next_event(outer, 0) | ready(inner), 0);
  FAILS(control(inner, EPOLL_CTL_ADD, outer, EPOLLIN), ELOOP);
  join(writer);
}

static long add_readable(long epoll) { return OK(control(epoll, EPOLL_CTL_ADD, readable(), EPOLLIN)); }
static long wait_for_event(long epoll) { return next_event(epoll, -1); }

CHECK(adding_a_ready_descriptor_wakes_every_waiter) {
  int epoll = OK(epoll_create1(EPOLL_CLOEXEC));
  pthread_t first = spawn(wait_for_event, epoll), second = spawn(wait_for_event, epoll);
  join(soon(add_readable, epoll));
  EQ(join(first) & join(second), EPOLLIN);
}

CHECK(epoll_pwait2_takes_nanoseconds) {
  struct epoll_event event;
  TAKES_MS(3, EQ(syscall(441, epoll_create1(0), &event, 1, AFTER_MS(3), NULL, 8), 0));
}
