// Several processors at once. $CPUS says how many the guest has.
#include "../harness/processes.h"
#include "../harness/sockets.h"
#include <sched.h>

static int processors(void) { return atoi(getenv("CPUS")); }

static void on_threads(int count, Task task) {
  pthread_t threads[count];
  for (int at = 0; at < count; at++) threads[at] = spawn(task, at);
  for (int at = 0; at < count; at++) join(threads[at]);
}

static long stay_on(long cpu) {
  cpu_set_t set = {0};
  CPU_SET(cpu, &set);
  OK(sched_setaffinity(0, sizeof set, &set));
  for (int at = 0; at < 20; at++) EQ(sched_getcpu(), cpu), sched_yield();
  return 0;
}

CHECK(every_processor_is_listed_and_can_be_chosen) {
  cpu_set_t set;
  OK(sched_getaffinity(0, sizeof set, &set));
  EQ(CPU_COUNT(&set), processors());
  EQ(sysconf(_SC_NPROCESSORS_ONLN), processors());
  SAME(whole_file("/sys/devices/system/cpu/online"), text_of("0-%d\n", processors() - 1));
  TRUE(strstr(whole_file("/proc/cpuinfo"), text_of("processor\t: %d\n", processors() - 1)));
  on_threads(processors(), stay_on);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long turn, latest_ns;

static long take_turns(long own) {
  for (int round = 0; round < 150; round++) {
    pthread_mutex_lock(&mutex);
    while (turn % 8 != own) pthread_cond_wait(&changed, &mutex);
    long now = now_ns(CLOCK_MONOTONIC);
    TRUE(now >= latest_ns);
    latest_ns = now, turn++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
  }
  return 0;
}

CHECK(no_wakeup_is_lost_and_time_never_runs_back) {
  on_threads(8, take_turns);
  EQ(turn, 8 * 150);
}

static atomic_bool stop;
static volatile long *page;

static void retry(int signal, siginfo_t *info, void *context) { sched_yield(); }

static long keep_writing(long slot) {
  while (!stop) page[slot]++;
  return 0;
}

// A stale TLB entry would let a writer go on.
CHECK(a_change_of_protection_reaches_running_threads) {
  page = (long *)map_pages(1, READ_WRITE), stop = false;
  handle(SIGSEGV, retry, 0);
  pthread_t writer = spawn(keep_writing, 0);
  for (int round = 0; round < 40; round++) {
    for (long before = *page; *page == before;) sched_yield();
    OK(mprotect((void *)page, PAGE, PROT_READ));
    long frozen = *page;
    sleep_ms(1);
    EQ(*page, frozen);
    OK(mprotect((void *)page, PAGE, READ_WRITE));
  }
  stop = true;
  join(writer);
}

CHECK(a_childs_copy_is_safe_from_the_parents_running_threads) {
  page = (long *)map_pages(1, READ_WRITE), stop = false;
  pthread_t writer = spawn(keep_writing, 0);
  for (int round = 0; round < 15; round++) IN_CHILD(long frozen = *page; sleep_ms(2); EQ(*page, frozen));
  stop = true;
  join(writer);
}

static long touch_pages(long slot) {
  for (long at = 0; at < 1000; at++) page[at * PAGE / sizeof *page + slot] = 1;
  for (long round = 1; round < 100; round++) {
    long *own = (long *)map_pages(4, READ_WRITE);
    EQ(own[600], 0);
    own[600] = round;
    sched_yield();
    EQ(own[600], round);
    OK(munmap(own, 4 * PAGE));
  }
  return 0;
}

CHECK(faults_on_one_page_lose_no_write) {
  page = (long *)map_pages(1000, READ_WRITE);
  on_threads(4, touch_pages);
  long total = 0;
  for (long at = 0; at < 1000 * PAGE / (long)sizeof *page; at++) total += page[at];
  EQ(total, 4000);
}

static long stream(long number) {
  int ends[2];
  if (number % 3 == 0) OK(pipe(ends));
  else if (number % 3 == 1) OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  else memcpy(ends, (Connection[]){new_connection()}, sizeof ends);
  pthread_t writer = spawn(write_stream, ends[1]);
  EQ(read_stream(ends[0]), STREAM_BYTES);
  return join(writer);
}

CHECK(pipes_and_sockets_keep_their_order) { on_threads(3, stream); }

static long churn_files(long number) {
  int log = OK(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600));
  for (int round = 0; round < 200; round++) {
    const char *own = text_of("%ld", number);
    OK(close(new_file(own, "whole")));
    OK(rename(own, "latest"));
    SAME(contents_of("latest"), "whole");
    put(log, "abc");
  }
  return 0;
}

CHECK(appends_and_renames_are_atomic) {
  on_threads(4, churn_files);
  EQ(strlen(whole_file("log")), 4 * 200 * 3);
}

ROLE(exit_with) { return atoi(argv[2]); }

static long exec_soon(long code) { return OK(execv(SELF, ARGS("x", "+exit_with", text_of("%ld", code)))); }

static long spin(long unused) {
  for (;;) {}
}

CHECK(exit_exec_and_kill_end_threads_that_are_running) {
  for (int round = 0; round < 5; round++) {
    pid_t exits = CHILD(spawn(spin, 0); spawn(spin, 0); _exit(3));
    pid_t execs = CHILD(spawn(spin, 0); soon(exec_soon, 4); spin(0));
    pid_t killed = CHILD(spawn(spin, 0); spin(0));
    EXITS(exits, 3);
    EXITS(execs, 4);
    end_child(killed);
  }
}

static atomic_int handled;

static void tally(int signal, siginfo_t *info, void *context) { handled++; }

static long spin_until_stopped(long unused) {
  while (!stop) {}
  return 0;
}

CHECK(every_signal_reaches_a_running_thread) {
  stop = false;
  handle(SIGRTMIN, tally, 0);
  pthread_t spinner = spawn(spin_until_stopped, 0);
  for (int at = 0; at < 200; at++) EQ(pthread_kill(spinner, SIGRTMIN), 0);
  while (handled < 200) sleep_ms(1);
  stop = true;
  join(spinner);
  EQ(handled, 200);
}

static pthread_t signalled;

// The value waits in a vector register while the thread yields, faults and takes signals.
static long carry_vectors(long number) {
  enum { PAGES = 600 };
  char *memory = map_pages(PAGES, READ_WRITE);
  for (long round = PAGES - 1; round >= 0; round--) {
    long *slot = (long *)(memory + round * PAGE), call = SYS_sched_yield;
    const long value = number << 32 | round;
    __asm__ volatile("movq %2, %%xmm0; syscall; movq %%xmm0, %0"
                     : "=m"(*slot), "+a"(call)
                     : "r"(value)
                     : "xmm0", "rcx", "r11");
    EQ(*slot, value);
    EQ(pthread_kill(signalled, SIGURG), 0);
  }
  return OK(munmap(memory, PAGES * PAGE));
}

CHECK(vector_registers_follow_their_threads) {
  handle(SIGURG, tally, 0);
  signalled = pthread_self();
  pthread_t others[3];
  for (int at = 0; at < COUNT(others); at++) others[at] = spawn(carry_vectors, at + 1);
  carry_vectors(0);
  for (int at = 0; at < COUNT(others); at++) join(others[at]);
}
