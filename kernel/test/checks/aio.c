// Linux AIO, on the system calls alone.
#include "../harness/processes.h"
#include <linux/aio_abi.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

typedef struct iocb Block;
typedef struct io_event Event;
// What a context's id points to, and libaio reads.
typedef struct {
  _Atomic unsigned id, size, head, tail, magic, compatible, incompatible, header_bytes;
  Event events[];
} EventRing;

#define BLOCK(command, fd, ...) \
  (&(Block){.aio_lio_opcode = IOCB_CMD_##command, .aio_fildes = fd, __VA_ARGS__})
#define BYTES(pointer, count) .aio_buf = (uintptr_t)(pointer), .aio_nbytes = count

static aio_context_t new_context(int events) {
  aio_context_t context = 0;
  OK(syscall(SYS_io_setup, events, &context));
  return context;
}

static long submit(aio_context_t context, Block *block) { return syscall(SYS_io_submit, context, 1, &block); }

static Event next(aio_context_t context) {
  Event event;
  EQ(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
  return event;
}

static long run(aio_context_t context, Block *block) {
  EQ(submit(context, block), 1);
  return next(context).res;
}

CHECK(a_context_is_made_and_destroyed) {
  long used = atol(contents_of("/proc/sys/fs/aio-nr"));
  aio_context_t context = new_context(100), other = 0;
  EQ(atol(contents_of("/proc/sys/fs/aio-nr")), used + 100);
  FAILS(syscall(SYS_io_setup, 1, &context), EINVAL);
  FAILS(syscall(SYS_io_setup, 0, &other), EINVAL);
  FAILS(syscall(SYS_io_setup, 1, BAD), EFAULT);
  FAILS(syscall(SYS_io_setup, atol(contents_of("/proc/sys/fs/aio-max-nr")) + 1, &other), EAGAIN);
  IN_CHILD(FAILS(syscall(SYS_io_destroy, context), EINVAL));
  OK(syscall(SYS_io_destroy, context));
  FAILS(syscall(SYS_io_destroy, context), EINVAL);
  EQ(try_read((void *)context).si_signo, SIGSEGV);
}

CHECK(a_file_is_written_synced_and_read) {
  aio_context_t context = new_context(4);
  int fd = new_file("file", ""), counter = OK(eventfd(0, 0));
  char first[4] = {0}, second[8] = {0};
  Block *write = BLOCK(PWRITE, fd, BYTES("one two", 7), .aio_offset = 1, .aio_data = 42);
  write->aio_flags = IOCB_FLAG_RESFD, write->aio_resfd = counter;
  EQ(submit(context, write), 1);
  await(counter, POLLIN);
  Event event = next(context);
  EQ(event.data, 42), EQ(event.obj, write), EQ(event.res, 7), EQ(event.res2, 0);
  EQ(run(context, BLOCK(FDSYNC, fd)), 0);
  EQ(run(context, BLOCK(PREADV, fd, BYTES(((struct iovec[]){{first, 3}, {second, 7}}), 2), .aio_offset = 1)),
     7);
  SAME(first, "one"), SAME(second, " two");
  EQ(run(context, BLOCK(PREAD, fd, BYTES(BAD, 1))), -EFAULT);
  EQ(lseek(fd, 0, SEEK_CUR), 0);
}

CHECK(an_event_overflows_a_full_eventfd) {
  int counter = OK(eventfd(0, 0));
  OK(eventfd_write(counter, UINT64_MAX - 1));
  Block *sync = BLOCK(FSYNC, new_file("file", ""), .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = counter);
  EQ(run(new_context(1), sync), 0);
  await(counter, 0);
  eventfd_t count;
  OK(eventfd_read(counter, &count));
  EQ(count, UINT64_MAX);
}

CHECK(a_bad_request_is_refused_and_ends_the_list) {
  aio_context_t context = new_context(4);
  int fd = new_file("file", "text");
  char byte;
  FAILS(submit(context + 1, BLOCK(FSYNC, fd)), EINVAL);
  FAILS(submit(context, BAD), EFAULT);
  FAILS(submit(context, BLOCK(NOOP, fd)), EINVAL);
  FAILS(submit(context, BLOCK(FSYNC, 99)), EBADF);
  FAILS(submit(context, BLOCK(FSYNC, new_pipe(0).in)), EINVAL);
  FAILS(submit(context, BLOCK(FSYNC, fd, .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = fd)), EINVAL);
  FAILS(submit(context, BLOCK(PREAD, fd, BYTES(&byte, 1), .aio_offset = -1)), EINVAL);
  FAILS(submit(context, BLOCK(PWRITE, OK(open("file", O_RDONLY)), BYTES(&byte, 1))), EBADF);
  EQ(syscall(SYS_io_submit, context, 3, (Block *[]){BLOCK(FSYNC, fd), BLOCK(FSYNC, 99), BLOCK(FSYNC, fd)}),
     1);
  FAILS(syscall(SYS_io_submit, context, -1L, NULL), EINVAL);
}

CHECK(a_program_takes_events_from_the_ring_itself) {
  aio_context_t context = new_context(4);
  EventRing *ring = (void *)context;
  EQ(ring->magic, 0xa10a10a1), EQ(ring->incompatible, 0), EQ(ring->header_bytes, sizeof *ring);
  Block *read = BLOCK(PREAD, new_file("file", "text"), BYTES((char[4]){0}, 4));
  long sent = 0, taken = 0;
  for (int round = 0; round < 3; round++) {
    for (; read->aio_data = sent, submit(context, read) == 1; sent++) {}
    EQ(errno, EAGAIN);
    TRUE(sent - taken >= 4);
    for (; ring->head != ring->tail; ring->head = (ring->head + 1) % ring->size) {
      EQ(ring->events[ring->head].data, taken++);
    }
    EQ(taken, sent);
  }
}

CHECK(many_direct_transfers_are_under_way_at_once) {
  enum { PAGES = 64 };
  aio_context_t context = new_context(PAGES);
  int fd = open("file", O_RDWR | O_CREAT | O_DIRECT, 0600);
  // Linux's tmpfs has no direct transfers.
  if (fd < 0) fd = OK(open("file", O_RDWR | O_CREAT, 0600));
  char *pages = map_pages(PAGES, READ_WRITE);
  for (long at = 0; at < PAGES * PAGE; at++) pages[at] = letter_at(at);
  for (long at = 0; at < PAGES * PAGE; at += PAGE) {
    EQ(submit(context, BLOCK(PWRITE, fd, BYTES(pages + at, PAGE), .aio_offset = at)), 1);
  }
  Event events[PAGES];
  EQ(syscall(SYS_io_getevents, context, PAGES, PAGES, events, NULL), PAGES);
  for (int at = 0; at < PAGES; at++) EQ(events[at].res, PAGE);
  memset(pages, 0, PAGES * PAGE);
  EQ(submit(context, BLOCK(PREAD, fd, BYTES(pages, PAGES * PAGE))), 1);
  // This waits for the read.
  OK(syscall(SYS_io_destroy, context));
  for (long at = 0; at < PAGES * PAGE; at++) EQ(pages[at], letter_at(at));
}

CHECK(a_poll_waits_or_is_cancelled) {
  aio_context_t context = new_context(4);
  Pipe pipe = new_pipe(0);
  Block *poll = BLOCK(POLL, pipe.in, .aio_buf = POLLIN);
  Event event;
  EQ(submit(context, poll), 1);
  TAKES_MS(10, EQ(syscall(SYS_io_getevents, context, 1, 1, &event, AFTER_MS(10)), 0));
  FAILS(syscall(SYS_io_cancel, context, poll, &event), EINPROGRESS);
  EQ(next(context).res, 0);
  FAILS(syscall(SYS_io_cancel, context, poll, &event), EINVAL);
  pthread_t thread = soon(put_x, pipe.out);
  TRUE(run(context, poll) & POLLIN);
  join(thread);
}

CHECK(a_wait_for_events_has_a_signal_mask) {
  aio_context_t context = new_context(4);
  Event event;
  FAILS(syscall(SYS_io_getevents, context, 2, 1, &event, NULL), EINVAL);
  EQ(syscall(SYS_io_getevents, context, 0, 1, &event, NULL), 0);
  handle(SIGUSR1, count_signal, SA_RESTART);
  block(SIGUSR1);
  raise(SIGUSR1);
  FAILS(syscall(SYS_io_pgetevents, context, 1, 1, &event, NULL, (long[]){(long)&(sigset_t){0}, 8}), EINTR);
  EQ(caught[SIGUSR1], 1);
}
