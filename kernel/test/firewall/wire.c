// Plays frames into a router, and prints what comes out. Each line of input is a side (0 or 1) and a frame in hex.
// Each line of output has the IP frames that followed, as SIDE:HEX. An ARP exchange on each side marks their end.
// Linux takes the VLAN tag off a frame that it receives, so that is put back.
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int sides[2];
static unsigned char frame[70000];

/// Sets `tag` to the frame's VLAN, or to 0.
static int receive(int side, int *tag) {
  char control[CMSG_SPACE(sizeof(struct tpacket_auxdata))];
  struct msghdr message = {.msg_iov = &(struct iovec){frame, sizeof frame}, .msg_iovlen = 1,
                           .msg_control = control, .msg_controllen = sizeof control};
  int length = recvmsg(sides[side], &message, 0);
  if (length < 0) err(1, "the router has stopped answering");
  *tag = ((struct tpacket_auxdata *)CMSG_DATA(CMSG_FIRSTHDR(&message)))->tp_vlan_tci;
  return length;
}

static void wait_for_router(int side) {
  unsigned char request[] = "\xff\xff\xff\xff\xff\xff\2\0\0\0\0\x09\x08\6\0\1\x08\0\6\4\0\1"
                            "\2\0\0\0\0\x09\x0a\0\2\x09\0\0\0\0\0\0\x0a\0\2\x0f";
  request[30] = request[40] = 2 + side;
  if (send(sides[side], request, 42, 0) != 42) err(1, "send");
  for (;;) {
    int tag, length = receive(side, &tag);
    if (memcmp(frame, request + 6, 6)) continue;
    if (frame[13] == 6 && frame[21] == 2 && !tag) return;
    if (frame[13] == 6) continue;
    printf(" %d:", side);
    for (int at = 0; at < length; at++) {
      if (at == 12 && tag) printf("8100%04x", tag);
      printf("%02x", frame[at]);
    }
  }
}

int main(void) {
  for (int side = 0; side < 2; side++) {
    struct sockaddr_ll device = {AF_PACKET, htons(3), if_nametoindex(side ? "tap1" : "tap0")};
    sides[side] = socket(AF_PACKET, SOCK_RAW, 0);
    setsockopt(sides[side], SOL_SOCKET, SO_RCVTIMEO, &(long[2]){60}, 16);
    setsockopt(sides[side], SOL_PACKET, PACKET_AUXDATA, &(int){1}, sizeof(int));
    if (bind(sides[side], (void *)&device, sizeof device)) err(1, "bind");
  }
  wait_for_router(0);
  wait_for_router(1);
  static char hex[20000];
  for (int side; scanf("%d %19999s", &side, hex) == 2; puts(""), fflush(stdout)) {
    int length = strlen(hex) / 2;
    for (int at = 0; at < length; at++) sscanf((char[]){hex[2 * at], hex[2 * at + 1], 0}, "%hhx", &frame[at]);
    if (send(sides[side], frame, length, 0) != length) err(1, "send");
    wait_for_router(side);
    wait_for_router(!side);
    wait_for_router(side);
    // A router sends no more than a thousand errors a second.
    usleep(1000);
  }
}
