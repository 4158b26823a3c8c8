// A process that makes rings, or leaves requests and results in one, is refused or killed. The guest lives.
#include "../harness/leaks.h"
#include "../harness/uring.h"

static bool empty_ring(long count) {
  return syscall(SYS_io_uring_setup, 64, &(struct io_uring_params){0}) >= 0;
}
static bool aio_context(long count) { return syscall(SYS_io_setup, 1, &(long){0}) == 0; }

static bool waiting_request(long count) {
  static Ring *ring;
  ring = ring ?: new_ring();
  ADD(ring, 0, TIMEOUT, TIME_MS(1000000));
  return enter(ring, 1, 0, 0) == 1 && !unread(ring);
}

static bool unread_result(long count) {
  static Ring *ring;
  ring = ring ?: new_ring();
  for (int at = 0; at < 16; at++) ADD(ring, 0, NOP);
  return enter(ring, 16, 0, 0) == 16 && WORD(ring, cq_off.overflow) == 0;
}

// Each holds the other's file, until its process ends.
static bool rings_that_poll_each_other(long count) {
  Ring *pair[] = {new_ring(), new_ring()};
  for (int at = 0; at < 2; at++)
    ADD(pair[at], 0, POLL_ADD, .fd = pair[!at]->fd, .poll32_events = POLLIN), submit(pair[at]);
  return true;
}

CHECK(empty_rings) { fill_memory(empty_ring); }
CHECK(aio_contexts) { leak(aio_context); }
CHECK(waiting_requests) { leak(waiting_request); }
CHECK(unread_results) { fill_memory(unread_result); }
CHECK(rings_in_cycles) { fill_memory(rings_that_poll_each_other); }
