// Loads server.c from the host: client ADDRESS REQUEST AT_ONCE ROUNDS [IDLE]. It checks every reply.
// IDLE connections are opened first, and must still answer at the end.
#define _GNU_SOURCE
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <fcntl.h>
#include <unistd.h>

static struct addrinfo *server;
static unsigned char reply[(1 << 20) + 1];

// Every SYN is sent before any answer is waited for.
static int *dial(int count) {
    int *fds = calloc(count + 1, sizeof *fds);
    for (int at = 0; at < count; at++) {
        fds[at] = socket(server->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (fds[at] < 0) err(1, "socket");
        connect(fds[at], server->ai_addr, server->ai_addrlen);
        fcntl(fds[at], F_SETFL, 0);
    }
    return fds;
}

static void exchange(int *fds, int count, char request) {
    for (int at = 0; at < count; at++)
        if (write(fds[at], &request, 1) != 1) err(1, "write");
    for (int at = 0; at < count; at++) {
        long bytes = recv(fds[at], reply, request == 'k' ? 4 : sizeof reply, MSG_WAITALL);
        if (bytes < 0) err(1, "recv");
        if (request == 's') printf("%.*s", (int)bytes, reply);
        if (strchr("pkh", request) && (bytes != 4 || memcmp(reply, "pong", 4))) errx(1, "no pong");
        for (int byte = 0; request == 'b' && byte < 1 << 20; byte++)
            if (bytes != 1 << 20 || reply[byte] != byte % 251) errx(1, "a wrong byte at %d", byte);
        if (request != 'k') close(fds[at]);
    }
}

// The server blocks on each large reply, in an order of its own, so each needs its own reader.
static void exchange_apart(int *fds, int count, char request) {
    for (int at = 0; at < count; at++) {
        if (fork() == 0) exchange(fds + at, 1, request), exit(0);
        close(fds[at]);
    }
    for (int status; count-- > 0;)
        if (wait(&status) < 0 || status) exit(1);
}

int main(int count, char **args) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (getaddrinfo(args[1], "80", &(struct addrinfo){AI_NUMERICHOST}, &server)) errx(1, "bad address");
    int at_once = atoi(args[3]), batches = count > 5 ? atoi(args[5]) / 1000 : 0, *idle[batches + 1];
    for (int batch = 0; batch < batches; batch++) exchange(idle[batch] = dial(1000), 1000, 'k');
    for (int rounds = atoi(args[4]); rounds-- > 0;) {
        int *fds = dial(at_once);
        (args[2][0] == 'b' ? exchange_apart : exchange)(fds, at_once, args[2][0]);
        free(fds);
    }
    for (int batch = 0; batch < batches; batch++) exchange(idle[batch], 1000, 'p');
}
