// How a parent learns of its children.
#include "../harness/processes.h"
#include <sys/prctl.h>
#include <sys/times.h>

CHECK(a_status_gives_the_code_or_the_signal) {
  EXITS(CHILD(_exit(256 + 7)), 7);
  DIES(CHILD(raise(SIGTERM)), SIGTERM);
  DIES(CHILD(*(volatile int *)BAD = 0), SIGSEGV);
}

CHECK(only_a_child_can_be_waited_for_and_only_once) {
  pid_t child = idle_child();
  EQ(waitpid(child, NULL, WNOHANG), 0);
  FAILS(waitpid(getpid(), NULL, 0), ECHILD);
  FAILS(waitpid(child, NULL, 0x1000), EINVAL);
  IN_CHILD(FAILS(waitpid(child, NULL, 0), ECHILD));
  end_child(child);
  FAILS(waitpid(child, NULL, 0), ECHILD);
  FAILS(kill(child, 0), ESRCH);
}

CHECK(waitid_can_leave_a_zombie_which_has_closed_its_files) {
  Pipe pipe = new_pipe(0);
  pid_t child = CHILD(become(1000); _exit(9));
  close(pipe.out);
  siginfo_t info;
  OK(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
  TRUE(info.si_signo == SIGCHLD && info.si_code == CLD_EXITED);
  TRUE(info.si_pid == child && info.si_uid == 1000 && info.si_status == 9);
  EQ(ready(pipe.in), POLLHUP);
  OK(kill(child, 0));
  FAILS(waitid(P_ALL, 0, &info, 0), EINVAL);
  EXITS(child, 9);
}

CHECK(waitid_without_waiting_gives_no_pid) {
  pid_t child = idle_child();
  siginfo_t info = {.si_pid = 1};
  OK(waitid(P_ALL, 0, &info, WEXITED | WNOHANG));
  EQ(info.si_pid, 0);
  end_child(child);
}

CHECK(sigchld_describes_the_ending) {
  block(SIGCHLD);
  pid_t child = CHILD(raise(SIGKILL));
  siginfo_t info;
  EQ(sigwaitinfo((sigset_t[]){set_of(SIGCHLD)}, &info), SIGCHLD);
  TRUE(info.si_pid == child && info.si_code == CLD_KILLED && info.si_status == SIGKILL);
  DIES(child, SIGKILL);
}

CHECK(ignoring_sigchld_leaves_no_zombies) {
  signal(SIGCHLD, SIG_IGN);
  CHILD(sleep_ms(10));
  FAILS(wait(NULL), ECHILD);
  handle(SIGCHLD, count_signal, SA_NOCLDWAIT | SA_RESTART);
  CHILD(sleep_ms(10));
  FAILS(wait(NULL), ECHILD);
  EQ(caught[SIGCHLD], 1);
}

CHECK(a_signal_interrupts_a_wait) {
  pid_t child = idle_child();
  keep_interrupting(0);
  FAILS(wait(NULL), EINTR);
  end_child(child);
}

static long wait_for(long pid) { return status_of(pid, 0); }

CHECK(any_thread_may_wait) { EQ(join(spawn(wait_for, CHILD(sleep_ms(20); _exit(2)))), 2 << 8); }

CHECK(an_orphan_goes_to_init_or_to_a_subreaper) {
  Pipe pipe = new_pipe(0);
  IN_CHILD(pid_t parent = getpid();
           CHILD(while (getppid() == parent) sleep_ms(2); EQ(getppid(), 1); put_x(pipe.out)));
  SAME(got(pipe.in), "x");
  IN_CHILD({
    OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
    IN_CHILD(CHILD(sleep_ms(10); _exit(6)));
    EXITS(-1, 6);
  });
}

CHECK(a_child_can_ask_to_die_with_its_parent) {
  Pipe alive = new_pipe(0), armed = new_pipe(0);
  IN_CHILD(CHILD(OK(prctl(PR_SET_PDEATHSIG, SIGKILL)); put_x(armed.out); pause()); got(armed.in));
  close(alive.out);
  SAME(got(alive.in), "");
}

static long microseconds(struct rusage usage) {
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
         usage.ru_stime.tv_usec;
}

CHECK(a_childs_processor_time_goes_to_its_parent) {
  IN_CHILD({
    pid_t child = CHILD(while (now_ns(CLOCK_PROCESS_CPUTIME_ID) < 40 * MS){});
    struct rusage usage;
    struct tms ticks;
    EQ(wait4(child, NULL, 0, &usage), child);
    TRUE(microseconds(usage) >= 35000 && usage.ru_maxrss > 0);
    OK(getrusage(RUSAGE_CHILDREN, &usage));
    TRUE(microseconds(usage) >= 35000);
    OK(times(&ticks));
    TRUE(ticks.tms_cutime + ticks.tms_cstime >= 2);
  });
}

CHECK(a_pidfd_signals_polls_and_waits) {
  pid_t child = idle_child();
  int fd = OK(syscall(SYS_pidfd_open, child, 0));
  EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  EQ(ready(fd), 0);
  OK(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0));
  await(fd, POLLIN);
  siginfo_t info;
  OK(waitid(P_PIDFD, fd, &info, WEXITED));
  TRUE(info.si_pid == child && info.si_status == SIGTERM);
  FAILS(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0), ESRCH);
  FAILS(syscall(SYS_pidfd_open, child, 0), ESRCH);
}
