#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>

#define PAGE 4096L
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PICK(...) ((const long[]){__VA_ARGS__})[below(COUNT(((const long[]){__VA_ARGS__})))]

// The only memory that calls are shown. The first two pages are filled anew for each call,
// the third is out of reach, and calls may map and unmap the rest as they like.
#define ARENA 0x200000000000L
#define ARENA_PAGES 64
#define PLAYGROUND (ARENA + 3 * PAGE)

typedef struct {
  long number, arguments[6];
} Call;

extern _Thread_local uint64_t random_state;
uint64_t below(uint64_t limit);
long any_value(void);
long ptrace_request(void);
// A value of the kind that a letter names.
long argument(char kind);
Call random_call(void);
Call random_ring_call(void);
// One of the calls that `random_call` confines or leaves out, since they could end the caller.
Call random_process_call(void);
void unleash_processes(long calls);
// Marks a call as one that the kernel lacks, so that no more time goes to it.
void retire(long number);
void return_through_damaged_frames(int count);
