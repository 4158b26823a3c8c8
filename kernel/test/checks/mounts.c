// Mounts: tmpfs, proc and bind mounts, their flags, and what keeps them busy.
#include "../harness/processes.h"
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

enum { TMPFS_MAGIC = 0x01021994, PROC_MAGIC = 0x9fa0 };

static void mount_tmpfs(const char *folder, long flags, const char *options) {
  OK(mkdir(folder, 0755));
  OK(mount("tmpfs", folder, "tmpfs", flags, options));
}

static struct stat stat_at(const char *path) {
  struct stat status;
  OK(stat(path, &status));
  return status;
}

CHECK(a_tmpfs_hides_its_folder_until_it_is_unmounted) {
  OK(mkdir("m", 0755));
  OK(close(new_file("m/under", "old")));
  OK(mount("tmpfs", "m", "tmpfs", 0, NULL));
  FAILS(access("m/under", F_OK), ENOENT);
  OK(close(new_file("m/over", "new")));
  EQ(stat_at("m").st_mode, S_IFDIR | 01777);
  TRUE(stat_at("m").st_dev != stat_at(".").st_dev);
  EQ(stat_at("m/..").st_ino, stat_at(".").st_ino);
  OK(umount("m"));
  SAME(contents_of("m/under"), "old");
  FAILS(access("m/over", F_OK), ENOENT);
  FAILS(umount("m"), EINVAL);
}

CHECK(a_tmpfs_takes_a_size_a_mode_and_an_owner) {
  static char bytes[5 * PAGE];
  struct statfs usage;
  mount_tmpfs("m", 0, "size=16k,mode=750,uid=7,gid=8");
  struct stat top = stat_at("m");
  TRUE(top.st_mode == (S_IFDIR | 0750) && top.st_uid == 7 && top.st_gid == 8);
  int fd = new_file("m/file", "");
  EQ(write(fd, bytes, sizeof bytes), 4 * PAGE);
  FAILS(write(fd, bytes, 1), ENOSPC);
  OK(ftruncate(fd, 5 * PAGE));
  char *mapping = (char *)OK(mmap(NULL, 5 * PAGE, READ_WRITE, MAP_SHARED, fd, 0));
  EQ(try_write(mapping + 4 * PAGE).si_signo, SIGBUS);
  OK(munmap(mapping, 5 * PAGE));
  OK(fstatfs(fd, &usage));
  TRUE(usage.f_type == TMPFS_MAGIC && usage.f_blocks == 4 && usage.f_bfree == 0);
  OK(close(fd));
  OK(umount("m"));
}

CHECK(mount_refuses_what_it_cannot_do) {
  OK(mkdir("m", 0755));
  new_file("file", "");
  FAILS(mount("none", "m", "no such type", 0, NULL), ENODEV);
  FAILS(mount("tmpfs", "missing", "tmpfs", 0, NULL), ENOENT);
  FAILS(mount("tmpfs", "file", "tmpfs", 0, NULL), ENOTDIR);
  FAILS(mount("tmpfs", "m", "tmpfs", 0, "size=large"), EINVAL);
  FAILS(mount("tmpfs", "m", "tmpfs", 0, "colour=red"), EINVAL);
  FAILS(mount("tmpfs", "m", BAD, 0, NULL), EFAULT);
  FAILS(mount(NULL, "m", NULL, MS_REMOUNT, NULL), EINVAL);
  FAILS(mount("file", "m", NULL, MS_BIND, NULL), ENOTDIR);
  FAILS(umount2("m", 1 << 20), EINVAL);
  IN_CHILD(become(1000); FAILS(mount("tmpfs", "m", "tmpfs", 0, NULL), EPERM); FAILS(umount("/proc"), EPERM));
}

CHECK(names_do_not_cross_mounts_and_a_mount_point_stays) {
  mount_tmpfs("m", 0, NULL);
  new_file("file", "");
  FAILS(rename("file", "m/file"), EXDEV);
  FAILS(link("file", "m/file"), EXDEV);
  FAILS(rmdir("m"), EBUSY);
  FAILS(rename("m", "other"), EBUSY);
  OK(umount("m"));
}

