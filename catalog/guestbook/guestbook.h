// One server in seven forms. They share the work of a visit, and differ only in how they wait.

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>

enum { REQUEST_BYTES = 1024, PAGE_BYTES = 4096, CALLS = 3 };

// One client's connection, and how far its request has come.
struct visit {
  int fd;
  bool keeps_alive;
  size_t received;
  int calls_made;
  char request[REQUEST_BYTES], entries[512], visits[24];
};

enum progress { WAITING, READY, GONE };

// visit.c
enum progress read_request(struct visit *visit);
const char *next_call(const struct visit *visit);
size_t take_reply(struct visit *visit, const char *reply);
bool respond(struct visit *visit);

// main.c
int connect_redis(void);

// blocking.c and events.c. None returns.
void serve_iterative(int listener), serve_forking(int listener), serve_pre_forked(int listener);
void serve_threaded(int listener), serve_pre_threaded(int listener);
void serve_poll(int listener), serve_epoll(int listener);
