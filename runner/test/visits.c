// An HTTP server that shows what a restored guest keeps and what is new. Each reply is JSON: how many requests it has
// had, fresh random bytes, the time, $SECRET, and the size of the file that its argument names, which each request
// adds a byte to where it can. With $PEER it connects to that port of its host, and says whether that connection is
// still open. SIGTERM ends it with status 7.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static void stop(int signal) { _exit(7); }

static long grow(const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (fd >= 0 && write(fd, "x", 1) != 1) exit(1);
    if (fd < 0) fd = open(path, O_RDONLY);
    long size = lseek(fd, 0, SEEK_END);
    close(fd);
    return size;
}

static int connect_to_peer(const char *port) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, htons(atoi(port)), {inet_addr("10.0.2.2")}};
    if (connect(fd, (void *)&address, sizeof address)) exit(1);
    return fd;
}

int main(int argc, char **argv) {
    signal(SIGTERM, stop);
    signal(SIGPIPE, SIG_IGN);
    struct pollfd peer = {getenv("PEER") ? connect_to_peer(getenv("PEER")) : -1, POLLIN};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(8123)};
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 128)) return 1;
    dprintf(1, "listening\n");
    for (int visits = 1;; visits++) {
        int client = accept(listener, 0, 0);
        char request[4096], body[512];
        unsigned long random;
        if (read(client, request, sizeof request) < 0 || getrandom(&random, sizeof random, 0) < 0) return 1;
        int length = snprintf(body, sizeof body, "{\"visits\":%d,\"random\":\"%lx\",\"time\":%ld,\"secret\":\"%s\",\"size\":%ld,\"peer\":%d}",
                              visits, random, time(0), getenv("SECRET") ?: "", argc > 1 ? grow(argv[1]) : 0,
                              peer.fd >= 0 && poll(&peer, 1, 0) == 0);
        dprintf(1, "visit %d\n", visits);
        dprintf(client, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", length, body);
        close(client);
    }
}
