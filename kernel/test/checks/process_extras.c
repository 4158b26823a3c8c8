// Personalities, waiting on several futexes, other processes' descriptors, and what monitors read in /proc.
#include "../harness/processes.h"
#include "../harness/sockets.h"
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

ROLE(stack_address) {
  put(atoi(argv[argc - 1]), text_of("%p", (void *)argv));
  return 0;
}

CHECK(a_personality_can_fix_the_layout) {
  Pipe pipe = new_pipe(0);
  char first[32] = "";
  for (int run = 0; run < 2; run++) {
    IN_CHILD(OK(personality(ADDR_NO_RANDOMIZE)); EQ(personality(0xffffffff), ADDR_NO_RANDOMIZE);
             execv(SELF, ARGS(SELF, "+stack_address", text_of("%d", pipe.out))));
    if (run == 0) strcpy(first, got(pipe.in));
  }
  SAME(got(pipe.in), first);
}

static uint32_t words[2];

static long wake_second(long unused) {
  while (syscall(SYS_futex, &words[1], 129, 1) == 0) sleep_ms(1);
  return unused;
}

CHECK(a_wait_on_several_futexes_names_the_woken_one) {
  enum { WAITV = 449, PRIVATE_U32 = 130 };
  uint64_t list[2][3] = {{0, (uintptr_t)&words[0], PRIVATE_U32}, {1, (uintptr_t)&words[1], PRIVATE_U32}};
  FAILS(syscall(WAITV, list, 2, 0, NULL, 0), EAGAIN);
  list[1][0] = 0;
  FAILS(syscall(WAITV, list, 0, 0, NULL, 0), EINVAL);
  struct timespec limit = timespec_of(now_ns(CLOCK_MONOTONIC) + 5 * MS);
  FAILS(syscall(WAITV, list, 2, 0, &limit, CLOCK_MONOTONIC), ETIMEDOUT);
  pthread_t waker = spawn(wake_second, 0);
  EQ(syscall(WAITV, list, 2, 0, NULL, 0), 1);
  join(waker);
  EQ(syscall(SYS_futex, &words[0], 129, 1), 0);
}

CHECK(a_pidfd_gives_a_descriptor_of_its_process) {
  int fd = new_file("file", ""), other = new_file("other", "");
  pid_t child = idle_child();
  int pidfd = OK(syscall(SYS_pidfd_open, child, O_NONBLOCK)), copy = OK(syscall(SYS_pidfd_getfd, pidfd, fd, 0));
  EQ(syscall(SYS_kcmp, getpid(), child, 0, copy, fd), 0);
  TRUE(syscall(SYS_kcmp, getpid(), child, 0, copy, other) > 0);
  IN_CHILD(become(1000); FAILS(syscall(SYS_pidfd_getfd, pidfd, fd, 0), EPERM));
  FAILS(waitid(P_PIDFD, pidfd, &(siginfo_t){0}, WEXITED), EAGAIN);
  TRUE(strstr(whole_file(text_of("/proc/self/fdinfo/%d", pidfd)), text_of("Pid:\t%d\n", child)));
  FAILS(syscall(SYS_rt_sigqueueinfo, child, SIGUSR1, &(siginfo_t){.si_code = SI_USER}), EPERM);
  OK(syscall(SYS_pidfd_send_signal, OK(open(text_of("/proc/%d", child), O_RDONLY)), SIGKILL, NULL, 0));
  DIES(child, SIGKILL);
}

CHECK(settings_in_proc_can_be_written) {
  IN_CHILD({
    struct utsname names;
    char name[16];
    put(OK(open("/proc/self/comm", O_WRONLY | O_TRUNC)), "renamed");
    OK(prctl(PR_GET_NAME, name));
    SAME(name, "renamed");
    put(OK(open("/proc/self/oom_score_adj", O_WRONLY)), "-7\n");
    IN_CHILD(SAME(contents_of("/proc/self/oom_score_adj"), "-7\n"));
    FAILS(write(OK(open("/proc/self/oom_score_adj", O_WRONLY)), "1001", 4), EINVAL);
    put(OK(open("/proc/sys/kernel/domainname", O_WRONLY)), "there\n");
    OK(uname(&names) | setdomainname("(none)", 6));
    SAME(names.domainname, "there");
    OK(prctl(PR_SET_TIMERSLACK, 70000));
    SAME(contents_of("/proc/self/timerslack_ns"), "70000\n");
    FAILS(open("/proc/sys/kernel/ostype", O_WRONLY), EACCES);
    become(1000);
    FAILS(open("/proc/sys/kernel/domainname", O_WRONLY), EACCES);
  });
}

