#include "unwind/code/landmark.h"

/* Where the registers are, above the sp that a handler returns with. */
enum {
    ROOT = 0,
    PLANTED_ROOT = 1, /* too common to mean anything, unless returned to without a call */
    X86_64_CONTEXT = 40,
    AARCH64_CONTEXT = 312,
    ARM_CONTEXT = 32,
    ARM_RT_CONTEXT = 160,
};

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define AT(offset) (1U << (offset))

static const struct landmark {
    enum arch_id arch;
    const char *bytes;
    size_t size;
    uint32_t places; /* the offsets that it applies to */
    int32_t context;
} landmarks[] = {
    /* The system calls rt_sigreturn and sigreturn. */
    {ARCH_X86_64, CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), AT(0) | AT(7), X86_64_CONTEXT},
    {ARCH_X86_64, CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05\x0f\x1f"), AT(9), X86_64_CONTEXT},
    {ARCH_X86_64, CODE("\xb8\x0f\0\0\0\x0f\x05"), AT(0) | AT(5), X86_64_CONTEXT},
    {ARCH_AARCH64, CODE("\x68\x11\x80\xd2\x01\0\0\xd4"), AT(0) | AT(4), AARCH64_CONTEXT},
    {ARCH_ARMV7, CODE("\x77\x70\xa0\xe3\0\0\0\xef"), AT(0) | AT(4), ARM_CONTEXT},
    {ARCH_ARMV7, CODE("\xad\x70\xa0\xe3\0\0\0\xef"), AT(0) | AT(4), ARM_RT_CONTEXT},
    {ARCH_ARMV7, CODE("\x4f\xf0\x77\x07\0\xdf"), AT(0) | AT(4), ARM_CONTEXT},
    {ARCH_ARMV7, CODE("\x4f\xf0\xad\x07\0\xdf"), AT(0) | AT(4), ARM_RT_CONTEXT},
    {ARCH_ARMV7, CODE("\x77\x27\0\xdf"), AT(0) | AT(2), ARM_CONTEXT},
    {ARCH_ARMV7, CODE("\xad\x27\0\xdf"), AT(0) | AT(2), ARM_RT_CONTEXT},
    /* In clone: the call of a thread's function, and then the system call exit. */
    {ARCH_X86_64, CODE("\x41\xff\xd1\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"), AT(3), ROOT},
    {ARCH_AARCH64, CODE("\x20\0\x3f\xd6\xa8\x0b\x80\xd2\x01\0\0\xd4"), AT(4), ROOT},
    {ARCH_ARMV7, CODE("\xe0\x47\x4f\xf0\x01\x07\0\xdf"), AT(2), ROOT},
    {ARCH_ARMV7, CODE("\x01\x70\xa0\xe3\0\0\0\xef"), AT(0), ROOT},
    /* What glibc's makecontext has a coroutine return to. */
    {ARCH_X86_64, CODE("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), AT(0), ROOT},
    {ARCH_X86, CODE("\x8d\x24\x9c\x83\x3c\x24\0"), AT(0), ROOT},
    {ARCH_AARCH64, CODE("\x1f\x20\x03\xd5\xe0\x03\x13\xaa"), AT(0), PLANTED_ROOT},
    {ARCH_ARMV7, CODE("\x04\0\xb0\xe1"), AT(0), PLANTED_ROOT},
    {ARCH_ARMV7, CODE("\x20\0"), AT(0), PLANTED_ROOT},
};

static bool matches(const struct landmark *landmark, const uint8_t *here, size_t before,
                    size_t after) {
    for (uint32_t places = landmark->places; places; places &= places - 1) {
        size_t place = (size_t)__builtin_ctz(places);
        if (place <= before && landmark->size - place <= after &&
            *(here - place) == (uint8_t)landmark->bytes[0] &&
            memcmp(here - place, landmark->bytes, landmark->size) == 0)
            return true;
    }
    return false;
}

bool landmark_rule(const struct image *image, uint64_t address, bool planted, struct rule *rule) {
    size_t before;
    struct span code = image_code_around(image, address, &before);
    for (size_t i = 0; code.size && i < ARRAY_LEN(landmarks); i++) {
        const struct landmark *landmark = &landmarks[i];
        if (landmark->arch != image->arch->id || (landmark->context == PLANTED_ROOT && !planted) ||
            !matches(landmark, code.data + before, before, code.size - before))
            continue;
        *rule = landmark->context <= PLANTED_ROOT
                    ? rule_end(STACK_WHOLE)
                    : (struct rule){.kind = RULE_SIGNAL, .cfa_offset = landmark->context};
        return true;
    }
    return false;
}

/* A thread's result goes to its control block, which lies above the thread pointer. The variables
 * of a program lie below it. */
static bool stores_thread_result(const struct image *image, uint64_t address) {
    const uint8_t jump = 0xe9;
    static const struct landmark store = {ARCH_X86_64, CODE("\x64\x48\x89\x04\x25"), AT(0)};
    struct cursor in = cursor_of(image_code_at(image, address));
    if (cursor_u8(&in) == jump)
        address += 5 + (uint64_t)(int32_t)cursor_u32(&in);
    struct span code = image_code_at(image, address);
    in = cursor_at(code, store.size);
    return matches(&store, code.data, 0, code.size) && (int32_t)cursor_u32(&in) > 0;
}

bool landmark_starts_thread(const struct image *image, uint64_t address) {
    /* It loads `environ`, calls main, and passes the result to exit. */
    static const struct landmark main_call = {
        ARCH_X86_64, CODE("\x48\x8b\x10\x48\x8b\x44\x24\x08\xff\xd0\x89\xc7\xe8"), AT(10)};
    size_t before;
    struct span code = image_code_around(image, address, &before);
    return image->arch->id == ARCH_X86_64 && code.size &&
           (matches(&main_call, code.data + before, before, code.size - before) ||
            stores_thread_result(image, address));
}
