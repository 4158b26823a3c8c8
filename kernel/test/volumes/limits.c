// A volume at its limits: larger than memory, full, slow and failing. Each role works in /data.
#include "../harness/processes.h"
#include <sys/statvfs.h>

static long page[PAGE / sizeof(long)] __attribute__((aligned(PAGE)));

static long *filled(long index) {
  page[0] = page[COUNT(page) - 1] = index * 2654435761 + 1;
  return page;
}

static void expect_pages(int fd, long count) {
  for (long index = 0; index < count; index++) {
    EQ(pread(fd, page, PAGE, index * PAGE), PAGE);
    EQ(page[0], index * 2654435761 + 1);
    EQ(page[COUNT(page) - 1], page[0]);
  }
}

static long write_and_check(long number) {
  char name[20];
  sprintf(name, "/data/%ld", number);
  const long pages = 32 * MIB / PAGE, fd = OK(open(name, O_RDWR | O_CREAT, 0644));
  for (long index = 0; index < pages / 2; index++) EQ(write(fd, filled(index), PAGE), PAGE);
  OK(ftruncate(fd, pages * PAGE));
  char *mapped = (char *)OK(mmap(NULL, pages * PAGE, READ_WRITE, MAP_SHARED, fd, 0));
  for (long index = pages / 2; index < pages; index++) {
    long *words = (long *)(mapped + index * PAGE);
    words[0] = words[COUNT(page) - 1] = index * 2654435761 + 1;
  }
  expect_pages(fd, pages);
  // A private mapping gives up the file's pages too, but not its own copies.
  long *private = (long *)OK(mmap(NULL, pages * PAGE, READ_WRITE, MAP_PRIVATE, fd, 0));
  private[0] = -1;
  for (long index = 1; index < pages; index++) EQ(private[index * COUNT(page)], index * 2654435761 + 1);
  EQ(private[0], -1);
  return 0;
}

// 96 MiB, from three processes.
ROLE(larger_than_memory) {
  for (int number = 0; number < 3; number++)
    if (!OK(fork())) _exit(write_and_check(number));
  for (int status, left = 3; left > 0; left--) OK(wait(&status)), EQ(status, 0);
  return 0;
}

// More files than memory could hold the inodes of. Every other one is left, for e2fsck to judge.
ROLE(more_files_than_memory) {
  enum { FILES = 30000, FOLDERS = 3 };
  char name[40];
  for (int folder = 0; folder < FOLDERS; folder++) OK(mkdir(text_of("/data/%d", folder), 0755));
  for (int is_reading = 0; is_reading < 2; is_reading++)
    for (long number = 0; number < FILES; number++) {
      sprintf(name, "/data/%ld/%ld", number % FOLDERS, number);
      const int fd = OK(open(name, is_reading ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL, 0644));
      long held = number;
      EQ(is_reading ? read(fd, &held, sizeof held) : write(fd, &held, sizeof held), sizeof held);
      EQ(held, number);
      OK(close(fd));
      if (is_reading && number % 2) OK(unlink(name));
      // A guest that stays silent is taken to hang.
      if (number % 1000 == 0) dprintf(1, "%ld\n", number);
    }
  return 0;
}

static long available(void) {
  struct statvfs usage;
  OK(statvfs("/data", &usage));
  return usage.f_bavail * usage.f_frsize / PAGE;
}

ROLE(fill_up) {
  for (int round = 0; round < 2; round++) {
    const long promised = available(), fd = OK(open("/data/full", O_RDWR | O_CREAT, 0644));
    long pages = 0;
    while (write(fd, filled(pages), PAGE) == PAGE) pages++;
    EQ(errno, ENOSPC);
    TRUE(labs(pages - promised) < 8 && available() < 8);
    OK(fsync(fd));
    OK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    expect_pages(fd, pages);
    OK(close(fd));
    OK(unlink("/data/full"));
    sync();
  }
  return 0;
}

static atomic_long rounds;
static atomic_bool is_done;

