// What a check is written with. Each starts in an empty folder, with only descriptors 0 to 2 open and
// every signal at its default. The first failed assertion, in any thread, ends the program.
// A check may assert that something took at least so long, never at most.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MIB (1L << 20)
#define MS 1000000L
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define CHECK(name)                                                                               \
  static void name(void);                                                                         \
  __attribute__((constructor)) static void add_##name(void) { add_check(__FILE__, #name, name); } \
  static void name(void)

#define HERE(text) __FILE__, __LINE__, text
// Gives the call's result, which must not be -1.
#define OK(call) assert_ok(HERE(#call), (long)(call))
#define FAILS(call, error) assert_fails(HERE(#call), (long)(call), error)
#define EQ(actual, expected) assert_equal(HERE(#actual), (long)(actual), (long)(expected))
#define TRUE(condition) EQ(!!(condition), 1)
#define SAME(actual, expected) assert_same(HERE(#actual), actual, expected)

void add_check(const char *file, const char *name, void (*run)(void));
void add_role(const char *name, int (*play)(int argc, char **argv));
long assert_ok(const char *file, int line, const char *text, long result);
void assert_fails(const char *file, int line, const char *text, long result, int error);
void assert_equal(const char *file, int line, const char *text, long actual, long expected);
void assert_same(const char *file, int line, const char *text, const char *actual, const char *expected);

// An address that is never mapped. Volatile, so that the compiler has nothing to say about it.
extern void *volatile BAD;

long now_ns(clockid_t clock);
struct timespec timespec_of(long ns);
#define AFTER_MS(ms) (&(struct timespec){(ms) / 1000, (ms) % 1000 * MS})
void sleep_ms(long ms);
// Asserts that a statement takes at least so long.
#define TAKES_MS(ms, statement)                         \
  do {                                                  \
    long start = now_ns(CLOCK_MONOTONIC);               \
    statement;                                          \
    TRUE(now_ns(CLOCK_MONOTONIC) - start >= (ms) * MS); \
  } while (0)

typedef long (*Task)(long);
pthread_t spawn(Task task, long argument);
// Starts the task after a pause, by when the caller has most likely blocked.
pthread_t soon(Task task, long argument);
long join(pthread_t thread);
// Tasks. The first writes "x".
long put_x(long fd);
long close_it(long fd);

// How often `count_signal` has run for each signal, and what it saw last.
extern volatile sig_atomic_t caught[65];
extern siginfo_t last_signal;
void count_signal(int signal, siginfo_t *info, void *context);
void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags);
sigset_t set_of(int signal);
void block(int signal);
void unblock(int signal);
bool is_pending(int signal);
// Delivers SIGALRM every few milliseconds from now on, so that whatever blocks is interrupted.
void keep_interrupting(int flags);

// Each gives the signal that the access raised. Its `si_signo` is 0 if there was none.
siginfo_t try_read(const void *address);
siginfo_t try_write(void *address);
siginfo_t try_call(void *address);

char *map_pages(long count, int protection);
// Lower-case letters that do not repeat from page to page.
char letter_at(long offset);

typedef struct {
  int in, out;
} Pipe;
Pipe new_pipe(int flags);
// Makes a file that holds the text, and opens it for reading and writing at its start.
int new_file(const char *path, const char *text);
void put(int fd, const char *text);
// The result of one read, valid until the thread's next.
const char *got(int fd);
const char *contents_of(const char *path);
// All of a file, valid until the next call.
char *whole_file(const char *path);
// Like `sprintf`, into one of a few buffers that are used in turn.
char *text_of(const char *format, ...);
struct stat stat_of(int fd);
// Writes to a non-blocking descriptor until it is full, and gives the count.
long fill(int fd);
// Tasks: one writes STREAM_BYTES of `letter_at` and closes; the other checks them up to the end, and counts.
#define STREAM_BYTES (3 * MIB + 17)
long write_stream(long fd);
long read_stream(long fd);
// What `poll` says now about input, output and hang-ups.
int ready(int fd);
void await(int fd, int events);
