// io_uring's queues, links, timeouts, polls and cancellation.
#include "../harness/uring.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define LINK .flags = IOSQE_IO_LINK
#define SETUP(entries, ...) syscall(SYS_io_uring_setup, entries, &(struct io_uring_params){__VA_ARGS__})

CHECK(a_ring_is_sized_and_checked) {
  Ring *ring = ring_with(5, (struct io_uring_params){.flags = IORING_SETUP_CQSIZE, .cq_entries = 33});
  EQ(WORD(ring, sq_off.ring_entries), 8);
  EQ(WORD(ring, cq_off.ring_mask), 63);
  EQ(ring->params.features & 0x1fff, 0x1fff);
  EQ(fcntl(ring->fd, F_GETFD), FD_CLOEXEC);
  FAILS(SETUP(0, 0), EINVAL);
  FAILS(SETUP(32769, 0), EINVAL);
  FAILS(SETUP(8, .flags = 1 << 30), EINVAL);
  FAILS(SETUP(8, .flags = IORING_SETUP_CQSIZE, .cq_entries = 4), EINVAL);
  FAILS(SETUP(8, .flags = IORING_SETUP_DEFER_TASKRUN), EINVAL);
  FAILS(SETUP(8, .resv = {1}), EINVAL);
  FAILS(syscall(SYS_io_uring_setup, 8, BAD), EFAULT);
  EQ(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring->fd, 3 * IORING_OFF_CQ_RING), MAP_FAILED);
  FAILS(syscall(SYS_io_uring_enter, 1, 0, 0, 0, NULL, 0), EOPNOTSUPP);
  FAILS(enter(ring, 0, 0, 1 << 20), EINVAL);
  FAILS(enrol(ring, 200, NULL, 0), EINVAL);
}

CHECK(the_probe_lists_what_can_be_submitted) {
  Ring *ring = new_ring();
  struct io_uring_probe *probe = (void *)map_pages(1, READ_WRITE);
  OK(enrol(ring, IORING_REGISTER_PROBE, probe, 256));
  EQ(probe->ops_len, probe->last_op + 1);
  for (int opcode = 0; opcode <= IORING_OP_SENDMSG_ZC; opcode++) {
    if (opcode != IORING_OP_URING_CMD) EQ(probe->ops[opcode].flags, IO_URING_OP_SUPPORTED);
  }
  FAILS(enrol(ring, IORING_REGISTER_PROBE, probe, 256), EINVAL);
  push(ring, (Sqe){.opcode = probe->ops_len, .user_data = 1});
  NEXT(ring, 1, -EINVAL);
  EQ(RUN(ring, URING_CMD, .fd = new_file("file", "")), -EOPNOTSUPP);
}

CHECK(a_refused_entry_ends_the_submission_and_its_chain) {
  Ring *ring = new_ring();
  ADD(ring, 1, NOP, LINK);
  ADD(ring, 2, TIMEOUT, .addr = AT(BAD), .len = 1);
  ADD(ring, 3, NOP);
  EQ(enter(ring, 3, 0, 0), 2);
  ring->unsubmitted = 1;
  SAME(results(ring, 3), text_of("%d %d 0", -ECANCELED, -EFAULT));
  (&WORD(ring, sq_off.array))[3] = 99;
  ADD(ring, 4, NOP);
  EQ(enter(ring, 1, 0, 0), 0);
  EQ(WORD(ring, sq_off.dropped), 1);
}

CHECK(results_that_do_not_fit_are_kept_in_order) {
  Ring *ring = ring_with(2, (struct io_uring_params){0});
  for (int tag = 0; tag < 20; tag++) ADD(ring, tag, NOP), submit(ring);
  EQ(unread(ring), 4);
  TRUE(WORD(ring, sq_off.flags) & IORING_SQ_CQ_OVERFLOW);
  for (int tag = 0; tag < 20; tag++) NEXT(ring, tag, 0);
  EQ(WORD(ring, sq_off.flags), 0);
  EQ(WORD(ring, cq_off.overflow), 0);
}

