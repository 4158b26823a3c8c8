// Does inside a guest what the runner does on a host: nest KERNEL MODULE QEMU-COMMAND...
// It loads KVM, starts the command with the descriptors of runner/hypervisors/hypervisor.ts, and copies
// the inner guest's console records to standard output, up to the exit record.

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CONSOLE = 4, KERNEL, DISK, MODULE, EXIT_RECORD = 4 };

static void place(int file, int number) {
  if (file < 0 || dup2(file, number) < 0) err(1, "descriptor %d", number);
}

int main(int argc, char **argv) {
  // Holds the low numbers, so that what is opened next does not land on one.
  for (int number = 3; number <= MODULE; number++) place(0, number);

  glob_t modules;
  if (glob("/modules/*", 0, NULL, &modules)) errx(1, "no modules");
  for (char **path = modules.gl_pathv; *path; path++)
    if (syscall(SYS_finit_module, open(*path, O_RDONLY | O_CLOEXEC), "", 0)) err(1, "%s", *path);

  int console[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, console)) err(1, "socketpair");
  if (fork() == 0) {
    place(2, 1);
    place(console[1], CONSOLE);
    place(open(argv[1], O_RDONLY), KERNEL);
    place(open("/inner/image", O_RDONLY), DISK);
    place(open(argv[2], O_RDONLY), MODULE);
    execv(argv[3], argv + 3);
    err(1, "%s", argv[3]);
  }
  close(console[1]);

  FILE *records = fdopen(console[0], "r");
  for (unsigned header; fread(&header, 4, 1, records) == 1;) {
    fwrite(&header, 4, 1, stdout);
    for (unsigned left = header >> 8; left > 0; left--) putchar(getc(records));
    if ((header & 0xff) == EXIT_RECORD) return 0;
  }
  errx(1, "the inner guest ended with no exit record");
}
