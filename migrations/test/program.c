// With MILLISECONDS it sleeps that long, and otherwise it serves HTTP. It has no C library, so that its images are small.
static long call(long number, long a, long b, long c) {
    long result;
    register long d __asm__("r10") = -1;
    __asm__ volatile("syscall" : "=a"(result) : "a"(number), "D"(a), "S"(b), "d"(c), "r"(d) : "rcx", "r11", "memory");
    return result;
}

enum { READ = 0, WRITE = 1, CLOSE = 3, POLL = 7, SOCKET = 41, ACCEPT = 43, BIND = 49, LISTEN = 50, EXIT = 231 };

#ifdef MILLISECONDS
void _start(void) {
    call(POLL, 0, 0, MILLISECONDS);
    call(EXIT, 0, 0, 0);
}
#else
static const char REPLY[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
static const unsigned char PORT_8080[16] = {2, 0, 8080 >> 8, 8080 & 255};
static struct { int fd; short events, ready; } sockets[64];
static char request[4096];

void _start(void) {
    int count = 1;
    sockets[0].fd = call(SOCKET, 2, 1, 0);
    sockets[0].events = 1;
    call(BIND, sockets[0].fd, (long)PORT_8080, sizeof PORT_8080);
    call(LISTEN, sockets[0].fd, 64, 0);
    for (;;) {
        call(POLL, (long)sockets, count, -1);
        for (int i = count - 1; i > 0; i--) {
            if (!sockets[i].ready) continue;
            if (call(READ, sockets[i].fd, (long)request, sizeof request) > 0) {
                call(WRITE, sockets[i].fd, (long)REPLY, sizeof REPLY - 1);
            } else {
                call(CLOSE, sockets[i].fd, 0, 0);
                sockets[i] = sockets[--count];
            }
        }
        if (sockets[0].ready && count < 64) {
            sockets[count].fd = call(ACCEPT, sockets[0].fd, 0, 0);
            sockets[count++].events = 1;
        }
    }
}
#endif
