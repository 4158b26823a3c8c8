// Prints hashes of each file that is named: read in odd pieces, mapped and touched from its end, sent to another file,
// and read again after it has been changed and cut. Each way uses a copy of its own, so that it meets absent pages.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static unsigned long mix(unsigned long hash, unsigned char byte) { return (hash ^ byte) * 0x100000001b3; }

static int open_copy(const char *path, int copy, int flags) {
    char name[256];
    snprintf(name, sizeof name, "%s.%d", path, copy);
    int fd = open(name, flags);
    if (fd < 0) perror(name), exit(1);
    return fd;
}

static unsigned long by_reading(int fd) {
    static unsigned char piece[70001];
    unsigned long hash = 1;
    long count;
    for (long at = 0; (count = pread(fd, piece, sizeof piece, at)) > 0; at += count)
        for (long index = 0; index < count; index++) hash = mix(hash, piece[index]);
    return count < 0 ? 0 : hash;
}

static unsigned long by_mapping(int fd) {
    long size = lseek(fd, 0, SEEK_END);
    unsigned char *bytes = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    unsigned long hash = 1;
    bytes[size / 2]++;
    // The rest of the last page must be zeros.
    for (long at = (size + 4095) / 4096 * 4096; at-- > 0;) hash = mix(hash, bytes[at]);
    return hash;
}

static unsigned long by_sending(int fd) {
    int copy = open("/tmp/copy", O_RDWR | O_CREAT | O_TRUNC, 0600);
    while (sendfile(copy, fd, 0, 1 << 20) > 0) {}
    return by_reading(copy);
}

static unsigned long after_changing(int fd) {
    long size = lseek(fd, 0, SEEK_END);
    if (pwrite(fd, "changed", 7, size / 3) != 7 || ftruncate(fd, size * 3 / 4) || ftruncate(fd, size + 9)) exit(2);
    return by_reading(fd);
}

int main(int argc, char **argv) {
    setlinebuf(stdout);
    for (char **path = argv + 1; *path; path++)
        printf("%s %lx %lx %lx %lx\n", *path, by_reading(open_copy(*path, 0, O_RDONLY)),
               by_mapping(open_copy(*path, 1, O_RDONLY)), by_sending(open_copy(*path, 2, O_RDONLY)),
               after_changing(open_copy(*path, 3, O_RDWR)));
}
