// What a program finds when it starts.
#include "../harness/check.h"
#include <elf.h>
#include <link.h>
#include <sys/auxv.h>

extern const Elf64_Ehdr __ehdr_start;
extern char _start[];
static volatile int initialised = 42;
static volatile char zeroed[3 * PAGE + 5];

CHECK(the_auxiliary_vector_describes_the_program) {
  EQ(getauxval(AT_PAGESZ), PAGE);
  EQ(getauxval(AT_ENTRY), _start);
  EQ(getauxval(AT_PHDR), (char *)&__ehdr_start + __ehdr_start.e_phoff);
  EQ(getauxval(AT_PHNUM), __ehdr_start.e_phnum);
  EQ(getauxval(AT_PHENT), sizeof(Elf64_Phdr));
  EQ(getauxval(AT_BASE) != 0, getenv("IS_DYNAMIC") != NULL);
  EQ(getauxval(AT_SECURE), 0);
  EQ(getauxval(AT_CLKTCK), 100);
  SAME((char *)getauxval(AT_EXECFN), "/app/checks");
  SAME((char *)getauxval(AT_PLATFORM), "x86_64");
  TRUE(memcmp((void *)getauxval(AT_RANDOM), (char[16]){0}, 16));
}

CHECK(the_environment_arrives_whole) { SAME(getenv("GREETING"), "two words=żółć"); }

CHECK(data_is_loaded_and_bss_is_zero) {
  EQ(initialised++, 42);
  for (int at = 0; at < COUNT(zeroed); at++) EQ(zeroed[at], 0);
}

CHECK(floating_point_starts_in_its_default_state) {
  unsigned short x87;
  __asm__("fnstcw %0" : "=m"(x87));
  EQ(x87, 0x37f);
  EQ(__builtin_ia32_stmxcsr() & ~0x3f, 0x1f80);
}

CHECK(standard_input_is_empty_and_outputs_are_no_terminals) {
  SAME(got(0), "");
  EQ(isatty(1) + isatty(2), 0);
  EQ(errno, ENOTTY);
  TRUE(ready(2) & POLLOUT);
  FAILS(lseek(1, 0, SEEK_CUR), ESPIPE);
}

CHECK(text_and_constants_are_read_only) {
  EQ(try_write(_start).si_code, SEGV_ACCERR);
  EQ(try_write("constant").si_signo, SIGSEGV);
}

CHECK(data_heap_and_stack_cannot_be_executed) {
  static char data[] = {0xc3};
  char stack[] = {0xc3};
  EQ(try_call(data).si_signo, SIGSEGV);
  EQ(try_call(stack).si_signo, SIGSEGV);
  EQ(try_call(memcpy(malloc(1), data, 1)).si_signo, SIGSEGV);
}

CHECK(the_kernel_and_page_zero_are_out_of_reach) {
  const uintptr_t addresses[] = {0, 0x100000, 0xffff800000100000, 0xffffffff80100000, 0x8000000000000000};
  for (int at = 0; at < COUNT(addresses); at++) EQ(try_read((void *)addresses[at]).si_signo, SIGSEGV);
}

static long descend(int depth) {
  volatile char frame[1024];
  frame[0] = 1;
  return depth ? descend(depth - 1) + frame[0] : 0;
}

CHECK(the_stack_grows_to_several_megabytes) { EQ(descend(6000), 6000); }
