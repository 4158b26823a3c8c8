// Begins COUNT connections to the guest and finishes none: half-open DEVICE COUNT. Every SYN must be answered.
// They come from an address that nothing has, so that this host's own TCP does not reset them.
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#define BATCH 20
#define FIRST_PORT 10000
// TCP's, for source port 0.
#define CHECKSUM 0xd181

// From 192.0.2.1 to port 80 of 10.0.2.15. Each gets its source port, and TCP's checksum.
static unsigned char syn[] = "\x45\0\0\x28\0\0\0\0\x40\6\xac\xc0\xc0\0\2\1\x0a\0\2\x0f"
                             "\0\0\0\x50\0\0\0\1\0\0\0\0\x50\2\x10\0\0\0\0";
static char is_answered[1 << 16];

int main(int count, char **args) {
    struct sockaddr_ll guest = {AF_PACKET, htons(ETH_P_IP), if_nametoindex(args[1]), .sll_halen = 6,
                                .sll_addr = "\x52\x54\0\x12\x34\x56"};
    int fd = socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_IP)), end = FIRST_PORT + atoi(args[2]);
    if (fd < 0 || bind(fd, (void *)&guest, sizeof guest)) err(1, "socket");
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){4 << 20}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1}, sizeof(struct timeval));
    for (int first = FIRST_PORT; first < end; first += BATCH) {
        // The guest's repeats of its earlier answers can crowd out a new one, so a batch is tried a few times.
        for (int tries = 0; memchr(is_answered + first, 0, BATCH); tries++) {
            if (tries == 10) errx(1, "only %d were answered", first - FIRST_PORT);
            for (int port = first; port < first + BATCH; port++) {
                int sum = CHECKSUM - port;
                sum += sum < 0 ? 0xffff : 0;
                syn[20] = port >> 8, syn[21] = port, syn[36] = sum >> 8, syn[37] = sum;
                if (sendto(fd, syn, sizeof syn, 0, (void *)&guest, sizeof guest) < 0) err(1, "sendto");
            }
            for (unsigned char reply[100]; memchr(is_answered + first, 0, BATCH) && recv(fd, reply, sizeof reply, 0) > 0;)
                if (reply[9] == IPPROTO_TCP && reply[33] == 0x12) is_answered[reply[22] << 8 | reply[23]] = 1;
        }
    }
}
