// Prints one line and exits. It uses no C library, so that its image shows the kernel's own size.

enum { SYS_WRITE = 1, SYS_EXIT_GROUP = 231, STDOUT = 1 };

static long system_call(long number, long first, long second, long third) {
  long result;
  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "a"(number), "D"(first), "S"(second), "d"(third)
                   : "rcx", "r11", "memory");
  return result;
}

__attribute__((noreturn)) void _start(void) {
  static const char greeting[] = "Hello, world!\n";
  const long length = sizeof greeting - 1;
  const long written = system_call(SYS_WRITE, STDOUT, (long)greeting, length);
  system_call(SYS_EXIT_GROUP, written != length, 0, 0);
  __builtin_unreachable();
}
