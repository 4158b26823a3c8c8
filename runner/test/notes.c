// Prints the file that it is given, and then adds a line to it, with no fsync. With a second argument it then waits.
#include <err.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  FILE *file = fopen(argv[1], "r");
  for (int byte; file && (byte = fgetc(file)) != EOF;) putchar(byte);
  if (!(file = fopen(argv[1], "a")) || fprintf(file, "by %d\n", getuid()) < 0 || fclose(file)) err(1, "%s", argv[1]);
  fflush(stdout);
  if (argc > 2) fputs("waiting\n", stderr), pause();
}
