// How kernel work scales over CPUs: the operations a second of one worker process, and of two at once.
//
//     scaling [WORKLOAD...]    fork, tcp, files, pages, exec or pipe; by default, all
//
// Nothing is pinned, so the kernel's scheduler is measured too. Every timed operation has all of its window's workers
// running beside it, from start to end.

#define _GNU_SOURCE
#include "scaling.h"
#include <err.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_WORKERS = 2 };
static const double WARM_UP_SECONDS = 0.1, WINDOW_SECONDS = 0.4;

// Shared with the workers, who touch it only before and after their timed operations.
static struct window {
  atomic_int warm, done;
  double rates[MOST_WORKERS];
} *window;

const char *program_path;

long must(long result, const char *call) {
  if (result < 0) err(1, "%s", call);
  return result;
}

void reap(int child) {
  int status;
  MUST(waitpid(child, &status, 0));
  if (status != 0) errx(1, "a child ended with wait status %d", status);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

// Does whole operations for at least that long, and gives their units of work a second.
static double repeat(const struct workload *workload, double duration) {
  const double start = seconds();
  double units = 0, elapsed;
  do units += workload->operate();
  while ((elapsed = seconds() - start) < duration);
  return units / elapsed;
}

// A barrier at which a worker keeps working, so that the others never have the machine to themselves.
static void work_until_all_reach(atomic_int *arrivals, int workers, const struct workload *workload) {
  ++*arrivals;
  while (*arrivals < workers) workload->operate();
}

static void work(const struct workload *workload, int index, int workers) {
  if (workload->prepare) workload->prepare();
  repeat(workload, WARM_UP_SECONDS);
  work_until_all_reach(&window->warm, workers, workload);
  window->rates[index] = repeat(workload, WINDOW_SECONDS);
  work_until_all_reach(&window->done, workers, workload);
  if (workload->finish) workload->finish();
  _exit(0);
}

// The sum of the rates of that many fresh workers.
static double measure(const struct workload *workload, int workers) {
  int children[MOST_WORKERS];
  *window = (struct window){0};
  for (int i = 0; i < workers; i++)
    if ((children[i] = MUST(fork())) == 0) work(workload, i, workers);
  for (int left = workers; left > 0; left--) {
    int status;
    const int ended = MUST(wait(&status));
    if (status == 0) continue;
    // Any other worker would wait for this one for ever.
    for (int i = 0; i < workers && left > 1; i++)
      if (children[i] != ended) kill(children[i], SIGKILL);
    errx(1, "a worker of %s ended with wait status %d", workload->name, status);
  }
  return window->rates[0] + window->rates[1];
}

static void report(const struct workload *workload) {
  const char *name = workload->name;
  // This window is not counted. In it the host backs the guest's memory, and an emulator translates the code.
  measure(workload, workload->scales ? 2 : 1);
  // The order is one, two, two, one, so that a steady drift in the machine's speed cancels.
  double one = measure(workload, 1) / 2, two = 0;
  for (int i = 0; i < 2 && workload->scales; i++) two += measure(workload, 2) / 2;
  one += measure(workload, 1) / 2;
  printf("metric %s_one %.1f\n", name, one);
  if (workload->scales) printf("metric %s_two %.1f\nmetric %s_ratio %.3f\n", name, two, name, two / one);
  fflush(stdout);
}

static const struct workload *find(const char *name) {
  for (const struct workload *it = WORKLOADS; it->name; it++)
    if (strcmp(it->name, name) == 0) return it;
  errx(2, "There is no workload \"%s\". Choose from fork, tcp, files, pages, exec and pipe.", name);
}

int main(int count, char **args) {
  if (count == 2 && strcmp(args[1], EXIT_AT_ONCE) == 0) return 0;
  program_path = args[0];
  window = mmap(NULL, sizeof *window, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (window == MAP_FAILED) err(1, "mmap");
  // A mistyped name is refused before anything is measured.
  for (int i = 1; i < count; i++) find(args[i]);
  for (int i = 1; i < count; i++) report(find(args[i]));
  for (const struct workload *it = WORKLOADS; count == 1 && it->name; it++) report(it);
}
