// Serves port 80 on both families. A request is one byte:
// p: "pong", then close. k: "pong", and keep the connection. b: 1 MiB, then close. q: end the program.
// h: take nearly all free memory, or give it back, then "pong" and close.
// s: the free memory in bytes and the number of open descriptors, then close.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define DESCRIPTORS 20000

static unsigned char big[1 << 20];

static void watch(int epoll, int fd) {
    struct epoll_event event = {EPOLLIN, {.fd = fd}};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event)) errno == ENOMEM ? (void)close(fd) : exit(2);
}

static void report(int fd) {
    struct sysinfo info;
    int open = 0;
    for (int other = 0; other < DESCRIPTORS; other++) open += fcntl(other, F_GETFD) >= 0;
    sysinfo(&info);
    dprintf(fd, "%lu %d", info.freeram * info.mem_unit, open);
}

static void hog(void) {
    static char *memory;
    static long bytes;
    struct sysinfo info;
    sysinfo(&info);
    if (memory) {
        munmap(memory, bytes);
        memory = NULL;
    } else {
        bytes = info.freeram * info.mem_unit - (7 << 20);
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(memory, 1, bytes);
    }
}

static void serve(int fd) {
    char request = 0;
    if (read(fd, &request, 1) < 0) request = 0;
    if (request == 'q') exit(0);
    if (request == 's') report(fd);
    if (request == 'h') hog(), request = 'p';
    if (request == 'b' && write(fd, big, sizeof big) < 0) request = 0;
    if ((request == 'p' || request == 'k') && write(fd, "pong", 4) < 0) request = 0;
    if (request != 'k') close(fd);
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS});
    for (unsigned at = 0; at < sizeof big; at++) big[at] = at % 251;
    struct sockaddr_in6 address = {AF_INET6, htons(80)};
    int listener = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, 0), epoll = epoll_create1(0);
    int unread = socket(AF_INET6, SOCK_DGRAM, 0);
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 4096)) return 1;
    if (bind(unread, (void *)&address, sizeof address)) return 1;
    watch(epoll, listener);
    for (;;) {
        struct epoll_event events[64];
        for (int left = epoll_wait(epoll, events, 64, -1); left-- > 0;) {
            if (events[left].data.fd != listener) serve(events[left].data.fd);
            else
                for (int fd; (fd = accept(listener, 0, 0)) >= 0;) watch(epoll, fd);
        }
    }
}
