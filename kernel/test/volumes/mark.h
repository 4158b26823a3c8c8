// Puts a line of text among a disk's writes, so that their recording shows exactly when a program was told something.
#pragma once
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

// It returns once the disk has the line, and flushes nothing.
static inline void mark(const char *text) {
  static char block[4096] __attribute__((aligned(4096)));
  static int fd;
  if (!fd) fd = open("/data/marks", O_WRONLY | O_CREAT | O_DIRECT, 0644);
  snprintf(block, sizeof block, "mark: %s\n", text);
  if (pwrite(fd, block, sizeof block, 0) != sizeof block) err(1, "/data/marks");
}
