// A server that does with its inputs all that a result can record: it opens them as paths, prints them and sends them
// back. It is busy in a function whose name is a marker, and fails once it has 64 connections.
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) void zqfunctionqz(void) {
    for (volatile int turn = 0; turn < 100000; turn++) {}
}

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    open(argv[argc - 1], O_RDONLY);
    open(getenv("CONFIG"), O_RDONLY);
    printf("zqconsoleqz %s\n", getenv("TOKEN"));
    fflush(stdout);

    static struct pollfd sockets[256];
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(8080)};
    sockets[0] = (struct pollfd){socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0};
    if (bind(sockets[0].fd, (struct sockaddr *)&address, sizeof address) || listen(sockets[0].fd, 128)) return 1;
    for (int count = 1; poll(sockets, count, -1) > 0;) {
        for (int at = count - 1; at > 0; at--) {
            if (!sockets[at].revents) continue;
            char request[4096];
            if (read(sockets[at].fd, request, sizeof request) <= 0) {
                close(sockets[at].fd);
                sockets[at] = sockets[--count];
                continue;
            }
            zqfunctionqz();
            dprintf(sockets[at].fd, "HTTP/1.1 %s\r\nContent-Length: 9\r\n\r\nzqreplyqz",
                    count > 64 ? "500 zqstatusqz" : "200 OK");
        }
        if (sockets[0].revents && count < 256)
            sockets[count++] = (struct pollfd){accept(sockets[0].fd, NULL, NULL), POLLIN, 0};
    }
}
