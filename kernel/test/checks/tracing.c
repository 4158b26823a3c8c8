// ptrace: attaching, stops and what the tracer hears of them.
#include "../harness/tracing.h"
#include <sys/prctl.h>

static void await_state(pid_t pid, const char *state) {
  while (!strstr(whole_file(text_of("/proc/%d/status", pid)), text_of("State:\t%s", state))) sleep_ms(2);
}

CHECK(a_tracer_sees_each_signal_and_may_drop_or_change_it) {
  pid_t pid = TRACEE(0, {
    handle(SIGUSR1, count_signal, 0);
    handle(SIGUSR2, count_signal, 0);
    for (int count = 0; count < 3; count++) raise(SIGUSR1);
    raise(SIGWINCH);
    _exit(10 * caught[SIGUSR1] + caught[SIGUSR2]);
  });
  RUNS_TO(PTRACE_CONT, pid, SIGUSR1);
  siginfo_t info;
  OK(TRACE(PTRACE_GETSIGINFO, pid, 0, &info));
  EQ(info.si_code, SI_TKILL);
  EQ(info.si_pid, pid);
  RUNS_TO(PTRACE_CONT, pid, SIGUSR1);
  OK(TRACE(PTRACE_CONT, pid, 0, SIGUSR1));
  STOPS(pid, SIGUSR1);
  FAILS(TRACE(PTRACE_CONT, pid, 0, 65), EIO);
  OK(TRACE(PTRACE_CONT, pid, 0, SIGUSR2));
  STOPS(pid, SIGWINCH);
  finish(pid, 11);
}

CHECK(a_call_stops_twice_and_can_be_changed_or_skipped) {
  pid_t parent = getpid(), pid = TRACEE(0, {
                             EQ(syscall(SYS_getuid), parent);
                             EQ(syscall(SYS_close, 77), 5);
                             FAILS(syscall(SYS_close, 77), EXDEV);
                           });
  RUNS_TO(PTRACE_SYSCALL, pid, AT_CALL);
  EQ(registers_of(pid).orig_rax, SYS_getuid);
  EQ(registers_of(pid).rax, -ENOSYS);
  SET_REGISTER(pid, orig_rax, SYS_getppid);
  RUNS_TO(PTRACE_SYSCALL, pid, AT_CALL);
  EQ(registers_of(pid).rax, parent);

  long call[11];
  RUNS_TO(PTRACE_SYSCALL, pid, AT_CALL);
  EQ(TRACE(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, call), 80);
  TRUE((char)call[0] == 1 && call[3] == SYS_close && call[4] == 77);
  RUNS_TO(PTRACE_SYSCALL, pid, AT_CALL);
  EQ(TRACE(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, call), 33);
  TRUE((char)call[0] == 2 && call[3] == -EBADF && (char)call[4] == 1);
  SET_REGISTER(pid, rax, 5);

  RUNS_TO(PTRACE_SYSCALL, pid, AT_CALL);
  SET_REGISTER(pid, orig_rax, -1);
  SET_REGISTER(pid, rax, -EXDEV);
  RUNS_TO(PTRACE_SYSCALL, pid, AT_CALL);
  finish(pid, 0);
}

CHECK(requests_need_a_stopped_tracee_of_ones_own) {
  pid_t pid = idle_child();
  FAILS(TRACE(PTRACE_CONT, pid, 0, 0), ESRCH);
  FAILS(TRACE(PTRACE_ATTACH, getpid(), 0, 0), EPERM);
  FAILS(TRACE(PTRACE_ATTACH, 4000000, 0, 0), ESRCH);
  FAILS(TRACE(PTRACE_SEIZE, pid, 1, 0), EIO);
  IN_CHILD(become(1000); FAILS(TRACE(PTRACE_ATTACH, pid, 0, 0), EPERM));
  OK(TRACE(PTRACE_SEIZE, pid, 0, 0));
  FAILS(TRACE(PTRACE_SEIZE, pid, 0, 0), EPERM);
  FAILS(TRACE(PTRACE_GETREGS, pid, 0, &(Registers){0}), ESRCH);
  RUNS_TO(PTRACE_INTERRUPT, pid, EVENT(STOP));
  TRUE(strstr(whole_file(text_of("/proc/%d/status", pid)), text_of("TracerPid:\t%d\n", getpid())));
  await_state(pid, "t");
  IN_CHILD(FAILS(TRACE(PTRACE_CONT, pid, 0, 0), ESRCH));
  FAILS(TRACE(PTRACE_SETOPTIONS, pid, 0, 1 << 12), EINVAL);
  FAILS(TRACE(9999, pid, 0, 0), EIO);
  end_child(pid);
}