// Each round takes the locks of a file, a folder, the volume and the address space, and needs nothing from the disk.
static long use_what_is_cached(long fd) {
  for (char byte = 0; !is_done; rounds++) {
    EQ(pwrite(fd, &byte, 1, 0), 1);
    OK(close(OK(open("/data/passing", O_WRONLY | O_CREAT, 0644))));
    OK(unlink("/data/passing"));
    char *fresh = shared_pages(1);
    *fresh = byte;
    OK(munmap(fresh, PAGE));
  }
  return 0;
}

// A thread that gets as far as a lock, and waits there, ends one round at most.
#define OVERLAPS(...) ({ const long before = rounds; __VA_ARGS__; rounds > before + 2; })

static int new_uncached_file(const char *path, int flags) {
  const int fd = OK(open(path, O_RDWR | O_CREAT | flags, 0644));
  EQ(write(fd, page, PAGE), PAGE);
  OK(fsync(fd));
  OK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
  return fd;
}

// On one vCPU and a slow disk. The other thread can only run during a wait if that gives up the CPU, and its locks.
// The folders /data/0 to /data/9 have not been read yet.
ROLE(wait_alone) {
  enum { TRIES = 10 };
  const int direct = new_uncached_file("/data/direct", O_DIRECT), plain = new_uncached_file("/data/plain", 0);
  const int root = OK(open("/data", O_RDONLY));
  const pthread_t other = spawn(use_what_is_cached, OK(open("/data/other", O_RDWR | O_CREAT, 0644)));
  while (rounds == 0) sched_yield();
  int with_direct_read = 0, with_read = 0, with_fault = 0, with_metadata = 0, with_commit = 0;
  for (int tries = 0; tries < TRIES; tries++) {
    with_direct_read += OVERLAPS(EQ(pread(direct, page, PAGE, 0), PAGE));
    with_read += OVERLAPS(EQ(pread(plain, page, PAGE, 0), PAGE));
    OK(posix_fadvise(plain, 0, 0, POSIX_FADV_DONTNEED));
    volatile char *mapped = (char *)OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, plain, 0));
    with_fault += OVERLAPS(EQ(*mapped, 0));
    OK(munmap((void *)mapped, PAGE));
    OK(posix_fadvise(plain, 0, 0, POSIX_FADV_DONTNEED));
    with_metadata += OVERLAPS(FAILS(access(text_of("/data/%d/absent", tries), F_OK), ENOENT));
    with_commit += OVERLAPS(OK(fsync(root)));
  }
  is_done = true;
  join(other);
  TRUE(with_direct_read >= TRIES / 2);
  TRUE(with_read >= TRIES / 2);
  TRUE(with_fault >= TRIES / 2);
  TRUE(with_metadata >= TRIES / 2);
  TRUE(with_commit >= TRIES / 2);
  return 0;
}

static pthread_barrier_t crowd;
static atomic_long reads_begun, reads_ended;

static long read_with_crowd(long fd) {
  pthread_barrier_wait(&crowd);
  reads_begun++;
  EQ(pread(fd, page, PAGE, 0), PAGE);
  return reads_ended++;
}

// More threads wait for a slow disk than it takes requests, and one more still gets the CPU.
ROLE(wait_in_crowd) {
  pthread_t readers[120];
  const int fd = new_uncached_file("/data/direct", O_DIRECT);
  EQ(pthread_barrier_init(&crowd, NULL, COUNT(readers) + 1), 0);
  for (int index = 0; index < COUNT(readers); index++) readers[index] = spawn(read_with_crowd, fd);
  pthread_barrier_wait(&crowd);
  while (reads_begun < COUNT(readers)) sched_yield();
  TRUE(reads_ended < COUNT(readers) / 3);
  for (int index = 0; index < COUNT(readers); index++) join(readers[index]);
  return 0;
}

enum { DIRECT_PAGES = 600 };
static long pages[DIRECT_PAGES][COUNT(page)] __attribute__((aligned(PAGE)));

