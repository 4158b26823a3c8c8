// Takes MILLISECONDS, however busy the machine is, and prints its variable PASSWORD.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    const char *password = getenv("PASSWORD");
    if (password) printf("%zu characters: %s\n", strlen(password), password);
    return usleep(MILLISECONDS * 1000);
}
