// Replacing a process's program.
#include "../harness/processes.h"
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

extern char **environ;

// Writes its arguments and then its variables to descriptor 20, each followed by "|".
ROLE(echo) {
  for (int at = 0; at < argc; at++) dprintf(20, "%s|", argv[at]);
  for (char **variable = environ; *variable; variable++) dprintf(20, "%s|", *variable);
  return 0;
}

static const char *echo_of(const char *path, char **arguments, char **variables) {
  Pipe pipe = new_pipe(0);
  IN_CHILD(OK(dup2(pipe.out, 20)); OK(execve(path, arguments, variables)));
  return got(pipe.in);
}

static void new_script(const char *path, const char *text) {
  close(new_file(path, text));
  OK(chmod(path, 0755));
}

CHECK(arguments_and_variables_arrive_as_given) {
  SAME(echo_of(SELF, ARGS("name", "+echo", "", "a b"), ARGS("A=1", "odd")), "name|+echo||a b|A=1|odd|");
}

ROLE(count_bytes) {
  long total = 0;
  for (int at = 2; at < argc; at++) total += strlen(argv[at]);
  return total / 100000;
}

CHECK(a_megabyte_of_arguments_fits_and_one_huge_argument_does_not) {
  char *text = memset(map_pages(40, READ_WRITE), 'a', 140000), *arguments[13] = {SELF, "+count_bytes", text};
  FAILS(execv(SELF, arguments), E2BIG);
  for (int at = 2; at < 12; at++) arguments[at] = text + 40000;
  EXITS(CHILD(execv(SELF, arguments)), 10);
}

CHECK(a_failed_exec_leaves_the_process_as_it_was) {
  int fd = OK(open("/", O_RDONLY | O_CLOEXEC));
  close(new_file("plain", "#!" SELF));
  new_script("text", "no program");
  new_script("cut", "\177ELF\2\1\1");
  new_script("lost", "#!/absent\n");
  new_script("ring", "#!./ring\n");
  FAILS(execv("absent", ARGS("x")), ENOENT);
  FAILS(execv("plain", ARGS("x")), EACCES);
  FAILS(execv(".", ARGS("x")), EACCES);
  FAILS(execv("plain/x", ARGS("x")), ENOTDIR);
  FAILS(execv("text", ARGS("x")), ENOEXEC);
  FAILS(execv("cut", ARGS("x")), ENOEXEC);
  FAILS(execv("lost", ARGS("x")), ENOENT);
  FAILS(execv("ring", ARGS("x")), ELOOP);
  FAILS(execv(SELF, BAD), EFAULT);
  FAILS(execv(SELF, ARGS(BAD)), EFAULT);
  OK(close(fd));
}

CHECK(a_script_names_its_interpreter_and_one_argument) {
  new_script("inner", "#! " SELF " +echo \t\nignored");
  new_script("outer", "#!./inner two words");
  SAME(echo_of("inner", ARGS("dropped", "a"), NULL), SELF "|+echo|inner|a|");
  SAME(echo_of("./outer", ARGS("dropped"), NULL), SELF "|+echo|./inner|two words|./outer|");
}

ROLE(inspect) {
  struct sigaction action;
  char name[16];
  EQ(getpid(), atoi(argv[2]));
  OK(fcntl(20, F_GETFD));
  FAILS(fcntl(21, F_GETFD), EBADF);
  TRUE(!sigaction(SIGUSR1, NULL, &action) && action.sa_handler == SIG_DFL);
  TRUE(!sigaction(SIGUSR2, NULL, &action) && action.sa_handler == SIG_IGN);
  TRUE(is_pending(SIGHUP) && alarm(0) > 0);
  stack_t stack;
  TRUE(!sigaltstack(NULL, &stack) && stack.ss_flags == SS_DISABLE);
  EQ(umask(0), 077);
  OK(prctl(PR_GET_NAME, name));
  SAME(name, "alias");
  SAME((char *)getauxval(AT_EXECFN), "alias");
  return 0;
}

CHECK(exec_keeps_the_process_and_drops_what_belonged_to_the_program) {
  OK(symlink(SELF, "alias"));
  IN_CHILD({
    OK(dup2(0, 20));
    OK(dup3(0, 21, O_CLOEXEC));
    handle(SIGUSR1, count_signal, 0);
    signal(SIGUSR2, SIG_IGN);
    block(SIGHUP);
    raise(SIGHUP);
    alarm(1000);
    umask(077);
    OK(sigaltstack(&(stack_t){map_pages(8, READ_WRITE), 0, 8 * PAGE}, NULL));
    OK(execv("alias", ARGS("x", "+inspect", text_of("%d", getpid()))));
  });
}

ROLE(be_the_only_thread) {
  EQ(syscall(SYS_gettid), getpid());
  FAILS(syscall(SYS_tgkill, getpid(), atoi(argv[2]), 0), ESRCH);
  return 5;
}

static long exec_from_a_thread(long unused) {
  return OK(execv(SELF, ARGS("x", "+be_the_only_thread", text_of("%ld", syscall(SYS_gettid)))));
}

CHECK(a_thread_that_execs_ends_the_others_and_takes_the_pid) {
  EXITS(CHILD(join(spawn(exec_from_a_thread, 0))), 5);
}

CHECK(a_descriptor_or_a_copy_in_memory_can_be_run) {
  int fd = OK(open(SELF, O_RDONLY)), copy = OK(memfd_create("copy", MFD_CLOEXEC));
  long bytes = stat_of(fd).st_size;
  EQ(write(copy, (void *)OK(mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0)), bytes), bytes);
  IN_CHILD(OK(fexecve(fd, ARGS("x", "+count_bytes"), environ)));
  IN_CHILD(OK(fexecve(copy, ARGS("x", "+count_bytes"), environ)));
  IN_CHILD(OK(execv("/proc/self/exe", ARGS("x", "+count_bytes"))));
}

CHECK(posix_spawn_redirects_and_tells_of_failure) {
  Pipe pipe = new_pipe(O_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe.out, 20);
  pid_t child;
  EQ(posix_spawn(&child, SELF, &actions, NULL, ARGS("x", "+echo"), ARGS("A=1")), 0);
  EXITS(child, 0);
  SAME(got(pipe.in), "x|+echo|A=1|");
  EQ(posix_spawn(&child, "absent", NULL, NULL, ARGS("x"), environ), ENOENT);
  FAILS(waitpid(-1, NULL, WNOHANG), ECHILD);
}
