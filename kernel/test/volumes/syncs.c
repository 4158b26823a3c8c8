// Grows one file in /data by each way to sync, and marks their synced sizes after every step. syncs.ts checks the cuts.
#include "../harness/processes.h"
#include "mark.h"
#include <sys/uio.h>

enum { FSYNC, FDATASYNC, SYNC_FLAG, DSYNC_CALL, DIRECT, PREALLOCATED, MAPPED, SYNCFS, REPLACED, WAYS };
enum { REPLACED_STEP = 3000 };

static char buffer[MIB] __attribute__((aligned(PAGE)));
static long sizes[WAYS];

static char *contents(int way, long offset, long length) {
  for (long at = 0; at < length; at++) buffer[at] = 1 + ((offset + at) / 64 * 7 + way) % 250;
  return buffer;
}

static void replace(void) {
  const long length = sizes[REPLACED] += REPLACED_STEP;
  const int fd = OK(open("next", O_WRONLY | O_CREAT | O_TRUNC, 0644)), folder = OK(open(".", O_RDONLY));
  EQ(write(fd, contents(REPLACED, 0, length), length), length);
  // With no `fsync` of the file, which the rename must make up for.
  OK(rename("next", "8"));
  OK(fsync(folder));
  OK(close(fd)), OK(close(folder));
}

static void append(int way, int fd) {
  const bool is_direct = way == DIRECT || way == PREALLOCATED;
  const long offset = sizes[way], length = is_direct ? PAGE * (1 + rand() % 3) : 1 + rand() % 9000;
  struct iovec span = {contents(way, offset, length), length};
  if (way == MAPPED) {
    OK(ftruncate(fd, offset + length));
    char *mapped = (char *)OK(mmap(NULL, offset + length, READ_WRITE, MAP_SHARED, fd, 0));
    memcpy(mapped + offset, buffer, length);
    OK(msync(mapped, offset + length, MS_SYNC));
    OK(munmap(mapped, offset + length));
  } else {
    EQ(pwritev2(fd, &span, 1, offset, way == DSYNC_CALL ? RWF_DSYNC : 0), length);
  }
  if (way == FSYNC) OK(fsync(fd));
  if (way == FDATASYNC || is_direct) OK(fdatasync(fd));
  if (way == SYNCFS) OK(syncfs(fd));
  sizes[way] += length;
}

// Leaves other contents in freed blocks, and changes of its own in the others' commits.
static long churn(long unused) {
  static char junk[5 * PAGE];
  memset(junk, 0xff, sizeof junk);
  for (;; usleep(1000)) {
    const int fd = OK(open("junk", O_WRONLY | O_CREAT, 0644));
    EQ(write(fd, junk, sizeof junk), sizeof junk);
    OK(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    OK(close(fd)), OK(unlink("junk"));
  }
}

// STEPS
ROLE(sync_every_way) {
  int fds[WAYS];
  OK(chdir("/data"));
  for (int way = 0; way < WAYS; way++) {
    const int flags = way == SYNC_FLAG ? O_SYNC : way == DIRECT || way == PREALLOCATED ? O_DIRECT : 0;
    fds[way] = OK(open((char[]){'0' + way, 0}, O_RDWR | O_CREAT | flags, 0644));
  }
  OK(fallocate(fds[PREALLOCATED], 0, 0, MIB / 4));
  sync();
  spawn(churn, 0);
  for (int left = atoi(argv[2]); left > 0; left--) {
    const int way = rand() % WAYS;
    way == REPLACED ? replace() : append(way, fds[way]);
    char text[200], *end = text;
    for (int each = 0; each < WAYS; each++) end += sprintf(end, "%ld ", sizes[each]);
    mark(text);
  }
  return 0;
}
