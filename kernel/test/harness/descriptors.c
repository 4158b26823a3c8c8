// Helpers for memory, files and streams.
#include "check.h"
#include <stdarg.h>

void *volatile BAD = (void *)8;

char *map_pages(long count, int protection) {
  return (char *)OK(mmap(NULL, count * PAGE, protection, ANONYMOUS, -1, 0));
}

char letter_at(long offset) { return 'a' + offset % 23; }

Pipe new_pipe(int flags) {
  int ends[2];
  OK(pipe2(ends, flags));
  return (Pipe){ends[0], ends[1]};
}

int new_file(const char *path, const char *text) {
  int fd = OK(open(path, O_RDWR | O_CREAT | O_EXCL, 0666));
  EQ(pwrite(fd, text, strlen(text), 0), strlen(text));
  return fd;
}

void put(int fd, const char *text) { EQ(write(fd, text, strlen(text)), strlen(text)); }
long put_x(long fd) { return OK(write(fd, "x", 1)); }
long close_it(long fd) { return OK(close(fd)); }

const char *got(int fd) {
  static _Thread_local char text[256];
  text[OK(read(fd, text, sizeof text - 1))] = 0;
  return text;
}

const char *contents_of(const char *path) {
  int fd = OK(open(path, O_RDONLY));
  const char *text = got(fd);
  close(fd);
  return text;
}

char *whole_file(const char *path) {
  static char text[1 << 18];
  int fd = assert_ok(HERE(path), open(path, O_RDONLY));
  long length = 0;
  for (long count; (count = OK(read(fd, text + length, sizeof text - 1 - length)));) length += count;
  text[length] = 0;
  close(fd);
  return text;
}

char *text_of(const char *format, ...) {
  static _Thread_local char buffers[4][256];
  static _Thread_local int turn;
  va_list arguments;
  va_start(arguments, format);
  char *text = buffers[turn++ % COUNT(buffers)];
  vsnprintf(text, sizeof *buffers, format, arguments);
  va_end(arguments);
  return text;
}

struct stat stat_of(int fd) {
  struct stat status;
  OK(fstat(fd, &status));
  return status;
}

long fill(int fd) {
  static const char zeros[PAGE];
  long total = 0;
  for (long count; (count = write(fd, zeros, sizeof zeros)) > 0;) total += count;
  EQ(errno, EAGAIN);
  return total;
}

long write_stream(long fd) {
  char piece[100003];
  for (long offset = 0, count; offset < STREAM_BYTES; offset += count) {
    count = STREAM_BYTES - offset < (long)sizeof piece ? STREAM_BYTES - offset : (long)sizeof piece;
    for (long at = 0; at < count; at++) piece[at] = letter_at(offset + at);
    EQ(write(fd, piece, count), count);
  }
  return OK(close(fd));
}

long read_stream(long fd) {
  char piece[30011];
  long offset = 0;
  for (long count; (count = OK(read(fd, piece, sizeof piece)));) {
    for (long at = 0; at < count; at++, offset++) {
      if (piece[at] != letter_at(offset)) return offset;
    }
  }
  return offset;
}

int ready(int fd) {
  struct pollfd watched = {fd, POLLIN | POLLOUT | POLLRDHUP};
  OK(poll(&watched, 1, 0));
  return watched.revents;
}

void await(int fd, int events) { EQ(poll(&(struct pollfd){fd, events}, 1, 15000), 1); }
