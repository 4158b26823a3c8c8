// Sends seeded, damaged frames to the guest: malformed DEVICE SEED COUNT. Each starts as a good one, and most
// get their lengths and checksums put right again, so that they reach the deeper layers.
#include <err.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define ETHERNET "\x52\x54\0\x12\x34\x56\x02\0\0\0\0\x09"
#define V4 ETHERNET "\x08\0\x45\0\0\0\0\1\0\0\x40\0\0\0\x0a\0\2\x09\x0a\0\2\x0f"
#define V6_SOURCE "\xfe\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\x09"
#define V6_GUEST "\xfe\x80\0\0\0\0\0\0\x50\x54\0\xff\xfe\x12\x34\x56"
#define V6 ETHERNET "\x86\xdd\x60\0\0\0\0\0\0\xff" V6_SOURCE V6_GUEST
#define ARP ETHERNET "\x08\x06\0\1\x08\0\6\4\0\1\x02\0\0\0\0\x09\x0a\0\2\x09\0\0\0\0\0\0\x0a\0\2\x0f"
#define PART(protocol, bytes) {protocol, sizeof bytes - 1, bytes}

static const struct part {
    unsigned char protocol, length;
    const char *bytes;
} headers[] = {PART(4, V4), PART(6, V6), PART(4, V4), PART(6, V6), PART(0, ARP)},
  payloads[] = {
      PART(6, "\x30\0\0\x50\0\0\0\1\0\0\0\0\xa0\x02\xff\xff\0\0\0\0\2\4\5\xb4\4\2\x08\x0a\0\0\0\1\0\0\0\0\1\3\3\7"),
      PART(6, "\x30\0\0\x50\0\0\0\2\0\0\0\1\x80\x18\xff\xff\0\0\0\0\1\1\5\x0a\0\0\0\1\0\0\0\x09p"),
      PART(17, "\x30\0\0\x50\0\x0c\0\0data"),
      PART(136, "\x30\0\0\x50\0\x08\0\0data"),
      PART(1, "\x08\0\0\0\0\1\0\1data"),
      PART(1, "\3\4\0\0\0\0\2\0\x45\0\0\x28\0\0\0\0\x40\6\0\0\x0a\0\2\x0f\x0a\0\2\x09\0\x50\x30\0\0\0\0\1"),
      PART(58, "\x80\0\0\0\0\1\0\1data"),
      PART(58, "\x87\0\0\0\0\0\0\0" V6_GUEST "\1\1\x02\0\0\0\0\x09"),
      PART(58, "\x86\0\0\0\x40\0\0\x09\0\0\0\0\0\0\0\0\3\4\x40\xc0\0\0\0\x09\0\0\0\x09\0\0\0\0\xfd" V6_SOURCE),
      PART(44, "\x11\0\0\1\0\0\0\1\x30\0\0\x50\0\x10\0\0"),
      PART(0, "\x11\0\1\4\0\0\0\0\x30\0\0\x50\0\x08\0\0"),
};

static unsigned sum(const unsigned char *bytes, int length, unsigned total) {
    for (int at = 0; at < length; at++) total += bytes[at] << (at % 2 ? 0 : 8);
    while (total >> 16) total = (total & 0xffff) + (total >> 16);
    return total;
}

static void put(unsigned char *at, unsigned value) {
    at[0] = value >> 8, at[1] = value;
}

static void repair(unsigned char *frame, int length, int version, int protocol) {
    unsigned char *payload = frame + (version == 4 ? 34 : 54);
    int bytes = frame + length - payload, at = protocol == 6 ? 16 : protocol % 119 == 17 ? 6 : 2;
    if (version == 0 || bytes < 0) return;
    put(frame + (version == 4 ? 16 : 18), bytes + (version == 4 ? 20 : 0));
    if (version == 4) put(frame + 24, 0), put(frame + 24, ~sum(frame + 14, 20, 0));
    if (protocol == 0 || protocol == 44) return;
    int addresses = version == 4 ? 8 : 32;
    unsigned pseudo = protocol == 1 ? 0 : sum(payload - addresses, addresses, protocol + bytes);
    put(payload + at, 0), put(payload + at, ~sum(payload, bytes, pseudo));
}

int main(int count, char **args) {
    struct sockaddr_ll device = {AF_PACKET, 0, if_nametoindex(args[1])};
    int fd = socket(AF_PACKET, SOCK_RAW, 0);
    if (count != 4 || bind(fd, (void *)&device, sizeof device)) err(1, "bind");
    srandom(atoi(args[2]));
    for (int left = atoi(args[3]); left-- > 0;) {
        unsigned char frame[1514] = {0};
        struct part header = headers[random() % 5];
        struct part payload = payloads[random() % (sizeof payloads / sizeof *payloads)];
        memcpy(frame, header.bytes, header.length);
        memcpy(frame + header.length, payload.bytes, payload.length);
        if (header.protocol) frame[header.protocol == 4 ? 23 : 20] = payload.protocol;
        int length = header.length + payload.length;
        for (int changes = random() % 4; changes-- > 0;)
            frame[14 + random() % (length - 14)] = (int[]){0, 0xff, 0x20, random()}[random() % 4];
        if (random() % 4 == 0) length = 14 + random() % (random() % 4 ? length : 1500);
        if (random() % 8) repair(frame, length, header.protocol, payload.protocol);
        if (send(fd, frame, length, 0) != length) err(1, "send");
    }
}
