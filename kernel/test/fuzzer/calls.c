// Makes up system calls. Arguments are wild, except where that would only end the fuzzer itself.
// Addresses that packets are sent to are always on loopback.
#include "fuzzer.h"
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

_Thread_local uint64_t random_state;

// SplitMix64.
uint64_t below(uint64_t limit) {
  uint64_t bits = random_state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (bits ^ bits >> 31) % limit;
}

// Never the number of a signal that cannot be caught.
static long small(long limit) {
  long value = below(limit);
  return value == SIGKILL || value == SIGSTOP ? 0 : value;
}

static long descriptor(void) { return small(24); }
static long buffer(void) { return below(8) ? ARENA + 8 * below(32) : ARENA + below(ARENA_PAGES * PAGE); }
static long pages(void) {
  return below(8) ? below(6) * PAGE : PICK(1, PAGE + 1, -PAGE, -1, INT64_MAX, 1L << 47);
}
static long mapping(void) {
  return below(8) ? PLAYGROUND + below(48) * PAGE : PICK(PLAYGROUND + 1, -PAGE, 1L << 47, 1L << 63);
}

long any_value(void) {
  switch (below(10)) {
  case 0 ... 2: return small(4);
  case 3 ... 4: return small(24);
  case 5 ... 6: return buffer();
  case 7: return 1L << below(32) | (below(2) ? 1L << below(20) : 0) | 128;
  case 8: return small(2000) & ~1;
  default:
    return PICK(-1, -2, AT_FDCWD, INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN, 999999999, -PAGE,
                1L << 47);
  }
}

static long path(void) {
  static const char *paths[] = {"a",
                                "b",
                                "a/b",
                                "a/",
                                "b/..",
                                ".",
                                "",
                                "/",
                                "/dev/zero",
                                "/dev/null",
                                "/etc/passwd",
                                "/app",
                                "/proc",
                                "/proc/self/exe",
                                "/proc/self/fd",
                                "/dev/fd/3",
                                "/proc/self/maps",
                                "/proc/self/task",
                                "/proc/self/cwd/a",
                                "/dev/ptmx",
                                "/dev/pts/0",
                                "/dev/tty",
                                "user.a"};
  return (long)strcpy((char *)ARENA + PAGE + 32 * below(16), paths[below(COUNT(paths))]);
}

static long loopback(void) {
  static _Thread_local struct sockaddr_in6 address;
  address = (struct sockaddr_in6){PICK(AF_INET, AF_INET, AF_INET, AF_INET6, AF_UNSPEC),
                                  htons(7000 + below(3)), htonl(INADDR_LOOPBACK), IN6ADDR_LOOPBACK_INIT};
  return (long)&address;
}

static long address(void) {
  static _Thread_local struct sockaddr_un name = {AF_UNIX};
  name.sun_path[0] = PICK(0, 'a', 'b');
  return below(3) ? loopback() : (long)&name;
}

// Descriptors or credentials, often with a wrong length.
static long control(void) {
  static _Thread_local int words[16];
  return (long)memcpy(words,
                      (int[16]){PICK(20, 24, 28, 0, 15, 999), 0, SOL_SOCKET,
                                PICK(SCM_RIGHTS, SCM_RIGHTS, SCM_CREDENTIALS), descriptor(), descriptor(),
                                descriptor()},
                      sizeof words);
}

static long vectors(void) {
  long *words = (long *)(ARENA + PAGE + 1024);
  for (int at = 0; at < 48; at += 2)
    words[at] = buffer(), words[at + 1] = below(8) ? below(3000) : any_value();
  return (long)words;
}

static long message(void) {
  static _Thread_local long words[8];
  return (long)memcpy(words,
                      (long[8]){below(2) ? address() : 0, 16, vectors(), small(5),
                                below(2) ? control() : buffer(), PICK(0, 24, 32, any_value())},
                      sizeof words);
}

// A short seccomp filter that is often valid, and leaves most calls alone.
static long filter(void) {
  static _Thread_local struct sock_filter code[5];
  static _Thread_local struct sock_fprog program;
  code[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4 * below(17));
  code[1] = (struct sock_filter){below(0xb0) & PICK(0xff, 0xfc, 0x67), below(2), below(2), below(20)};
  code[2] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, below(20), 0, 1);
  code[3] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K,
                                         PICK(0, 3, 5, 0x7fc0, 0x7ff0, 0x8000) << 16 | below(9999));
  code[4] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  program = (struct sock_fprog){COUNT(code), code};
  return (long)&program;
}

