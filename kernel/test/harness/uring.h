// A small io_uring library, on the system calls alone. A ring needs the kernel that has processes.
#pragma once
#include "processes.h"
#include <linux/io_uring.h>

typedef struct io_uring_sqe Sqe;
typedef struct {
  uint64_t user_data;
  int32_t res;
  uint32_t flags;
} Cqe;

typedef struct {
  int fd;
  struct io_uring_params params;
  char *queues;
  Sqe *entries;
  unsigned unsubmitted;
} Ring;

// A word of a ring's queues, such as `WORD(ring, cq_off.tail)`.
#define WORD(ring, offset) (*(_Atomic unsigned *)((ring)->queues + (ring)->params.offset))

// The ring lasts as long as the program.
static inline Ring *ring_with(unsigned entries, struct io_uring_params params) {
  Ring *ring = calloc(1, sizeof *ring);
  ring->fd = OK(syscall(SYS_io_uring_setup, entries, &params));
  ring->params = params;
  long bytes = params.sq_off.array + params.sq_entries * sizeof(unsigned);
  ring->queues = (char *)OK(mmap(NULL, bytes, READ_WRITE, MAP_SHARED, ring->fd, IORING_OFF_SQ_RING));
  bytes = params.sq_entries * sizeof(Sqe);
  ring->entries = (Sqe *)OK(mmap(NULL, bytes, READ_WRITE, MAP_SHARED, ring->fd, IORING_OFF_SQES));
  for (unsigned at = 0; at < params.sq_entries; at++) (&WORD(ring, sq_off.array))[at] = at;
  return ring;
}

static inline Ring *new_ring(void) { return ring_with(16, (struct io_uring_params){0}); }

static inline void free_ring(Ring *ring) {
  OK(munmap(ring->queues, ring->params.sq_off.array + ring->params.sq_entries * sizeof(unsigned)));
  OK(munmap(ring->entries, ring->params.sq_entries * sizeof(Sqe)));
  OK(close(ring->fd));
  free(ring);
}

static inline void push(Ring *ring, Sqe entry) {
  ring->entries[WORD(ring, sq_off.tail) % ring->params.sq_entries] = entry;
  WORD(ring, sq_off.tail)++;
  ring->unsubmitted++;
}

// Adds an entry: its user data, its operation, and its other fields by name.
#define ADD(ring, tag, operation, ...) \
  push(ring, (Sqe){.user_data = tag, .opcode = IORING_OP_##operation, __VA_ARGS__})
#define AT(pointer) ((uintptr_t)(pointer))
#define BYTES(array) .addr = AT(array), .len = sizeof(array)
#define TEXT(text) .addr = AT(text), .len = strlen(text)
#define TIME_MS(ms) .addr = AT(AFTER_MS(ms)), .len = 1

static inline long enter(Ring *ring, unsigned count, unsigned wanted, unsigned flags) {
  return syscall(SYS_io_uring_enter, ring->fd, count, wanted, flags, NULL, 0);
}

static inline long enrol(Ring *ring, unsigned opcode, const void *argument, unsigned count) {
  return syscall(SYS_io_uring_register, ring->fd, opcode, argument, count);
}

static inline void submit(Ring *ring) {
  if (ring->unsubmitted) EQ(enter(ring, ring->unsubmitted, 0, 0), ring->unsubmitted);
  ring->unsubmitted = 0;
}

static inline unsigned unread(Ring *ring) { return WORD(ring, cq_off.tail) - WORD(ring, cq_off.head); }

// Submits what has been added, and waits for the next result.
static inline Cqe next(Ring *ring) {
  submit(ring);
  while (!unread(ring)) OK(enter(ring, 0, 1, IORING_ENTER_GETEVENTS));
  Cqe *all = (Cqe *)(ring->queues + ring->params.cq_off.cqes);
  Cqe result = all[WORD(ring, cq_off.head) % ring->params.cq_entries];
  WORD(ring, cq_off.head)++;
  return result;
}

// Asserts the next result's user data and value, and gives its flags.
#define NEXT(ring, tag, value) \
  ({                           \
    Cqe cqe = next(ring);      \
    EQ(cqe.user_data, tag);    \
    EQ(cqe.res, value);        \
    cqe.flags;                 \
  })

// The result of one operation.
#define RUN(ring, operation, ...)         \
  ({                                      \
    ADD(ring, 0, operation, __VA_ARGS__); \
    next(ring).res;                       \
  })

// The results of the requests whose user data are 1 to `count`, in that order whichever came first.
static inline const char *results(Ring *ring, int count) {
  static char text[512];
  int values[32], length = 0;
  for (int at = 0; at < count; at++) values[at] = INT32_MIN;
  for (int at = 0; at < count; at++) {
    Cqe cqe = next(ring);
    TRUE(cqe.user_data >= 1 && cqe.user_data <= count);
    values[cqe.user_data - 1] = cqe.res;
  }
  for (int at = 0; at < count; at++) length += sprintf(text + length, at ? " %d" : "%d", values[at]);
  return text;
}

// Asserts that no result comes for a while.
#define QUIET(ring)                                \
  do {                                             \
    submit(ring);                                  \
    sleep_ms(10);                                  \
    OK(enter(ring, 0, 0, IORING_ENTER_GETEVENTS)); \
    EQ(unread(ring), 0);                           \
  } while (0)
