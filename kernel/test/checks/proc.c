// The files of /proc and /sys hold true values.
#include "../harness/processes.h"
#include <dirent.h>
#include <sys/auxv.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

static const char *target_of(const char *path) {
  static char target[256];
  target[OK(readlink(path, target, sizeof target - 1))] = 0;
  return target;
}

// The number after the label.
static long figure(const char *path, const char *label) {
  const char *found = strstr(whole_file(path), label);
  assert_equal(HERE(label), found != NULL, 1);
  return atol(found + strlen(label));
}

// Counted from 1, as in proc(5).
static const char *field(const char *path, int number) {
  const char *text = whole_file(path);
  while (--number) text = strchr(text, ' ') + 1;
  return text;
}

static int count_entries(const char *path) {
  DIR *folder = opendir(path);
  int count = 0;
  for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

static const char *mapping_of(const void *address) {
  for (char *line = strtok(whole_file("/proc/self/maps"), "\n"); line; line = strtok(NULL, "\n")) {
    uintptr_t start, end;
    EQ(sscanf(line, "%lx-%lx", &start, &end), 2);
    if (start <= (uintptr_t)address && (uintptr_t)address < end) return strchr(line, ' ') + 1;
  }
  return "";
}

CHECK(links_name_the_process_its_program_and_its_folder) {
  char folder[64];
  EQ(atoi(target_of("/proc/self")), getpid());
  SAME(target_of("/proc/thread-self"), text_of("%d/task/%d", getpid(), getpid()));
  SAME(target_of("/proc/self/exe"), SELF);
  SAME(target_of(text_of("/proc/%d/cwd", getpid())), getcwd(folder, sizeof folder));
  SAME(whole_file("/proc/self/cmdline"), SELF);
  SAME(whole_file("/proc/self/comm"), "checks\n");
  struct statfs filesystem;
  TRUE(!statfs("/proc/self", &filesystem) && filesystem.f_type == 0x9fa0);
}

CHECK(maps_gives_each_mappings_protection_offset_and_file) {
  char *memory = map_pages(3, READ_WRITE), local;
  OK(mprotect(memory + PAGE, PAGE, PROT_NONE));
  TRUE(!strncmp(mapping_of(memory + PAGE), "---p 00000000 00:00 0", 21));
  OK(munmap(memory + PAGE, PAGE));
  SAME(mapping_of(memory + PAGE), "");
  const char *file = mapping_of(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, new_file("file", ""), 2 * PAGE));
  TRUE(!strncmp(file, "r--s 00002000", 13) && strstr(file, " /tmp/"));
  TRUE(strstr(mapping_of(mapping_of), "r-xp") && strstr(mapping_of(mapping_of), SELF));
  TRUE(strstr(mapping_of(&local), "[stack]"));
  TRUE(strstr(mapping_of((void *)getauxval(AT_SYSINFO_EHDR)), "[vdso]"));
}

CHECK(the_main_threads_stack_can_be_found) {
  pthread_attr_t attributes;
  char *start;
  size_t bytes;
  EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
  EQ(pthread_attr_getstack(&attributes, (void **)&start, &bytes), 0);
  TRUE(start < (char *)&bytes && (char *)&bytes < start + bytes && bytes <= 8 * MIB);
}

CHECK(stat_and_status_describe_another_process) {
  Pipe pipe = new_pipe(0);
  pid_t child = CHILD(become(1000); setsid(); soon(put_x, pipe.out); pause());
  got(pipe.in);
  char stat[32], status[32];
  sprintf(stat, "/proc/%d/stat", child), sprintf(status, "/proc/%d/status", child);
  while (figure(status, "Threads:") > 1 || *field(stat, 3) != 'S') sleep_ms(1);
  TRUE(strstr(field(stat, 1), text_of("%d (checks) S %d %d %d ", child, getpid(), child, child)));
  EQ(atol(field(stat, 20)), 1);
  TRUE(atol(field(stat, 23)) > atol(field(stat, 24)) * PAGE && atol(field(stat, 24)) > 0);
  TRUE(figure(status, "PPid:") == getpid() && figure(status, "Uid:") == 1000);
  OK(kill(child, SIGKILL));
  OK(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT));
  EQ(*field(stat, 3), 'Z');
  DIES(child, SIGKILL);
  FAILS(open(stat, O_RDONLY), ENOENT);
}

