// The two forms that never block: poll and epoll. All visits share one connection to Redis, which answers in order.
// A visit that waits for Redis is not read from, so it is in the queue at most once, and cannot be closed there.

#include "guestbook.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_FDS = 1 << 16, MAX_EVENTS = 256, MAX_COMMAND_BYTES = 32 };

static int listener, redis, epoll = -1, fd_count;
// Both are indexed by descriptor.
static struct visit *visits[MAX_FDS];
static struct pollfd polled[MAX_FDS];

static struct visit *queue[MAX_FDS];
static unsigned queue_head, queue_tail;
static char commands[MAX_FDS * MAX_COMMAND_BYTES], replies[1 << 16];
static size_t command_bytes, reply_bytes;

static void watch(int fd) {
  struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
  if (epoll >= 0 && epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event)) err(1, "epoll_ctl");
  while (fd_count <= fd) polled[fd_count++].fd = -1;
  polled[fd] = (struct pollfd){.fd = fd, .events = POLLIN};
}

static void drop(struct visit *visit) {
  polled[visit->fd].fd = -1;
  close(visit->fd);
  visits[visit->fd] = NULL;
  free(visit);
}

static void call_redis(struct visit *visit) {
  command_bytes = stpcpy(commands + command_bytes, next_call(visit)) - commands;
  queue[queue_tail++ % MAX_FDS] = visit;
}

// What does not fit now goes on a later turn, which Redis's replies will bring.
static void send_commands(void) {
  const ssize_t sent = command_bytes > 0 ? write(redis, commands, command_bytes) : 0;
  if (sent < 0 && errno != EAGAIN) err(1, "cannot write to Redis");
  if (sent > 0) memmove(commands, commands + sent, command_bytes -= sent);
}

static void read_replies(void) {
  const ssize_t count = read(redis, replies + reply_bytes, sizeof replies - 1 - reply_bytes);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) errx(1, "Redis has gone");
  replies[reply_bytes += count] = '\0';
  size_t used = 0, length;
  while (queue_head != queue_tail && (length = take_reply(queue[queue_head % MAX_FDS], replies + used))) {
    struct visit *visit = queue[queue_head++ % MAX_FDS];
    used += length;
    if (visit->calls_made < CALLS) call_redis(visit);
    else if (!respond(visit)) drop(visit);
  }
  memmove(replies, replies + used, reply_bytes -= used);
}

static void accept_clients(void) {
  for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
    if (fd >= MAX_FDS || !(visits[fd] = malloc(sizeof **visits))) errx(1, "too many connections");
    *visits[fd] = (struct visit){.fd = fd, .calls_made = CALLS};
    watch(fd);
  }
}

static void handle(int fd) {
  if (fd == listener) return accept_clients();
  if (fd == redis) return read_replies();
  struct visit *visit = visits[fd];
  if (!visit || visit->calls_made < CALLS) return;
  const enum progress progress = read_request(visit);
  if (progress == READY) call_redis(visit);
  if (progress == GONE) drop(visit);
}

static void begin(int fd) {
  listener = fd;
  if ((redis = connect_redis()) < 0) err(1, "cannot reach Redis");
  fcntl(listener, F_SETFL, O_NONBLOCK);
  fcntl(redis, F_SETFL, O_NONBLOCK);
  watch(listener);
  watch(redis);
}

void serve_poll(int fd) {
  for (begin(fd);; send_commands()) {
    if (poll(polled, fd_count, -1) < 0) err(1, "poll");
    for (int ready = 0; ready < fd_count; ready++)
      if (polled[ready].fd >= 0 && polled[ready].revents) handle(ready);
  }
}

void serve_epoll(int fd) {
  if ((epoll = epoll_create1(0)) < 0) err(1, "epoll_create1");
  for (begin(fd);; send_commands()) {
    struct epoll_event events[MAX_EVENTS];
    const int count = epoll_wait(epoll, events, MAX_EVENTS, -1);
    for (int index = 0; index < count; index++) handle(events[index].data.fd);
  }
}
