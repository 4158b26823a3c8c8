/* Prints its arguments, a variable and a file, then writes through a null pointer. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	for (int i = 1; i < argc; i++)
		printf("argument [%s]\n", argv[i]);
	printf("variable [%s]\n", getenv("GREETING") ?: "");
	char line[64];
	FILE *file = fopen("/etc/note.txt", "r");
	if (file && fgets(line, sizeof line, file))
		printf("file [%s]\n", line);
	fflush(stdout);
	*(volatile int *)NULL = 1;
}
