// What a sandbox gives up: strict mode, filters and the time stamp counter.
#include "../harness/tracing.h"
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define INSTALL(flags, ...)                                                                        \
  ({                                                                                               \
    struct sock_filter code[] = {__VA_ARGS__};                                                     \
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){COUNT(code), code}); \
  })
// Starts a filter that goes on only for getppid.
#define ON_GETPPID LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0), RETURN(SECCOMP_RET_ALLOW)

static long answer_getppid(unsigned action, long flags) { return INSTALL(flags, ON_GETPPID, RETURN(action)); }
static long ask(long unused) { return syscall(SYS_getppid); }

CHECK(strict_mode_allows_four_calls) {
  Pipe pipe = new_pipe(0);
  EXITS(CHILD(OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)); put_x(pipe.out); syscall(SYS_exit, 5)), 5);
  SAME(got(pipe.in), "x");
  DIES(CHILD(OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL)); ask(0)), SIGKILL);
  FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL), EINVAL);
}

CHECK(a_filter_needs_no_new_privs_or_a_capability) {
  IN_CHILD({
    become(1000);
    FAILS(answer_getppid(SECCOMP_RET_ALLOW, 0), EACCES);
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    EQ(prctl(PR_GET_SECCOMP), 0);
    OK(answer_getppid(SECCOMP_RET_ALLOW, 0));
    EQ(prctl(PR_GET_SECCOMP), SECCOMP_MODE_FILTER);
    TRUE(strstr(whole_file("/proc/self/status"), "Seccomp:\t2\nSeccomp_filters:\t1\n"));
    FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), EINVAL);
  });
}

CHECK(a_program_that_could_go_wrong_is_refused) {
  FAILS(INSTALL(0, LOAD(nr)), EINVAL);
  FAILS(INSTALL(0, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1), RETURN(0)), EINVAL);
  FAILS(INSTALL(0, BPF_STMT(BPF_JMP | BPF_JA, -1), RETURN(0)), EINVAL);
  FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64), RETURN(0)), EINVAL);
  FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 2), RETURN(0)), EINVAL);
  FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0), RETURN(0)), EINVAL);
  FAILS(INSTALL(0, BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0), RETURN(0)), EINVAL);
  FAILS(INSTALL(0, BPF_STMT(BPF_ST, 16), RETURN(0)), EINVAL);
  FAILS(INSTALL(0, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1), BPF_STMT(BPF_ST, 0),
                BPF_STMT(BPF_LD | BPF_MEM, 0), RETURN(0)),
        EINVAL);
  FAILS(INSTALL(1 << 20, RETURN(SECCOMP_RET_ALLOW)), EINVAL);
  FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL), EFAULT);
  OK(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(unsigned){SECCOMP_RET_KILL_PROCESS}));
  FAILS(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(unsigned){0x12340000}), EOPNOTSUPP);
}

CHECK(a_filter_calculates_with_the_arguments) {
  IN_CHILD({
    OK(INSTALL(0, ON_GETPPID, LOAD(args[5]), BPF_STMT(BPF_ST, 3), LOAD(args[0]),
               BPF_STMT(BPF_LDX | BPF_MEM, 3), BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
               BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 1), BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, 3),
               BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO), BPF_STMT(BPF_RET | BPF_A, 0)));
    FAILS(syscall(SYS_getppid, 50L, 0L, 0L, 0L, 0L, 5L), 17);
    FAILS(syscall(SYS_getppid, 5000L, 0L, 0L, 0L, 0L, 1L), 4095);
    DIES(CHILD(syscall(SYS_getppid, 1L, 0L, 0L, 0L, 0L, 0L)), SIGSYS);
  });
}

CHECK(the_strictest_filter_wins_and_of_equals_the_newest) {
  IN_CHILD({
    OK(answer_getppid(SECCOMP_RET_LOG, 0));
    OK(ask(0));
    OK(answer_getppid(SECCOMP_RET_TRACE, 0));
    FAILS(ask(0), ENOSYS);
    OK(answer_getppid(SECCOMP_RET_ERRNO | EXDEV, 0));
    OK(answer_getppid(SECCOMP_RET_ERRNO | EDOM, 0));
    OK(answer_getppid(SECCOMP_RET_ALLOW, 0));
    FAILS(ask(0), EDOM);
  });
}

