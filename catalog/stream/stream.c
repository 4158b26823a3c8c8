// Memory bandwidth by STREAM's rules: the first round is left out, and the rate is that of the quickest.
// The argument, if any, is the length of each array. It should be several times the largest cache.

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { COPY, SCALE, ADD, TRIAD, LOOPS };
enum { ROUNDS = 6, DEFAULT_LENGTH = 5000000 };

static const char *const NAMES[LOOPS] = {"copy", "scale", "add", "triad"};
static const int ARRAYS_TOUCHED[LOOPS] = {2, 2, 3, 3};
static const double SCALAR = 3;

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void apply(int loop, long length, double *restrict a, double *restrict b, double *restrict c) {
  if (loop == COPY)
    for (long i = 0; i < length; i++) c[i] = a[i];
  if (loop == SCALE)
    for (long i = 0; i < length; i++) b[i] = SCALAR * c[i];
  if (loop == ADD)
    for (long i = 0; i < length; i++) c[i] = a[i] + b[i];
  if (loop == TRIAD)
    for (long i = 0; i < length; i++) a[i] = b[i] + SCALAR * c[i];
}

static double *filled(long length, double value) {
  double *array = calloc(length, sizeof *array);
  if (!array) err(1, "calloc");
  for (long i = 0; i < length; i++) array[i] = value;
  return array;
}

static void report(int loop, long length, const double times[ROUNDS]) {
  double least = INFINITY, greatest = 0, sum = 0;
  for (int round = 1; round < ROUNDS; round++) {
    least = fmin(least, times[round]);
    greatest = fmax(greatest, times[round]);
    sum += times[round];
  }
  const char *name = NAMES[loop];
  printf("metric %s %.0f\n", name, ARRAYS_TOUCHED[loop] * sizeof(double) * length / least * 1e3);
  printf("metric %s_mean %f\n", name, sum / (ROUNDS - 1));
  printf("metric %s_least %f\nmetric %s_greatest %f\n", name, least, name, greatest);
}

int main(int argc, char **argv) {
  const long length = argc > 1 ? atol(argv[1]) : DEFAULT_LENGTH;
  if (length < 1) errx(2, "the length must be a positive number");
  double *a = filled(length, 1), *b = filled(length, 2), *c = filled(length, 0);
  double right_a = 1, right_b = 2, right_c = 0, times[LOOPS][ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    for (int loop = 0; loop < LOOPS; loop++) {
      const double start = milliseconds();
      apply(loop, length, a, b, c);
      times[loop][round] = milliseconds() - start;
      apply(loop, 1, &right_a, &right_b, &right_c);
    }
  }
  for (long i = 0; i < length; i++)
    if (a[i] != right_a || b[i] != right_b || c[i] != right_c) errx(1, "element %ld is wrong", i);
  for (int loop = 0; loop < LOOPS; loop++) report(loop, length, times[loop]);
}
