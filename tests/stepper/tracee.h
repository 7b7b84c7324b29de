/* A child process under ptrace, seen as the unwinder sees a sample. */
#pragma once

#include "base/interner.h"
#include "unwind/unwind.h"

#include <sys/types.h>

struct traced_module {
    struct module module;
    struct span bytes;
    bool copied;
};

struct tracee {
    pid_t pid;
    int memory;
    uint64_t first_sp;
    struct address_space space;
    struct interner paths; /* by module id */
    VEC(struct traced_module *) modules;
    uint8_t stack[8192];
};

bool tracee_start(struct tracee *tracee, char **command);
/* Runs one instruction, or enters the handler of `*signal_number`, and sets that to the signal that
 * is now due. False once the program has ended. */
bool tracee_step(struct tracee *tracee, int *signal_number, int *status);
void tracee_capture(struct tracee *tracee, struct capture *capture);
/* As " PATH+0xADDRESS". */
void tracee_print_frame(const struct tracee *tracee, const struct frame *frame);
void tracee_free(struct tracee *tracee);

static inline uint64_t tracee_address_mask(const struct arch *arch) {
    return arch->word_size == 4 ? UINT32_MAX - 1 : (UINT64_C(1) << 48) - 1;
}
