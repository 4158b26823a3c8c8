// The operations that are measured. Each checks its result, so a kernel cannot gain by skipping the work.

#define _GNU_SOURCE
#include "scaling.h"
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, PAGES = (64 << 20) / PAGE_BYTES };

// Workers share the program's file, and the pages that they inherited from their parent.
static int fork_and_wait(void) {
  const int child = MUST(fork());
  if (child == 0) _exit(0);
  reap(child);
  return 1;
}

static int fork_exec_and_wait(void) {
  const int child = MUST(fork());
  if (child == 0) MUST(execl(program_path, program_path, EXIT_AT_ONCE, NULL));
  reap(child);
  return 1;
}

static void pass_byte(int into, int out_of) {
  static char sent;
  char received;
  sent++;
  if (MUST(write(into, &sent, 1)) != 1 || MUST(read(out_of, &received, 1)) != 1 || received != sent)
    errx(1, "a byte was lost or changed");
}

static int client, server;

// A worker holds both ends of its own connection, so it needs one CPU. Workers share the loopback interface.
static void connect_to_self(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t bytes = sizeof address;
  const int listener = MUST(socket(AF_INET, SOCK_STREAM, 0)), on = 1;
  MUST(bind(listener, &address, bytes));
  MUST(listen(listener, 1));
  MUST(getsockname(listener, &address, &bytes));
  client = MUST(socket(AF_INET, SOCK_STREAM, 0));
  MUST(connect(client, &address, bytes));
  server = MUST(accept(listener, NULL, NULL));
  MUST(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
  MUST(setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
}

static int tcp_round_trip(void) {
  pass_byte(client, server);
  pass_byte(server, client);
  return 1;
}

static int requests[2], replies[2], echoer;

// A child sends each byte back, so a round trip has two context switches.
static void start_echoer(void) {
  MUST(pipe(requests));
  MUST(pipe(replies));
  echoer = MUST(fork());
  if (echoer != 0) return;
  close(requests[1]);
  for (char byte; MUST(read(requests[0], &byte, 1)) == 1;) MUST(write(replies[1], &byte, 1));
  _exit(0);
}

static int pipe_round_trip(void) {
  pass_byte(requests[1], replies[0]);
  return 1;
}

static void stop_echoer(void) {
  close(requests[1]);
  reap(echoer);
}

static char folder[] = "/tmp/scaling-XXXXXX";

// Each worker has a folder of its own. Workers share the filesystem.
static void enter_folder(void) {
  if (!mkdtemp(folder)) err(1, "%s", folder);
  MUST(chdir(folder));
}

static int small_file(void) {
  static const char contents[PAGE_BYTES] = "contents";
  struct stat status;
  const int file = MUST(open("file", O_WRONLY | O_CREAT | O_EXCL, 0600));
  MUST(write(file, contents, sizeof contents));
  MUST(close(file));
  MUST(stat("file", &status));
  if (status.st_size != sizeof contents) errx(1, "a file has the wrong size");
  MUST(unlink("file"));
  return 1;
}

static void remove_folder(void) { MUST(rmdir(folder)); }

// Maps 64 MiB, writes once to each page, and unmaps it. Workers share only the machine's free memory.
static int scattered_first_writes(void) {
  // The stride is odd, so it visits every page. It is 0.618 of the whole, so that successive visits lie far apart.
  enum { STRIDE = 10125 };
  const size_t bytes = (size_t)PAGES * PAGE_BYTES;
  volatile char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) err(1, "mmap");
  for (size_t i = 0; i < PAGES; i++) {
    volatile char *page = memory + i * STRIDE % PAGES * PAGE_BYTES;
    page[0] = 1;
    if (page[1] != 0) errx(1, "fresh memory is not zero");
  }
  MUST(munmap((void *)memory, bytes));
  return PAGES;
}

const struct workload WORKLOADS[] = {
    {"fork", true, NULL, fork_and_wait, NULL},
    {"tcp", true, connect_to_self, tcp_round_trip, NULL},
    {"files", true, enter_folder, small_file, remove_folder},
    {"pages", true, NULL, scattered_first_writes, NULL},
    {"exec", false, NULL, fork_exec_and_wait, NULL},
    {"pipe", false, start_echoer, pipe_round_trip, stop_echoer},
    {0},
};
