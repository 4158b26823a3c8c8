// Helpers for processes. An assertion that fails in a child makes it exit with 1, which fails its parent.
#pragma once
#include "check.h"
#include <sys/resource.h>
#include <sys/wait.h>

// Runs the statements in a child, which then exits with 0, and gives its pid.
#define CHILD(...)             \
  ({                           \
    pid_t forked = OK(fork()); \
    if (forked == 0) {         \
      __VA_ARGS__;             \
      _exit(0);                \
    }                          \
    forked;                    \
  })
#define EXITS(pid, code) EQ(status_of(pid, 0), (code) << 8)
#define DIES(pid, signal) EQ(status_of(pid, 0) & ~0x80, signal)
// For whatever cannot be undone.
#define IN_CHILD(...) EXITS(CHILD(__VA_ARGS__), 0)

static inline int status_of(pid_t pid, int options) {
  int status;
  while (waitpid(pid, &status, options) < 0) EQ(errno, EINTR);
  return status;
}

static inline pid_t idle_child(void) { return CHILD(for (;;) pause()); }

static inline void end_child(pid_t pid) {
  OK(kill(pid, SIGKILL));
  DIES(pid, SIGKILL);
}

static inline void become(int id) {
  OK(setgid(id));
  OK(setuid(id));
}

static inline void set_limit(int resource, long value) {
  OK(setrlimit(resource, &(struct rlimit){value, value}));
}

static inline char *in_this_folder(const char *name) {
  char here[256];
  return text_of("%s/%s", getcwd(here, sizeof here), name);
}

static inline void *shared_pages(long count) {
  return (void *)OK(mmap(NULL, count * PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

// The program itself. With "+NAME" as its first argument it plays that role, and exits with the role's
// result.
#define SELF "/app/checks"
#define ARGS(...) ((char *[]){__VA_ARGS__, NULL})
#define ROLE(name)                                                                     \
  static int name(int argc, char **argv);                                              \
  __attribute__((constructor)) static void add_##name(void) { add_role(#name, name); } \
  static int name(int argc, char **argv)
