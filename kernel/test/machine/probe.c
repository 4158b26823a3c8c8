// Prints what the tests of the machine look at. Its argument says what:
// time: the wall clock in milliseconds, by the vDSO and by the system call, again and again.
// busy-time: the same, from a program that never sleeps.
// random: a count and 16 random bytes, again and again.
// mtu: the network device's MTU. It then echoes datagrams on port 7.
// vectors: XCR0, and how often a thread's SSE register changed while other threads ran.
#define _GNU_SOURCE
#include <cpuid.h>
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long milliseconds(struct timespec time) { return time.tv_sec * 1000 + time.tv_nsec / 1000000; }

static int spin(unsigned microseconds) {
  struct timespec start, now;
  clock_gettime(CLOCK_MONOTONIC, &start);
  do clock_gettime(CLOCK_MONOTONIC, &now);
  while (milliseconds(now) - milliseconds(start) < microseconds / 1000);
  return 0;
}

static int print_time(int (*pass_time)(unsigned microseconds)) {
  for (struct timespec fast, slow;; pass_time(150000)) {
    if (clock_gettime(CLOCK_REALTIME, &fast) || syscall(SYS_clock_gettime, CLOCK_REALTIME, &slow)) return 1;
    dprintf(1, "time %ld %ld\n", milliseconds(fast), milliseconds(slow));
  }
}

static int print_random(void) {
  for (uint64_t count = 0, words[2];; usleep(100000)) {
    if (getrandom(words, sizeof words, 0) != sizeof words) return 1;
    dprintf(1, "random %lu %016lx%016lx\n", count++, words[0], words[1]);
  }
}

static int print_mtu(void) {
  struct ifreq request = {.ifr_name = "eth0"};
  struct sockaddr_in address = {AF_INET, htons(7)};
  socklen_t length = sizeof address;
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  if (ioctl(fd, SIOCGIFMTU, &request) || bind(fd, (void *)&address, length)) return 1;
  dprintf(1, "mtu %d\n", request.ifr_mtu);
  for (char datagram[1 << 14];;) {
    const ssize_t bytes = recvfrom(fd, datagram, sizeof datagram, 0, (void *)&address, &length);
    if (bytes < 0 || sendto(fd, datagram, bytes, 0, (void *)&address, length) < 0) return 1;
  }
}

static void *count_changes(void *own) {
  uintptr_t changes = 0;
  for (int round = 0; round < 200; round++) {
    void *kept;
    long call = SYS_sched_yield;
    __asm__ volatile("movq %2, %%xmm7; syscall; movq %%xmm7, %0"
                     : "=r"(kept), "+a"(call)
                     : "r"(own)
                     : "rcx", "r11", "xmm7");
    changes += kept != own;
  }
  return (void *)changes;
}

static int print_vectors(void) {
  enum { THREADS = 4 };
  pthread_t threads[THREADS];
  uintptr_t changes = 0;
  for (int at = 0; at < THREADS; at++)
    if (pthread_create(&threads[at], NULL, count_changes, &threads[at])) return 1;
  for (int at = 0; at < THREADS; at++) {
    void *counted;
    if (pthread_join(threads[at], &counted)) return 1;
    changes += (uintptr_t)counted;
  }
  unsigned eax, ebx, ecx, edx, xcr0 = 0;
  __cpuid(1, eax, ebx, ecx, edx);
  if (ecx & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(xcr0) : "c"(0) : "edx");
  dprintf(1, "xcr0 %#x, changes %lu\n", xcr0, changes);
  return 0;
}

int main(int count, char **args) {
  const char *what = count > 1 ? args[1] : "";
  if (!strcmp(what, "time")) return print_time(usleep);
  if (!strcmp(what, "busy-time")) return print_time(spin);
  if (!strcmp(what, "random")) return print_random();
  if (!strcmp(what, "mtu")) return print_mtu();
  if (!strcmp(what, "vectors")) return print_vectors();
  return 2;
}
