/*
 * A QEMU plugin that counts the instructions that a guest executes in the lower half of its address space. Linux and
 * the unikernel both keep that half for programs. The guest cannot see the plugin, and executes nothing for it.
 *
 * Use: -icount shift=0 -plugin file=counter.so,out=FILE
 * FILE has 8 bytes, and always holds the count so far. With -icount one thread runs every vCPU, so no lock is needed.
 */
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

/* Distributions do not package qemu-plugin.h. These declarations are the same in versions 1 to 5 of its interface. */
struct qemu_plugin_tb;
enum { QEMU_PLUGIN_CB_NO_REGS = 0 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *, void (*callback)(unsigned, void *), int flags,
                                          void *data);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);

int qemu_plugin_version = 1;

/* QEMU 9.0 added this function, and refuses a plugin of version 1. */
void *qemu_plugin_scoreboard_new(size_t) __attribute__((weak));

__attribute__((constructor)) static void choose_version(void) {
    if (qemu_plugin_scoreboard_new) qemu_plugin_version = 2;
}

static uint64_t *count;

/* A block is counted whole as it starts, so one that a fault cuts short adds a few instructions too many. */
static void on_execute(unsigned vcpu, void *length) {
    (void)vcpu;
    *count += (uintptr_t)length;
}

static void on_translate(uint64_t id, struct qemu_plugin_tb *block) {
    (void)id;
    if (qemu_plugin_tb_vaddr(block) >> 63) return;
    void *length = (void *)qemu_plugin_tb_n_insns(block);
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_execute, QEMU_PLUGIN_CB_NO_REGS, length);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info;
    static const char option[] = "out=";
    if (argc != 1 || strncmp(argv[0], option, strlen(option)) != 0) return -1;
    int file = open(argv[0] + strlen(option), O_RDWR | O_CLOEXEC);
    count = mmap(NULL, sizeof *count, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (count == MAP_FAILED) return -1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    return 0;
}
