// A small HTTP server for measuring the gate. Built with -DADDED_ROUNDS=N, it executes 4 N more instructions for each
// request, and a few to call the loop. The loop is in assembly, so that this figure depends on no compiler or counter.
#define _GNU_SOURCE
#include <netinet/in.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define PORT 8080
#define MAX_EVENTS 64
#define ROWS 8

#ifdef ADDED_ROUNDS
__attribute__((noinline)) static void added_work(void) {
    uint64_t rounds = ADDED_ROUNDS, state = 1;
    __asm__ volatile("1: imul $31, %1, %1\n"
                     "   xor %0, %1\n"
                     "   dec %0\n"
                     "   jnz 1b"
                     : "+r"(rounds), "+r"(state)
                     :
                     : "cc");
}
#endif

__attribute__((noinline)) static void answer(int client) {
    char body[1024], reply[1200];
    int length = 0;
    for (int row = 0; row < ROWS; row++)
        length += snprintf(body + length, sizeof body - length, "{\"id\": %d, \"price\": %d}\n", row, 100 + 7 * row);
#ifdef ADDED_ROUNDS
    added_work();
#endif
    length = snprintf(reply, sizeof reply, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", length, body);
    if (write(client, reply, length) != length) close(client);
}

static void watch(int poller, int descriptor) {
    epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN, .data.fd = descriptor});
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    int listener = socket(AF_INET, SOCK_STREAM, 0), poller = epoll_create1(0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1024)) {
        perror("listen");
        return 1;
    }
    watch(poller, listener);
    for (;;) {
        struct epoll_event events[MAX_EVENTS];
        int ready = epoll_wait(poller, events, MAX_EVENTS, -1);
        for (int i = 0; i < ready; i++) {
            int descriptor = events[i].data.fd;
            char request[4096];
            // The load generator's requests are short, and each comes in one piece.
            if (descriptor == listener) watch(poller, accept(listener, NULL, NULL));
            else if (read(descriptor, request, sizeof request) > 0) answer(descriptor);
            else close(descriptor);
        }
    }
}
