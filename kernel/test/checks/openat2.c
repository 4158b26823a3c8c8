// The rules that `openat2` can set for a path.
#include "../harness/processes.h"
#include <linux/openat2.h>
#include <sys/mount.h>

#define OPEN(folder, path, ...) syscall(SYS_openat2, folder, path, &(struct open_how){__VA_ARGS__}, 24)

// A folder that holds a file, and links that lead to it and past it.
static int new_tree(void) {
  OK(mkdir("top", 0700)), OK(mkdir("top/inner", 0700));
  close(new_file("file", "outside")), close(new_file("top/file", "inside"));
  OK(symlink("../file", "top/inner/near")), OK(symlink("../file", "top/far")),
      OK(symlink("/file", "top/absolute"));
  return OK(open("top", O_PATH));
}

CHECK(what_open_would_ignore_is_refused) {
  EQ(stat_of(OK(OPEN(AT_FDCWD, "file", .flags = O_CREAT | O_RDWR, .mode = 0640))).st_mode, S_IFREG | 0640);
  FAILS(OPEN(AT_FDCWD, "file", .flags = 1L << 40), EINVAL);
  FAILS(OPEN(AT_FDCWD, "file", .flags = O_PATH | O_RDWR), EINVAL);
  FAILS(OPEN(AT_FDCWD, "file", .mode = 0600), EINVAL);
  FAILS(OPEN(AT_FDCWD, "file", .flags = O_CREAT, .mode = S_IFREG), EINVAL);
  FAILS(OPEN(AT_FDCWD, "file", .resolve = 1 << 20), EINVAL);
  FAILS(OPEN(AT_FDCWD, "file", .resolve = RESOLVE_BENEATH | RESOLVE_IN_ROOT), EINVAL);
  FAILS(OPEN(AT_FDCWD, "file", .flags = O_TRUNC | O_RDWR, .resolve = RESOLVE_CACHED), EAGAIN);
  OK(OPEN(AT_FDCWD, "file", .resolve = RESOLVE_CACHED));
  FAILS(syscall(SYS_openat2, AT_FDCWD, "file", (long[4]){0}, 23), EINVAL);
  OK(syscall(SYS_openat2, AT_FDCWD, "file", (long[4]){0}, 32));
  FAILS(syscall(SYS_openat2, AT_FDCWD, "file", (long[4]){[3] = 1}, 32), E2BIG);
  FAILS(syscall(SYS_openat2, AT_FDCWD, "file", BAD, 24), EFAULT);
}

CHECK(a_path_may_not_leave_its_folder) {
  int top = new_tree();
  SAME(got(OK(OPEN(top, "inner/../inner/near", .resolve = RESOLVE_BENEATH))), "inside");
  const char *escapes[] = {"..", "inner/../../top/file", "far", "absolute", "/tmp"};
  for (int at = 0; at < COUNT(escapes); at++)
    FAILS(OPEN(top, escapes[at], .resolve = RESOLVE_BENEATH), EXDEV);
  FAILS(OPEN(top, "../new", .flags = O_CREAT, .resolve = RESOLVE_BENEATH), EXDEV);
  FAILS(OPEN(OK(open("/proc/self", O_PATH)), "cwd/file", .resolve = RESOLVE_BENEATH), EXDEV);
}

CHECK(a_folder_serves_as_the_root) {
  int top = new_tree();
  const char *paths[] = {"/file", "../../file", "far", "absolute", "/inner/../../far"};
  for (int at = 0; at < COUNT(paths); at++)
    SAME(got(OK(OPEN(top, paths[at], .resolve = RESOLVE_IN_ROOT))), "inside");
  FAILS(OPEN(99, "/file", .resolve = RESOLVE_IN_ROOT), EBADF);
  SAME(got(OK(OPEN(AT_FDCWD, "/file", .resolve = RESOLVE_IN_ROOT))), "outside");
}

CHECK(links_are_not_followed) {
  int top = new_tree();
  FAILS(OPEN(top, "far", .resolve = RESOLVE_NO_SYMLINKS), ELOOP);
  TRUE(S_ISLNK(
      stat_of(OK(OPEN(top, "far", .flags = O_PATH | O_NOFOLLOW, .resolve = RESOLVE_NO_SYMLINKS))).st_mode));
  OK(OPEN(top, "far", .resolve = RESOLVE_NO_MAGICLINKS));
  OK(OPEN(top, "/proc/self/status", .resolve = RESOLVE_NO_MAGICLINKS));
  FAILS(OPEN(top, "/proc/self/status", .resolve = RESOLVE_NO_SYMLINKS), ELOOP);
  FAILS(OPEN(top, "/proc/self/cwd/file", .resolve = RESOLVE_NO_MAGICLINKS), ELOOP);
  FAILS(OPEN(top, text_of("/proc/self/fd/%d", new_pipe(0).in), .resolve = RESOLVE_NO_MAGICLINKS), ELOOP);
}

CHECK(no_mount_is_crossed) {
  int top = new_tree();
  OK(mount("top", "top/inner", NULL, MS_BIND, NULL));
  int inner = OK(open("top/inner", O_PATH));
  OK(OPEN(top, "far", .resolve = RESOLVE_NO_XDEV)), OK(OPEN(inner, "file", .resolve = RESOLVE_NO_XDEV));
  FAILS(OPEN(top, "inner/file", .resolve = RESOLVE_NO_XDEV), EXDEV);
  FAILS(OPEN(inner, "../file", .resolve = RESOLVE_NO_XDEV), EXDEV);
  FAILS(OPEN(inner, "absolute", .resolve = RESOLVE_NO_XDEV), EXDEV);
  FAILS(OPEN(top, "/proc/version", .resolve = RESOLVE_NO_XDEV), EXDEV);
  OK(umount2("top/inner", MNT_DETACH));
}