CHECK(a_read_ends_while_its_thread_is_elsewhere) {
  Ring *ring = new_ring();
  Pipe pipe = new_pipe(0), other = new_pipe(0);
  char byte[1];
  // The thread is blocked in another call, which only the ring's write can end.
  ADD(ring, 1, READ, .fd = pipe.in, BYTES(byte), LINK);
  ADD(ring, 2, WRITE, .fd = other.out, TEXT("on"));
  submit(ring);
  pthread_t thread = soon(put_x, pipe.out);
  SAME(got(other.in), "on");
  join(thread);
  SAME(results(ring, 2), "1 2");
  // The thread makes no call at all.
  ADD(ring, 1, READ, .fd = pipe.in, BYTES(byte));
  submit(ring);
  thread = soon(put_x, pipe.out);
  while (!unread(ring)) {}
  NEXT(ring, 1, 1);
  join(thread);
}

CHECK(a_failure_or_a_short_read_cancels_what_is_linked) {
  Ring *ring = new_ring();
  char buffer[8];
  ADD(ring, 1, READ, .fd = new_file("file", "abc"), BYTES(buffer), LINK);
  ADD(ring, 2, NOP);
  ADD(ring, 3, READ, .fd = 99, BYTES(buffer), .flags = IOSQE_IO_HARDLINK);
  ADD(ring, 4, NOP);
  SAME(results(ring, 4), text_of("3 %d %d 0", -ECANCELED, -EBADF));
  ADD(ring, 1, NOP, .flags = IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS);
  ADD(ring, 2, READ, .fd = 99, .flags = IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS);
  ADD(ring, 3, NOP);
  NEXT(ring, 2, -EBADF);
  QUIET(ring);
}

CHECK(a_long_chain_runs_in_order) {
  Ring *ring = ring_with(4096, (struct io_uring_params){0});
  ADD(ring, 0, TIMEOUT, TIME_MS(1), .flags = IOSQE_IO_HARDLINK);
  for (int tag = 1; tag < 4096; tag++) ADD(ring, tag, NOP, LINK);
  NEXT(ring, 0, -ETIME);
  for (int tag = 1; tag < 4096; tag++) NEXT(ring, tag, 0);
  free_ring(ring);
}

CHECK(a_drain_waits_for_all_before_it) {
  Ring *ring = new_ring();
  Pipe pipe = new_pipe(0);
  ADD(ring, 3, POLL_ADD, .fd = pipe.in, .poll32_events = POLLIN);
  ADD(ring, 1, NOP, .flags = IOSQE_IO_DRAIN);
  ADD(ring, 2, NOP);
  QUIET(ring);
  put(pipe.out, "x");
  NEXT(ring, 3, POLLIN);
  SAME(results(ring, 2), "0 0");
}

CHECK(a_timeout_ends_by_time_or_by_count) {
  Ring *ring = new_ring();
  TAKES_MS(20, EQ(RUN(ring, TIMEOUT, TIME_MS(20)), -ETIME));
  TAKES_MS(19, {
    struct timespec at = timespec_of(now_ns(CLOCK_REALTIME) + 20 * MS);
    int flags = IORING_TIMEOUT_ABS | IORING_TIMEOUT_REALTIME;
    EQ(RUN(ring, TIMEOUT, .addr = AT(&at), .len = 1, .timeout_flags = flags), -ETIME);
  });
  ADD(ring, 1, TIMEOUT, TIME_MS(100000), .off = 2);
  ADD(ring, 2, NOP);
  NEXT(ring, 2, 0);
  QUIET(ring);
  ADD(ring, 2, NOP);
  SAME(results(ring, 2), "0 0");
  // It ends a wait for more results than there will be.
  ADD(ring, 1, TIMEOUT, TIME_MS(50));
  EQ(enter(ring, 1, 5, IORING_ENTER_GETEVENTS), 1);
}

CHECK(a_timeout_is_changed_and_removed) {
  Ring *ring = new_ring();
  ADD(ring, 1, TIMEOUT, TIME_MS(100000));
  ADD(ring, 2, TIMEOUT, TIME_MS(100000));
  ADD(ring, 3, TIMEOUT_REMOVE, .addr = 1);
  ADD(ring, 4, TIMEOUT_REMOVE, .addr = 2, .addr2 = AT(AFTER_MS(1)), .timeout_flags = IORING_TIMEOUT_UPDATE);
  ADD(ring, 5, TIMEOUT_REMOVE, .addr = 9);
  SAME(results(ring, 5), text_of("%d %d 0 0 %d", -ECANCELED, -ETIME, -ENOENT));
}

