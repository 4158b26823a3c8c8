// Says the time, a variable and its address, then waits for a signal and ends with status 7.
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(void) {
  sigset_t wanted;
  sigfillset(&wanted);
  sigprocmask(SIG_BLOCK, &wanted, NULL);

  struct sockaddr_in address = {AF_INET, htons(9), {inet_addr("192.0.2.1")}};
  socklen_t length = sizeof address;
  int probe = socket(AF_INET, SOCK_DGRAM, 0);
  connect(probe, (void *)&address, length);
  getsockname(probe, (void *)&address, &length);
  printf("time %ld\n%s at %s\n", (long)time(NULL), getenv("GREETING") ?: "up", inet_ntoa(address.sin_addr));
  fflush(stdout);

  printf("signal %d\n", sigwaitinfo(&wanted, NULL));
  return 7;
}
