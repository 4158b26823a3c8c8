// Opening, reading and writing files.
#include "../harness/check.h"
#include <sys/sendfile.h>
#include <sys/uio.h>

CHECK(open_checks_its_flags_against_what_it_finds) {
  new_file("file", "abc");
  OK(symlink("file", "link"));
  FAILS(open("missing", O_RDONLY), ENOENT);
  FAILS(open("", O_RDONLY), ENOENT);
  FAILS(open("file", O_CREAT | O_EXCL, 0600), EEXIST);
  FAILS(open("file", O_DIRECTORY), ENOTDIR);
  FAILS(open("file/", O_RDONLY), ENOTDIR);
  FAILS(open("link", O_NOFOLLOW), ELOOP);
  FAILS(open(".", O_WRONLY), EISDIR);
  FAILS(open(memset(map_pages(2, READ_WRITE), '/', PAGE), O_RDONLY), ENAMETOOLONG);
  EQ(stat_of(OK(open("link", O_WRONLY | O_TRUNC))).st_size, 0);
}

CHECK(the_access_mode_is_enforced) {
  int reader = OK(open("file", O_CREAT | O_RDONLY, 0600)), writer = OK(creat("file", 0600));
  int path = OK(open("file", O_PATH));
  char byte;
  FAILS(write(reader, "x", 1), EBADF);
  FAILS(ftruncate(reader, 0), EINVAL);
  FAILS(read(writer, &byte, 1), EBADF);
  FAILS(read(path, &byte, 1), EBADF);
  TRUE(S_ISREG(stat_of(path).st_mode));
  FAILS(read(open(".", O_RDONLY), &byte, 1), EISDIR);
}

CHECK(seeking_moves_the_offset_and_positioned_calls_do_not) {
  int fd = new_file("file", "abcdef");
  char byte;
  EQ(lseek(fd, -2, SEEK_END), 4);
  EQ(lseek(fd, -1, SEEK_CUR), 3);
  EQ(pread(fd, &byte, 1, 1) + pwrite(fd, "E", 1, 4), 2);
  EQ(byte, 'b');
  FAILS(lseek(fd, -9, SEEK_CUR), EINVAL);
  FAILS(lseek(fd, 0, 9), EINVAL);
  FAILS(pread(fd, &byte, 1, -1), EINVAL);
  SAME(got(fd), "dEf");
  EQ(lseek(fd, 1, SEEK_DATA), 1);
  EQ(lseek(fd, 1, SEEK_HOLE), 6);
  FAILS(lseek(fd, 6, SEEK_DATA), ENXIO);
}

CHECK(append_writes_at_the_end) {
  int plain = new_file("file", "a"), appender = OK(open("file", O_WRONLY | O_APPEND));
  put(plain, "bc");
  put(appender, "d");
  EQ(lseek(appender, 0, SEEK_CUR), 3);
  SAME(contents_of("file"), "bcd");
}

CHECK(vectors_gather_and_scatter) {
  int fd = new_file("file", "");
  char first[3] = "", second[9] = "";
  EQ(writev(fd, (struct iovec[]){{"ab", 2}, {NULL, 0}, {"cde", 3}}, 3), 5);
  EQ(pwritev(fd, (struct iovec[]){{"f", 1}, {"g", 1}}, 2, 5), 2);
  EQ(preadv(fd, (struct iovec[]){{first, 2}, {second, 8}}, 2, 1), 6);
  SAME(first, "bc");
  SAME(second, "defg");
  EQ(readv(fd, (struct iovec[]){{first, 1}, {second, 8}}, 2), 2);
  FAILS(syscall(SYS_writev, fd, map_pages(5, PROT_READ), 1025), EINVAL);
  FAILS(writev(fd, &(struct iovec){first, -1L}, 1), EINVAL);
}

CHECK(a_file_larger_than_memory_may_be_sparse) {
  int fd = new_file("file", "abc");
  long word = -1;
  EQ(pwrite(fd, "x", 1, 1L << 40), 1);
  EQ(pread(fd, &word, 8, 1L << 39), 8);
  EQ(word, 0);
  EQ(stat_of(fd).st_size, (1L << 40) + 1);
  TRUE(stat_of(fd).st_blocks <= 16);
}

CHECK(truncate_and_fallocate_add_zeros) {
  int fd = new_file("file", "abcdef");
  OK(truncate("file", 3));
  OK(fallocate(fd, 0, 0, 5));
  OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, 1));
  EQ(stat_of(fd).st_size, 5);
  EQ(memcmp(got(fd), "a\0c\0\0", 5), 0);
  FAILS(ftruncate(fd, -1), EINVAL);
  FAILS(truncate(".", 0), EISDIR);
}

CHECK(syncing_succeeds_on_files_and_folders) {
  int fd = new_file("file", "abc");
  EQ(fsync(fd) | fdatasync(fd) | fsync(open(".", O_RDONLY)) | posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL),
     0);
  FAILS(fsync(new_pipe(0).in), EINVAL);
}

CHECK(deleted_files_give_their_memory_back) {
  for (int round = 0; round < 50; round++) {
    write_stream(new_file("file", ""));
    int fd = OK(open("file", O_RDONLY));
    OK(unlink("file"));
    if (round == 0) EQ(read_stream(fd), STREAM_BYTES);
    close(fd);
  }
}

CHECK(a_temporary_file_has_no_name_until_linked) {
  int fd = OK(open(".", O_TMPFILE | O_RDWR, 0600));
  put(fd, "abc");
  EQ(stat_of(fd).st_nlink, 0);
  OK(linkat(fd, "", AT_FDCWD, "file", AT_EMPTY_PATH));
  SAME(contents_of("file"), "abc");
}

CHECK(sendfile_uses_the_given_offset_or_the_files_own) {
  int source = new_file("source", "abcdef"), target = new_file("target", "");
  Pipe pipe = new_pipe(0);
  off_t offset = 4;
  EQ(sendfile(target, source, &offset, 100), 2);
  EQ(offset, 6);
  EQ(sendfile(target, source, NULL, 2), 2);
  SAME(contents_of("target"), "efab");
  EQ(sendfile(pipe.out, source, NULL, 100), 4);
  SAME(got(pipe.in), "cdef");
  EQ(sendfile(pipe.out, source, NULL, 100), 0);
}
