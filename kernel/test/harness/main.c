// Runs the checks, printing "AREA NAME: ok" for each. Arguments choose areas.
// With RESUME_AFTER="AREA NAME" it starts after that check, so that one failure hides no other.
#include "check.h"
#include <sys/time.h>

static struct {
  char area[32];
  const char *name;
  void (*run)(void);
} checks[1024];
static int check_count;

void add_check(const char *file, const char *name, void (*run)(void)) {
  if (check_count == COUNT(checks)) abort();
  sscanf(strrchr(file, '/') + 1, "%31[^.]", checks[check_count].area);
  checks[check_count].name = name;
  checks[check_count++].run = run;
}

static struct {
  const char *name;
  int (*play)(int argc, char **argv);
} roles[32];
static int role_count;

void add_role(const char *name, int (*play)(int argc, char **argv)) {
  if (role_count == COUNT(roles)) abort();
  roles[role_count].name = name;
  roles[role_count++].play = play;
}

#define FAIL(format, ...)                                                                  \
  do {                                                                                     \
    dprintf(1, "%s:%d: %s " format "\n", strrchr(file, '/') + 1, line, text, __VA_ARGS__); \
    _exit(1);                                                                              \
  } while (0)

long assert_ok(const char *file, int line, const char *text, long result) {
  if (result == -1) FAIL("failed: %s", strerror(errno));
  return result;
}

void assert_fails(const char *file, int line, const char *text, long result, int error) {
  if (result != -1) FAIL("gave %ld, not \"%s\"", result, strerror(error));
  if (errno != error) FAIL("gave \"%s\", not \"%s\"", strerror(errno), strerror(error));
}

void assert_equal(const char *file, int line, const char *text, long actual, long expected) {
  if (actual == expected) return;
  if (actual == -1) FAIL("is -1 (%s), not %ld", strerror(errno), expected);
  FAIL("is %ld (%#lx), not %ld (%#lx)", actual, actual, expected, expected);
}

void assert_same(const char *file, int line, const char *text, const char *actual, const char *expected) {
  if (!actual || strcmp(actual, expected)) FAIL("is \"%s\", not \"%s\"", actual ?: "(null)", expected);
}

static void reset(int index) {
  OK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
  for (int number = 1; number < NSIG; number++) {
    // Ignoring a signal discards it if it is pending. The C library refuses those that it keeps for itself.
    signal(number, SIG_IGN);
    signal(number, SIG_DFL);
    caught[number] = 0;
  }
  OK(sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL));
  for (int fd = 3; fd < 128; fd++) close(fd);
  umask(022);
  char folder[32];
  sprintf(folder, "/tmp/%d", index);
  OK(mkdir(folder, 0777));
  OK(chdir(folder));
}

int main(int argc, char **argv) {
  if (argc > 1 && argv[1][0] == '+') {
    for (int at = 0; at < role_count; at++) {
      if (!strcmp(argv[1] + 1, roles[at].name)) return roles[at].play(argc, argv);
    }
    return 126;
  }
  const char *resume_after = getenv("RESUME_AFTER");
  for (int index = 0; index < check_count; index++) {
    char title[200];
    sprintf(title, "%.31s %s", checks[index].area, checks[index].name);
    bool chosen = argc == 1;
    for (int at = 1; at < argc; at++) chosen |= !strcmp(argv[at], checks[index].area);
    if (resume_after) {
      if (!strcmp(title, resume_after)) resume_after = NULL;
    } else if (chosen) {
      dprintf(1, "%s: ", title);
      reset(index);
      checks[index].run();
      dprintf(1, "ok\n");
    }
  }
  return 0;
}
