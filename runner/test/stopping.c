// Says its address and its argument, then waits for SIGTERM and ends with status 7.
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGTERM);
  sigprocmask(SIG_BLOCK, &wanted, NULL);

  struct sockaddr_in address = {AF_INET, htons(9), {inet_addr("192.0.2.1")}};
  socklen_t length = sizeof address;
  int probe = socket(AF_INET, SOCK_DGRAM, 0);
  connect(probe, (void *)&address, length);
  getsockname(probe, (void *)&address, &length);
  listen(socket(AF_INET, SOCK_STREAM, 0), 1);
  printf("%s at %s\n", getenv("GREETING") ?: "up", inet_ntoa(address.sin_addr));
  fflush(stdout);

  printf("signal %d\n", sigwaitinfo(&wanted, NULL));
  return 7;
}
