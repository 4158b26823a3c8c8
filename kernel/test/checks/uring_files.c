// io_uring's operations on files and names, and its registered and provided buffers.
#include "../harness/uring.h"
#include <linux/openat2.h>
#include <linux/stat.h>
#include <sys/uio.h>

#define LINK .flags = IOSQE_IO_LINK
#define SELECT(group) .flags = IOSQE_BUFFER_SELECT, .buf_group = group
#define BUFFER(id) (IORING_CQE_F_BUFFER | (id) << IORING_CQE_BUFFER_SHIFT)

CHECK(a_file_is_written_synced_and_read) {
  Ring *ring = new_ring();
  int fd = new_file("file", "");
  char first[4] = {0}, second[8] = {0};
  ADD(ring, 1, WRITE, .fd = fd, TEXT("one two"), .off = -1, LINK);
  ADD(ring, 2, WRITEV, .fd = fd, .addr = AT(((struct iovec[]){{"T", 1}, {"W", 1}})), .len = 2, .off = 4,
      LINK);
  ADD(ring, 3, FSYNC, .fd = fd, LINK);
  ADD(ring, 4, SYNC_FILE_RANGE, .fd = fd, .sync_range_flags = SYNC_FILE_RANGE_WRITE, LINK);
  ADD(ring, 5, FADVISE, .fd = fd, .fadvise_advice = POSIX_FADV_DONTNEED, LINK);
  ADD(ring, 6, READV, .fd = fd, .addr = AT(((struct iovec[]){{first, 3}, {second, 7}})), .len = 2);
  SAME(results(ring, 6), "7 2 0 0 0 7");
  SAME(first, "one"), SAME(second, " TWo");
  EQ(lseek(fd, 0, SEEK_CUR), 7);
  EQ(RUN(ring, FALLOCATE, .fd = fd, .addr = 2 * PAGE), 0);
  EQ(stat_of(fd).st_size, 2 * PAGE);
  IN_CHILD(set_limit(RLIMIT_FSIZE, MIB); ring = new_ring();
           EQ(RUN(ring, FALLOCATE, .fd = fd, .addr = 2 * MIB), -EFBIG));
  EQ(RUN(ring, READ, .fd = fd, .ioprio = -1), -EINVAL);
  EQ(RUN(ring, READ, .fd = fd, .addr = AT(BAD), .len = 1), -EFAULT);
  EQ(RUN(ring, READ, .fd = fd, BYTES(first), .off = -2), -EINVAL);
  EQ(RUN(ring, WRITE, .fd = OK(open("file", O_RDONLY)), TEXT("x")), -EBADF);
}

CHECK(many_direct_transfers_are_under_way_at_once) {
  enum { PAGES = 128 };
  Ring *ring = ring_with(PAGES, (struct io_uring_params){0});
  int fd = open("file", O_RDWR | O_CREAT | O_DIRECT, 0600);
  // Linux's tmpfs has no direct transfers.
  if (fd < 0) fd = OK(open("file", O_RDWR | O_CREAT, 0600));
  char *out = map_pages(PAGES, READ_WRITE), *in = map_pages(PAGES, READ_WRITE);
  for (long at = 0; at < PAGES * PAGE; at++) out[at] = letter_at(at);
  for (int pass = 0; pass < 2; pass++) {
    for (long page = 0; page < PAGES; page++) {
      long at = page * 37 % PAGES * PAGE;
      int opcode = pass ? IORING_OP_READ : IORING_OP_WRITE;
      push(ring,
           (Sqe){.opcode = opcode, .fd = fd, .addr = AT((pass ? in : out) + at), .len = PAGE, .off = at});
    }
    for (int page = 0; page < PAGES; page++) NEXT(ring, 0, PAGE);
  }
  EQ(memcmp(in, out, PAGES * PAGE), 0);
}

CHECK(appends_keep_their_order) {
  Ring *ring = new_ring();
  int fd = new_file("file", "");
  OK(ftruncate(fd, PAGE - 1));
  OK(fcntl(fd, F_SETFL, O_APPEND));
  for (int at = 0; at < 8; at++)
    ADD(ring, 0, WRITE, .fd = fd, .addr = AT(&"abcdefgh"[at]), .len = 1, .off = at % 2 * MIB);
  for (int at = 0; at < 8; at++) NEXT(ring, 0, 1);
  OK(lseek(fd, PAGE - 1, SEEK_SET));
  SAME(got(fd), "abcdefgh");
}

