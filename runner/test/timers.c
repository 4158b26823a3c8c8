// Uses each kind of timer that a machine without interrupts must still serve, and exits with 7.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t is_done;

static void finish(int signal) { is_done = signal; }

static void *sleep_and_finish(void *unused) {
    usleep(20000);
    finish(1);
    return unused;
}

static void loop_until_done(const char *line) {
    while (!is_done) getppid();
    is_done = 0;
    puts(line);
}

static long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(void) {
    printf("time %ld\n%s\n", (long)time(NULL), getenv("GREETING"));

    long start = milliseconds();
    usleep(1200000);
    puts(milliseconds() - start >= 1200 ? "slept" : "woke early");

    signal(SIGALRM, finish);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    loop_until_done("an alarm ended a loop");

    pthread_t thread;
    pthread_create(&thread, NULL, sleep_and_finish, NULL);
    loop_until_done("a thread ran beside a loop");
    return 7;
}
