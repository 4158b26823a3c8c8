// The nodes in /dev, and random bytes.
#include "../harness/check.h"
#include <sys/random.h>
#include <sys/sysmacros.h>

CHECK(nodes_have_their_usual_numbers) {
  const struct {
    const char *path;
    int minor;
  } nodes[] = {{"/dev/null", 3}, {"/dev/zero", 5}, {"/dev/full", 7}, {"/dev/random", 8}, {"/dev/urandom", 9}};
  for (int at = 0; at < COUNT(nodes); at++) {
    struct stat status = stat_of(OK(open(nodes[at].path, O_RDWR)));
    EQ(status.st_mode, S_IFCHR | 0666);
    EQ(status.st_rdev, makedev(1, nodes[at].minor));
  }
}

CHECK(null_takes_everything_and_gives_nothing) {
  int fd = OK(open("/dev/null", O_RDWR | O_CREAT | O_TRUNC, 0600));
  put(fd, "gone");
  SAME(got(fd), "");
  EQ(lseek(fd, 5, SEEK_SET), 0);
  EQ(ready(fd), POLLIN | POLLOUT);
}

CHECK(zero_reads_and_maps_and_full_is_full) {
  int fd = OK(open("/dev/zero", O_RDWR));
  char *memory = memset(map_pages(3, READ_WRITE), 1, 3 * PAGE);
  EQ(read(fd, memory, 3 * PAGE), 3 * PAGE);
  TRUE(!memchr(memory, 1, 3 * PAGE));
  EQ(++*(char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, fd, 0)), 1);
  FAILS(write(open("/dev/full", O_WRONLY), "x", 1), ENOSPC);
}

CHECK(random_bytes_take_every_value_and_do_not_repeat) {
  static unsigned char bytes[2][4 * PAGE];
  EQ(read(open("/dev/urandom", O_RDONLY), bytes[0], sizeof *bytes), sizeof *bytes);
  EQ(getrandom(bytes[1], sizeof *bytes, 0), sizeof *bytes);
  TRUE(memcmp(bytes[0], bytes[1], 16));
  for (int value = 0; value < 512; value++) TRUE(memchr(bytes[value / 256], value % 256, sizeof *bytes));
  FAILS(getrandom(bytes, 1, 0x100), EINVAL);
}

CHECK(shared_memory_objects_can_be_made) {
  int fd = OK(shm_open("/object", O_CREAT | O_RDWR, 0600));
  put(fd, "abc");
  SAME(got(OK(shm_open("/object", O_RDONLY, 0))), "abc");
  OK(shm_unlink("/object"));
}
