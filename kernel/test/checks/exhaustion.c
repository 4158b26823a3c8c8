// Running out of processes, descriptors, memory and other limits gives Linux's error, and the system goes on.
#include "../harness/processes.h"
#include "../harness/sockets.h"

CHECK(processes_and_threads_run_out) {
  IN_CHILD({
    set_limit(RLIMIT_NPROC, 3);
    become(1234);
    pid_t first = idle_child(), second = idle_child();
    FAILS(fork(), EAGAIN);
    EQ(pthread_create(&(pthread_t){0}, NULL, (void *)pause, NULL), EAGAIN);
    end_child(first);
    IN_CHILD();
    end_child(second);
  });
}

CHECK(a_connection_waits_while_descriptors_have_run_out) {
  IN_CHILD({
    int listener = new_listener(), client = connect_to(listener);
    set_limit(RLIMIT_NOFILE, client + 1);
    FAILS(accept(listener, NULL, NULL), EMFILE);
    FAILS(socket(AF_UNIX, SOCK_STREAM, 0), EMFILE);
    close(0);
    FAILS(socketpair(AF_UNIX, SOCK_STREAM, 0, (int[2]){0}), EMFILE);
    EQ(accept(listener, NULL, NULL), 0);
  });
}

CHECK(address_space_runs_out) {
  FAILS(mmap(NULL, 1L << 40, READ_WRITE, ANONYMOUS, -1, 0), ENOMEM);
  IN_CHILD({
    set_limit(RLIMIT_AS, 1L << 40);
    char *memory = map_pages(1L << 27, PROT_NONE);
    FAILS(mmap(NULL, 1L << 39, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
    FAILS(mremap(memory, 1L << 39, 1L << 40, MREMAP_MAYMOVE), ENOMEM);
  });
}

CHECK(the_process_that_uses_up_memory_is_killed_alone) {
  DIES(CHILD(for (;;) memset(map_pages(256, READ_WRITE), 1, MIB)), SIGKILL);
  IN_CHILD(memset(map_pages(2048, READ_WRITE), 1, 8 * MIB));
}

CHECK(a_file_stops_at_its_size_limit) {
  int fd = new_file("file", "");
  IN_CHILD({
    set_limit(RLIMIT_FSIZE, 3);
    handle(SIGXFSZ, count_signal, 0);
    EQ(write(fd, "abcde", 5), 3);
    FAILS(write(fd, "de", 2), EFBIG);
    FAILS(ftruncate(fd, 4), EFBIG);
    EQ(caught[SIGXFSZ], 2);
  });
}
