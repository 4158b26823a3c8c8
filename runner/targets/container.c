// Prints the error of each of some calls that a container's filter refuses, and then uses that many MiB.
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void try(const char *name, long call, long first) {
  printf("%s:%d ", name, syscall(call, first, 0, 0, 0, 0) < 0 ? errno : 0);
}

int main(int count, char **arguments) {
  try("unshare", SYS_unshare, 0);
  try("get_mempolicy", SYS_get_mempolicy, 0);
  try("clone3", 435, 0);
  // Linux itself takes these flags for a contradiction.
  try("clone", SYS_clone, CLONE_NEWNS | CLONE_FS);
  try("personality", SYS_personality, 0x40000);
  try("own_personality", SYS_personality, 0xffffffff);
  try("getpid", SYS_getpid, 0);
  fflush(stdout);
  size_t bytes = (size_t)atoi(arguments[count - 1]) << 20;
  volatile char *memory = malloc(bytes);
  for (size_t at = 0; at < bytes; at += 4096) memory[at] = 1;
  puts("fits");
}
