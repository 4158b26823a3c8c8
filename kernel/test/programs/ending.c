// Ends in the way that its argument names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *exit_soon(void *unused) {
  usleep(20000);
  exit(7);
}

static void ignore(int signal) {}

static void *wait_for_ever(void *unused) {
  while (pause()) {}
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
#define WAY(name) if (!strcmp(argv[1], name))
  WAY("outlived-main-thread") {
    pthread_create(&thread, NULL, exit_soon, NULL);
    pthread_exit(NULL);
  }
  WAY("exit-beside-busy-thread") {
    pthread_create(&thread, NULL, exit_soon, NULL);
    for (;;) {}
  }
  WAY("last-thread-exits") syscall(SYS_exit, 256 + 200);
  WAY("unhandled-signal") {
    ualarm(10000, 0);
    for (;;) {}
  }
  WAY("broken-pipe") {
    int ends[2];
    return pipe(ends) || close(ends[0]) || write(ends[1], "x", 1);
  }
  WAY("blocked-fault") {
    signal(SIGSEGV, ignore);
    sigprocmask(SIG_BLOCK, &(sigset_t){{1 << (SIGSEGV - 1)}}, NULL);
    *(volatile int *)0x1234 = 0;
  }
  WAY("no-stack-for-handler") {
    signal(SIGSEGV, ignore);
    __asm__ volatile("xor %esp, %esp; push %rax");
  }
  WAY("fault") {
    dprintf(1, "%p", &&faulting);
  faulting:
    __asm__ volatile("movl $0, 0x1234");
  }
  WAY("unimplemented")
          return syscall(SYS_kexec_load, 0, 0, 0, -1) != -1 ||
      syscall(SYS_kexec_load, 0, 0, 0, -1) != -1;
  WAY("out-of-memory") {
    for (;;) memset(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 20);
  }
  WAY("full-disk") {
    static char block[1 << 16];
    for (int fd = creat("/tmp/file", 0600); write(fd, block, sizeof block) > 0;) {}
    return dprintf(1, "%m") < 0;
  }
  WAY("endless-threads") {
    while (!pthread_create(&thread, NULL, wait_for_ever, NULL)) {}
    return 0;
  }
  WAY("endless-pipes") {
    static char block[1 << 16];
    for (int ends[2]; !pipe2(ends, O_NONBLOCK) && fcntl(ends[1], F_SETPIPE_SZ, 1 << 20) > 0;) {
      while (write(ends[1], block, sizeof block) > 0) {}
    }
    return 0;
  }
  WAY("endless-names") {
    char name[256];
    for (long number = 0; sprintf(name, "/tmp/%0200ld", number), !symlink(name, name); number++) {}
    return 0;
  }
  WAY("addresses") {
    void *mapping = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%p %p %p %p %lx", main, &thread, sbrk(0), mapping, *(long *)getauxval(AT_RANDOM));
    return 0;
  }
  return 1;
}
