/*
 * A QEMU plugin with two jobs. The guest cannot see it, and executes nothing for it.
 *
 * - It counts the instructions that the guest executes in the lower half of its address space. Linux and the unikernel
 *   both keep that half for programs. It also gives the total at the end of each turn, when QEMU's own is out of date.
 * - On request, it holds the guest at the end of each turn: after a million instructions, or before a HLT, which is
 *   where a kernel goes idle. A guest that is held is not idle to QEMU, so its clock stands still. See lock-step.ts.
 *
 * Use: -icount shift=0 -plugin file=counter.so,state=FILE,turns=DESCRIPTOR
 * FILE holds a `struct state`. DESCRIPTOR is a socket: the plugin sends a byte at the end of a turn, and waits for one in return.
 * With -icount one thread runs every vCPU, so no lock is needed.
 */
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Distributions do not package qemu-plugin.h. These declarations are the same in versions 1 to 5 of its interface. */
struct qemu_plugin_tb;
struct qemu_plugin_insn;
enum { QEMU_PLUGIN_CB_NO_REGS = 0 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *, void (*callback)(unsigned, void *), int flags,
                                          void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *, void (*callback)(unsigned, void *), int flags,
                                            void *data);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *, size_t index);
void *qemu_plugin_insn_haddr(const struct qemu_plugin_insn *);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);

int qemu_plugin_version = 1;

/* QEMU 9.0 added this function, and refuses a plugin of version 1. */
void *qemu_plugin_scoreboard_new(size_t) __attribute__((weak));

__attribute__((constructor)) static void choose_version(void) {
    if (qemu_plugin_scoreboard_new) qemu_plugin_version = 2;
}

#define HLT 0xf4
#define TURN_INSTRUCTIONS 1000000

static struct state {
    uint64_t program_instructions, instructions_in_past_turns;
    /* The runner sets this. */
    volatile uint64_t takes_turns;
} *state;

static int turns;
static uint64_t instructions_in_turn;

static void end_turn(unsigned vcpu, void *unused) {
    (void)vcpu, (void)unused;
    state->instructions_in_past_turns += instructions_in_turn;
    instructions_in_turn = 0;
    char byte = 0;
    if (!state->takes_turns || write(turns, &byte, 1) != 1) return;
    while (read(turns, &byte, 1) < 0 && errno == EINTR) continue;
}

/* A block is counted whole as it starts, so one that a fault cuts short adds a few instructions too many. */
static void on_kernel_block(unsigned vcpu, void *length) {
    instructions_in_turn += (uintptr_t)length;
    if (instructions_in_turn >= TURN_INSTRUCTIONS) end_turn(vcpu, NULL);
}

static void on_program_block(unsigned vcpu, void *length) {
    state->program_instructions += (uintptr_t)length;
    on_kernel_block(vcpu, length);
}

static void on_translate(uint64_t id, struct qemu_plugin_tb *block) {
    (void)id;
    size_t length = qemu_plugin_tb_n_insns(block);
    int is_kernel = qemu_plugin_tb_vaddr(block) >> 63;
    qemu_plugin_register_vcpu_tb_exec_cb(block, is_kernel ? on_kernel_block : on_program_block, QEMU_PLUGIN_CB_NO_REGS,
                                         (void *)length);
    if (length == 0) return;
    /* A HLT ends its block. Code that is not in RAM has no host address. */
    struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(block, length - 1);
    const uint8_t *code = qemu_plugin_insn_haddr(last);
    if (code && *code == HLT) qemu_plugin_register_vcpu_insn_exec_cb(last, end_turn, QEMU_PLUGIN_CB_NO_REGS, NULL);
}

/* The value of an argument NAME=VALUE. `prefix` is the name and the sign. */
static const char *value_of(const char *argument, const char *prefix) {
    return strncmp(argument, prefix, strlen(prefix)) == 0 ? argument + strlen(prefix) : NULL;
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info;
    if (argc != 2) return -1;
    const char *path = value_of(argv[0], "state="), *descriptor = value_of(argv[1], "turns=");
    if (!path || !descriptor) return -1;
    for (; *descriptor; descriptor++) turns = 10 * turns + (*descriptor - '0');
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR | O_CLOEXEC), 0);
    if (state == MAP_FAILED) return -1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    return 0;
}