CHECK(a_process_that_is_not_dumpable_is_closed_to_its_user) {
  IN_CHILD({
    become(1000);
    EQ(prctl(PR_GET_DUMPABLE), 0);
    pid_t closed = idle_child();
    OK(prctl(PR_SET_DUMPABLE, 1));
    pid_t open_one = idle_child();
    FAILS(TRACE(PTRACE_SEIZE, closed, 0, 0), EPERM);
    FAILS(open(text_of("/proc/%d/mem", closed), O_RDONLY), EACCES);
    OK(TRACE(PTRACE_SEIZE, open_one, 0, 0));
    end_child(closed);
    end_child(open_one);
  });
}

CHECK(a_program_does_not_notice_a_tracer_come_and_go) {
  Pipe pipe = new_pipe(0);
  pid_t reader = CHILD(SAME(got(pipe.in), "x"));
  pid_t sleeper = CHILD(TAKES_MS(150, EQ(poll(NULL, 0, 150), 0)));
  await_state(reader, "S");
  OK(TRACE(PTRACE_ATTACH, reader, 0, 0));
  STOPS(reader, SIGSTOP);
  EQ(registers_of(reader).orig_rax, SYS_read);
  EQ(registers_of(reader).rax, -512);
  OK(TRACE(PTRACE_DETACH, reader, 0, 0));
  put_x(pipe.out);
  EXITS(reader, 0);
  // If each visit began the wait again, it would never end.
  while (TRACE(PTRACE_ATTACH, sleeper, 0, 0) == 0) {
    int status = status_of(sleeper, 0);
    if (!WIFSTOPPED(status)) return EQ(status, 0);
    OK(TRACE(PTRACE_DETACH, sleeper, 0, 0));
    sleep_ms(20);
  }
  EXITS(sleeper, 0);
}

CHECK(a_handler_still_interrupts_a_traced_sleep) {
  pid_t pid =
      TRACEE(0, handle(SIGUSR1, count_signal, SA_RESTART); FAILS(pause(), EINTR); EQ(caught[SIGUSR1], 1));
  OK(TRACE(PTRACE_CONT, pid, 0, 0));
  for (int *signal = (int[]){SIGWINCH, SIGUSR1, 0}; *signal; signal++) {
    await_state(pid, "S");
    OK(kill(pid, *signal));
    STOPS(pid, *signal);
    OK(TRACE(PTRACE_CONT, pid, 0, *signal));
  }
  EXITS(pid, 0);
}

CHECK(children_are_traced_from_their_start_and_reported_before_their_parent_hears) {
  pid_t pid = TRACEE(PTRACE_O_TRACEFORK, block(SIGCHLD); EXITS(CHILD(_exit(3)), 3));
  RUNS_TO(PTRACE_CONT, pid, EVENT(FORK));
  pid_t child = message_of(pid);
  STOPS(child, SIGSTOP);
  OK(TRACE(PTRACE_CONT, pid, 0, 0));
  OK(TRACE(PTRACE_CONT, child, 0, 0));
  await_state(child, "Z");
  await_state(pid, "S");
  EXITS(child, 3);
  EXITS(pid, 0);
}

ROLE(traced_program) { return 9; }

CHECK(vfork_exec_and_exit_are_events) {
  int options = PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
  pid_t pid = TRACEE(options, {
    block(SIGCHLD);
    pid_t child = vfork();
    if (child == 0) execv(SELF, ARGS("checks", "+traced_program"));
    EXITS(child, 9);
  });
  RUNS_TO(PTRACE_CONT, pid, EVENT(VFORK));
  pid_t child = message_of(pid);
  STOPS(child, SIGSTOP);
  OK(TRACE(PTRACE_CONT, pid, 0, 0));
  RUNS_TO(PTRACE_CONT, child, EVENT(EXEC));
  STOPS(pid, EVENT(VFORK_DONE));
  RUNS_TO(PTRACE_CONT, child, EVENT(EXIT));
  EQ(message_of(child), 9 << 8);
  finish(child, 9);
  RUNS_TO(PTRACE_CONT, pid, EVENT(EXIT));
  finish(pid, 0);
}

CHECK(without_its_option_exec_raises_sigtrap) {
  pid_t pid = TRACEE(0, execv(SELF, ARGS("checks", "+traced_program")));
  RUNS_TO(PTRACE_CONT, pid, SIGTRAP);
  finish(pid, 9);
}

static long exit_alone(long code) { return syscall(SYS_exit, code); }
static long run_program(long unused) { return execv(SELF, ARGS("checks", "+traced_program")); }