static void expect_direct(int fd, long count) {
  memset(pages, 0xee, sizeof pages);
  EQ(pread(fd, pages, sizeof pages, 0), count * PAGE);
  for (long index = 0; index < count; index++) EQ(memcmp(pages[index], filled(index), PAGE), 0);
}

static long write_every_fourth(long first) {
  const int fd = OK(open("/data/direct", O_RDWR | O_DIRECT));
  for (long index = first; index < DIRECT_PAGES; index += 4) EQ(pwrite(fd, pages[index], PAGE, index * PAGE), PAGE);
  return close(fd);
}

static long fork_until_done(long unused) {
  while (!is_done) IN_CHILD(usleep(1000));
  return 0;
}

// With `O_DIRECT` the disk uses the program's own pages, while other threads write the file or fork.
ROLE(share_pages_with_disk) {
  const int fd = OK(open("/data/direct", O_RDWR | O_CREAT | O_DIRECT, 0644));
  pthread_t threads[4];
  for (long index = 0; index < DIRECT_PAGES; index++) memcpy(pages[index], filled(index), PAGE);
  for (long first = 0; first < 4; first++) threads[first] = spawn(write_every_fourth, first);
  for (int first = 0; first < 4; first++) join(threads[first]);
  expect_pages(OK(open("/data/direct", O_RDONLY)), DIRECT_PAGES);
  OK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));

  threads[0] = spawn(fork_until_done, 0);
  for (int round = 0; round < 5; round++) expect_direct(fd, DIRECT_PAGES);
  is_done = true;
  join(threads[0]);

  // What is read into a mapped file becomes that file's.
  const int copy = OK(open("/data/copy", O_RDWR | O_CREAT, 0644));
  OK(ftruncate(copy, sizeof pages));
  void *mapped = (void *)OK(mmap(NULL, sizeof pages, READ_WRITE, MAP_SHARED, copy, 0));
  EQ(pread(fd, mapped, sizeof pages, 0), sizeof pages);
  OK(munmap(mapped, sizeof pages));
  OK(fsync(copy));
  expect_direct(OK(open("/data/copy", O_RDONLY | O_DIRECT)), DIRECT_PAGES);
  FAILS(pread(fd, (void *)OK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), PAGE, 0), EFAULT);
  return 0;
}

ROLE(find_holes) {
  const int fd = OK(open("/data/sparse", O_RDWR | O_CREAT, 0644));
  EQ(pwrite(fd, page, PAGE, 4 * PAGE), PAGE);
  OK(fsync(fd));
  EQ(pwrite(fd, page, PAGE, 9 * PAGE), PAGE);
  OK(ftruncate(fd, 20 * PAGE));
  EQ(lseek(fd, 5, SEEK_HOLE), 5);
  EQ(lseek(fd, 5, SEEK_DATA), 4 * PAGE);
  EQ(lseek(fd, 4 * PAGE + 1, SEEK_HOLE), 5 * PAGE);
  EQ(lseek(fd, 5 * PAGE, SEEK_DATA), 9 * PAGE);
  FAILS(lseek(fd, 10 * PAGE, SEEK_DATA), ENXIO);
  OK(ftruncate(fd, 9 * PAGE + 7));
  EQ(lseek(fd, 9 * PAGE, SEEK_HOLE), 9 * PAGE + 7);
  return 0;
}

// The disk refuses to write the first block of /data/bad.
ROLE(meet_bad_block) {
  const int good = OK(open("/data/good", O_RDWR | O_CREAT, 0644)), bad = OK(open("/data/bad", O_RDWR));
  EQ(write(good, "before", 6), 6);
  OK(fsync(good));
  EQ(write(bad, page, PAGE), PAGE);
  FAILS(fsync(bad), EIO);
  EQ(write(good, " and after", 10), 10);
  OK(fsync(good));
  dprintf(1, "survived\n");
  return 0;
}
