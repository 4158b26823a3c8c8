// Locked memory, memory policies, seals, and the rarer kinds of mapping.
#include "../harness/processes.h"

static long status_kib(const char *name) {
  return atol(strstr(whole_file("/proc/self/status"), name) + strlen(name));
}

static int resident(void *address, int pages) {
  unsigned char answers[16];
  int count = 0;
  OK(mincore(address, pages * PAGE, answers));
  while (pages--) count += answers[pages] & 1;
  return count;
}

CHECK(a_lock_brings_pages_in_and_is_counted) {
  char *memory = map_pages(8, READ_WRITE);
  OK(syscall(SYS_mlock2, memory, 8 * PAGE, MLOCK_ONFAULT));
  EQ(resident(memory, 8), 0);
  OK(mlock(memory + 1, 4 * PAGE));
  EQ(resident(memory, 5), 5);
  EQ(status_kib("VmLck:"), 32);
  TRUE(strstr(whole_file("/proc/self/smaps"), " lo "));
  FAILS(madvise(memory, PAGE, MADV_DONTNEED), EINVAL);
  FAILS(msync(memory, PAGE, MS_INVALIDATE), EBUSY);
  IN_CHILD(EQ(status_kib("VmLck:"), 0));
  OK(munlock(memory, 8 * PAGE));
  EQ(status_kib("VmLck:"), 0);
  IN_CHILD(OK(mlockall(MCL_FUTURE)); EQ(resident(map_pages(4, READ_WRITE), 4), 4); OK(munlockall());
           EQ(status_kib("VmLck:"), 0));
  IN_CHILD(set_limit(RLIMIT_MEMLOCK, 2 * PAGE); become(1000); OK(mlock(memory, 2 * PAGE));
           FAILS(mlock(memory, 3 * PAGE), ENOMEM); FAILS(mlockall(MCL_CURRENT), ENOMEM));
  FAILS(mlockall(MCL_ONFAULT), EINVAL);
}

CHECK(the_limit_on_data_spares_shared_memory) {
  IN_CHILD(set_limit(RLIMIT_DATA, status_kib("VmData:") * 1024 + MIB); shared_pages(512);
           FAILS(mmap(NULL, 2 * MIB, READ_WRITE, ANONYMOUS, -1, 0), ENOMEM); map_pages(4, READ_WRITE));
}

CHECK(memory_policies_know_one_node) {
  enum { DEFAULT, PREFERRED, BIND, BY_ADDRESS = 2, ALLOWED = 4 };
  char *memory = map_pages(2, READ_WRITE);
  long nodes = 1, other = 2;
  int mode, statuses[1];
  FAILS(syscall(SYS_set_mempolicy, BIND, &other, 64), EINVAL);
  IN_CHILD(OK(syscall(SYS_set_mempolicy, BIND, &nodes, 64)); OK(syscall(SYS_get_mempolicy, &mode, &other, 64, 0, 0));
           TRUE(mode == BIND && other == 1));
  OK(syscall(SYS_mbind, memory, PAGE, PREFERRED, &nodes, 64, 0));
  for (int page = 0; page < 2; page++) {
    OK(syscall(SYS_get_mempolicy, &mode, NULL, 0, memory + page * PAGE, BY_ADDRESS));
    EQ(mode, page == 0 ? PREFERRED : DEFAULT);
  }
  memory[0] = 1;
  OK(syscall(SYS_move_pages, 0, 1, &memory, NULL, statuses, 0));
  EQ(statuses[0], 0);
  EQ(syscall(SYS_migrate_pages, 0, 64, &nodes, &nodes), 0);
  SAME(contents_of("/sys/devices/system/node/online"), "0\n");
}

CHECK(seals_hold) {
  int plain = OK(memfd_create("plain", 0)), fd = OK(memfd_create("sealed", MFD_ALLOW_SEALING));
  EQ(fcntl(plain, F_GET_SEALS), F_SEAL_SEAL);
  FAILS(fcntl(plain, F_ADD_SEALS, F_SEAL_GROW), EPERM);
  put(fd, "text");
  OK(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
  FAILS(write(fd, "x", 1), EPERM);
  FAILS(ftruncate(fd, 2), EPERM);
  EQ(pwrite(fd, "n", 1, 0), 1);
  void *mapped = (void *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0));
  FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
  OK(munmap(mapped, PAGE));
  OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
  FAILS(pwrite(fd, "t", 1, 0), EPERM);
  FAILS(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0), EPERM);
  SAME((char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, fd, 0)), "next");
}

CHECK(shared_pages_can_be_rearranged_doubled_and_removed) {
  char *memory = shared_pages(2);
  memory[0] = 'a', memory[PAGE] = 'b';
  char *twin = (char *)OK(mremap(memory, 0, 2 * PAGE, MREMAP_MAYMOVE));
  OK(remap_file_pages(memory, PAGE, 0, 1, 0));
  TRUE(memory[0] == 'b' && twin[0] == 'a');
  OK(madvise(twin + PAGE, PAGE, MADV_REMOVE));
  TRUE(memory[0] == 0 && twin[0] == 'a');
  FAILS(madvise(map_pages(1, READ_WRITE), PAGE, MADV_REMOVE), EINVAL);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED_VALIDATE | 1 << 9, new_file("file", "x"), 0), EOPNOTSUPP);
}

CHECK(a_mapping_can_grow_down) {
  char *top = map_pages(1024, PROT_NONE) + 1023 * PAGE;
  OK(munmap(top - 1023 * PAGE, 1024 * PAGE));
  OK(mmap(top, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0));
  EQ(try_write(top - 1).si_signo, 0);
  OK(munmap(top - PAGE, 2 * PAGE));
}