CHECK(each_thread_is_a_tracee_of_its_own) {
  pid_t pid = TRACEE(PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC, {
    spawn(exit_alone, 4);
    spawn(run_program, 0);
    for (;;) pause();
  });
  pid_t threads[2];
  for (int at = 0; at < 2; at++) {
    RUNS_TO(PTRACE_CONT, pid, EVENT(CLONE));
    threads[at] = message_of(pid);
    STOPS(threads[at], SIGSTOP);
  }
  TRUE(strstr(whole_file(text_of("/proc/%d/status", threads[1])), text_of("Tgid:\t%d\n", pid)));
  finish(threads[0], 4);
  OK(TRACE(PTRACE_CONT, pid, 0, 0));
  OK(TRACE(PTRACE_CONT, threads[1], 0, 0));
  STOPS(pid, EVENT(EXEC));
  EQ(message_of(pid), threads[1]);
  finish(pid, 9);
  FAILS(waitpid(-1, NULL, __WALL), ECHILD);
}

CHECK(a_seized_process_stays_stopped_while_its_tracer_listens) {
  pid_t pid = idle_child();
  OK(TRACE(PTRACE_SEIZE, pid, 0, 0));
  OK(kill(pid, SIGSTOP));
  STOPS(pid, SIGSTOP);
  FAILS(TRACE(PTRACE_LISTEN, pid, 0, 0), EIO);
  OK(TRACE(PTRACE_CONT, pid, 0, SIGSTOP));
  STOPS(pid, SIGSTOP | PTRACE_EVENT_STOP << 8);
  OK(TRACE(PTRACE_LISTEN, pid, 0, 0));
  OK(kill(pid, SIGTERM));
  sleep_ms(20);
  EQ(waitpid(pid, NULL, WNOHANG | WUNTRACED), 0);
  OK(kill(pid, SIGCONT));
  STOPS(pid, EVENT(STOP));
  RUNS_TO(PTRACE_CONT, pid, SIGTERM);
  OK(TRACE(PTRACE_CONT, pid, 0, SIGTERM));
  DIES(pid, SIGTERM);
}

CHECK(a_group_stop_has_no_siginfo_and_outlasts_the_tracer) {
  pid_t pid = TRACEE(0, kill(getpid(), SIGSTOP));
  RUNS_TO(PTRACE_CONT, pid, SIGSTOP);
  OK(TRACE(PTRACE_CONT, pid, 0, SIGSTOP));
  STOPS(pid, SIGSTOP);
  FAILS(TRACE(PTRACE_GETSIGINFO, pid, 0, &(siginfo_t){0}), EINVAL);
  OK(TRACE(PTRACE_DETACH, pid, 0, 0));
  await_state(pid, "T");
  OK(kill(pid, SIGCONT));
  EXITS(pid, 0);
}

CHECK(a_stopped_process_takes_requests_as_soon_as_it_is_attached) {
  pid_t pid = CHILD(kill(getpid(), SIGSTOP));
  TRUE(WIFSTOPPED(status_of(pid, WUNTRACED)));
  OK(TRACE(PTRACE_ATTACH, pid, 0, 0));
  EQ(registers_of(pid).rax, 0);
  OK(TRACE(PTRACE_DETACH, pid, 0, 0));
  OK(kill(pid, SIGCONT));
  EXITS(pid, 0);
}

CHECK(a_tracers_end_frees_its_tracees_or_kills_them) {
  Pipe pipe = new_pipe(0);
  pid_t freed = CHILD(got(pipe.in)), killed = idle_child();
  IN_CHILD({
    OK(TRACE(PTRACE_ATTACH, freed, 0, 0));
    STOPS(freed, SIGSTOP);
    OK(TRACE(PTRACE_SEIZE, killed, 0, PTRACE_O_EXITKILL));
  });
  DIES(killed, SIGKILL);
  put_x(pipe.out);
  EXITS(freed, 0);
}

CHECK(waitid_tells_of_a_trap) {
  pid_t pid = TRACEE(0, raise(SIGUSR1));
  OK(TRACE(PTRACE_CONT, pid, 0, 0));
  siginfo_t info;
  OK(waitid(P_PID, pid, &info, WEXITED | WNOWAIT));
  TRUE(info.si_code == CLD_TRAPPED && info.si_status == SIGUSR1 && info.si_pid == pid);
  STOPS(pid, SIGUSR1);
  finish(pid, 0);
}

ROLE(effective_user) { return geteuid() == 0; }

CHECK(a_set_user_id_program_gains_nothing_under_an_ordinary_tracer) {
  int from = OK(open(SELF, O_RDONLY)), to = OK(open("privileged", O_WRONLY | O_CREAT, 0755));
  while (OK(syscall(SYS_sendfile, to, from, NULL, MIB))) {}
  OK(fchmod(to, 04755));
  close(to);
  IN_CHILD({
    become(1000);
    OK(prctl(PR_SET_DUMPABLE, 1));
    EXITS(CHILD(execv("privileged", ARGS("checks", "+effective_user"))), 1);
    pid_t pid = TRACEE(0, execv("privileged", ARGS("checks", "+effective_user")));
    RUNS_TO(PTRACE_CONT, pid, SIGTRAP);
    finish(pid, 0);
  });
}
