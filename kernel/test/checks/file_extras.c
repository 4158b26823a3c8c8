// Leases, signals for input, extended attributes in memory, holes, and the rarer calls on pipes and folders.
#include "../harness/processes.h"
#include <sys/epoll.h>
#include <sys/fsuid.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/select.h>
#include <sys/uio.h>
#include <sys/xattr.h>

CHECK(an_open_waits_for_a_lease_to_be_given_up) {
  int writer = new_file("leased", "text"), fd = OK(open("leased", O_RDONLY));
  FAILS(fcntl(fd, F_SETLEASE, F_RDLCK), EAGAIN);
  close(writer);
  block(SIGRTMIN);
  OK(fcntl(fd, F_SETSIG, SIGRTMIN));
  OK(fcntl(fd, F_SETLEASE, F_RDLCK));
  EQ(fcntl(fd, F_GETLEASE), F_RDLCK);
  IN_CHILD(OK(open("leased", O_RDONLY)));
  pid_t child = CHILD(FAILS(open("leased", O_WRONLY | O_NONBLOCK), EWOULDBLOCK); OK(truncate("leased", 0)));
  siginfo_t info;
  sigset_t wanted = set_of(SIGRTMIN);
  OK(sigwaitinfo(&wanted, &info));
  TRUE(info.si_fd == fd && info.si_code == POLL_MSG);
  sleep_ms(20);
  SAME(got(fd), "text");
  OK(fcntl(fd, F_SETLEASE, F_UNLCK));
  EXITS(child, 0);
  EQ(stat_of(fd).st_size, 0);
}

CHECK(a_chosen_signal_names_the_descriptor) {
  Pipe pipe = new_pipe(0);
  struct f_owner_ex owner = {F_OWNER_TID, gettid()};
  handle(SIGUSR1, count_signal, 0);
  OK(fcntl(pipe.in, F_SETOWN_EX, &owner) | fcntl(pipe.in, F_SETSIG, SIGUSR1) | fcntl(pipe.in, F_SETFL, O_ASYNC));
  put(pipe.out, "x");
  TRUE(caught[SIGUSR1] == 1 && last_signal.si_fd == pipe.in && last_signal.si_code == POLL_IN);
  OK(fcntl(pipe.in, F_SETFL, 0));
  FAILS(fcntl(pipe.in, F_SETOWN, 4000000), ESRCH);
}

// Linux 6.1's tmpfs has no `user.` attributes.
CHECK(a_file_in_memory_has_attributes) {
  int fd = new_file("file", "");
  char text[32] = {0};
  FAILS(fgetxattr(fd, "trusted.a", text, sizeof text), ENODATA);
  FAILS(fsetxattr(fd, "trusted.a", "1", 1, XATTR_REPLACE), ENODATA);
  OK(setxattr("file", "trusted.a", "one", 3, XATTR_CREATE));
  FAILS(fsetxattr(fd, "trusted.a", "1", 1, XATTR_CREATE), EEXIST);
  FAILS(fgetxattr(fd, "trusted.a", text, 2), ERANGE);
  EQ(fgetxattr(fd, "trusted.a", text, sizeof text), 3);
  SAME(text, "one");
  EQ(flistxattr(fd, text, sizeof text), 10);
  SAME(text, "trusted.a");
  IN_CHILD(become(1000); EQ(flistxattr(fd, NULL, 0), 0); FAILS(fremovexattr(fd, "trusted.a"), EPERM));
  OK(fremovexattr(fd, "trusted.a"));
  EQ(flistxattr(fd, NULL, 0), 0);
}

CHECK(holes_can_be_found) {
  int fd = new_file("sparse", "x");
  EQ(pwrite(fd, "y", 1, 5 * PAGE), 1);
  OK(ftruncate(fd, 9 * PAGE));
  EQ(lseek(fd, 0, SEEK_HOLE), PAGE);
  EQ(lseek(fd, PAGE, SEEK_DATA), 5 * PAGE);
  FAILS(lseek(fd, 6 * PAGE, SEEK_DATA), ENXIO);
}

CHECK(pipes_tee_take_vectors_and_keep_packets) {
  Pipe first = new_pipe(0), second = new_pipe(0), packets = new_pipe(O_DIRECT);
  FAILS(tee(first.in, second.out, 9, SPLICE_F_NONBLOCK), EAGAIN);
  EQ(vmsplice(first.out, (struct iovec[]){{"ab", 2}, {"cd", 2}}, 2, 0), 4);
  FAILS(tee(first.in, first.out, 9, 0), EINVAL);
  EQ(tee(first.in, second.out, 3, 0), 3);
  SAME(got(second.in), "abc");
  SAME(got(first.in), "abcd");
  put(packets.out, "one"), put(packets.out, "two"), put(packets.out, "three");
  SAME(got(packets.in), "one");
  EQ(read(packets.in, (char[1]){0}, 1), 1);
  SAME(got(packets.in), "three");
}

CHECK(the_old_listing_has_the_kind_last) {
  char records[256];
  close(new_file("only", ""));
  int len = OK(syscall(SYS_getdents, OK(open(".", O_RDONLY)), records, sizeof records)), found = 0;
  for (int at = 0, bytes; at < len; at += bytes) {
    bytes = (unsigned char)records[at + 16];
    found += strcmp(records + at + 18, "only") == 0 && records[at + bytes - 1] == S_IFREG >> 12;
  }
  EQ(found, 1);
}

