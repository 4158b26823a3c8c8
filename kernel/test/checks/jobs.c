// Process groups, sessions, stopping and continuing.
#include "../harness/processes.h"

CHECK(a_group_is_signalled_and_waited_for_as_one) {
  pid_t leader = idle_child(), member = idle_child(), outsider = idle_child();
  EQ(getpgid(leader), getpgrp());
  OK(setpgid(leader, 0));
  OK(setpgid(member, leader));
  OK(kill(-leader, SIGTERM));
  DIES(-leader, SIGTERM);
  DIES(-leader, SIGTERM);
  FAILS(waitpid(-leader, NULL, 0), ECHILD);
  FAILS(kill(-leader, 0), ESRCH);
  FAILS(setpgid(outsider, leader), EPERM);
  end_child(outsider);
}

CHECK(zero_names_the_callers_group) {
  IN_CHILD({
    OK(setpgid(0, 0));
    pid_t member = idle_child();
    handle(SIGUSR1, count_signal, 0);
    OK(kill(0, SIGUSR1));
    EQ(caught[SIGUSR1], 1);
    DIES(member, SIGUSR1);
  });
}

CHECK(minus_one_names_all_that_the_caller_may_signal_but_itself) {
  Pipe pipe = new_pipe(0);
  pid_t victim = CHILD(become(1000); put_x(pipe.out); pause());
  got(pipe.in);
  IN_CHILD(become(1000); OK(kill(-1, SIGTERM)));
  DIES(victim, SIGTERM);
}

CHECK(a_new_session_has_a_new_group_and_is_sealed) {
  pid_t group = getpgrp(), parent = getpid();
  IN_CHILD({
    FAILS(setpgid(parent, 0), ESRCH);
    FAILS(setpgid(0, -1), EINVAL);
    EQ(setsid(), getpid());
    TRUE(getsid(0) == getpid() && getpgrp() == getpid());
    FAILS(setsid(), EPERM);
    FAILS(setpgid(0, 0), EPERM);
    IN_CHILD(EQ(getsid(0), getppid()); FAILS(setpgid(0, group), EPERM));
  });
  IN_CHILD(OK(setpgid(0, 0)); FAILS(setsid(), EPERM));
}

ROLE(tell_and_idle) { return put_x(atoi(argv[2])), pause(); }

CHECK(a_childs_group_is_fixed_once_it_has_called_exec) {
  Pipe pipe = new_pipe(0);
  pid_t child = CHILD(OK(execv(SELF, ARGS("x", "+tell_and_idle", text_of("%d", pipe.out)))));
  got(pipe.in);
  FAILS(setpgid(child, 0), EACCES);
  end_child(child);
}

static long count_for_ever(long counter) {
  for (;;) ++*(volatile long *)counter;
}

CHECK(stopping_halts_every_thread_until_sigcont) {
  volatile long *counter = shared_pages(1);
  pid_t child = CHILD(join(spawn(count_for_ever, (long)counter)));
  while (!*counter) sleep_ms(1);
  OK(kill(child, SIGSTOP));
  EQ(status_of(child, WUNTRACED), SIGSTOP << 8 | 0x7f);
  EQ(waitpid(child, NULL, WUNTRACED | WNOHANG), 0);
  long before = *counter;
  sleep_ms(30);
  EQ(*counter, before);
  OK(kill(child, SIGCONT));
  TRUE(WIFCONTINUED(status_of(child, WCONTINUED)));
  while (*counter == before) sleep_ms(1);
  end_child(child);
}

CHECK(only_sigkill_ends_a_stopped_process) {
  pid_t first = CHILD(raise(SIGSTOP)), second = CHILD(raise(SIGSTOP));
  TRUE(WIFSTOPPED(status_of(first, WUNTRACED)) && WIFSTOPPED(status_of(second, WUNTRACED)));
  end_child(first);
  OK(kill(second, SIGTERM));
  sleep_ms(20);
  EQ(waitpid(second, NULL, WNOHANG), 0);
  OK(kill(second, SIGCONT));
  DIES(second, SIGTERM);
}

CHECK(a_read_and_a_sleep_go_on_after_a_stop) {
  Pipe pipe = new_pipe(0);
  pid_t reader = CHILD(SAME(got(pipe.in), "x"));
  pid_t sleeper = CHILD(while (access("done", F_OK)) OK(nanosleep(AFTER_MS(50), NULL)));
  pid_t children[] = {reader, sleeper};
  sleep_ms(20);
  for (int at = 0; at < COUNT(children); at++) {
    OK(kill(children[at], SIGSTOP));
    TRUE(WIFSTOPPED(status_of(children[at], WUNTRACED)));
    OK(kill(children[at], SIGCONT));
  }
  put_x(pipe.out);
  new_file("done", "");
  for (int at = 0; at < COUNT(children); at++) EXITS(children[at], 0);
}

CHECK(sigchld_tells_of_stops_unless_declined) {
  block(SIGCHLD);
  pid_t child = idle_child();
  siginfo_t info;
  OK(kill(child, SIGSTOP));
  EQ(sigwaitinfo((sigset_t[]){set_of(SIGCHLD)}, &info), SIGCHLD);
  TRUE(info.si_code == CLD_STOPPED && info.si_status == SIGSTOP);
  handle(SIGCHLD, count_signal, SA_NOCLDSTOP);
  OK(kill(child, SIGCONT));
  OK(waitid(P_PID, child, &info, WCONTINUED));
  EQ(info.si_code, CLD_CONTINUED);
  TRUE(!is_pending(SIGCHLD));
  end_child(child);
}

CHECK(sigcont_and_stop_signals_discard_each_other) {
  block(SIGTSTP);
  block(SIGCONT);
  kill(getpid(), SIGTSTP);
  kill(getpid(), SIGCONT);
  TRUE(!is_pending(SIGTSTP) && is_pending(SIGCONT));
  kill(getpid(), SIGTSTP);
  TRUE(is_pending(SIGTSTP) && !is_pending(SIGCONT));
}