CHECK(a_trap_says_which_call_it_was) {
  IN_CHILD({
    OK(answer_getppid(SECCOMP_RET_TRAP | 7, 0));
    DIES(CHILD(signal(SIGSYS, SIG_IGN); ask(0)), SIGSYS);
    handle(SIGSYS, count_signal, 0);
    EQ(ask(0), SYS_getppid);
    TRUE(last_signal.si_code == 1 && last_signal.si_errno == 7 && last_signal.si_call_addr);
    TRUE(last_signal.si_syscall == SYS_getppid && last_signal.si_arch == AUDIT_ARCH_X86_64);
  });
}

static long ask_under(long action) {
  OK(answer_getppid(action, 0));
  ask(0);
  _exit(1);
}

static int thread_count(void) { return atoi(strstr(whole_file("/proc/self/status"), "Threads:") + 8); }

CHECK(a_kill_takes_the_thread_or_the_process) {
  IN_CHILD(spawn(ask_under, SECCOMP_RET_KILL_THREAD); while (thread_count() > 1) sleep_ms(2); OK(ask(0)));
  DIES(CHILD(handle(SIGSYS, count_signal, 0); ask_under(SECCOMP_RET_KILL_THREAD)), SIGSYS);
  DIES(CHILD(spawn(ask_under, SECCOMP_RET_KILL_PROCESS); pause()), SIGSYS);
  DIES(CHILD(spawn(ask_under, 0x10000); pause()), SIGSYS);
}

ROLE(filtered_program) { return ask(0) == -1 ? errno : 0; }

CHECK(filters_pass_to_threads_children_and_programs) {
  EXITS(CHILD({
          OK(answer_getppid(SECCOMP_RET_ERRNO | EDOM, 0));
          EQ(join(spawn(ask, 0)), -1);
          IN_CHILD(FAILS(ask(0), EDOM));
          execv(SELF, ARGS("checks", "+filtered_program"));
        }),
        EDOM);
}

static long ask_until_refused(long unused) {
  while (ask(0) != -1) {}
  return errno;
}

static long diverge(long fd) {
  OK(answer_getppid(SECCOMP_RET_ALLOW, 0));
  put(fd, text_of("%ld", syscall(SYS_gettid)));
  return pause();
}

CHECK(tsync_reaches_every_thread_or_names_one_that_it_cannot) {
  IN_CHILD({
    pthread_t asker = spawn(ask_until_refused, 0);
    sleep_ms(10);
    EQ(answer_getppid(SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_TSYNC), 0);
    EQ(join(asker), EDOM);
    Pipe pipe = new_pipe(0);
    spawn(diverge, pipe.out);
    int tid = atoi(got(pipe.in));
    EQ(answer_getppid(SECCOMP_RET_ERRNO | EXDEV, SECCOMP_FILTER_FLAG_TSYNC), tid);
    FAILS(answer_getppid(SECCOMP_RET_ERRNO | EXDEV,
                         SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH),
          ESRCH);
    FAILS(ask(0), EDOM);
  });
}

CHECK(a_tracer_is_asked_and_cannot_slip_a_call_past_the_filter) {
  pid_t parent = getpid(), pid = TRACEE(PTRACE_O_TRACESECCOMP, {
                             OK(answer_getppid(SECCOMP_RET_TRACE | 9, 0));
                             OK(INSTALL(0, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getuid, 0, 1),
                                        RETURN(SECCOMP_RET_ERRNO | EDOM), RETURN(SECCOMP_RET_ALLOW)));
                             EQ(ask(0), parent);
                             FAILS(ask(0), EDOM);
                           });
  RUNS_TO(PTRACE_CONT, pid, EVENT(SECCOMP));
  EQ(message_of(pid), 9);
  RUNS_TO(PTRACE_CONT, pid, EVENT(SECCOMP));
  SET_REGISTER(pid, orig_rax, SYS_getuid);
  finish(pid, 0);
}

CHECK(a_thread_can_give_up_the_time_stamp_counter) {
  IN_CHILD({
    OK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
    int mode;
    OK(prctl(PR_GET_TSC, &mode));
    EQ(mode, PR_TSC_SIGSEGV);
    DIES(CHILD(__builtin_ia32_rdtsc()), SIGSEGV);
    IN_CHILD(OK(prctl(PR_SET_TSC, PR_TSC_ENABLE)); TRUE(__builtin_ia32_rdtsc()));
  });
  TRUE(__builtin_ia32_rdtsc());
}
