// Prints what an image must keep about each file under a folder, so that two copies of a tree can be compared.

#define _GNU_SOURCE
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static size_t prefix;

static unsigned checksum(const char *path) {
  static unsigned char buffer[65536];
  unsigned sum = 0;
  int file = open(path, O_RDONLY);
  for (ssize_t length; (length = read(file, buffer, sizeof buffer)) > 0;)
    for (ssize_t i = 0; i < length; i++) sum = sum * 31 + buffer[i];
  close(file);
  return sum;
}

static int show(const char *path, const struct stat *s, int kind, struct FTW *where) {
  for (const unsigned char *c = (const unsigned char *)path + prefix; *c; c++)
    printf(*c > ' ' && *c < 127 ? "%c" : "\\%03o", *c);
  printf(" mode=%o time=%ld.%09ld", s->st_mode, s->st_mtim.tv_sec, s->st_mtim.tv_nsec);
  if (S_ISREG(s->st_mode)) printf(" links=%ld size=%ld sum=%u", s->st_nlink, s->st_size, checksum(path));
  if (S_ISLNK(s->st_mode)) {
    char target[4096] = {0};
    printf(" target=%s", readlink(path, target, sizeof target - 1) > 0 ? target : "?");
  }
  printf("\n");
  return kind == FTW_NS || kind == FTW_DNR;
}

int main(int argc, char **argv) {
  prefix = strlen(argv[1]);
  return nftw(argv[1], show, 16, FTW_PHYS) != 0;
}
