// Futexes, and the locks that the C library builds from them.
#include "../harness/check.h"
#include <linux/futex.h>
#include <semaphore.h>

static int word, other_word;

static long futex(int *address, int operation, int value, const void *timeout, int *second, int third) {
  return syscall(SYS_futex, address, operation | FUTEX_PRIVATE_FLAG, value, timeout, second, third);
}

static long wait_with_bits(long bits) { return OK(futex(&word, FUTEX_WAIT_BITSET, 0, NULL, NULL, bits)); }

// Moves waiters from `word` to `other_word` until there have been so many.
static void gather(long count) {
  while ((count -= OK(futex(&word, FUTEX_CMP_REQUEUE, 0, (void *)99, &other_word, 0)))) sleep_ms(1);
}

CHECK(waiting_checks_its_arguments) {
  FAILS(futex(&word, FUTEX_WAIT, 1, NULL, NULL, 0), EAGAIN);
  FAILS(futex((int *)((char *)&word + 1), FUTEX_WAIT, 0, NULL, NULL, 0), EINVAL);
  FAILS(futex(BAD, FUTEX_WAIT, 0, NULL, NULL, 0), EFAULT);
  FAILS(futex(&word, FUTEX_WAIT, 0, &(struct timespec){0, 1000 * MS}, NULL, 0), EINVAL);
  FAILS(futex(&word, FUTEX_WAIT_BITSET, 0, NULL, NULL, 0), EINVAL);
  FAILS(futex(&word, FUTEX_CMP_REQUEUE, 1, (void *)1, &other_word, 1), EAGAIN);
  EQ(futex(&word, FUTEX_WAKE, 1, NULL, NULL, 0), 0);
}

CHECK(timeouts_are_relative_or_absolute_on_either_clock) {
  TAKES_MS(10, FAILS(futex(&word, FUTEX_WAIT, 0, AFTER_MS(10), NULL, 0), ETIMEDOUT));
  for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_MONOTONIC; clock++) {
    long end = now_ns(clock) + 10 * MS;
    int operation = FUTEX_WAIT_BITSET | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
    FAILS(futex(&word, operation, 0, (struct timespec[]){timespec_of(end)}, NULL, -1), ETIMEDOUT);
    TRUE(now_ns(clock) >= end);
    FAILS(futex(&word, operation, 0, AFTER_MS(0), NULL, -1), ETIMEDOUT);
  }
}

CHECK(requeued_waiters_wake_in_the_number_asked) {
  pthread_t threads[5];
  for (int at = 0; at < 5; at++) threads[at] = spawn(wait_with_bits, -1);
  gather(5);
  EQ(futex(&word, FUTEX_WAKE, 99, NULL, NULL, 0), 0);
  EQ(futex(&other_word, FUTEX_WAKE, 2, NULL, NULL, 0), 2);
  EQ(futex(&other_word, FUTEX_REQUEUE, 1, (void *)1, &word, 0), 2);
  EQ(futex(&other_word, FUTEX_WAKE, 99, NULL, NULL, 0), 1);
  EQ(futex(&word, FUTEX_WAKE, 99, NULL, NULL, 0), 1);
  for (int at = 0; at < 5; at++) join(threads[at]);
}

CHECK(a_bitset_picks_its_waiters) {
  pthread_t first = spawn(wait_with_bits, 1), second = spawn(wait_with_bits, 6);
  gather(2);
  EQ(futex(&other_word, FUTEX_WAKE_BITSET, 99, NULL, NULL, 8), 0);
  EQ(futex(&other_word, FUTEX_WAKE_BITSET, 99, NULL, NULL, 2), 1);
  join(second);
  EQ(futex(&other_word, FUTEX_WAKE, 99, NULL, NULL, 0), 1);
  join(first);
}

CHECK(wake_op_changes_the_second_word_and_wakes_if_it_matched) {
  pthread_t waiter = spawn(wait_with_bits, -1);
  gather(1);
  EQ(futex(&word, FUTEX_WAKE_OP, 1, (void *)1, &other_word, FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_NE, 0)),
     0);
  EQ(futex(&word, FUTEX_WAKE_OP, 1, (void *)1, &other_word, FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_EQ, 5)),
     1);
  EQ(other_word, 0);
  join(waiter);
}

CHECK(a_signal_interrupts_a_wait) {
  keep_interrupting(0);
  FAILS(futex(&word, FUTEX_WAIT, 0, NULL, NULL, 0), EINTR);
}

static pthread_mutex_t mutex;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long total;

static long add_in_turn(long own) {
  for (int round = 0; round < 200; round++) {
    EQ(pthread_mutex_lock(&mutex), 0);
    while (total % 4 != own) EQ(pthread_cond_wait(&changed, &mutex), 0);
    total++;
    pthread_cond_broadcast(&changed);
    EQ(pthread_mutex_unlock(&mutex), 0);
  }
  return 0;
}

static void take_turns(const pthread_mutexattr_t *attributes) {
  total = 0;
  EQ(pthread_mutex_init(&mutex, attributes), 0);
  pthread_t threads[4];
  for (int at = 0; at < 4; at++) threads[at] = spawn(add_in_turn, at);
  for (int at = 0; at < 4; at++) join(threads[at]);
  EQ(total, 800);
}

CHECK(a_mutex_and_condition_lose_no_wakeup) { take_turns(NULL); }

CHECK(a_mutex_can_inherit_priority) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  EQ(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT), 0);
  take_turns(&attributes);
}

// glibc leaves it to the kernel to release the lock. musl walks the robust list itself.
static long die_holding_the_mutex(long unused) {
  EQ(pthread_mutex_lock(&mutex), 0);
  __atomic_store_n(&total, 1, __ATOMIC_SEQ_CST);
  sleep_ms(15);
  return 0;
}

CHECK(a_robust_mutex_reports_its_dead_owner) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  EQ(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST), 0);
  pthread_mutex_init(&mutex, &attributes);
  total = 0;
  pthread_t owner = spawn(die_holding_the_mutex, 0);
  while (!__atomic_load_n(&total, __ATOMIC_SEQ_CST)) sleep_ms(1);
  EQ(pthread_mutex_lock(&mutex), EOWNERDEAD);
  EQ(pthread_mutex_consistent(&mutex), 0);
  EQ(pthread_mutex_unlock(&mutex), 0);
  join(owner);
}

static long post(long semaphore) { return OK(sem_post((sem_t *)semaphore)); }

CHECK(a_shared_semaphore_wakes_through_another_mapping) {
  int fd = new_file("file", "semaphore");
  OK(ftruncate(fd, PAGE));
  sem_t *one = (sem_t *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0));
  OK(sem_init(one, 1, 0));
  pthread_t poster = soon(post, OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0)));
  OK(sem_wait(one));
  join(poster);
}
