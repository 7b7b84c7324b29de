/* The emulator against the processor: both run this file's own compiled functions. */
#include "symbols/code/x86_emulate.h"

#include "base/map.h"
#include "recording/access.h"
#include "unit.h"

#if defined(__x86_64__)

#define PLAIN __attribute__((noinline, no_sanitize("address", "undefined", "thread")))

typedef uint64_t routine(uint64_t a, uint64_t b);

static PLAIN void copy_from(uint64_t address, volatile uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        bytes[i] = ((const volatile uint8_t *)(uintptr_t)address)[i];
}

static enum code_access read_code(void *context, uint64_t address, uint8_t *bytes) {
    if (address)
        copy_from(address, bytes, LONGEST_X86_INSTRUCTION);
    return address ? CODE_PRESENT : CODE_ABSENT;
}

static bool read_block(void *context, uint64_t address, uint8_t *bytes) {
    copy_from(address, bytes, EMULATION_BLOCK);
    return true;
}

static uint64_t thread_pointer(void *context) {
    return (uintptr_t)__builtin_thread_pointer();
}

static bool was_sampled(void *context, uint64_t address) {
    return false;
}

static struct emulation emulation;

/* It returns to the address 0, where there is no code. */
static uint64_t emulated(routine *function, uint64_t a, uint64_t b) {
    static const struct emulation_source source = {read_code, read_block, thread_pointer,
                                                   was_sampled};
    static _Alignas(16) uint64_t stack[1024];
    emulation.source = &source;
    emulation.pc = (uintptr_t)function;
    emulation.registers[5] = a;
    emulation.registers[4] = b;
    emulation.registers[7] = (uintptr_t)&stack[1001];
    emulation.step_limit = 100000;
    x86_emulate(&emulation);
    assert_int_equal(emulation.pc, 0);
    return emulation.registers[0];
}

#define ARITHMETIC(name, type)                                                                     \
    static PLAIN __attribute__((target("no-sse"))) uint64_t name(uint64_t first,                   \
                                                                 uint64_t second) {                \
        volatile type a = (type)first, b = (type)second, divisor = (type)((second & 61) | 2);      \
        uint64_t results[] = {(uint64_t)a + (uint64_t)b,                                           \
                              (uint64_t)a - (uint64_t)b,                                           \
                              (uint64_t)a * (uint64_t)b,                                           \
                              (uint64_t)(a / divisor),                                             \
                              (uint64_t)(a % divisor),                                             \
                              (uint64_t)(a / 33),                                                  \
                              (uint64_t)(a >> (second & 7)),                                       \
                              (uint64_t)a << (second & 31),                                        \
                              (uint64_t)(~a & b),                                                  \
                              a < b,                                                               \
                              a >= b,                                                              \
                              a == b,                                                              \
                              (uint64_t)(a > b ? a : b),                                           \
                              __builtin_add_overflow(a, b, &(type){0}),                            \
                              __builtin_sub_overflow(a, b, &(type){0}),                            \
                              (uint64_t)__builtin_clzll(first | 1),                                \
                              __builtin_bswap32((uint32_t)a)};                                     \
        volatile uint64_t sum = 0;                                                                 \
        for (size_t i = 0; i < sizeof results / sizeof *results; i++)                              \
            sum = (sum << 7 | sum >> 57) ^ results[i];                                             \
        return sum;                                                                                \
    }

ARITHMETIC(of_int8, int8_t)
ARITHMETIC(of_uint16, uint16_t)
ARITHMETIC(of_int32, int32_t)
ARITHMETIC(of_uint32, uint32_t)
ARITHMETIC(of_int64, int64_t)
ARITHMETIC(of_uint64, uint64_t)

static void integers_come_out_as_on_the_processor(void **state) {
    routine *const routines[] = {of_int8, of_uint16, of_int32, of_uint32, of_int64, of_uint64};
    const uint64_t edges[] = {0,        1,         127,        128,       INT32_MAX,
                              1U << 31, INT64_MAX, 1ULL << 63, UINT64_MAX};
    for (uint64_t i = 0; i < 6000; i++) {
        uint64_t a = i % 5 ? hash_u64(i) : edges[hash_u64(i) % ARRAY_LEN(edges)];
        uint64_t b = i % 7 > 2 ? hash_u64(~i) : edges[hash_u64(~i) % ARRAY_LEN(edges)];
        routine *function = routines[i % ARRAY_LEN(routines)];
        assert_int_equal(emulated(function, a, b), function(a, b));
        assert_true(emulation.known_registers & 1);
    }
}

static volatile uint64_t progress, alarms;
static volatile double level;
static _Thread_local volatile uint64_t interval = 33;

static PLAIN uint64_t report_progress(uint64_t rounds, uint64_t unused) {
    for (uint64_t i = 1; i <= rounds; i++) {
        if (i % interval == 0)
            progress = i;
        if (unused && level > 1)
            alarms = i;
    }
    return progress;
}

static size_t count_stores(const volatile void *address, uint8_t flags) {
    size_t count = 0;
    vec_for_each (access, &emulation.accesses)
        count += access->address == (uintptr_t)address && access->flags == (ACCESS_WRITES | flags);
    return count;
}

static void stores_are_listed_and_never_made(void **state) {
    assert_int_equal(emulated(report_progress, 100, 0), 99);
    assert_int_equal(count_stores(&progress, 0), 3);
    assert_int_equal(progress, 0);
}

static void a_store_behind_an_undecided_branch_is_doubtful(void **state) {
    emulated(report_progress, 100, 1);
    assert_int_equal(count_stores(&alarms, 0), 0);
    assert_true(count_stores(&alarms, ACCESS_DOUBTFUL) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_come_out_as_on_the_processor),
        cmocka_unit_test(stores_are_listed_and_never_made),
        cmocka_unit_test(a_store_behind_an_undecided_branch_is_doubtful),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void) {
    return 77; /* skipped */
}

#endif
