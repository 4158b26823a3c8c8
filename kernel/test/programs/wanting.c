// Asks for things that are not there, and goes on without them. With FAIL set, it then fails.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
  char path[100];
  for (int count = argc > 1 ? atoi(argv[1]) : 0; count > 0; count--) {
    sprintf(path, "/optional/%d", count);
    access(path, R_OK);
  }
  dlopen("/plugins/absent.so", RTLD_NOW);
  dlopen("libabsent.so.1", RTLD_NOW);
  snprintf(path, sizeof path, "/keys/%s", getenv("TOKEN") ?: "none");
  access(path, R_OK);
  syscall(SYS_kexec_load, 0, 0, 0, -1);
  puts("done");
  return getenv("FAIL") != NULL;
}
