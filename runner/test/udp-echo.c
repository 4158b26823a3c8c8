// With no arguments, echoes datagrams on port 7000. With an address, sends it 200 and says how many came back.
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/time.h>

int main(int argc, char **argv) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(7000)};
  int fd = socket(AF_INET, SOCK_DGRAM, 0);
  char byte = 0;
  if (argc == 1) {
    if (bind(fd, (void *)&address, sizeof address)) return 1;
    for (;;) {
      socklen_t length = sizeof address;
      if (recvfrom(fd, &byte, 1, 0, (void *)&address, &length) == 1) sendto(fd, &byte, 1, 0, (void *)&address, length);
    }
  }
  struct timeval patience = {.tv_sec = 5};
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  if (inet_pton(AF_INET, argv[1], &address.sin_addr) != 1 || connect(fd, (void *)&address, sizeof address)) return 1;
  int done = 0;
  while (done < 200 && send(fd, &byte, 1, 0) == 1 && recv(fd, &byte, 1, 0) == 1) done++;
  printf("%d done\n", done);
  return done < 200;
}
