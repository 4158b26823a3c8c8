// Names, folders and metadata.
#include "../harness/check.h"
#include <dirent.h>
#include <sys/statvfs.h>
#include <sys/time.h>

static struct stat status_of(const char *path) {
  struct stat status;
  OK(lstat(path, &status));
  return status;
}

CHECK(new_inodes_take_the_umask_and_the_time) {
  EQ(umask(027), 022);
  struct stat file = stat_of(new_file("file", "abc"));
  OK(mkdir("folder", 0777));
  EQ(file.st_mode, S_IFREG | 0640);
  EQ(file.st_blksize, PAGE);
  EQ(status_of("folder").st_mode, S_IFDIR | 0750);
  EQ(status_of(".").st_nlink, 3);
  TRUE(labs(file.st_mtime - time(NULL)) < 60);
}

CHECK(links_hard_and_symbolic) {
  char target[8] = "";
  int fd = new_file("file", "abc");
  OK(link("file", "hard"));
  OK(symlink("hard", "soft"));
  OK(linkat(AT_FDCWD, "soft", AT_FDCWD, "followed", AT_SYMLINK_FOLLOW));
  EQ(status_of("followed").st_ino, stat_of(fd).st_ino);
  EQ(stat_of(fd).st_nlink, 3);
  EQ(status_of("soft").st_mode, S_IFLNK | 0777);
  EQ(readlink("soft", target, 3), 3);
  SAME(target, "har");
  FAILS(readlink("file", target, 8), EINVAL);
  OK(symlink("loop", "loop"));
  FAILS(open("loop", O_RDONLY), ELOOP);
}

CHECK(rename_replaces_refuses_and_exchanges) {
  int replaced = new_file("a", "A");
  new_file("b", "B");
  new_file("c", "C");
  OK(rename("b", "a"));
  SAME(got(replaced), "A");
  FAILS(syscall(SYS_renameat2, AT_FDCWD, "a", AT_FDCWD, "c", 1 /* NOREPLACE */), EEXIST);
  OK(syscall(SYS_renameat2, AT_FDCWD, "a", AT_FDCWD, "c", 2 /* EXCHANGE */));
  SAME(contents_of("c"), "B");
  OK(mkdir("folder", 0777));
  FAILS(rename("a", "folder"), EISDIR);
  FAILS(rename("folder", "folder/inside"), EINVAL);
}

CHECK(calls_relative_to_a_descriptor) {
  struct stat status;
  OK(mkdir("folder", 0777));
  int folder = OK(open("folder", O_PATH)), file = OK(openat(folder, "file", O_CREAT | O_WRONLY, 0600));
  OK(mkdirat(folder, "inner", 0777));
  OK(symlinkat("file", folder, "link"));
  OK(fstatat(folder, "link", &status, AT_SYMLINK_NOFOLLOW));
  TRUE(S_ISLNK(status.st_mode));
  OK(fstatat(file, "", &status, AT_EMPTY_PATH));
  TRUE(S_ISREG(status.st_mode));
  OK(renameat(folder, "file", AT_FDCWD, "moved"));
  FAILS(unlinkat(folder, "inner", 0), EISDIR);
  OK(unlinkat(folder, "inner", AT_REMOVEDIR));
  FAILS(rmdir("folder"), ENOTEMPTY);
  FAILS(openat(file, "x", O_RDONLY), ENOTDIR);
  FAILS(openat(99, "x", O_RDONLY), EBADF);
  OK(openat(99, "/", O_RDONLY));
}

CHECK(the_working_folder_follows_renames) {
  char path[100];
  int start = OK(open(".", O_RDONLY));
  OK(mkdir("/tmp/before", 0777));
  OK(chdir("/tmp/before"));
  OK(rename("/tmp/before", "/tmp/after"));
  EQ(syscall(SYS_getcwd, path, sizeof path), 11);
  SAME(path, "/tmp/after");
  FAILS(syscall(SYS_getcwd, path, 10), ERANGE);
  OK(rmdir("/tmp/after"));
  FAILS(syscall(SYS_getcwd, path, sizeof path), ENOENT);
  FAILS(creat("file", 0600), ENOENT);
  OK(fchdir(start));
  FAILS(fchdir(new_file("file", "")), ENOTDIR);
  FAILS(chdir("file"), ENOTDIR);
}

