// Users, groups and permissions.
#include "../harness/processes.h"
#include <grp.h>
#include <sys/auxv.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

CHECK(root_can_leave_for_good_or_keep_a_way_back) {
  IN_CHILD(become(1000); FAILS(setuid(0), EPERM); FAILS(setgid(0), EPERM); FAILS(setgroups(0, NULL), EPERM));
  IN_CHILD(OK(setresuid(1000, 1000, 0)); FAILS(setuid(1001), EPERM); OK(seteuid(0)); EQ(getuid(), 1000));
}

CHECK(the_owner_group_and_other_bits_are_tried_in_that_order) {
  int fd = new_file("file", "");
  OK(fchown(fd, 1000, 50));
  OK(fchmod(fd, 0064));
  IN_CHILD(become(1000); FAILS(open("file", O_RDONLY), EACCES));
  IN_CHILD(OK(setgroups(1, &(gid_t){50})); become(1001); OK(open("file", O_RDWR)));
  IN_CHILD(become(1001); OK(open("file", O_RDONLY)); FAILS(open("file", O_WRONLY), EACCES);
           FAILS(truncate("file", 0), EACCES));
}

CHECK(only_an_owner_changes_a_mode_and_only_root_an_owner) {
  OK(fchown(new_file("mine", ""), 1000, 1000));
  new_file("theirs", "");
  IN_CHILD({
    OK(setgroups(1, &(gid_t){50}));
    become(1000);
    OK(chmod("mine", 0600));
    OK(chown("mine", -1, 50));
    FAILS(chown("mine", -1, 51), EPERM);
    FAILS(chown("mine", 1001, -1), EPERM);
    FAILS(chmod("theirs", 0666), EPERM);
    FAILS(utimensat(AT_FDCWD, "theirs", NULL, 0), EACCES);
  });
}

CHECK(a_sticky_folder_guards_names_and_a_setgid_folder_passes_its_group_on) {
  OK(chown(".", 0, 50));
  OK(chmod(".", 03777));
  EQ(stat_of(new_file("roots", "")).st_gid, 50);
  IN_CHILD(become(1000); FAILS(unlink("roots"), EPERM); FAILS(rename("roots", "other"), EPERM);
           new_file("mine", ""); OK(unlink("mine")));
}

CHECK(access_asks_as_the_real_user) {
  OK(fchmod(new_file("file", ""), 0600));
  IN_CHILD(OK(setreuid(1000, 0)); FAILS(access("file", R_OK), EACCES); OK(open("file", O_RDONLY)));
}

CHECK(a_user_signals_only_its_own_processes_and_cannot_raise_limits) {
  pid_t parent = getpid();
  IN_CHILD({
    set_limit(RLIMIT_NOFILE, 50);
    become(1000);
    FAILS(kill(parent, 0), EPERM);
    FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){50, 51}), EPERM);
    FAILS(setpriority(PRIO_PROCESS, 0, -5), EACCES);
    FAILS(sethostname("name", 4), EPERM);
    end_child(idle_child());
  });
}

ROLE(tell_user) { return 10 * (geteuid() == 0) + getauxval(AT_SECURE); }

CHECK(a_setuid_program_runs_as_its_owner_unless_privileges_are_renounced) {
  int fd = OK(open(SELF, O_RDONLY)), copy = new_file("copy", "");
  long bytes = stat_of(fd).st_size;
  EQ(write(copy, (void *)OK(mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0)), bytes), bytes);
  OK(fchmod(copy, 04755));
  close(copy);
  EXITS(CHILD(become(1000); OK(execv("copy", ARGS("x", "+tell_user")))), 11);
  EXITS(CHILD(become(1000); OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
              OK(execv("copy", ARGS("x", "+tell_user")))),
        0);
}

CHECK(root_has_capabilities_and_a_user_has_none) {
  enum { VERSION_3 = 0x20080522, SETUID = 1 << 7 };
  uint32_t header[2] = {VERSION_3}, sets[6];
  OK(syscall(SYS_capget, header, sets));
  TRUE(sets[0] & sets[1] & SETUID);
  IN_CHILD(become(1000); OK(syscall(SYS_capget, header, sets)); EQ(sets[0] | sets[1], 0));
}

CHECK(chroot_confines_paths) {
  new_file("inside", "");
  IN_CHILD({
    char folder[8];
    OK(chroot("."));
    OK(access("/../inside", F_OK));
    FAILS(access("/tmp", F_OK), ENOENT);
    SAME(getcwd(folder, sizeof folder), "/");
    become(1000);
    FAILS(chroot("."), EPERM);
  });
}
