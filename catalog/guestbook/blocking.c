// The five forms that block. Each process or thread has a connection to Redis of its own.

#include "guestbook.h"

#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POOL_SIZE = 100, STACK_BYTES = 64 * 1024 };

static bool call_redis(int redis, struct visit *visit) {
  char reply[PAGE_BYTES] = "";
  if (write(redis, next_call(visit), strlen(next_call(visit))) < 0) return false;
  for (size_t held = 0; take_reply(visit, reply) == 0;) {
    const ssize_t count = read(redis, reply + held, sizeof reply - 1 - held);
    if (count <= 0) return false;
    held += count;
  }
  return true;
}

// Reads a request, and makes its calls.
static bool prepare(struct visit *visit, int redis) {
  enum progress progress;
  while ((progress = read_request(visit)) == WAITING) {}
  if (progress == GONE) return false;
  while (visit->calls_made < CALLS)
    if (!call_redis(redis, visit)) return false;
  return true;
}

static void *serve_client(void *client) {
  struct visit visit = {.fd = (intptr_t)client};
  const int redis = connect_redis();
  while (redis >= 0 && prepare(&visit, redis) && respond(&visit)) {}
  close(redis);
  close(visit.fd);
  return NULL;
}

// A kept connection would hold one of a fixed number of workers, so these close each after one reply.
static void *work(void *listener) {
  const int redis = connect_redis();
  if (redis < 0) err(1, "cannot reach Redis");
  for (;;) {
    struct visit visit = {.fd = accept((intptr_t)listener, NULL, NULL)};
    if (visit.fd < 0) continue;
    if (prepare(&visit, redis)) {
      visit.keeps_alive = false;
      respond(&visit);
    }
    close(visit.fd);
  }
}

static bool start_thread(void *(*run)(void *), intptr_t fd) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  return pthread_create(&thread, &attributes, run, (void *)fd) == 0;
}

void serve_iterative(int listener) { work((void *)(intptr_t)listener); }

void serve_forking(int listener) {
  signal(SIGCHLD, SIG_IGN);
  for (;;) {
    const intptr_t client = accept(listener, NULL, NULL);
    if (client >= 0 && fork() == 0) {
      serve_client((void *)client);
      _exit(0);
    }
    close(client);
  }
}

void serve_pre_forked(int listener) {
  for (int count = 1; count < POOL_SIZE; count++) {
    const pid_t child = fork();
    if (child < 0) err(1, "fork");
    if (child == 0) break;
  }
  serve_iterative(listener);
}

void serve_threaded(int listener) {
  for (;;) {
    const int client = accept(listener, NULL, NULL);
    if (client >= 0 && !start_thread(serve_client, client)) close(client);
  }
}

void serve_pre_threaded(int listener) {
  for (int count = 1; count < POOL_SIZE; count++)
    if (!start_thread(work, listener)) errx(1, "cannot start a thread");
  serve_iterative(listener);
}