CHECK(names_are_made_moved_and_removed) {
  Ring *ring = new_ring();
  struct statx status;
  EQ(RUN(ring, MKDIRAT, .fd = AT_FDCWD, .addr = AT("folder"), .len = 0700), 0);
  int folder = RUN(ring, OPENAT, .fd = AT_FDCWD, .addr = AT("folder"), .open_flags = O_DIRECTORY);
  struct open_how how = {.flags = O_RDWR | O_CREAT, .mode = 0640, .resolve = RESOLVE_BENEATH};
  int fd = RUN(ring, OPENAT2, .fd = folder, .addr = AT("a"), .addr2 = AT(&how), .len = sizeof how);
  EQ(fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK), O_RDWR);
  EQ(RUN(ring, OPENAT2, .fd = folder, .addr = AT("../a"), .addr2 = AT(&how), .len = sizeof how), -EXDEV);
  put(fd, "text");
  EQ(RUN(ring, RENAMEAT, .fd = folder, .addr = AT("a"), .len = AT_FDCWD, .addr2 = AT("b")), 0);
  EQ(RUN(ring, LINKAT, .fd = AT_FDCWD, .addr = AT("b"), .len = folder, .addr2 = AT("c")), 0);
  EQ(RUN(ring, SYMLINKAT, .fd = AT_FDCWD, .addr = AT("folder/c"), .addr2 = AT("d")), 0);
  EQ(RUN(ring, STATX, .fd = AT_FDCWD, .addr = AT("d"), .len = STATX_BASIC_STATS, .addr2 = AT(&status)), 0);
  EQ(status.stx_size, 4), EQ(status.stx_nlink, 2), EQ(status.stx_mode, S_IFREG | 0640);
  EQ(RUN(ring, UNLINKAT, .fd = folder, .addr = AT("c")), 0);
  EQ(RUN(ring, UNLINKAT, .fd = AT_FDCWD, .addr = AT("folder"), .unlink_flags = AT_REMOVEDIR), 0);
  EQ(RUN(ring, OPENAT, .fd = AT_FDCWD, .addr = AT("d")), -ENOENT);
  char value[8] = {0};
  EQ(RUN(ring, FSETXATTR, .fd = fd, .addr = AT("trusted.a"), .addr2 = AT("abc"), .len = 3), 0);
  EQ(RUN(ring, GETXATTR, .addr3 = AT("b"), .addr = AT("trusted.a"), .addr2 = AT(value), .len = 8), 3);
  SAME(value, "abc");
  EQ(RUN(ring, FSETXATTR, .fd = fd, .addr = AT("trusted.empty"), .addr2 = AT("")), 0);
  EQ(RUN(ring, CLOSE, .fd = fd), 0);
  EQ(RUN(ring, CLOSE, .fd = fd), -EBADF);
  EQ(RUN(ring, CLOSE, .fd = ring->fd), -EBADF);
}

CHECK(what_an_entry_points_to_is_saved_when_it_is_submitted) {
  Ring *ring = new_ring();
  Pipe gate = new_pipe(0), pipe = new_pipe(0);
  char path[] = "first";
  struct iovec spans[] = {{"a", 1}, {"b", 1}};
  ADD(ring, 1, POLL_ADD, .fd = gate.in, .poll32_events = POLLIN, LINK);
  ADD(ring, 2, MKDIRAT, .fd = AT_FDCWD, .addr = AT(path), .len = 0700, LINK);
  ADD(ring, 3, WRITEV, .fd = pipe.out, .addr = AT(spans), .len = 2);
  submit(ring);
  strcpy(path, "other"), memset(spans, 0, sizeof spans);
  put(gate.out, "x");
  SAME(results(ring, 3), "1 0 2");
  OK(access("first", F_OK));
  SAME(got(pipe.in), "ab");
}

