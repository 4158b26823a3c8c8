// What a child shares with its parent, and what it does not.
#include "../harness/processes.h"
#include <fenv.h>
#include <sched.h>
#include <sys/time.h>

CHECK(there_are_no_children_at_first) { FAILS(waitpid(-1, NULL, WNOHANG), ECHILD); }

CHECK(a_child_knows_its_parent) {
  pid_t parent = getpid();
  IN_CHILD(EQ(getppid(), parent); TRUE(getpid() != parent); EQ(syscall(SYS_gettid), getpid()));
}

CHECK(private_memory_is_copied_whichever_side_writes) {
  char *memory = map_pages(3, READ_WRITE);
  memory[0] = memory[PAGE] = 'a';
  Pipe go = new_pipe(0);
  pid_t child = CHILD(got(go.in); EQ(memory[0], 'a'); EQ(memory[2 * PAGE], 0); memory[PAGE] = 'c');
  memory[0] = memory[2 * PAGE] = 'p';
  put_x(go.out);
  EXITS(child, 0);
  EQ(memory[PAGE], 'a');
}

CHECK(the_kernels_own_writes_are_copied_too) {
  char *memory = strcpy(map_pages(1, READ_WRITE), "old");
  int fd = new_file("file", "new");
  IN_CHILD(EQ(read(fd, memory, 3), 3); SAME(memory, "new"));
  SAME(memory, "old");
}

CHECK(a_page_that_was_read_only_at_the_fork_is_still_copied) {
  char *memory = strcpy(map_pages(1, READ_WRITE), "old");
  OK(mprotect(memory, PAGE, PROT_READ));
  IN_CHILD(OK(mprotect(memory, PAGE, READ_WRITE)); strcpy(memory, "new"));
  SAME(memory, "old");
}

CHECK(children_cost_only_what_they_write) {
  enum { BYTES = 32 * MIB, CHILDREN = 8 };
  char *memory = memset(map_pages(BYTES / PAGE, READ_WRITE), 1, BYTES);
  pid_t children[CHILDREN];
  for (int at = 0; at < CHILDREN; at++) children[at] = idle_child();
  for (int at = 0; at < CHILDREN; at++) end_child(children[at]);
  OK(munmap(memory, BYTES));
}

CHECK(ended_children_give_their_memory_back) {
  for (int count = 0; count < 12; count++) IN_CHILD(memset(map_pages(4096, READ_WRITE), 1, 16 * MIB));
}

CHECK(advice_keeps_pages_from_a_child) {
  char *memory = memset(map_pages(2, READ_WRITE), 1, 2 * PAGE);
  OK(madvise(memory, PAGE, MADV_DONTFORK));
  OK(madvise(memory + PAGE, PAGE, MADV_WIPEONFORK));
  IN_CHILD(EQ(try_read(memory).si_signo, SIGSEGV); EQ(memory[PAGE], 0));
  EQ(memory[0] + memory[PAGE], 2);
}

CHECK(descriptors_are_copied_and_their_offsets_shared) {
  int fd = new_file("file", "abc");
  IN_CHILD(OK(lseek(fd, 1, SEEK_SET)); OK(close(fd)));
  SAME(got(fd), "bc");
}

CHECK(the_folder_umask_and_limits_are_copied) {
  new_file("here", "");
  IN_CHILD(OK(access("here", F_OK)); EQ(umask(0), 022); OK(chdir("/")); set_limit(RLIMIT_NOFILE, 3));
  OK(open("here", O_RDONLY));
  EQ(umask(0), 022);
}

CHECK(handlers_and_the_mask_are_inherited_but_not_pending_signals_or_timers) {
  handle(SIGUSR1, count_signal, 0);
  block(SIGUSR1);
  raise(SIGUSR1);
  alarm(1000);
  IN_CHILD(EQ(alarm(0), 0); TRUE(!is_pending(SIGUSR1)); raise(SIGUSR1); EQ(caught[SIGUSR1], 0);
           unblock(SIGUSR1); EQ(caught[SIGUSR1], 1));
  TRUE(is_pending(SIGUSR1) && alarm(0) > 0);
}

CHECK(the_rounding_mode_is_inherited) {
  fesetround(FE_UPWARD);
  IN_CHILD(EQ(fegetround(), FE_UPWARD));
  fesetround(FE_TONEAREST);
}

static long fork_from_a_thread(long fd) {
  IN_CHILD(EQ(syscall(SYS_gettid), getpid()); EQ(join(spawn(put_x, fd)), 1));
  return 0;
}

CHECK(a_thread_can_fork_and_its_child_can_start_threads) {
  Pipe pipe = new_pipe(0);
  join(spawn(fork_from_a_thread, pipe.out));
  SAME(got(pipe.in), "x");
}

CHECK(vfork_lends_the_memory_and_holds_the_parent) {
  static volatile int progress;
  pid_t child = vfork();
  if (child == 0) {
    sleep_ms(20);
    progress = 1;
    _exit(3);
  }
  EQ(progress, 1);
  EXITS(child, 3);
}

CHECK(a_sibling_cannot_choose_the_signal_that_its_parent_gets) {
  pid_t child = OK(fork());
  if (child == 0) _exit(syscall(SYS_clone, CLONE_PARENT | SIGKILL, NULL, NULL, NULL, 0) < 0);
  EXITS(child, 0);
  // Without __WCLONE, this finds only a child that ends with SIGCHLD.
  OK(wait(NULL));
}

CHECK(clone3_makes_a_process_and_tells_its_id) {
  pid_t told = 0;
  uint64_t arguments[11] = {CLONE_PARENT_SETTID, [3] = (uintptr_t)&told, [4] = SIGCHLD};
  pid_t child = OK(syscall(SYS_clone3, arguments, sizeof arguments));
  if (child == 0) _exit(4);
  EQ(told, child);
  EXITS(child, 4);
  FAILS(syscall(SYS_clone3, arguments, 8), EINVAL);
}