long ptrace_request(void) { return below(2) ? below(34) : 0x4200 + below(16); }

long argument(char kind) {
  switch (kind) {
  case 'a': return address();
  case 'b': return buffer();
  case 'c': return AT_FDCWD;
  case 'd': return descriptor();
  case 'e': return PICK(16, 16, 28, 4, 8, 0, -1);
  case 'f': return PICK(AF_INET, AF_INET, AF_INET6, AF_UNIX);
  case 'g': return PICK(SOCK_STREAM, SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET) | below(2) * SOCK_NONBLOCK;
  case 'h': return message();
  case 'i': return PICK(0, -1, getpid(), getpid() + 1, getpid() - 1, -getpid());
  case 'j': return below(2) ? PICK(SIGKILL, SIGSTOP, SIGCONT, SIGCHLD) : below(66);
  case 'k': return PICK(1, PAGE, 5 * PAGE, -PAGE);
  case 'l': return pages();
  case 'm': return mapping();
  case 'n': return PICK(RLIMIT_CORE, RLIMIT_MSGQUEUE, 99, -1);
  case 'o':
    return PICK(O_RDWR | O_CREAT, O_RDONLY, O_WRONLY | O_APPEND, O_PATH, O_TMPFILE | O_RDWR) |
           (below(4) ? 0 : any_value());
  case 'p': return path();
  case 'q': return ptrace_request();
  case 'F': return filter();
  case 'r': return PICK(MAP_PRIVATE, MAP_SHARED) | below(2) * MAP_ANONYMOUS | MAP_FIXED;
  case 's': return small(4);
  case 't': return PICK(SIGKILL, SIGSTOP, 65, -1);
  case 'u': return below(2) * (MREMAP_MAYMOVE | MREMAP_FIXED);
  case 'v': return vectors();
  case 'w':
    return PICK(0, SIGCHLD, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD) | 1L << below(32) |
           below(2) << below(32);
  case 'x': return PICK(IPC_CREAT | 0666, IPC_NOWAIT, 0);
  case 'y': return (long)memcpy((long *)ARENA, (long[3]){argument('o'), 0, below(64)}, 3 * sizeof(long));
  case 'z': return PICK(24, 24, 24, 32, any_value());
  case '0' ... '9': return kind - '0';
  default: return any_value();
  }
}

