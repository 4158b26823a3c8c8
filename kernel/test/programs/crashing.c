// Crashes in the way that its argument names. With none, it adds up some orders for a debugger to watch.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

char *order;
int total;

__attribute__((noinline)) int parse_order(int *quantity) { return *quantity + 1; }
__attribute__((noinline)) int recurse(int depth) { return recurse(depth + 1) + depth; }
__attribute__((noinline)) int add_order(int quantity) { return total += quantity; }

void *wait_for_orders(void *unused) {
  for (;;) pause();
}

void *take_order(void *quantity) { return (void *)(long)add_order((long)quantity); }

int main(int argc, char **argv) {
  const char *way = argc > 1 ? argv[1] : "";
  pthread_t thread;
  order = strdup("seventeen apples");
  pthread_create(&thread, NULL, wait_for_orders, NULL);
  fputs("reading order 17\n", stderr);
  if (!strcmp(way, "fault")) parse_order(NULL);
  if (!strcmp(way, "abort")) abort();
  if (!strcmp(way, "overflow")) recurse(0);
  if (!strcmp(way, "child")) return fork() ? wait(NULL) < 0 : parse_order(NULL);
  pthread_create(&thread, NULL, take_order, (void *)5);
  pthread_join(thread, NULL);
  add_order(7);
  printf("total %d\n", total);
  return 0;
}