CHECK(a_file_a_mapping_or_a_working_folder_keeps_a_mount_busy) {
  mount_tmpfs("m", 0, NULL);
  int fd = new_file("m/file", "text");
  FAILS(umount("m"), EBUSY);
  void *mapping = (void *)OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
  OK(close(fd));
  FAILS(umount("m"), EBUSY);
  OK(munmap(mapping, PAGE));
  char *point = in_this_folder("m");
  OK(chdir("m"));
  SAME(getcwd((char[256]){0}, 256), point);
  FAILS(umount(point), EBUSY);
  OK(chdir(".."));
  OK(umount("m"));
}

CHECK(a_detached_mount_serves_those_who_use_it) {
  mount_tmpfs("m", 0, NULL);
  int fd = new_file("m/file", "text"), folder = OK(open("m", O_RDONLY));
  OK(umount2("m", MNT_DETACH));
  FAILS(access("m/file", F_OK), ENOENT);
  SAME(got(fd), "text");
  OK(openat(folder, "another", O_CREAT | O_WRONLY, 0600));
  OK(rmdir("m"));
}

CHECK(a_bind_mount_shows_a_folder_or_a_file_elsewhere_and_may_be_read_only) {
  struct statvfs usage;
  OK(mkdir("source", 0755));
  OK(mkdir("view", 0755));
  OK(mount("source", "view", NULL, MS_BIND, NULL));
  int writer = new_file("view/file", "text");
  FAILS(mount(NULL, "view", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL), EBUSY);
  OK(close(writer));
  OK(mount(NULL, "view", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
  FAILS(open("view/file", O_WRONLY), EROFS);
  FAILS(unlink("view/file"), EROFS);
  FAILS(chmod("view/file", 0600), EROFS);
  FAILS(truncate("view/file", 0), EROFS);
  OK(statvfs("view", &usage));
  TRUE(usage.f_flag & ST_RDONLY);
  OK(truncate("source/file", 2));
  OK(close(new_file("single", "")));
  OK(mount("view/file", "single", NULL, MS_BIND, NULL));
  EQ(stat_at("single").st_size, 2);
  OK(umount("single"));
  OK(umount("view"));
}

CHECK(a_recursive_bind_brings_the_mounts_below) {
  mount_tmpfs("m", 0, NULL);
  mount_tmpfs("m/inner", 0, NULL);
  OK(close(new_file("m/inner/file", "")));
  OK(mkdir("view", 0755));
  OK(mount("m", "view", NULL, MS_BIND | MS_REC, NULL));
  OK(access("view/inner/file", F_OK));
  FAILS(umount("view"), EBUSY);
  OK(umount2("view", MNT_DETACH));
  OK(umount2("m", MNT_DETACH));
}

CHECK(a_mount_can_forbid_programs_and_devices) {
  mount_tmpfs("m", MS_NOEXEC | MS_NODEV, NULL);
  int fd = new_file("m/script", "#!/app/checks\n");
  OK(fchmod(fd, 0755));
  FAILS(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), EPERM);
  OK(close(fd));
  FAILS(execv("m/script", ARGS("script")), EACCES);
  OK(mknod("m/null", S_IFCHR | 0666, 0x103));
  FAILS(open("m/null", O_RDONLY), EACCES);
  OK(umount("m"));
}

CHECK(proc_can_be_mounted_in_a_new_root) {
  struct statfs usage;
  OK(mkdir("proc", 0755));
  OK(mount("proc", "proc", "proc", 0, NULL));
  OK(statfs("proc/self", &usage));
  EQ(usage.f_type, PROC_MAGIC);
  IN_CHILD({
    char target[32] = "";
    int fd = new_file("file", "");
    OK(chroot("."));
    EQ(atoi(whole_file("/proc/self/stat")), getpid());
    OK(readlink(text_of("/proc/self/fd/%d", fd), target, sizeof target));
    SAME(target, "/file");
    TRUE(strstr(whole_file("/proc/mounts"), "proc /proc proc rw") == whole_file("/proc/mounts"));
  });
  OK(umount("proc"));
}

CHECK(the_lists_of_mounts_escape_blanks) {
  mount_tmpfs("two words", MS_NOSUID, NULL);
  char *point = strdup(in_this_folder("two\\040words"));
  TRUE(strstr(whole_file("/proc/mounts"), text_of("tmpfs %s tmpfs rw,nosuid", point)));
  TRUE(strstr(whole_file("/proc/self/mountinfo"), text_of(" / %s rw,nosuid", point)));
  OK(umount("two words"));
  TRUE(!strstr(whole_file("/proc/mounts"), point));
}