CHECK(proc_lists_addresses_and_sockets) {
  TRUE(strstr(whole_file("/proc/net/if_inet6"), "00000000000000000000000000000001 01 80 10 80       lo\n"));
  int listener = new_listener(), port = ntohs(address_of(listener).sin_port);
  int client = connect_to(listener), server = OK(accept(listener, NULL, NULL));
  put(client, "abc");
  await(server, POLLIN);
  const char *table = whole_file("/proc/net/tcp");
  TRUE(strstr(table, text_of("0100007F:%04X 00000000:0000 0A", port)));
  TRUE(strstr(table, text_of(":%04X 0100007F:%04X 01 00000000:00000003", port, ntohs(address_of(client).sin_port))));
  TRUE(strstr(table, text_of(" %lu ", (unsigned long)stat_of(server).st_ino)));
  int datagrams = bound(SOCK_DGRAM);
  TRUE(strstr(whole_file("/proc/net/udp"), text_of(":%04X 00000000:0000 07", ntohs(address_of(datagrams).sin_port))));
}

CHECK(urgent_data_raises_its_signal) {
  Connection connection = new_connection();
  handle(SIGURG, count_signal, SA_RESTART);
  OK(fcntl(connection.server, F_SETOWN, getpid()));
  EQ(send(connection.client, "!", 1, MSG_OOB), 1);
  while (!caught[SIGURG]) sleep_ms(1);
}

CHECK(a_process_that_has_been_woken_no_longer_shows_as_sleeping) {
  volatile int *has_run = shared_pages(1);
  handle(SIGUSR1, count_signal, 0);
  pid_t child = CHILD(for (;;) pause(), *has_run = 1);
  char *stat = strdup(text_of("/proc/%d/stat", child));
  for (int round = 0; round < 2; round++) {
    while (!strstr(whole_file(stat), ") S ")) sleep_ms(1);
    if (round == 0) OK(kill(child, SIGUSR1));
  }
  EQ(*has_run, 1);
  end_child(child);
}

CHECK(a_private_barrier_must_be_registered_for) {
  enum { PRIVATE = 32, REGISTER = 64 };
  IN_CHILD(FAILS(syscall(SYS_membarrier, PRIVATE, 0), EPERM); OK(syscall(SYS_membarrier, REGISTER, 0));
           OK(syscall(SYS_membarrier, PRIVATE, 0)));
}

CHECK(errors_of_timers_clones_and_other_processes) {
  int timer, fd = OK(syscall(SYS_timerfd_create, CLOCK_MONOTONIC, 0));
  OK(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, &timer));
  FAILS(syscall(SYS_timer_settime, timer, 0, NULL, NULL), EINVAL);
  OK(syscall(SYS_timer_delete, timer));
  FAILS(syscall(SYS_timerfd_settime, fd, -1, &(struct itimerspec){0}, NULL), EINVAL);
  FAILS(syscall(SYS_clone3, (uint64_t[32]){[31] = 1}, 32 * 8), E2BIG);
  OK(syscall(SYS_capget, (int[]){0x20080522, 1}, (int[6]){0}));
  FAILS(syscall(SYS_capget, (int[]){0x20080522, -1}, (int[6]){0}), EINVAL);
  FAILS(syscall(SYS_capget, (int[]){0x20080522, 4000000}, (int[6]){0}), ESRCH);
  FAILS(syscall(SYS_sched_getparam, -1, &(int){0}), EINVAL);
  FAILS(syscall(SYS_sched_getparam, 4000000, &(int){0}), ESRCH);
}
