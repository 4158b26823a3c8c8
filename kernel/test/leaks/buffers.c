// Memory that a process held in the kernel's buffers is free again once the process has ended.
#include "../harness/leaks.h"
#include <sys/socket.h>

static bool full_pair(int type) {
  int ends[2];
  return socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends) == 0 && stuff(ends[0]);
}

static bool full_stream(long count) { return full_pair(SOCK_STREAM); }
static bool full_datagram(long count) { return full_pair(SOCK_DGRAM); }

static bool full_deleted_file(long count) {
  int fd = open("file", O_WRONLY | O_CREAT, 0600);
  return fd >= 0 && unlink("file") == 0 && stuff(fd);
}

static bool idle_thread(long count) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 16 * PAGE);
  return pthread_create(&(pthread_t){0}, &attributes, (void *)pause, NULL) == 0;
}

CHECK(unix_streams_give_memory_back) { fill_memory(full_stream); }
CHECK(unix_datagrams_give_memory_back) { fill_memory(full_datagram); }
CHECK(deleted_files_give_memory_back) { fill_memory(full_deleted_file); }
CHECK(threads_give_memory_back) { fill_memory(idle_thread); }

CHECK(pipes_run_out) { leak(full_pipe); }
CHECK(unix_streams_run_out) { leak(full_stream); }
CHECK(threads_run_out) { leak(idle_thread); }
