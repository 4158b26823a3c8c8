// System V and POSIX message queues, and listing System V objects.
#include "../harness/processes.h"
#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

typedef struct {
  long kind;
  char text[16];
} Message;

static int post(int id, long kind, const char *text, int flags) {
  Message message = {kind};
  return msgsnd(id, &message, strlen(strcpy(message.text, text)), flags);
}

static const char *take(int id, long wanted, int flags) {
  Message message = {0};
  OK(msgrcv(id, &message, 15, wanted, flags));
  return text_of("%ld%s", message.kind, message.text);
}

CHECK(a_type_chooses_a_message) {
  int id = OK(msgget(IPC_PRIVATE, 0600));
  FAILS(post(id, 0, "no", 0), EINVAL);
  for (int at = 0; at < 5; at++) OK(post(id, "32141"[at] - '0', text_of("-%d", at), 0));
  struct msqid_ds status;
  OK(msgctl(id, IPC_STAT, &status));
  TRUE(status.msg_qnum == 5 && status.msg_lspid == getpid() && status.msg_qbytes == 16384);
  FAILS(msgrcv(id, &(Message){0}, 1, 0, 0), E2BIG);
  SAME(take(id, 4, 0), "4-3");
  SAME(take(id, -2, 0), "1-2");
  SAME(take(id, 3, MSG_EXCEPT), "2-1");
  EQ(msgrcv(id, &(Message){0}, 1, 0, MSG_NOERROR), 1);
  FAILS(msgrcv(id, &(Message){0}, 15, 7, IPC_NOWAIT), ENOMSG);
  IN_CHILD(become(1000); FAILS(post(id, 1, "", 0), EACCES); FAILS(msgctl(id, IPC_RMID, NULL), EPERM));
  OK(msgctl(id, IPC_RMID, NULL));
  FAILS(post(id, 1, "", 0), EINVAL);
}

CHECK(a_full_queue_makes_its_sender_wait) {
  int id = OK(msgget(IPC_PRIVATE, 0600));
  struct msqid_ds status;
  OK(msgctl(id, IPC_STAT, &status));
  status.msg_qbytes = 4;
  OK(msgctl(id, IPC_SET, &status));
  OK(post(id, 1, "abc", 0));
  FAILS(post(id, 1, "de", IPC_NOWAIT), EAGAIN);
  pid_t child = CHILD(OK(post(id, 2, "de", 0)));
  sleep_ms(10);
  SAME(take(id, 1, 0), "1abc");
  SAME(take(id, 2, 0), "2de");
  EXITS(child, 0);
  keep_interrupting(SA_RESTART);
  FAILS(msgrcv(id, &(Message){0}, 15, 0, 0), EINTR);
  OK(msgctl(id, IPC_RMID, NULL));
}

CHECK(system_v_objects_can_be_listed) {
  int queue = OK(msgget(71, IPC_CREAT | 0640)), segment = OK(shmget(72, 5000, IPC_CREAT | 0600));
  int set = OK(semget(73, 3, IPC_CREAT | 0600)), id, perms, size;
  struct msginfo queues;
  struct shm_info segments;
  struct seminfo sets;
  EQ(msgctl(OK(msgctl(0, MSG_INFO, (void *)&queues)), MSG_STAT, &(struct msqid_ds){0}), queue);
  EQ(shmctl(OK(shmctl(0, SHM_INFO, (void *)&segments)), SHM_STAT, &(struct shmid_ds){0}), segment);
  EQ(semctl(OK(semctl(0, 0, SEM_INFO, &sets)), 0, SEM_STAT, &(struct semid_ds){0}), set);
  TRUE(queues.msgpool == 1 && segments.shm_tot == 2 && sets.semaem == 3);
  EQ(sscanf(strchr(whole_file("/proc/sysvipc/shm"), '\n'), " 72 %d %o %d", &id, &perms, &size), 3);
  TRUE(id == segment && perms == 0600 && size == 5000);
  EQ(sscanf(strchr(whole_file("/proc/sysvipc/msg"), '\n'), " 71 %d 640", &id), 1);
  EQ(id, queue);
  int limit = OK(open("/proc/sys/kernel/msgmni", O_WRONLY));
  EQ(pwrite(limit, "1\n", 2, 0), 2);
  FAILS(msgget(IPC_PRIVATE, 0600), ENOSPC);
  EQ(pwrite(limit, "32000", 5, 0), 5);
  OK(msgctl(queue, IPC_RMID, NULL) | shmctl(segment, IPC_RMID, NULL) | semctl(set, 0, IPC_RMID));
}

static mqd_t new_queue(int flags) {
  struct mq_attr bounds = {.mq_maxmsg = 3, .mq_msgsize = 8};
  mqd_t queue = OK(mq_open("/checked", O_CREAT | O_EXCL | O_RDWR | flags, 0600, &bounds));
  FAILS(mq_open("/checked", O_CREAT | O_EXCL | O_RDWR, 0600, &bounds), EEXIST);
  IN_CHILD(become(1000); FAILS(mq_open("/checked", O_RDONLY), EACCES));
  OK(mq_unlink("/checked"));
  FAILS(mq_open("/checked", O_RDONLY), ENOENT);
  return queue;
}

CHECK(a_posix_queue_goes_by_priority) {
  mqd_t queue = new_queue(O_NONBLOCK);
  char text[8];
  unsigned priority;
  FAILS(mq_send(queue, "123456789", 9, 0), EMSGSIZE);
  EQ(ready(queue), POLLOUT);
  for (int at = 0; at < 3; at++) OK(mq_send(queue, &"abc"[at], 1, at == 1 ? 9 : 2));
  EQ(ready(queue), POLLIN);
  FAILS(mq_send(queue, "", 0, 0), EAGAIN);
  FAILS(mq_receive(queue, text, 7, NULL), EMSGSIZE);
  for (int at = 0; at < 3; at++) {
    EQ(mq_receive(queue, text, 8, &priority), 1);
    TRUE(text[0] == "bac"[at] && priority == (at == 0 ? 9 : 2));
  }
  OK(mq_setattr(queue, &(struct mq_attr){0}, NULL));
  struct timespec limit = timespec_of(now_ns(CLOCK_REALTIME) + 10 * MS);
  FAILS(mq_timedreceive(queue, text, 8, NULL, &limit), ETIMEDOUT);
  pid_t child = CHILD(sleep_ms(10); OK(mq_send(queue, "late", 4, 0)));
  EQ(mq_receive(queue, text, 8, NULL), 4);
  EXITS(child, 0);
}

static void tell(union sigval value) { put(value.sival_int, "x"); }

CHECK(a_posix_queue_tells_of_its_first_message) {
  mqd_t queue = new_queue(0);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value = {7}};
  handle(SIGUSR1, count_signal, 0);
  OK(mq_notify(queue, &event));
  FAILS(mq_notify(queue, &event), EBUSY);
  OK(mq_send(queue, "a", 1, 0));
  TRUE(caught[SIGUSR1] == 1 && last_signal.si_code == SI_MESGQ && last_signal.si_int == 7);
  OK(mq_receive(queue, (char[8]){0}, 8, NULL));
  // A C library keeps its socket and thread for good.
  IN_CHILD(Pipe pipe = new_pipe(0); event.sigev_notify = SIGEV_THREAD; event.sigev_notify_function = tell;
           event.sigev_value.sival_int = pipe.out; OK(mq_notify(queue, &event)); OK(mq_send(queue, "b", 1, 0));
           SAME(got(pipe.in), "x"));
}
