// Helpers for tracing a child.
#pragma once
#include "processes.h"
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#define TRACE(request, pid, address, data) syscall(SYS_ptrace, request, pid, (long)(address), (long)(data))
// The signal that a tracer sees for an event, and for a system call with PTRACE_O_TRACESYSGOOD.
#define EVENT(name) (SIGTRAP | PTRACE_EVENT_##name << 8)
#define AT_CALL (SIGTRAP | 0x80)
#define STOPS(pid, signal) EQ(status_of(pid, __WALL), (signal) << 8 | 0x7f)
// Restarts a tracee with no signal, and expects its next stop.
#define RUNS_TO(request, pid, signal) (OK(TRACE(request, pid, 0, 0)), STOPS(pid, signal))

// As CHILD, but it gives a tracee that has stopped before the statements, and has these options.
#define TRACEE(options, ...)                                                                        \
  ({                                                                                                \
    pid_t tracee = CHILD(OK(TRACE(PTRACE_TRACEME, 0, 0, 0)); kill(getpid(), SIGSTOP); __VA_ARGS__); \
    STOPS(tracee, SIGSTOP);                                                                         \
    OK(TRACE(PTRACE_SETOPTIONS, tracee, 0, PTRACE_O_TRACESYSGOOD | (options)));                     \
    tracee;                                                                                         \
  })

typedef struct user_regs_struct Registers;

static inline Registers registers_of(pid_t pid) {
  Registers registers;
  OK(TRACE(PTRACE_GETREGS, pid, 0, &registers));
  return registers;
}

static inline void set_register(pid_t pid, long offset, long value) {
  OK(TRACE(PTRACE_POKEUSER, pid, offset, value));
}
#define SET_REGISTER(pid, name, value) set_register(pid, offsetof(Registers, name), (long)(value))

static inline long message_of(pid_t pid) {
  long message;
  OK(TRACE(PTRACE_GETEVENTMSG, pid, 0, &message));
  return message;
}

static inline void finish(pid_t pid, int code) {
  OK(TRACE(PTRACE_CONT, pid, 0, 0));
  EXITS(pid, code);
}