CHECK(a_large_folder_can_be_emptied_while_it_is_read) {
  for (int number = 0; number < 500; number++) {
    char name[100];
    sprintf(name, "%0*d", number % 90 + 3, number);
    close(new_file(name, ""));
  }
  DIR *folder = opendir(".");
  int files = 0, left = 0;
  for (struct dirent *entry; (entry = readdir(folder));) {
    if (entry->d_type == DT_REG) files += 1 + OK(unlink(entry->d_name));
  }
  rewinddir(folder);
  while (readdir(folder)) left++;
  EQ(files, 500);
  EQ(left, 2);
  FAILS(syscall(SYS_getdents64, open(".", O_RDONLY), (char[8]){0}, 8), EINVAL);
  FAILS(syscall(SYS_getdents64, new_file("file", ""), (char[99]){0}, 99), ENOTDIR);
  closedir(folder);
}

CHECK(modes_owners_and_times_can_be_set) {
  int fd = new_file("file", "");
  FAILS(access("file", X_OK), EACCES);
  OK(chmod("file", 0100));
  OK(access("file", R_OK | W_OK | X_OK));
  OK(fchown(fd, 5, -1));
  OK(lchown("file", -1, 6));
  OK(fchmod(fd, 0604));
  OK(utimes("file", (struct timeval[]){{1, 2}, {3, 4}}));
  OK(futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, {7, 8}}));
  struct stat status = stat_of(fd);
  TRUE(status.st_mode == (S_IFREG | 0604) && status.st_uid == 5 && status.st_gid == 6);
  TRUE(status.st_atim.tv_nsec == 2000 && status.st_mtime == 7 && status.st_mtim.tv_nsec == 8);
  put(fd, "x");
  TRUE(stat_of(fd).st_mtime > 7);
}

CHECK(statx_agrees_with_stat) {
  // musl has no `struct statx`.
  struct {
    uint32_t mask, block_size, attributes[2], links, uid, gid;
    uint16_t mode;
    uint64_t inode, size, rest[26];
  } extended;
  struct stat status = stat_of(new_file("file", "abc"));
  OK(syscall(SYS_statx, AT_FDCWD, "file", 0, 0x7ff, &extended));
  EQ(extended.mask & 0x7ff, 0x7ff);
  TRUE(extended.mode == status.st_mode && extended.inode == status.st_ino && extended.size == 3);
}

CHECK(free_space_shrinks_as_files_grow) {
  struct statvfs before, after;
  int fd = new_file("file", "");
  OK(statvfs(".", &before));
  OK(fallocate(fd, 0, 0, MIB));
  OK(fstatvfs(fd, &after));
  EQ((before.f_bavail - after.f_bavail) * after.f_frsize, MIB);
  EQ(after.f_namemax, 255);
  FAILS(fallocate(fd, 0, 0, 1L << 40), ENOSPC);
  // Linux's ext4 keeps what it could allocate.
  OK(ftruncate(fd, 0));
}

CHECK(the_images_files_keep_their_metadata) {
  struct stat status = status_of("/data/letters");
  EQ(status.st_mode, S_IFREG | 0640);
  EQ(status.st_mtime, 1234567890);
  SAME(contents_of("/data/link"), "in a folder");
  EQ(status_of("/tmp").st_mode, S_IFDIR | 01777);
}

CHECK(the_images_files_can_be_changed_and_removed) {
  put(OK(open("/data/scratch", O_WRONLY | O_APPEND)), ", and more");
  OK(rename("/data/scratch", "/data/folder/moved"));
  SAME(contents_of("/data/folder/moved"), "from the image, and more");
  OK(unlink("/data/folder/moved"));
  FAILS(access("/data/scratch", F_OK), ENOENT);
}
