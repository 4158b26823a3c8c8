// A process that makes kernel objects without end is refused or killed. The guest lives, and its memory comes back.
#include "../harness/leaks.h"
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

static bool open_file(long count) { return open("/dev/null", O_RDONLY) >= 0; }
static bool duplicate(long count) { return dup(1) >= 0; }
static bool event_counter(long count) { return eventfd(0, 0) >= 0; }
static bool tcp_socket(long count) { return socket(AF_INET, SOCK_STREAM, 0) >= 0; }
static bool unix_socket(long count) { return socket(AF_UNIX, SOCK_STREAM, 0) >= 0; }
static bool epoll_instance(long count) { return epoll_create1(0) >= 0; }

CHECK(open_files) { leak(open_file); }
CHECK(duplicated_descriptors) { leak(duplicate); }
CHECK(event_counters) { leak(event_counter); }
CHECK(tcp_sockets) { leak(tcp_socket); }
CHECK(unix_sockets) { leak(unix_socket); }
CHECK(epoll_instances) { leak(epoll_instance); }

// Neighbours differ in their protection, so that they cannot merge.
static bool mapping(long count) {
  return mmap(NULL, PAGE, count % 2 ? PROT_READ : PROT_NONE, ANONYMOUS, -1, 0) != MAP_FAILED;
}

// Each page is a GiB from the last, and so needs two tables of its own.
static bool sparse_page(long count) {
  volatile char *page = mmap((void *)((count + 64) << 30), PAGE, READ_WRITE, ANONYMOUS, -1, 0);
  return page != MAP_FAILED && (*page = 1);
}

CHECK(mappings) { leak(mapping); }
CHECK(page_tables) { leak(sparse_page); }

static const struct itimerspec IN_AN_HOUR = {.it_value = {3600}};

static bool posix_timer(long count) {
  timer_t timer;
  return timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0 && timer_settime(timer, 0, &IN_AN_HOUR, NULL) == 0;
}

static bool timer_descriptor(long count) {
  int fd = timerfd_create(CLOCK_MONOTONIC, 0);
  return fd >= 0 && timerfd_settime(fd, 0, &IN_AN_HOUR, NULL) == 0;
}

static bool queued_signal(long count) {
  if (count == 0) block(SIGRTMIN);
  return sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0;
}

CHECK(posix_timers) { leak(posix_timer); }
CHECK(timer_descriptors) { leak(timer_descriptor); }
CHECK(queued_signals) { leak(queued_signal); }

// Each instance watches the same few hundred things, so that descriptors are not what runs out.
enum { WATCHED = 256 };

static bool epoll_interest(long count) {
  static int epoll, watched[WATCHED];
  if (count < WATCHED) watched[count] = OK(eventfd(0, 0));
  if (count % WATCHED == 0) epoll = epoll_create1(0);
  return epoll_ctl(epoll, EPOLL_CTL_ADD, watched[count % WATCHED], &(struct epoll_event){EPOLLIN}) == 0;
}

static bool inotify_watch(long count) {
  static int inotify;
  const char *name = text_of("%ld", count % WATCHED);
  if (count < WATCHED) OK(mkdir(name, 0700));
  if (count % WATCHED == 0) inotify = inotify_init();
  return inotify_add_watch(inotify, name, IN_ALL_EVENTS) >= 0;
}

CHECK(epoll_interests) { leak(epoll_interest); }
CHECK(inotify_watches) { leak(inotify_watch); }

// A descriptor that is sent and never received is held by the socket alone.
static bool descriptor_in_flight(long count) {
  static int ends[2];
  if (count % 64 == 0 && socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) < 0) return false;
  struct {
    struct cmsghdr header;
    int fd;
  } rights = {{.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}, eventfd(0, 0)};
  struct msghdr message = {.msg_iov = &(struct iovec){"x", 1}, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
  return (sendmsg(ends[0], &message, 0) == 1 || errno == EAGAIN) && close(rights.fd) == 0;
}

CHECK(descriptors_in_flight) { leak(descriptor_in_flight); }

// It stops once a child has been killed, since that would make room for the next for ever.
static bool idle_process(long count) {
  pid_t child = fork();
  while (child == 0) pause();
  return child > 0 && waitpid(-1, NULL, WNOHANG) == 0;
}

static bool zombie(long count) {
  pid_t child = fork();
  if (child == 0) _exit(0);
  return child > 0 && waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0;
}

CHECK(processes) { leak(idle_process); }
CHECK(zombies) { leak(zombie); }
