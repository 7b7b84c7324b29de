#include "unwind/unwind.h"

/* When an NMI interrupts the kernel, x86-64 gives -1 for rbx and r12 to r15, and before Linux 4.18
 * for rbp too. Returns a bit for each. */
static uint64_t withheld_registers(const struct capture *capture) {
    enum {
        RBX = 3,
        RBP = 6,
        R12 = 12,
    };
    const uint64_t always = 1U << RBX | 15U << R12;
    uint64_t all_ones = 0;
    for (unsigned number = 0; number < 16; number++)
        all_ones |= (uint64_t)(capture->registers[number] == UINT64_MAX) << number;
    return (all_ones & always) == always ? all_ones & (always | 1U << RBP) : 0;
}

bool capture_set_registers(struct capture *capture, const struct arch *kernel, bool is_32_bit,
                           uint64_t mask, struct span values) {
    const struct arch *arch = is_32_bit && kernel->compat ? kernel->compat : kernel;
    uint64_t word_mask = arch->word_size == 4 ? UINT32_MAX : UINT64_MAX, known = 0;
    struct cursor in = cursor_of(values);
    for (; mask && in.left >= 8; mask &= mask - 1) {
        int perf_number = __builtin_ctzll(mask);
        uint64_t value = cursor_u64(&in);
        int number = perf_number < ARCH_MAX_REGISTERS ? arch->from_perf[perf_number] - 1 : -1;
        if (perf_number == AARCH64_VG && arch->id == ARCH_AARCH64)
            number = AARCH64_VG_SLOT;
        if (number < 0)
            continue;
        capture->registers[number] = value & word_mask;
        known |= UINT64_C(1) << number;
    }
    if (arch->id == ARCH_X86_64)
        known &= ~withheld_registers(capture);
    capture->arch = arch;
    capture->known = known;
    capture->pc = known >> arch->pc & 1 ? capture->registers[arch->pc] : 0;
    return known >> arch->pc & known >> arch->sp & 1;
}

void capture_assume_vector_length(struct capture *capture, unsigned bytes) {
    if (!bytes || capture->arch->id != ARCH_AARCH64)
        return;
    capture->registers[AARCH64_VG_SLOT] = bytes / 8;
    capture->known |= UINT64_C(1) << AARCH64_VG_SLOT;
}
