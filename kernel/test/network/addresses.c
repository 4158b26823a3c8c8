// Pings the gateway of QEMU's user network in each family, and prints the address that it did so from.
#include <arpa/inet.h>
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

static void ping(const char *gateway, int protocol, unsigned char request) {
    struct addrinfo *to;
    if (getaddrinfo(gateway, 0, &(struct addrinfo){AI_NUMERICHOST}, &to)) errx(1, "bad address");
    int fd = socket(to->ai_family, SOCK_DGRAM, protocol);
    // IPv6 has no route until the router has advertised itself.
    for (int tries = 0; connect(fd, to->ai_addr, to->ai_addrlen); usleep(10000))
        if (++tries == 3000) err(1, "connect");
    unsigned char message[8] = {request};
    if (write(fd, message, 8) != 8 || read(fd, message, 8) != 8) err(1, "ping");
    struct sockaddr_storage local;
    socklen_t bytes = sizeof local;
    char text[64];
    getsockname(fd, (void *)&local, &bytes);
    getnameinfo((void *)&local, bytes, text, sizeof text, 0, 0, NI_NUMERICHOST);
    printf("%s has an answer\n", text);
}

int main(void) {
    ping("10.0.2.2", IPPROTO_ICMP, 8);
    ping("fec0::2", IPPROTO_ICMPV6, 128);
}
