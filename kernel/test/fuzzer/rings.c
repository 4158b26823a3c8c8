// Makes up io_uring entries and AIO requests. All threads share a few rings.
#include "fuzzer.h"
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// A ring's descriptor lies above those that other calls close. Its queues and its entries have a page each.
enum { RINGS = 2, FIRST_FD = 100, ENTRIES = 16 };
#define PAGES_OF(ring) (ARENA + (ARENA_PAGES + 1 + 2 * (ring)) * PAGE)

static struct io_sqring_offsets sq;
static struct io_cqring_offsets cq;
static bool is_mapped[RINGS];
static aio_context_t context;

// The kinds of an entry's descriptor, offset, address, length and flags, as in calls.c. Those in `confined`
// are never left out: they keep packets on loopback, and advice away from the fuzzer's own memory.
static const char *confined[64] = {
    [IORING_OP_CONNECT] = "dea00", [IORING_OP_SENDMSG] = "d0h0s", [IORING_OP_SENDMSG_ZC] = "d0h0s",
    [IORING_OP_SEND] = "d0b??",    [IORING_OP_SEND_ZC] = "d0b??", [IORING_OP_MADVISE] = "00mkd",
};
static const char *likely[64] = {
    [IORING_OP_READ] = "dsb?0",
    [IORING_OP_WRITE] = "dsb?0",
    [IORING_OP_READV] = "dsvs0",
    [IORING_OP_WRITEV] = "dsvs0",
    [IORING_OP_READ_FIXED] = "dsbs0",
    [IORING_OP_FSYNC] = "d000s",
    [IORING_OP_POLL_ADD] = "d00sd",
    [IORING_OP_POLL_REMOVE] = "0ddds",
    [IORING_OP_RECV] = "d0b00",
    [IORING_OP_RECVMSG] = "d0h00",
    [IORING_OP_ACCEPT] = "d0000",
    [IORING_OP_SOCKET] = "fg000",
    [IORING_OP_TIMEOUT] = "0sT1s",
    [IORING_OP_LINK_TIMEOUT] = "00T1s",
    [IORING_OP_TIMEOUT_REMOVE] = "0Td0s",
    [IORING_OP_ASYNC_CANCEL] = "d0d0d",
    [IORING_OP_OPENAT] = "c0p?o",
    [IORING_OP_CLOSE] = "d0000",
    [IORING_OP_STATX] = "cbp00",
    [IORING_OP_RENAMEAT] = "cppc0",
    [IORING_OP_SPLICE] = "d???0",
    [IORING_OP_TEE] = "d00?0",
    [IORING_OP_PROVIDE_BUFFERS] = "ssbd0",
    [IORING_OP_REMOVE_BUFFERS] = "s0000",
    [IORING_OP_FILES_UPDATE] = "0sbs0",
    [IORING_OP_MSG_RING] = "R?s00",
};

static long field(char kind) {
  static _Thread_local long time[2];
  if (kind == 'T') return time[1] = below(3) * 500000, (long)time;
  return kind == 'R' || (kind == 'd' && below(16) == 0) ? FIRST_FD + below(RINGS) : argument(kind);
}

static long rarely(long value) { return below(6) ? 0 : value; }

static struct io_uring_sqe random_entry(void) {
  int opcode = below(IORING_OP_LAST + 1);
  const char *shape = confined[opcode] ?: below(8) && likely[opcode] ? likely[opcode] : "d????";
  return (struct io_uring_sqe){
      .opcode = opcode,
      .fd = field(shape[0]),
      .off = field(shape[1]),
      .addr = field(shape[2]),
      .len = field(shape[3]),
      .rw_flags = field(shape[4]),
      .user_data = below(24),
      .ioprio = rarely(below(4)),
      .buf_index = rarely(below(3)),
      .file_index = rarely(PICK(1, 2, 5, -1)),
      .flags = rarely(below(256)) & ~(below(8) ? IOSQE_IO_DRAIN : 0) | rarely(IOSQE_IO_LINK) |
               rarely(IOSQE_BUFFER_SELECT),
  };
}

// Another thread may at any moment put a file in place of a low descriptor, and a short file's mapping gives SIGBUS.
static int ring_out_of_reach(struct io_uring_params *params) {
  int low = syscall(SYS_io_uring_setup, ENTRIES, params), high = fcntl(low, F_DUPFD, FIRST_FD + RINGS);
  close(low);
  if (syscall(SYS_io_uring_enter, high, 0, 0, 0, NULL, 0) == 0) return high;
  return close(high), -1;
}

