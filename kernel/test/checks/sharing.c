// Memory and POSIX semaphores that processes share.
#include "../harness/processes.h"
#include <semaphore.h>

CHECK(a_counter_in_shared_memory_counts_for_all) {
  atomic_long *counter = shared_pages(1);
  for (int child = 0; child < 4; child++) CHILD(for (int at = 0; at < 10000; at++)++ * counter);
  for (int child = 0; child < 4; child++) EXITS(-1, 0);
  EQ(*counter, 40000);
}

CHECK(a_shared_page_outlives_the_child_that_first_touched_it) {
  char *memory = shared_pages(3);
  char *zero = (char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, OK(open("/dev/zero", O_RDWR)), 0));
  IN_CHILD(OK(munmap(memory, PAGE)); memory[2 * PAGE] = *zero = 'c');
  TRUE(memory[0] == 0 && memory[2 * PAGE] == 'c' && *zero == 'c');
}

ROLE(write_to_object) {
  strcpy((char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, OK(shm_open(argv[2], O_RDWR, 0)), 0)), "hello");
  return 0;
}

CHECK(another_program_finds_a_posix_object_by_name) {
  int fd = OK(shm_open("/named", O_CREAT | O_EXCL | O_RDWR, 0600));
  EQ(posix_fallocate(fd, 0, PAGE), 0);
  char *memory = (char *)OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
  IN_CHILD(OK(execv(SELF, ARGS("x", "+write_to_object", "/named"))));
  OK(shm_unlink("/named"));
  SAME(memory, "hello");
}

CHECK(truncation_reaches_another_processs_mapping) {
  int fd = new_file("file", "text");
  char *memory = (char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0));
  SAME(memory, "text");
  IN_CHILD(OK(ftruncate(fd, 0)));
  EQ(try_read(memory).si_signo, SIGBUS);
}

CHECK(named_and_unnamed_semaphores_wake_another_process) {
  sem_t *ping = shared_pages(1), *pong = sem_open("/pong", O_CREAT | O_EXCL, 0600, 0);
  TRUE(pong != SEM_FAILED);
  OK(sem_init(ping, 1, 0));
  pid_t child = CHILD(for (int at = 0; at < 50; at++) OK(sem_wait(ping)), OK(sem_post(pong)));
  for (int at = 0; at < 50; at++) OK(sem_post(ping)), OK(sem_wait(pong));
  EXITS(child, 0);
  OK(sem_unlink("/pong"));
}

CHECK(a_private_futex_is_not_woken_by_another_process) {
  enum { WAIT = 0, WAKE = 1 };
  static int word;
  word = 1;
  pid_t child = CHILD(syscall(SYS_futex, &word, WAIT, 1, NULL); _exit(1));
  sleep_ms(20);
  EQ(syscall(SYS_futex, &word, WAKE, 1), 0);
  end_child(child);
}

CHECK(a_robust_mutex_outlives_a_killed_process) {
  pthread_mutex_t *mutex = shared_pages(1);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  EQ(pthread_mutex_init(mutex, &attributes), 0);
  Pipe held = new_pipe(0);
  pid_t child = CHILD(EQ(pthread_mutex_lock(mutex), 0); put_x(held.out); sleep_ms(20); raise(SIGKILL));
  got(held.in);
  EQ(pthread_mutex_lock(mutex), EOWNERDEAD);
  EQ(pthread_mutex_consistent(mutex) | pthread_mutex_unlock(mutex), 0);
  DIES(child, SIGKILL);
}

CHECK(copy_file_range_copies_between_files) {
  off_t offset = 2;
  EQ(copy_file_range(new_file("source", "abcdef"), &offset, new_file("target", ""), NULL, 100, 0), 4);
  EQ(offset, 6);
  SAME(contents_of("target"), "cdef");
}
