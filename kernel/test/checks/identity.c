// What the program can learn about itself and the machine.
#include "../harness/check.h"
#include <pwd.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/wait.h>

CHECK(uname_says_a_recent_linux) {
  struct utsname name;
  OK(uname(&name));
  SAME(name.sysname, "Linux");
  SAME(name.machine, "x86_64");
  TRUE(atoi(name.release) >= 5 && name.nodename[0]);
}

CHECK(the_user_is_root) {
  uid_t real = 1, effective = 1, saved = 1;
  OK(getresuid(&real, &effective, &saved));
  EQ(real | effective | saved | getuid() | geteuid() | getgid() | getegid(), 0);
  OK(getgroups(0, NULL));
  SAME(getpwuid(0)->pw_name, "root");
}

CHECK(an_effective_user_is_held_to_permissions) {
  OK(chmod("/data/folder", 0700));
  OK(seteuid(1000));
  EQ(geteuid() - getuid(), 1000);
  FAILS(open("/data/link", O_RDONLY), EACCES);
  FAILS(mkdir("folder", 0777), EACCES);
  FAILS(seteuid(1001), EPERM);
  EQ(stat_of(new_file("/tmp/owned", "")).st_uid, 1000);
  OK(seteuid(0));
}

CHECK(the_process_has_a_parent_a_group_and_a_session) {
  TRUE(getpid() > 0 && getppid() != getpid());
  OK(getpgid(0));
  OK(getsid(0));
}

CHECK(sysinfo_counts_the_guests_memory) {
  struct sysinfo info;
  OK(sysinfo(&info));
  long total = info.totalram * info.mem_unit;
  TRUE(total > 64 * MIB && total <= 160 * MIB && info.freeram > 0 && info.freeram < info.totalram);
  TRUE(info.procs > 0 && info.uptime >= 0 && info.uptime < 3600);
}

CHECK(limits_read_back) {
  struct rlimit limit;
  OK(getrlimit(RLIMIT_STACK, &limit));
  EQ(limit.rlim_cur, 8 * MIB);
  OK(syscall(SYS_getrlimit, RLIMIT_AS, &limit));
  EQ(limit.rlim_cur, RLIM_INFINITY);
  OK(setrlimit(RLIMIT_CORE, &(struct rlimit){1, 2}));
  OK(prlimit(0, RLIMIT_CORE, &(struct rlimit){0, 0}, &limit));
  TRUE(limit.rlim_cur == 1 && limit.rlim_max == 2);
  FAILS(setrlimit(RLIMIT_CORE, &(struct rlimit){2, 1}), EINVAL);
  FAILS(getrlimit(99, &limit), EINVAL);
}

CHECK(every_processor_is_online) {
  int count = atoi(getenv("CPUS"));
  cpu_set_t set;
  OK(sched_getaffinity(0, sizeof set, &set));
  TRUE(CPU_COUNT(&set) == count && CPU_ISSET(0, &set));
  EQ(sysconf(_SC_NPROCESSORS_ONLN), count);
  OK(sched_setaffinity(0, sizeof set, &set));
  FAILS(syscall(SYS_sched_getaffinity, 0, 0, &set), EINVAL);
  CPU_ZERO(&set);
  CPU_SET(5, &set);
  FAILS(sched_setaffinity(0, sizeof set, &set), EINVAL);
}

CHECK(scheduling_policies_have_their_ranges) {
  EQ(sched_get_priority_max(SCHED_FIFO), 99);
  EQ(sched_get_priority_min(SCHED_RR), 1);
  EQ(sched_get_priority_max(SCHED_OTHER), 0);
  FAILS(sched_get_priority_max(99), EINVAL);
  int priority = 0;
  OK(syscall(SYS_sched_setscheduler, 0, SCHED_OTHER, &priority));
  EQ(syscall(SYS_sched_getscheduler, 0), SCHED_OTHER);
  FAILS(syscall(SYS_sched_setscheduler, 0, SCHED_OTHER, &(int){5}), EINVAL);
  OK(syscall(SYS_sched_getparam, 0, &priority));
}

CHECK(niceness_reads_back) {
  EQ(getpriority(PRIO_PROCESS, 0), 0);
  OK(setpriority(PRIO_PROCESS, 0, 5));
  EQ(getpriority(PRIO_PROCESS, 0), 5);
  OK(setpriority(PRIO_PROCESS, 0, 0));
}

CHECK(the_thread_pointer_reads_back_and_must_be_a_user_address) {
  enum { SET_FS = 0x1002, GET_FS = 0x1003 };
  void *base;
  OK(syscall(SYS_arch_prctl, GET_FS, &base));
  EQ(base, __builtin_thread_pointer());
  FAILS(syscall(SYS_arch_prctl, SET_FS, 1L << 63), EPERM);
  FAILS(prctl(9999, 0, 0, 0, 0), EINVAL);
}

CHECK(membarrier_works_once_registered) {
  enum { QUERY = 0, PRIVATE_EXPEDITED = 8, REGISTER = 16 };
  TRUE(OK(syscall(SYS_membarrier, QUERY, 0, 0)) & PRIVATE_EXPEDITED);
  OK(syscall(SYS_membarrier, REGISTER, 0, 0));
  OK(syscall(SYS_membarrier, PRIVATE_EXPEDITED, 0, 0));
}

CHECK(unknown_calls_are_enosys) {
  FAILS(syscall(9999), ENOSYS);
  FAILS(syscall(-1), ENOSYS);
}