// Takes the place of the ring before it, with whatever that had under way.
static void new_ring(int ring) {
  struct io_uring_params params = {
      .flags = rarely(PICK(IORING_SETUP_SQPOLL, IORING_SETUP_SUBMIT_ALL, IORING_SETUP_CQE32))};
  int fd = ring_out_of_reach(&params), both = PROT_READ | PROT_WRITE;
  if (fd < 0) return;
  sq = params.sq_off, cq = params.cq_off;
  char *queues = mmap((void *)PAGES_OF(ring), PAGE, both, MAP_SHARED | MAP_FIXED, fd, IORING_OFF_SQ_RING);
  char *entries =
      mmap((void *)(PAGES_OF(ring) + PAGE), PAGE, both, MAP_SHARED | MAP_FIXED, fd, IORING_OFF_SQES);
  if (queues != MAP_FAILED && entries != MAP_FAILED) {
    for (int at = 0; at < ENTRIES; at++) ((unsigned *)(queues + sq.array))[at] = below(64) ? at : any_value();
    is_mapped[ring] = true;
  }
  dup2(fd, FIRST_FD + ring), close(fd);
}

static Call submission(int ring) {
  char *queues = (char *)PAGES_OF(ring);
  _Atomic unsigned *tail = (void *)(queues + sq.tail);
  long count = below(6);
  // An entry's first byte is its opcode. It is a no-op while it is written, so that none is ever half of two.
  for (int at = 0; at < count; at++) {
    struct io_uring_sqe entry = random_entry(),
                        *place = (struct io_uring_sqe *)(queues + PAGE) + (*tail)++ % ENTRIES;
    *(volatile char *)place = IORING_OP_NOP;
    memcpy((char *)place + 1, (char *)&entry + 1, sizeof entry - 1);
    atomic_store((_Atomic char *)place, entry.opcode);
  }
  if (below(4))
    *(unsigned *)(queues + cq.head) = *(unsigned *)(queues + cq.tail) + (below(64) ? 0 : any_value());
  return (Call){SYS_io_uring_enter, {FIRST_FD + ring, count + below(2), below(16) == 0, below(2)}};
}

static Call registration(int ring) {
  static _Thread_local int files[6];
  long opcode = below(IORING_REGISTER_LAST + 1), data = argument(PICK('b', 'b', '0')),
       count = PICK(0, 1, 1, 3, 32);
  if (opcode == IORING_REGISTER_FILES || opcode == IORING_REGISTER_EVENTFD) {
    for (int at = 0; at < 6; at++) files[at] = below(2) ? -1 : field('d');
    data = (long)files, count = PICK(1, 6);
  } else if (opcode == IORING_REGISTER_BUFFERS) {
    data = argument('v');
  }
  return (Call){SYS_io_uring_register, {FIRST_FD + ring, opcode, data, count}};
}

static Call aio_call(void) {
  static _Thread_local struct iocb block, *list[3];
  if (!context && syscall(SYS_io_setup, 8, &context)) context = 0;
  aio_context_t id = context;
  switch (below(16)) {
  case 0: return context = 0, (Call){SYS_io_destroy, {id}};
  case 1 ... 2: return (Call){SYS_io_cancel, {id, (long)&block, argument('b')}};
  case 3 ... 6: return (Call){SYS_io_pgetevents, {id, below(2), any_value(), argument('b'), field('T')}};
  }
  int command = below(10), is_vectored = command >= IOCB_CMD_PREADV,
      has_data = command < IOCB_CMD_FSYNC || is_vectored;
  block = (struct iocb){
      .aio_lio_opcode = command,
      .aio_fildes = field('d'),
      .aio_flags = rarely(1),
      .aio_resfd = field('d'),
      .aio_buf = argument(is_vectored ? 'v'
                          : has_data  ? 'b'
                                      : 's'),
      .aio_offset = rarely(any_value()),
      .aio_nbytes = has_data ? argument(is_vectored ? 's' : '?') : 0,
      .aio_rw_flags = rarely(below(32)),
  };
  list[0] = list[1] = list[2] = &block;
  return (Call){SYS_io_submit, {id, below(4), (long)list}};
}

Call random_ring_call(void) {
  int ring = below(RINGS);
  if (!is_mapped[ring] || below(64) == 0) new_ring(ring);
  if (!is_mapped[ring] || below(4) == 0) return aio_call();
  return below(5) ? submission(ring) : registration(ring);
}
