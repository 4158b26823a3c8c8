// The guest's side. Each client sends one byte: "d" to be sent data until it closes, or "u" to send some.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

static char buffer[128 << 10];

int main(void) {
    struct sockaddr_in address = {AF_INET, htons(80)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    // The Linux target defaults to Reno.
    if (setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, "cubic", 5)) return 1;
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 1)) return 1;
    for (int fd; (fd = accept(listener, 0, 0)) >= 0; close(fd)) {
        char direction = 0;
        if (read(fd, &direction, 1) != 1) continue;
        if (direction == 'd')
            while (send(fd, buffer, sizeof buffer, MSG_NOSIGNAL) > 0) {}
        else
            while (read(fd, buffer, sizeof buffer) > 0) {}
    }
    return 1;
}
