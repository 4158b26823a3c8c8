// What a process holds of a file: the names that /proc gives it, and the lock on a running program.
#include "../harness/processes.h"
#include <sys/sendfile.h>

CHECK(a_running_program_cannot_be_written_nor_an_open_one_run) {
  FAILS(open(SELF, O_WRONLY), ETXTBSY);
  FAILS(truncate(SELF, 1 << 30), ETXTBSY);
  OK(fchmod(new_file("program", "#!/app/checks\n"), 0755));
  FAILS(execv("program", ARGS("program")), ETXTBSY);
}

CHECK(the_link_of_a_descriptor_follows_renames) {
  char target[256] = "";
  char *link = strdup(text_of("/proc/self/fd/%d", new_file("old", "")));
  OK(rename("old", "new"));
  OK(readlink(link, target, sizeof target));
  SAME(target, in_this_folder("new"));
  OK(unlink("new"));
  OK(readlink(link, target, sizeof target));
  SAME(target, in_this_folder("new (deleted)"));
}

ROLE(name_own_link) {
  char own[256] = "";
  OK(access("second", F_OK));
  OK(readlink("/proc/self/exe", own, sizeof own));
  return strcmp(own, argv[argc - 1]) != 0;
}

CHECK(a_program_with_several_links_knows_the_one_that_it_was_run_by) {
  int from = OK(open(SELF, O_RDONLY)), to = OK(open("first", O_CREAT | O_WRONLY, 0755));
  while (OK(sendfile(to, from, NULL, MIB)) > 0) {}
  OK(close(to));
  OK(link("first", "second"));
  IN_CHILD(OK(execv("first", ARGS("first", "+name_own_link", in_this_folder("first")))));
}
