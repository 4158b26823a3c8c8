// Watching files and folders.
#include "../harness/processes.h"
#include <sys/inotify.h>

#define CHANGES (IN_ALL_EVENTS & ~(IN_ACCESS | IN_OPEN | IN_CLOSE_NOWRITE))

// The queued events, each as its mask in hexadecimal and its name.
static const char *events_of(int fd) {
  static char text[512];
  _Alignas(8) char buffer[PAGE];
  long bytes = read(fd, buffer, sizeof buffer), length = *text = 0;
  for (struct inotify_event *event = (void *)buffer; (char *)event < buffer + bytes; event = (void *)(event->name + event->len)) {
    length += sprintf(text + length, "%x:%s ", event->mask, event->len ? event->name : "");
  }
  return text;
}

static int watcher_of(const char *path, int mask) {
  int fd = OK(inotify_init1(IN_NONBLOCK));
  EQ(inotify_add_watch(fd, path, mask), 1);
  return fd;
}

CHECK(a_folder_tells_of_the_life_of_its_files) {
  int fd = watcher_of(".", CHANGES);
  EQ(ready(fd), 0);
  IN_CHILD(int file = new_file("a", "one"); put(file, "two"));
  EQ(ready(fd), POLLIN);
  FAILS(read(fd, (char[16]){0}, 16), EINVAL);
  SAME(events_of(fd), "100:a 2:a 8:a ");
  OK(chmod("a", 0600));
  OK(truncate("a", 1));
  OK(rename("a", "b"));
  OK(mkdir("c", 0700));
  OK(symlink("b", "d"));
  OK(unlink("b"));
  SAME(events_of(fd), "4:a 2:a 40:a 80:b 40000100:c 100:d 200:b ");
  FAILS(read(fd, (char[64]){0}, 64), EAGAIN);
}

CHECK(a_file_tells_of_its_own_move_and_replacement) {
  close(new_file("a", ""));
  close(new_file("new", ""));
  int fd = watcher_of("a", CHANGES);
  OK(rename("a", "b"));
  OK(rename("new", "b"));
  SAME(events_of(fd), "800: 4: 400: 8000: ");
  FAILS(inotify_rm_watch(fd, 1), EINVAL);
}

CHECK(watches_are_changed_removed_and_used_up) {
  new_file("file", "text");
  int fd = watcher_of("file", IN_OPEN);
  EQ(inotify_add_watch(fd, "file", IN_ACCESS | IN_CLOSE | IN_MASK_ADD), 1);
  FAILS(inotify_add_watch(fd, "file", IN_OPEN | IN_ONLYDIR), ENOTDIR);
  FAILS(inotify_add_watch(fd, "absent", IN_OPEN), ENOENT);
  contents_of("file");
  OK(inotify_rm_watch(fd, 1));
  EQ(inotify_add_watch(fd, "file", IN_OPEN | IN_ONESHOT), 2);
  contents_of("file"), contents_of("file");
  SAME(events_of(fd), "20: 1: 10: 8000: 20: 8000: ");
}
