#include "arch/arch.h"

#include "base/memory.h"

#include <elf.h>
#include <fnmatch.h>

static const struct arch arches[ARCH_COUNT] =
    {
        [ARCH_X86_64] =
            {
                .id = ARCH_X86_64,
                .name = "x86_64",
                .elf_machine = EM_X86_64,
                .word_size = 8,
                .perf_registers = 0xff01ff, /* the kernel refuses ds, es, fs and gs */
                .compat = &arches[ARCH_X86],
                .sp = 7,
                .fp = 6,
                .ra = 16,
                .pc = 16,
                .from_perf = {1, 4, 3, 2, 5, 6, 7, 8, 17, [16] = 9, 10, 11, 12, 13, 14, 15, 16},
            },
        [ARCH_X86] =
            {
                .id = ARCH_X86,
                .name = "x86",
                .elf_machine = EM_386,
                .word_size = 4,
                .perf_registers = 0x1ff,
                .sp = 4,
                .fp = 5,
                .ra = 8,
                .pc = 8,
                .from_perf = {1, 4, 2, 3, 7, 8, 6, 5, 9},
            },
        [ARCH_AARCH64] =
            {
                .id = ARCH_AARCH64,
                .name = "aarch64",
                .elf_machine = EM_AARCH64,
                .word_size = 8,
                .perf_registers = 0x1ffffffff,
                .compat = &arches[ARCH_ARMV7],
                .sp = 31,
                .fp = 29,
                .ra = 30,
                .pc = 32,
                .from_perf = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17,
                              18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33},
            },
        [ARCH_ARMV7] =
            {
                .id = ARCH_ARMV7,
                .name = "armv7",
                .elf_machine = EM_ARM,
                .word_size = 4,
                .perf_registers = 0xffff,
                .sp = 13,
                .fp = 11,
                .ra = 14,
                .pc = 15,
                /* A 64-bit kernel keeps pc at 32. */
                .from_perf = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, [32] = 16},
            },
};

const struct arch *arch_native(void) {
#if defined(__x86_64__)
    return &arches[ARCH_X86_64];
#elif defined(__i386__)
    return &arches[ARCH_X86];
#elif defined(__aarch64__)
    return &arches[ARCH_AARCH64];
#elif defined(__arm__)
    return &arches[ARCH_ARMV7];
#else
#error "Scorch runs on x86 and ARM"
#endif
}

const struct arch *arch_by_name(const char *name) {
    static const struct {
        const char *pattern;
        enum arch_id id;
    } names[] = {
        {"x86_64", ARCH_X86_64}, {"amd64", ARCH_X86_64},    {"x86", ARCH_X86},
        {"i[3-6]86", ARCH_X86},  {"aarch64", ARCH_AARCH64}, {"arm64", ARCH_AARCH64},
        {"armv7", ARCH_ARMV7},   {"armv[78]l", ARCH_ARMV7}, {"armhf", ARCH_ARMV7},
        {"arm", ARCH_ARMV7},
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (fnmatch(names[i].pattern, name, 0) == 0)
            return &arches[names[i].id];
    return NULL;
}

const struct arch *arch_by_elf_machine(uint16_t machine) {
    for (size_t i = 0; i < ARRAY_LEN(arches); i++)
        if (arches[i].elf_machine == machine)
            return &arches[i];
    return NULL;
}
