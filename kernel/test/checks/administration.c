// What an administrator's tools use: the kernel's log, accounts, namespaces, file handles and limits in /proc/sys.
#include "../harness/processes.h"
#include <sys/acct.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/klog.h>
#include <sched.h>

enum { NS_GET_USERNS = 0xb701, NS_GET_PARENT, NS_GET_NSTYPE };

// Runs the statements while a file of /proc/sys has another value.
#define WITH_SETTING(path, value, ...)           \
  do {                                           \
    char *old = strdup(contents_of(path));       \
    int setting = OK(open(path, O_WRONLY));      \
    put(setting, value);                         \
    IN_CHILD(__VA_ARGS__);                       \
    OK(pwrite(setting, old, strlen(old), 0));    \
  } while (0)

CHECK(the_log_can_be_read_and_cleared) {
  static char text[1 << 20];
  // Linux has said much by now. This gives the unikernel something to say.
  syscall(SYS_tuxcall);
  int len = OK(klogctl(3, text, sizeof text));
  TRUE(len > 0 && len <= klogctl(10, NULL, 0) * 2 && text[0] == '<' && text[len - 1] == '\n');
  OK(klogctl(5, NULL, 0));
  TRUE(klogctl(3, text, sizeof text) < len);
  FAILS(klogctl(3, NULL, 1), EINVAL);
  IN_CHILD(become(1000); FAILS(klogctl(5, NULL, 0), EPERM));
}

CHECK(only_root_may_reboot_or_hang_up) {
  FAILS(syscall(SYS_reboot, 0, 0, 0, 0), EINVAL);
  FAILS(syscall(SYS_reboot, 0xfee1dead, 0x28121969, 77, 0), EINVAL);
  IN_CHILD(become(1000); FAILS(syscall(SYS_reboot, 0xfee1dead, 0x28121969, 0, 0), EPERM); FAILS(vhangup(), EPERM));
}

CHECK(accounting_records_each_process_that_ends) {
  struct acct_v3 record;
  int fd = new_file("accounts", "");
  FAILS(acct("/dev/null"), EACCES);
  OK(acct("accounts"));
  pid_t child = CHILD(become(1000); _exit(7));
  EXITS(child, 7);
  OK(acct(NULL));
  do EQ(read(fd, &record, sizeof record), sizeof record);
  while (record.ac_pid != (unsigned)child);
  TRUE(record.ac_version == 3 && record.ac_uid == 1000 && record.ac_exitcode == 7 << 8);
  SAME(record.ac_comm, "checks");
}

CHECK(every_process_is_in_the_same_namespaces) {
  char own[32] = "", first[32] = "";
  int fd = OK(open("/proc/self/ns/uts", O_RDONLY));
  OK(readlink("/proc/self/ns/uts", own, sizeof own) | readlink("/proc/1/ns/uts", first, sizeof first));
  SAME(own, first);
  SAME(own, text_of("uts:[%lu]", (unsigned long)stat_of(fd).st_ino));
  EQ(ioctl(fd, NS_GET_NSTYPE), CLONE_NEWUTS);
  EQ(ioctl(OK(ioctl(fd, NS_GET_USERNS)), NS_GET_NSTYPE), CLONE_NEWUSER);
  FAILS(ioctl(fd, NS_GET_PARENT), EINVAL);
  OK(setns(fd, CLONE_NEWUTS));
  FAILS(setns(fd, CLONE_NEWIPC), EINVAL);
  IN_CHILD(OK(unshare(CLONE_FILES | CLONE_FS)); FAILS(unshare(-1), EINVAL); become(1000);
           FAILS(setns(fd, 0), EPERM); FAILS(unshare(CLONE_NEWNS), EPERM));
}

CHECK(process_1_can_be_asked_about) {
  TRUE(strncmp(contents_of("/proc/1/stat"), "1 (", 3) == 0);
  OK(getpgid(1) | getsid(1));
  IN_CHILD(become(1000); FAILS(syscall(SYS_get_robust_list, 1, &(long){0}, &(long){0}), EPERM));
}

CHECK(a_handle_follows_its_file_until_that_is_removed) {
  struct {
    struct file_handle header;
    char bytes[MAX_HANDLE_SZ];
  } handle = {0};
  int mount, folder = OK(open("/dev/shm", O_RDONLY));
  close(new_file("/dev/shm/handled", "text"));
  FAILS(name_to_handle_at(folder, "handled", &handle.header, &mount, 0), EOVERFLOW);
  OK(name_to_handle_at(folder, "handled", &handle.header, &mount, 0));
  OK(renameat(folder, "handled", folder, "moved"));
  IN_CHILD(SAME(got(OK(open_by_handle_at(folder, &handle.header, O_RDONLY))), "text"); become(1000);
           FAILS(open_by_handle_at(folder, &handle.header, O_RDONLY), EPERM));
  uint64_t details[32];
  OK(syscall(SYS_statx, folder, "moved", 0, 0, details));
  EQ(details[18], mount);
  FAILS(syscall(SYS_statx, folder, "moved", 0, -1, details), EINVAL);
  OK(unlinkat(folder, "moved", 0));
  FAILS(open_by_handle_at(folder, &handle.header, O_RDONLY), ESTALE);
}

CHECK(limits_in_proc_are_obeyed) {
  WITH_SETTING("/proc/sys/fs/inotify/max_user_instances", "1", OK(inotify_init()); FAILS(inotify_init(), EMFILE));
  WITH_SETTING("/proc/sys/vm/max_map_count", "500", {
    int count = 0;
    while (count < 999 && mmap(NULL, PAGE, count % 2, ANONYMOUS, -1, 0) != MAP_FAILED) count++;
    TRUE(count > 200 && count <= 500);
  });
  WITH_SETTING("/proc/sys/kernel/pid_max", "400", {
    pid_t child = CHILD();
    EXITS(child, 0);
    TRUE(child < 400);
  });
}

CHECK(the_page_map_and_the_rollup_tell_what_is_resident) {
  char *pages = map_pages(2, READ_WRITE);
  uint64_t words[2];
  OK(munmap(pages + PAGE, PAGE));
  pages[0] = 1;
  EQ(pread(OK(open("/proc/self/pagemap", O_RDONLY)), words, sizeof words, (long)pages / PAGE * 8), sizeof words);
  TRUE(words[0] >> 61 == 4 && words[1] >> 61 == 0);
  TRUE(atol(strstr(whole_file("/proc/self/smaps_rollup"), "\nRss:") + 5) > 0);
}

CHECK(sys_describes_devices_and_processors) {
  SAME(contents_of("/sys/class/net/lo/mtu"), "65536\n");
  SAME(contents_of("/sys/class/net/lo/flags"), "0x9\n");
  SAME(contents_of("/sys/class/net/lo/address"), "00:00:00:00:00:00\n");
  SAME(contents_of("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list"), "0\n");
  int bits;
  OK(ioctl(OK(open("/dev/urandom", O_RDONLY)), _IOR('R', 0, int), &bits));
  EQ(bits, atoi(contents_of("/proc/sys/kernel/random/entropy_avail")));
}
