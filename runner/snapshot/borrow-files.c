/*
 * QEMU opens the file behind a guest's memory by name, and for writing, even where it maps it privately. A confined
 * QEMU may not open a snapshot at all, and must never be able to change one.
 *
 * Preloaded, this answers an open of /proc/self/fd/N with a copy of descriptor N, for each N that
 * UNIKILN_BORROWED_FDS lists, as in ",6,60,". QEMU then has just the access that the runner gave it.
 */
#include <linux/fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char PREFIX[] = "/proc/self/fd/";

/* -1 if the path names no borrowed descriptor. */
static int borrowed(const char *path) {
    const char *list = getenv("UNIKILN_BORROWED_FDS");
    if (!list || strncmp(path, PREFIX, strlen(PREFIX)) != 0) return -1;
    char entry[16];
    snprintf(entry, sizeof entry, ",%s,", path + strlen(PREFIX));
    return strstr(list, entry) ? atoi(entry + 1) : -1;
}

/* The mode is garbage unless the flags create a file, and Linux then ignores it. */
int open(const char *path, int flags, unsigned mode) {
    int fd = borrowed(path);
    if (fd >= 0) return syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 0);
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

/* The names that glibc's headers turn a call of `open` into. */
int open64(const char *, int, unsigned) __attribute__((alias("open")));
int __open_2(const char *, int, unsigned) __attribute__((alias("open")));
int __open64_2(const char *, int, unsigned) __attribute__((alias("open")));
