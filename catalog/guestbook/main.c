// Serves the guestbook on port 8080, in the form that the variable FORM names. Redis is the host `redis`.

#include "guestbook.h"

#include <err.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PORT = 8080, BACKLOG = 65535 };

static const struct {
  const char *name;
  void (*serve)(int listener);
} FORMS[] = {
    {"iterative", serve_iterative},       {"forking", serve_forking}, {"pre-forked", serve_pre_forked},
    {"threaded", serve_threaded},         {"poll", serve_poll},       {"epoll", serve_epoll},
    {"pre-threaded", serve_pre_threaded},
};

static const int ON = 1;
static struct addrinfo *redis;

int connect_redis(void) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &ON, sizeof ON);
  if (connect(fd, redis->ai_addr, redis->ai_addrlen) == 0) return fd;
  close(fd);
  return -1;
}

static int listen_to_all(void) {
  const struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &ON, sizeof ON);
  if (bind(fd, (const struct sockaddr *)&address, sizeof address) || listen(fd, BACKLOG)) err(1, "cannot listen");
  return fd;
}

int main(void) {
  const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  const int failure = getaddrinfo("redis", "6379", &hints, &redis);
  if (failure) errx(1, "cannot find the host redis: %s", gai_strerror(failure));

  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  signal(SIGPIPE, SIG_IGN);

  const char *form = getenv("FORM") ?: "epoll";
  for (size_t index = 0; index < sizeof FORMS / sizeof *FORMS; index++)
    if (strcmp(form, FORMS[index].name) == 0) FORMS[index].serve(listen_to_all());
  errx(2, "there is no form called %s", form);
}