CHECK(files_go_by_the_filesystem_user) {
  OK(fchmod(new_file("secret", ""), 0600) | chmod(".", 0777));
  IN_CHILD(EQ(setfsuid(1000), 0); FAILS(open("secret", O_RDONLY), EACCES); EQ(geteuid(), 0);
           EQ(stat_of(new_file("made", "")).st_uid, 1000); OK(seteuid(0)); EQ(setfsuid(-1), 0));
  IN_CHILD(become(1000); setfsuid(0); EQ(setfsuid(-1), 1000));
}

CHECK(advice_and_allocation_check_their_file) {
  int fd = new_file("file", "");
  FAILS(readahead(OK(open(".", O_RDONLY)), 0, 1), EINVAL);
  FAILS(readahead(OK(open("file", O_WRONLY)), 0, 1), EBADF);
  EQ(posix_fadvise(fd, 0, 0, 99), EINVAL);
  IN_CHILD(set_limit(RLIMIT_FSIZE, PAGE); handle(SIGXFSZ, count_signal, 0); FAILS(fallocate(fd, 0, 0, 2 * PAGE), EFBIG);
           FAILS(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 2 * PAGE), EFBIG); EQ(caught[SIGXFSZ], 2));
}

CHECK(odd_files_can_be_waited_for) {
  int epoll = OK(epoll_create1(0)), mounts = OK(open("/proc/self/mounts", O_RDONLY)), path = OK(open(".", O_PATH));
  struct epoll_event event = {EPOLLPRI};
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, OK(open("/dev/random", O_RDONLY)), &event));
  FAILS(epoll_ctl(epoll, EPOLL_CTL_ADD, OK(open("/dev/urandom", O_RDONLY)), &event), EPERM);
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, mounts, &event));
  EQ(epoll_wait(epoll, &event, 1, 0), 0);
  OK(mkdir("point", 0700) | mount("none", "point", "tmpfs", 0, NULL) | umount("point"));
  EQ(epoll_wait(epoll, &event, 1, 0), 1);
  fd_set set = {0};
  FD_SET(path, &set);
  EQ(select(path + 1, &set, NULL, NULL, &(struct timeval){0}), 1);
}

CHECK(an_exclusive_interest_is_plain_and_cannot_change) {
  int epoll = OK(epoll_create1(0)), fd = new_pipe(0).in;
  struct epoll_event event = {EPOLLIN | EPOLLEXCLUSIVE};
  FAILS(epoll_ctl(epoll, EPOLL_CTL_ADD, OK(epoll_create1(0)), &event), EINVAL);
  FAILS(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLEXCLUSIVE | EPOLLONESHOT}), EINVAL);
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
  FAILS(epoll_ctl(epoll, EPOLL_CTL_MOD, fd, &(struct epoll_event){EPOLLIN}), EINVAL);
}

CHECK(a_folder_signals_its_changes) {
  int folder = OK(open(".", O_RDONLY));
  handle(SIGUSR1, count_signal, 0);
  FAILS(fcntl(new_file("old", ""), F_NOTIFY, DN_CREATE), ENOTDIR);
  OK(fcntl(folder, F_SETSIG, SIGUSR1) | fcntl(folder, F_NOTIFY, DN_CREATE));
  OK(mkdir("first", 0700) | mkdir("second", 0700));
  TRUE(caught[SIGUSR1] == 1 && last_signal.si_fd == folder);
  OK(fcntl(folder, F_NOTIFY, DN_RENAME | DN_MULTISHOT));
  OK(rename("old", "new"));
  OK(rename("new", "newer"));
  OK(rename("newer", "first/away"));
  EQ(caught[SIGUSR1], 3);
}

CHECK(a_watch_can_ignore_files_that_have_lost_their_names) {
  int watcher = OK(inotify_init1(IN_NONBLOCK)), fd = new_file("file", "");
  OK(inotify_add_watch(watcher, ".", IN_MODIFY | IN_EXCL_UNLINK));
  TRUE(strstr(whole_file(text_of("/proc/self/fdinfo/%d", watcher)), " mask:4000002 "));
  OK(unlink("file"));
  put_x(fd);
  FAILS(read(watcher, (char[99]){0}, 99), EAGAIN);
}

CHECK(a_test_for_locks_gives_the_lowest) {
  int fd = new_file("file", "");
  OK(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = 10, .l_len = 5}));
  OK(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = 1, .l_len = 5}));
  struct flock asked = {.l_type = F_WRLCK};
  IN_CHILD(OK(fcntl(fd, F_GETLK, &asked)); EQ(asked.l_start, 1));
}

CHECK(a_write_that_fails_on_a_bad_vector_changes_nothing) {
  int fd = new_file("file", "old text");
  long written = writev(fd, (struct iovec[]){{"new", 3}, {map_pages(1, PROT_NONE), 3}}, 2);
  SAME(contents_of("file"), written == 3 ? "new text" : "old text");
}

CHECK(a_mapping_checks_its_arguments_before_its_file) {
  close(new_file("file", "text"));
  FAILS(mmap(NULL, 0, PROT_READ, MAP_SHARED, OK(open("file", O_WRONLY)), 0), EINVAL);
  void *zeros = (void *)OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, OK(open("/dev/zero", O_RDONLY)), 0));
  FAILS(mprotect(zeros, PAGE, READ_WRITE), EACCES);
}