CHECK(a_linked_timeout_limits_the_request_before_it) {
  Ring *ring = new_ring();
  Pipe pipe = new_pipe(0);
  char byte[1];
  for (int has_data = 0; has_data < 2; has_data++) {
    ADD(ring, 1, READ, .fd = pipe.in, BYTES(byte), LINK);
    ADD(ring, 2, LINK_TIMEOUT, TIME_MS(has_data ? 100000 : 5), LINK);
    ADD(ring, 3, NOP);
    submit(ring);
    if (has_data) put(pipe.out, "x");
    SAME(results(ring, 3),
         has_data ? text_of("1 %d 0", -ECANCELED) : text_of("%d %d %d", -ECANCELED, -ETIME, -ECANCELED));
  }
  ADD(ring, 1, READ, .fd = pipe.in, BYTES(byte), .flags = IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS);
  ADD(ring, 2, LINK_TIMEOUT, TIME_MS(1));
  SAME(results(ring, 2), text_of("%d %d", -ECANCELED, -ETIME));
  EQ(RUN(ring, LINK_TIMEOUT, TIME_MS(1)), -EINVAL);
}

CHECK(a_wait_has_a_timeout_and_a_signal_mask) {
  Ring *ring = new_ring();
  int flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
  struct io_uring_getevents_arg how = {.ts = AT(AFTER_MS(10))};
  TAKES_MS(10, FAILS(syscall(SYS_io_uring_enter, ring->fd, 0, 1, flags, &how, sizeof how), ETIME));
  handle(SIGUSR1, count_signal, SA_RESTART);
  block(SIGUSR1);
  raise(SIGUSR1);
  how = (struct io_uring_getevents_arg){.sigmask = AT(&(sigset_t){0}), .sigmask_sz = 8};
  FAILS(syscall(SYS_io_uring_enter, ring->fd, 0, 1, flags, &how, sizeof how), EINTR);
  EQ(caught[SIGUSR1], 1);
}

CHECK(a_multishot_poll_reports_each_change_until_it_is_removed) {
  Ring *ring = new_ring();
  int counter = OK(eventfd(1, 0));
  ADD(ring, 1, POLL_ADD, .fd = counter, .poll32_events = POLLIN, .len = IORING_POLL_ADD_MULTI);
  EQ(NEXT(ring, 1, POLLIN), IORING_CQE_F_MORE);
  QUIET(ring);
  OK(eventfd_write(counter, 1));
  EQ(NEXT(ring, 1, POLLIN), IORING_CQE_F_MORE);
  ADD(ring, 2, POLL_REMOVE, .addr = 1);
  SAME(results(ring, 2), text_of("%d 0", -ECANCELED));
}

CHECK(a_poll_is_changed) {
  Ring *ring = new_ring();
  ADD(ring, 7, POLL_ADD, .fd = OK(eventfd(0, 0)), .poll32_events = POLLIN);
  int changes = IORING_POLL_UPDATE_EVENTS | IORING_POLL_UPDATE_USER_DATA;
  ADD(ring, 2, POLL_REMOVE, .addr = 7, .off = 1, .poll32_events = POLLOUT, .len = changes);
  SAME(results(ring, 2), text_of("%d 0", POLLOUT));
}

CHECK(requests_are_cancelled_by_their_data_or_their_file) {
  Ring *ring = new_ring();
  Pipe pipe = new_pipe(0), other = new_pipe(0);
  char byte[1];
  for (int tag = 1; tag <= 4; tag++) ADD(ring, tag, READ, .fd = tag < 4 ? pipe.in : other.in, BYTES(byte));
  ADD(ring, 5, ASYNC_CANCEL, .addr = 4);
  ADD(ring, 6, ASYNC_CANCEL, .addr = 99);
  ADD(ring, 7, ASYNC_CANCEL, .fd = pipe.in, .cancel_flags = IORING_ASYNC_CANCEL_FD | IORING_ASYNC_CANCEL_ALL);
  int no = -ECANCELED;
  SAME(results(ring, 7), text_of("%d %d %d %d 0 %d 3", no, no, no, no, -ENOENT));
  ADD(ring, 1, READ, .fd = pipe.in, BYTES(byte));
  submit(ring);
  OK(enrol(ring, IORING_REGISTER_SYNC_CANCEL,
           &(struct io_uring_sync_cancel_reg){.addr = 1, .timeout = {-1, -1}}, 1));
  NEXT(ring, 1, no);
  put(pipe.out, "kept");
  SAME(got(pipe.in), "kept");
}

