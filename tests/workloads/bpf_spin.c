/* Loads BPF programs one after the other, runs each for SECONDS of CPU time, and unloads it.
 * Usage: bpf_spin SECONDS NAME...   The kernel gives each the addresses of the last. */
#include "spin.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LENGTH = 500
};

static int load(const char *name) {
    struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    attr.insn_cnt = LENGTH;
    attr.insns = (unsigned long)code;
    attr.license = (unsigned long)"";
    snprintf(attr.prog_name, sizeof attr.prog_name, "%s", name);
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
}

static int run(int program, double seconds) {
    char packet[64] = {0};
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        union bpf_attr attr;
        memset(&attr, 0, sizeof attr);
        attr.test.prog_fd = program;
        attr.test.data_in = (unsigned long)packet;
        attr.test.data_size_in = sizeof packet;
        attr.test.repeat = 5000;
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof attr) != 0)
            return -1;
    }
    return 0;
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        int program = load(argv[i]);
        if (program < 0 || run(program, atof(argv[1])) != 0) {
            perror("bpf");
            return 1;
        }
        close(program);
        usleep(200000); /* the kernel frees it a little later */
    }
    return 0;
}
