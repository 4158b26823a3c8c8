// Helpers for epoll. An event's data is its descriptor.
#pragma once
#include "check.h"
#include <sys/epoll.h>

static inline int control(int epoll, int operation, int fd, uint32_t events) {
  return epoll_ctl(epoll, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

// A new instance that watches one descriptor.
static inline int watching(int fd, uint32_t events) {
  int epoll = OK(epoll_create1(0));
  OK(control(epoll, EPOLL_CTL_ADD, fd, events));
  return epoll;
}

// The bits of the next event, or 0 if none comes.
static inline int next_event(int epoll, int timeout_ms) {
  struct epoll_event event;
  return OK(epoll_wait(epoll, &event, 1, timeout_ms)) ? event.events : 0;
}
