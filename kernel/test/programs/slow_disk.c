// With a slow disk at /data, a ring's reads must hold up neither their thread nor its other requests.
#include "../harness/uring.h"

enum { READS = 12 };

ROLE(overtake_the_disk) {
  Ring *ring = new_ring();
  Pipe pipe = new_pipe(0);
  char *pages = map_pages(2 * READS, READ_WRITE), byte[1];
  int fd = OK(open("/data/slow", O_RDWR | O_CREAT | O_DIRECT, 0644));
  for (long at = 0; at < 2 * READS * PAGE; at++) pages[at] = letter_at(at);
  EQ(write(fd, pages, 2 * READS * PAGE), 2 * READS * PAGE);
  memset(pages, 0, 2 * READS * PAGE);
  // Every other page, so that nothing merges the reads.
  for (long at = 0; at < 2 * READS * PAGE; at += 2 * PAGE) {
    ADD(ring, 1, READ, .fd = fd, .addr = AT(pages + at), .len = PAGE, .off = at);
  }
  ADD(ring, 2, READ, .fd = pipe.in, BYTES(byte));
  submit(ring);
  put(pipe.out, "x");
  int before = 0;
  while (next(ring).user_data == 1) before++;
  TRUE(before < READS);
  for (int left = READS - before; left > 0; left--) NEXT(ring, 1, PAGE);
  for (long at = 0; at < 2 * READS * PAGE; at++) EQ(pages[at], at / PAGE % 2 ? 0 : letter_at(at));
  return 0;
}