CHECK(registered_files_have_no_descriptors) {
  Ring *ring = new_ring();
  int fixed = IOSQE_FIXED_FILE, chain = IOSQE_FIXED_FILE | IOSQE_IO_LINK;
  char text[8] = {0};
  int fds[] = {new_file("file", "zero"), -1, -1};
  FAILS(enrol(ring, IORING_REGISTER_FILES, &ring->fd, 1), EBADF);
  OK(enrol(ring, IORING_REGISTER_FILES, fds, 3));
  FAILS(enrol(ring, IORING_REGISTER_FILES, fds, 3), EBUSY);
  close(fds[0]);
  EQ(RUN(ring, READ, .fd = 0, BYTES(text), .flags = fixed), 4);
  EQ(RUN(ring, READ, .fd = 1, BYTES(text), .flags = fixed), -EBADF);
  ADD(ring, 1, OPENAT, .fd = AT_FDCWD, .addr = AT("new"), .open_flags = O_RDWR | O_CREAT, .len = 0600,
      .file_index = 2, LINK);
  ADD(ring, 2, WRITE, .fd = 1, TEXT("one"), .flags = chain);
  ADD(ring, 3, FALLOCATE, .fd = 1, .addr = 1, .flags = chain);
  ADD(ring, 4, FADVISE, .fd = 1, .flags = chain);
  ADD(ring, 5, FSYNC, .fd = 1, .flags = fixed);
  SAME(results(ring, 5), "0 3 0 0 0");
  FAILS(fcntl(fds[0], F_GETFD), EBADF);
  SAME(contents_of("new"), "one");
  EQ(RUN(ring, OPENAT, .fd = AT_FDCWD, .addr = AT("new"), .file_index = IORING_FILE_INDEX_ALLOC), 2);
  EQ(RUN(ring, OPENAT, .fd = AT_FDCWD, .addr = AT("new"), .file_index = IORING_FILE_INDEX_ALLOC), -ENFILE);
  EQ(RUN(ring, CLOSE, .file_index = 2), 0);
  EQ(RUN(ring, FSYNC, .fd = 1, .flags = fixed), -EBADF);
  EQ(RUN(ring, FILES_UPDATE, .addr = AT(((int[]){-1, 1})), .len = 2), 2);
  EQ(RUN(ring, FSYNC, .fd = 0, .flags = fixed), -EBADF);
  OK(enrol(ring, IORING_UNREGISTER_FILES, NULL, 0));
  FAILS(enrol(ring, IORING_UNREGISTER_FILES, NULL, 0), ENXIO);
}

CHECK(a_registered_buffer_bounds_its_transfers_and_tells_when_it_is_free) {
  Ring *ring = new_ring();
  Pipe pipe = new_pipe(0);
  char *page = map_pages(1, READ_WRITE);
  FAILS(enrol(ring, IORING_REGISTER_BUFFERS, &(struct iovec){BAD, 1}, 1), EFAULT);
  struct io_uring_rsrc_register table = {
      .nr = 1, .data = AT(&((struct iovec){page, 100})), .tags = AT(&(long){2})};
  OK(enrol(ring, IORING_REGISTER_BUFFERS2, &table, sizeof table));
  EQ(RUN(ring, WRITE_FIXED, .fd = pipe.out, .addr = AT(page + 1), .len = 100), -EFAULT);
  EQ(RUN(ring, WRITE_FIXED, .fd = pipe.out, .addr = AT(page), .len = 1, .buf_index = 1), -EFAULT);
  ADD(ring, 1, READ_FIXED, .fd = pipe.in, .addr = AT(page + 10), .len = 90);
  submit(ring);
  struct io_uring_rsrc_update2 removal = {.nr = 1, .data = AT(&(struct iovec){0})};
  EQ(enrol(ring, IORING_REGISTER_BUFFERS_UPDATE, &removal, sizeof removal), 1);
  QUIET(ring);
  put(pipe.out, "late");
  SAME(results(ring, 2), "4 0");
  SAME(page + 10, "late");
}

CHECK(a_read_takes_a_provided_buffer) {
  Ring *ring = new_ring();
  int fd = new_file("file", "abcdef");
  char buffers[3][4];
  EQ(RUN(ring, READ, .fd = fd, SELECT(5)), -ENOBUFS);
  EQ(RUN(ring, PROVIDE_BUFFERS, .fd = 3, .addr = AT(buffers), .len = 4, .off = 10, .buf_group = 5), 0);
  ADD(ring, 1, READ, .fd = fd, .len = 100, SELECT(5));
  EQ(NEXT(ring, 1, 4), BUFFER(10));
  ADD(ring, 1, READ, .fd = fd, .len = 1, .off = 5, SELECT(5));
  EQ(NEXT(ring, 1, 1), BUFFER(11));
  EQ(memcmp(buffers, "abcdf", 5), 0);
  EQ(RUN(ring, REMOVE_BUFFERS, .fd = 9, .buf_group = 5), 1);
  EQ(RUN(ring, REMOVE_BUFFERS, .fd = 9, .buf_group = 600), -ENOENT);
  EQ(RUN(ring, WRITE, .fd = fd, SELECT(5)), -EOPNOTSUPP);
}

CHECK(a_splice_waits_for_its_source) {
  Ring *ring = new_ring();
  Pipe from = new_pipe(0), copy = new_pipe(0);
  int fd = new_file("file", "......");
  ADD(ring, 1, TEE, .fd = copy.out, .splice_fd_in = from.in, .len = 3, LINK);
  ADD(ring, 2, SPLICE, .fd = fd, .off = 2, .splice_fd_in = from.in, .splice_off_in = -1, .len = 3);
  QUIET(ring);
  put(from.out, "abc");
  SAME(results(ring, 2), "3 3");
  SAME(got(copy.in), "abc"), SAME(contents_of("file"), "..abc.");
}