CHECK(statm_status_and_meminfo_follow_the_memory_in_use) {
  long size = atol(field("/proc/self/statm", 1)), resident = atol(field("/proc/self/statm", 2));
  long free_kib = figure("/proc/meminfo", "MemFree:");
  char *memory = map_pages(4096, PROT_READ);
  // A large page cannot reach into the half that stays read-only.
  OK(mprotect(memory, 8 * MIB, READ_WRITE));
  memset(memory, 1, 8 * MIB);
  EQ(atol(field("/proc/self/statm", 1)) - size, 4096);
  TRUE(labs(atol(field("/proc/self/statm", 2)) - resident - 2048) < 256);
  TRUE(labs(figure("/proc/self/status", "VmRSS:") / 4 - resident - 2048) < 256);
  TRUE(free_kib - figure("/proc/meminfo", "MemFree:") > 2048);
  TRUE(figure("/proc/meminfo", "MemAvailable:") > 0);
  struct sysinfo info;
  OK(sysinfo(&info));
  EQ(figure("/proc/meminfo", "MemTotal:"), info.totalram * info.mem_unit / 1024);
  OK(munmap(memory, 16 * MIB));
}

CHECK(fd_lists_descriptors_and_opens_them_again) {
  int file = new_file("/tmp/listed", "text");
  Pipe pipe = new_pipe(0);
  EQ(count_entries("/proc/self/fd"), 7);
  SAME(target_of(text_of("/proc/self/fd/%d", file)), "/tmp/listed");
  SAME(target_of(text_of("/proc/self/fd/%d", pipe.in)), text_of("pipe:[%ld]", stat_of(pipe.in).st_ino));
  OK(unlink("/tmp/listed"));
  SAME(target_of(text_of("/proc/self/fd/%d", file)), "/tmp/listed (deleted)");
  got(file);
  SAME(contents_of(text_of("/dev/fd/%d", file)), "text");
  put_x(OK(open(text_of("/dev/fd/%d", pipe.out), O_WRONLY)));
  SAME(got(pipe.in), "x");
  OK(open("/dev/stderr", O_WRONLY | O_CREAT | O_APPEND, 0644));
  FAILS(open("/proc/self/fd/99", O_RDONLY), ENOENT);
}

static long count_tasks(long unused) {
  OK(access(text_of("/proc/self/task/%ld/stat", syscall(SYS_gettid)), R_OK));
  return count_entries("/proc/self/task");
}

CHECK(task_lists_threads) { IN_CHILD(EQ(join(spawn(count_tasks, 0)), 2)); }

CHECK(the_machine_is_described) {
  struct utsname name;
  OK(uname(&name));
  int cpus = atoi(getenv("CPUS"));
  char *list = cpus == 1 ? "0\n" : text_of("0-%d\n", cpus - 1);
  SAME(whole_file("/sys/devices/system/cpu/online"), list);
  SAME(whole_file("/sys/devices/system/cpu/possible"), list);
  SAME(whole_file("/proc/sys/kernel/osrelease"), text_of("%s\n", name.release));
  SAME(whole_file("/proc/sys/kernel/hostname"), text_of("%s\n", name.nodename));
  TRUE(strstr(whole_file("/proc/cpuinfo"), "model name\t: ") && strstr(whole_file("/proc/cpuinfo"), " sse2"));
  TRUE(labs(figure("/proc/stat", "btime") + figure("/proc/uptime", "") - time(NULL)) < 20);
  TRUE(strstr(whole_file("/proc/stat"), "\ncpu0 ") && strchr(whole_file("/proc/loadavg"), '/'));
  TRUE(strstr(whole_file("/proc/mounts"), " /proc proc ") &&
       strstr(whole_file("/proc/self/mountinfo"), " / / "));
  TRUE(figure("/proc/sys/net/core/somaxconn", "") >= 4096);
  EQ(strlen(whole_file("/proc/sys/kernel/random/uuid")), 37);
}

CHECK(a_file_can_be_read_in_pieces_and_again) {
  int fd = OK(open("/proc/self/comm", O_RDONLY));
  EQ(read(fd, (char[2]){0}, 2), 2);
  SAME(got(fd), "ecks\n");
  EQ(lseek(fd, 0, SEEK_SET), 0);
  SAME(got(fd), "checks\n");
  FAILS(mkdir("/proc/folder", 0777), ENOENT);
}
