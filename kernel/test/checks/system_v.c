// System V shared memory and semaphores.
#include "../harness/processes.h"
#include <sys/sem.h>
#include <sys/shm.h>

static struct shmid_ds segment_status(int id) {
  struct shmid_ds status;
  OK(shmctl(id, IPC_STAT, &status));
  return status;
}

CHECK(a_key_finds_a_segment) {
  FAILS(shmget(7, PAGE, 0), ENOENT);
  FAILS(shmget(7, 0, IPC_CREAT), EINVAL);
  int id = OK(shmget(7, 100, IPC_CREAT | IPC_EXCL | 0640));
  EQ(shmget(7, 0, 0), id);
  FAILS(shmget(7, 100, IPC_CREAT | IPC_EXCL), EEXIST);
  FAILS(shmget(7, 2 * PAGE, 0), EINVAL);
  struct shmid_ds status = segment_status(id);
  TRUE(status.shm_segsz == 100 && status.shm_cpid == getpid() && status.shm_perm.mode == 0640);
  IN_CHILD(become(1000); FAILS(shmat(id, NULL, 0), EACCES); FAILS(shmctl(id, IPC_RMID, NULL), EPERM));
  OK(shmctl(id, IPC_RMID, NULL));
  FAILS(shmat(id, NULL, 0), EINVAL);
}

// PostgreSQL counts on this to know whether an old server's processes live.
CHECK(attachments_are_counted_across_fork_and_exit) {
  int id = OK(shmget(IPC_PRIVATE, 2 * PAGE, 0600));
  char *memory = (char *)OK(shmat(id, NULL, 0));
  IN_CHILD(EQ(segment_status(id).shm_nattch, 2); strcpy(memory + PAGE, "hello"));
  EQ(segment_status(id).shm_nattch, 1);
  char *second = (char *)OK(shmat(id, NULL, SHM_RDONLY));
  SAME(second + PAGE, "hello");
  EQ(try_write(second).si_signo, SIGSEGV);
  FAILS(shmdt(second + PAGE), EINVAL);
  OK(shmdt(second));
  EQ(try_read(second).si_signo, SIGSEGV);
  OK(shmctl(id, IPC_RMID, NULL));
  SAME(memory + PAGE, "hello");
  OK(shmdt(memory));
  FAILS(shmctl(id, IPC_STAT, &(struct shmid_ds){0}), EINVAL);
}

static int change(int id, int number, int by, int flags) {
  return semop(id, &(struct sembuf){number, by, flags}, 1);
}

CHECK(operations_on_a_set_happen_all_or_none) {
  int id = OK(semget(IPC_PRIVATE, 2, 0600));
  unsigned short values[2] = {1, 0};
  OK(semctl(id, 0, SETALL, values));
  FAILS(semop(id, (struct sembuf[]){{0, -1, 0}, {1, -1, IPC_NOWAIT}}, 2), EAGAIN);
  OK(semop(id, (struct sembuf[]){{0, -1, 0}, {1, 5, 0}}, 2));
  OK(semctl(id, 0, GETALL, values));
  TRUE(values[0] == 0 && values[1] == 5);
  EQ(semctl(id, 1, GETPID), getpid());
  FAILS(change(id, 2, 1, 0), EFBIG);
  FAILS(semctl(id, 0, SETVAL, 40000), ERANGE);
  TAKES_MS(10, FAILS(semtimedop(id, &(struct sembuf){1, 0, 0}, 1, AFTER_MS(10)), EAGAIN));
  OK(semctl(id, 0, IPC_RMID));
}

CHECK(a_waiter_is_woken_by_a_change_a_signal_or_removal) {
  int id = OK(semget(IPC_PRIVATE, 1, 0600));
  pid_t child = CHILD(OK(change(id, 0, -2, 0)); FAILS(change(id, 0, -1, 0), EIDRM));
  while (OK(semctl(id, 0, GETNCNT)) == 0) sleep_ms(1);
  OK(change(id, 0, 2, 0));
  OK(change(id, 0, 0, 0));
  while (OK(semctl(id, 0, GETNCNT)) == 0) sleep_ms(1);
  keep_interrupting(SA_RESTART);
  FAILS(change(id, 0, -1, 0), EINTR);
  OK(semctl(id, 0, IPC_RMID));
  EXITS(child, 0);
}

CHECK(an_ending_undoes_what_it_was_asked_to) {
  int id = OK(semget(IPC_PRIVATE, 1, 0600));
  OK(semctl(id, 0, SETVAL, 3));
  DIES(CHILD(OK(change(id, 0, -2, SEM_UNDO)); OK(change(id, 0, -1, 0)); raise(SIGKILL)), SIGKILL);
  EQ(semctl(id, 0, GETVAL), 2);
  OK(semctl(id, 0, IPC_RMID));
}