// A letter for each argument. Calls in `confined` always take this shape, and those in `likely` mostly do.
#define NEVER "-"
static const char *confined[512] = {
    [SYS_mmap] = "mlsrdl",      [SYS_munmap] = "ml",      [SYS_mprotect] = "mls",  [SYS_mremap] = "mllum",
    [SYS_madvise] = "mkd",      [SYS_connect] = "dae",    [SYS_sendto] = "db??ae", [SYS_sendmsg] = "dh",
    [SYS_sendmmsg] = "dh1",     [SYS_setrlimit] = "nb",   [SYS_prlimit64] = "0n",  [SYS_rt_sigaction] = "t",
    [SYS_exit] = NEVER,         [SYS_exit_group] = NEVER, [SYS_clone] = NEVER,     [SYS_clone3] = NEVER,
    [SYS_fork] = NEVER,         [SYS_vfork] = NEVER,      [SYS_execve] = NEVER,    [SYS_execveat] = NEVER,
    [SYS_rt_sigreturn] = NEVER, [SYS_arch_prctl] = NEVER, [SYS_reboot] = NEVER,    [SYS_brk] = NEVER,
    [SYS_shmat] = "sm",         [SYS_seccomp] = NEVER,  [SYS_io_submit] = NEVER, [SYS_io_uring_enter] = NEVER,
};
static const char *likely[512] = {
    [SYS_read] = "db",
    [SYS_write] = "db",
    [SYS_readv] = "dvs",
    [SYS_writev] = "dvs",
    [SYS_pread64] = "db",
    [SYS_pwrite64] = "db",
    [SYS_preadv] = "dvs",
    [SYS_pwritev] = "dvs",
    [SYS_close] = "d",
    [SYS_dup2] = "dd",
    [SYS_fcntl] = "dd",
    [SYS_lseek] = "d?s",
    [SYS_ftruncate] = "d",
    [SYS_fallocate] = "ds",
    [SYS_sendfile] = "dd",
    [SYS_open] = "po",
    [SYS_openat] = "cpo",
    [SYS_openat2] = "cpyz",
    [SYS_mkdir] = "p",
    [SYS_rmdir] = "p",
    [SYS_unlink] = "p",
    [SYS_rename] = "pp",
    [SYS_link] = "pp",
    [SYS_symlink] = "pp",
    [SYS_chdir] = "p",
    [SYS_mknod] = "p",
    [SYS_truncate] = "p",
    [SYS_getdents64] = "db",
    [SYS_memfd_create] = "p0",
    [SYS_flock] = "dd",
    [SYS_pipe2] = "b0",
    [SYS_eventfd2] = "?s",
    [SYS_timerfd_create] = "s0",
    [SYS_timerfd_settime] = "dsb0",
    [SYS_signalfd4] = "?b80",
    [SYS_epoll_create1] = "0",
    [SYS_epoll_ctl] = "dsdb",
    [SYS_epoll_wait] = "dbss",
    [SYS_poll] = "bss",
    [SYS_futex] = "bds",
    [SYS_timer_create] = "s0b",
    [SYS_timer_settime] = "ssb0",
    [SYS_socket] = "fg0",
    [SYS_socketpair] = "1g0b",
    [SYS_bind] = "dae",
    [SYS_listen] = "d",
    [SYS_accept4] = "d000",
    [SYS_shutdown] = "ds",
    [SYS_recvfrom] = "db??00",
    [SYS_recvmsg] = "dh",
    [SYS_setsockopt] = "dddbe",
    [SYS_getsockopt] = "dddbb",
    [SYS_rt_sigprocmask] = "sbb8",
    [SYS_rt_sigtimedwait] = "bbb8",
    [SYS_shmget] = "slx",
    [SYS_shmctl] = "sdb",
    [SYS_shmdt] = "m",
    [SYS_semget] = "ssx",
    [SYS_semop] = "sbs",
    [SYS_semctl] = "ssdb",
    [SYS_pidfd_open] = "i0",
    [SYS_splice] = "d0d0?s",
    [SYS_copy_file_range] = "d0d0?0",
    [SYS_setxattr] = "ppbds",
    [SYS_getxattr] = "ppb",
    [SYS_inotify_init1] = "0",
    [SYS_inotify_add_watch] = "dp",
};

static const struct {
  long number;
  const char *shape;
} deadly[] = {
    {SYS_fork, ""},
    {SYS_fork, ""},
    {SYS_vfork, ""},
    {SYS_clone, "w0bbb"},
    {SYS_clone3, "b"},
    {SYS_execve, "p00"},
    {SYS_execve, "pvv"},
    {SYS_execveat, "dp00"},
    {SYS_wait4, "ib?b"},
    {SYS_waitid, "sib?b"},
    {SYS_kill, "ij"},
    {SYS_tgkill, "iij"},
    {SYS_pidfd_send_signal, "dj00"},
    {SYS_setpgid, "ii"},
    {SYS_setsid, ""},
    {SYS_rt_sigaction, "jbb8"},
    {SYS_prlimit64, "idbb"},
    {SYS_prctl, "dj"},
    {SYS_prlimit64, "04b0"},
    {SYS_ptrace, "qib"},
    {SYS_seccomp, "1dF"},
    {SYS_seccomp, "ssb"},
    {SYS_process_vm_readv, "ivsvs0"},
    {SYS_process_vm_writev, "ivsvs0"},
    {SYS_brk, ""},
    {SYS_exit, ""},
};

void retire(long number) { confined[number] = NEVER; }

static Call shaped(long number, const char *shape) {
  // The words that the call may read as structures: wide or narrow.
  for (long *word = (long *)ARENA; word < (long *)ARENA + 48; word++) {
    *word = below(4) ? any_value() : (long)((uint64_t)any_value() << 32 | (uint32_t)any_value());
  }
  Call call = {number};
  for (int at = 0; at < 6; at++) call.arguments[at] = argument(*shape ? *shape++ : '?');
  return call;
}

Call random_call(void) {
  if (below(5) == 0) return random_ring_call();
  for (bool wants_shape = below(3);;) {
    long number = below(COUNT(confined));
    const char *shape = confined[number] ?: wants_shape ? likely[number] : "";
    if (shape && *shape != *NEVER) return shaped(number, shape);
  }
}

Call random_process_call(void) {
  long index = below(COUNT(deadly));
  return shaped(deadly[index].number, deadly[index].shape);
}