static long submit_and_exit(long ring) {
  ADD((Ring *)ring, 1, TIMEOUT, TIME_MS(20));
  submit((Ring *)ring);
  return 0;
}

CHECK(a_timeout_outlives_its_thread) {
  Ring *ring = new_ring();
  join(spawn(submit_and_exit, (long)ring));
  NEXT(ring, 1, -ETIME);
}

CHECK(closing_a_ring_lets_go_of_its_files) {
  Ring *ring = new_ring();
  Pipe polled = new_pipe(0), registered = new_pipe(0);
  OK(enrol(ring, IORING_REGISTER_FILES, &registered.out, 1));
  ADD(ring, 1, POLL_ADD, .fd = polled.out, .poll32_events = POLLPRI);
  submit(ring);
  close(polled.out), close(registered.out);
  EQ(ready(polled.in) | ready(registered.in), 0);
  free_ring(ring);
  await(polled.in, POLLHUP), await(registered.in, POLLHUP);
}

CHECK(a_ring_tells_an_eventfd_and_an_epoll_of_its_results) {
  Ring *ring = new_ring();
  int counter = OK(eventfd(0, EFD_NONBLOCK)), epoll = OK(epoll_create1(0));
  struct epoll_event event = {.events = EPOLLIN};
  OK(enrol(ring, IORING_REGISTER_EVENTFD, &counter, 1));
  FAILS(enrol(ring, IORING_REGISTER_EVENTFD, &counter, 1), EBUSY);
  ADD(ring, 1, EPOLL_CTL, .fd = epoll, .len = EPOLL_CTL_ADD, .off = ring->fd, .addr = AT(&event));
  NEXT(ring, 1, 0);
  OK(eventfd_read(counter, &(eventfd_t){0}));
  EQ(ready(ring->fd), POLLOUT);
  ADD(ring, 2, TIMEOUT, TIME_MS(5));
  submit(ring);
  while (epoll_wait(epoll, &event, 1, -1) < 0) EQ(errno, EINTR);
  await(counter, POLLIN);
  NEXT(ring, 2, -ETIME);
  OK(enrol(ring, IORING_UNREGISTER_EVENTFD, NULL, 0));
}

CHECK(one_ring_sends_another_a_result) {
  Ring *from = new_ring(), *to = new_ring();
  EQ(RUN(from, MSG_RING, .fd = to->fd, .len = 42, .off = 7), 0);
  NEXT(to, 7, 42);
  EQ(RUN(from, MSG_RING, .fd = 1), -EBADFD);
}

CHECK(a_polled_queue_is_submitted_when_it_asks_to_be_woken) {
  Ring *ring = ring_with(4, (struct io_uring_params){.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1});
  for (int tag = 0; tag < 10; tag++) {
    ADD(ring, tag, NOP);
    ring->unsubmitted = 0;
    if (WORD(ring, sq_off.flags) & IORING_SQ_NEED_WAKEUP) OK(enter(ring, 0, 0, IORING_ENTER_SQ_WAKEUP));
    NEXT(ring, tag, 0);
  }
  free_ring(ring);
}

static long submit_as_another(long ring) { return enter((Ring *)ring, 1, 0, 0) < 0 ? errno : 0; }

CHECK(a_ring_is_restricted_to_some_operations_and_one_thread) {
  Ring *ring =
      ring_with(4, (struct io_uring_params){.flags = IORING_SETUP_R_DISABLED | IORING_SETUP_SINGLE_ISSUER});
  struct io_uring_restriction only_nop = {.opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_NOP};
  FAILS(enter(ring, 0, 0, 0), EBADFD);
  OK(enrol(ring, IORING_REGISTER_RESTRICTIONS, &only_nop, 1));
  OK(enrol(ring, IORING_REGISTER_ENABLE_RINGS, NULL, 0));
  EQ(RUN(ring, NOP), 0);
  EQ(RUN(ring, NOP, .flags = IOSQE_ASYNC), -EACCES);
  EQ(RUN(ring, CLOSE, .fd = 1), -EACCES);
  FAILS(enrol(ring, IORING_UNREGISTER_FILES, NULL, 0), EACCES);
  EQ(join(spawn(submit_as_another, (long)ring)), EEXIST);
}
