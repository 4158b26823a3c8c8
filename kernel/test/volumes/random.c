// Seeded operations on the folder /data, and a digest of all that it holds. Linux's ext4 must print the same lines.
#include "../harness/processes.h"
#include <dirent.h>
#include <sys/xattr.h>

static uint64_t state, digest;
static char buffer[300000] __attribute__((aligned(PAGE)));

static uint64_t below(uint64_t limit) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % limit;
}

static void mix(const void *bytes, long count) {
  for (const unsigned char *at = bytes; count-- > 0; at++) digest = (digest ^ *at) * 0x100000001b3;
}

// The call's result or error goes into the digest.
static long note(long result) {
  const long value = result < 0 ? -errno : result;
  mix(&value, sizeof value);
  return result;
}

static void choose_path(char *path) {
  static const char *const folders[] = {"", "", "", "a/", "b/", "a/b/"};
  static const char *const names[] = {"a", "b", "one", "two", "three", "four", "zażółć gęślą jaźń"};
  const char *folder = folders[below(COUNT(folders))];
  sprintf(path, "%s%s", folder, names[below(COUNT(names))]);
}

static void use_file(const char *path) {
  const int kind = below(14), is_direct = kind >= 12;
  const long unit = is_direct ? PAGE : 1, size = below(8) ? 9000 : 200000;
  const long offset = below(300000) / unit * unit, length = (1 + below(size) / unit) * unit;
  const int fd = open(path, O_RDWR | O_CREAT | (is_direct ? O_DIRECT : kind == 3 ? O_APPEND : 0), 0644);
  if (note(fd < 0 ? -1 : 0)) return;
  struct stat facts;
  OK(fstat(fd, &facts));
  for (long at = 0, first = below(251); at < length; at += 64) memset(buffer + at, 1 + (first + at) % 251, 64);
  switch (kind) {
    case 0 ... 3:
    case 12: note(pwrite(fd, buffer, length, offset)); break;
    case 4 ... 5:
    case 13: mix(buffer, note(pread(fd, buffer, length, offset))); break;
    case 6: note(ftruncate(fd, offset)); break;
    case 7: note(fallocate(fd, below(2) ? FALLOC_FL_KEEP_SIZE : 0, offset, length)); break;
    case 8: note(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length)); break;
    case 9: note(below(8) ? 0 : below(2) ? fsync(fd) : fdatasync(fd)); break;
    default:
      if (offset + length > facts.st_size) break;
      char *mapped = (char *)OK(mmap(NULL, facts.st_size, READ_WRITE, MAP_SHARED, fd, 0));
      mix(mapped + offset, length);
      memcpy(mapped + offset, buffer, length);
      if (!below(8)) OK(msync(mapped, facts.st_size, MS_SYNC));
      OK(munmap(mapped, facts.st_size));
  }
  OK(close(fd));
}

static void step(void) {
  char path[100], other[100], name[20];
  choose_path(path);
  choose_path(other);
  sprintf(name, "user.%d", (int)below(3));
  const bool is_folder_name = strchr("ab", path[strlen(path) - 1]);
  switch (below(24)) {
    case 0: note(unlink(path)); break;
    case 1: note(rmdir(path)); break;
    case 2: note(link(path, other)); break;
    case 3: note(syscall(SYS_renameat2, AT_FDCWD, path, AT_FDCWD, other, (int)below(3))); break;
    case 4: note(chmod(path, 0700 | below(0100))); break;
    case 5: note(setxattr(path, name, buffer, 0, below(3))); break;
    case 6: memset(buffer, 'v', 900), note(setxattr(path, name, buffer, below(900), 0)); break;
    case 7: note(removexattr(path, name)); break;
    case 8: note(symlink(other, strcat(path, ".link"))); break;
    default: is_folder_name ? (void)note(mkdir(path, 0755)) : use_file(path);
  }
}

static void mix_tree(void) {
  struct dirent **entries;
  for (int index = 0, count = OK(scandir(".", &entries, NULL, alphasort)); index < count; index++) {
    const char *name = entries[index]->d_name;
    struct stat facts;
    if (name[0] == '.') continue;
    OK(lstat(name, &facts));
    mix(name, strlen(name));
    note(facts.st_mode), note(facts.st_nlink), note(entries[index]->d_type);
    for (char key[] = "user.0"; key[5] < '3'; key[5]++) mix(buffer, note(lgetxattr(name, key, buffer, 1000)));
    if (S_ISLNK(facts.st_mode)) mix(buffer, OK(readlink(name, buffer, PAGE)));
    if (S_ISDIR(facts.st_mode)) OK(chdir(name)), mix_tree(), OK(chdir(".."));
    if (!S_ISREG(facts.st_mode)) continue;
    const int fd = OK(open(name, O_RDONLY));
    for (long count; (count = OK(read(fd, buffer, sizeof buffer)));) mix(buffer, count);
    OK(close(fd));
  }
}

ROLE(digest_of_data) {
  OK(chdir("/data"));
  digest = 0;
  mix_tree();
  dprintf(1, "tree %lx\n", (long)digest);
  return 0;
}

// SEED STEPS [stay]. With `stay` it syncs and waits, with a deleted file open, for the power to go.
ROLE(random_operations) {
  state = atol(argv[2]);
  OK(chdir("/data"));
  for (int done = 1, steps = atoi(argv[3]); done <= steps; done++) {
    step();
    if (done % 100 == 0) dprintf(1, "%d %lx\n", done, (long)digest);
  }
  if (argc > 4) OK(write(OK(open("orphan", O_RDWR | O_CREAT, 0600)), buffer, 9999)), OK(unlink("orphan"));
  if (argc > 4) OK(syncfs(OK(open(".", O_RDONLY))));
  digest_of_data(argc, argv);
  if (argc > 4) pause();
  return 0;
}
