// A workload is an operation that a worker process repeats. Workers share only what its comment names.

#include <stdbool.h>

struct workload {
  const char *name;
  // Whether it is also measured with two workers. Otherwise it shows only what one operation costs.
  bool scales;
  // Each runs in the worker. `operate` gives the number of units of work that it did. The others may be null.
  void (*prepare)(void);
  int (*operate)(void);
  void (*finish)(void);
};

// Ends with an entry that has no name.
extern const struct workload WORKLOADS[];

// The argument with which this program exits at once, for the `exec` workload.
#define EXIT_AT_ONCE "--exit"
extern const char *program_path;

// Ends the process, with the call's text and errno, if the call gives a negative number.
#define MUST(call) must(call, #call)
long must(long result, const char *call);
// Ends the process unless the child exits with status 0.
void reap(int child);
