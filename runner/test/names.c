// Says what it finds of host names. With `watch` it adds to both files, and then says so again whenever they change.
// Any other argument is one more name to look up.
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void look_up(FILE *out, const char *name) {
  struct addrinfo *found, hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  if (getaddrinfo(name, NULL, &hints, &found)) {
    fprintf(out, "%s is unknown\n", name);
    return;
  }
  int probe = socket(AF_INET, SOCK_STREAM, 0);
  const char *whose = bind(probe, found->ai_addr, found->ai_addrlen) ? "another's" : "its own";
  fprintf(out, "%s is %s, %s\n", name, inet_ntoa(((struct sockaddr_in *)found->ai_addr)->sin_addr), whose);
  close(probe);
  freeaddrinfo(found);
}

static void show(FILE *out, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) return;
  for (char line[256]; fgets(line, sizeof line, file);)
    if (line[0] != '#') fprintf(out, "%s: %s", path, line);
  fclose(file);
}

static void append(const char *path, const char *line) {
  FILE *file = fopen(path, "a");
  fputs(line, file);
  fclose(file);
}

int main(int argc, char **argv) {
  char name[65], now[1024], before[1024] = "";
  gethostname(name, sizeof name);
  if (argc < 2 || strcmp(argv[1], "watch")) {
    look_up(stdout, name);
    for (int i = 1; i < argc; i++) look_up(stdout, argv[i]);
    show(stdout, "/etc/hostname");
    show(stdout, "/etc/resolv.conf");
    return 0;
  }
  append("/etc/hosts", "192.0.2.7 added\n");
  append("/etc/resolv.conf", "options ndots:2\n");
  for (;; usleep(50000)) {
    FILE *out = fmemopen(now, sizeof now, "w");
    look_up(out, name);
    look_up(out, "added");
    show(out, "/etc/resolv.conf");
    fclose(out);
    if (strcmp(now, before)) dprintf(1, "%s\n", strcpy(before, now));
  }
}
