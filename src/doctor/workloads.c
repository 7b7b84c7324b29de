#include "doctor/workloads.h"

#include "base/clock.h"
#include "base/file.h"
#include "recording/access.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Long beside the reading of the clock that follows each call. */
#define SHORTEST_CALL (250 * MICROSECOND)
#define TURN_UNIT (4 * MILLISECOND)

enum {
    FAR_SIZE = 32 << 20,
    NEAR_SIZE = 4 << 10,
    WRITTEN_SIZE = 4 << 10,
    BUFFER_SIZE = 256 << 10, /* for the kernel to fill */
    NEAR_AT = FAR_SIZE,
    WRITTEN_AT = NEAR_AT + NEAR_SIZE,
    BUFFER_AT = WRITTEN_AT + WRITTEN_SIZE,
    ALL_SIZE = BUFFER_AT + BUFFER_SIZE,
    MOST_TURNS = 4,
    MOST_STEPS = 1 << 24, /* in one call */
};

/* Each routine has a section of its own, whose bounds the linker tells, even in a stripped program.
 * A sanitizer's checks would add loads and branches to the known ones. */
#define ROUTINE(name)                                                                              \
    extern const char __start_scorch_##name[], __stop_scorch_##name[];                             \
    __attribute__((section("scorch_" #name), noinline, no_sanitize("address", "undefined")))
#define INLINED static inline __attribute__((always_inline, no_sanitize("address", "undefined")))
#define BOUNDS(name) __start_scorch_##name, __stop_scorch_##name

/* Only its high bits are any good. */
INLINED uint32_t next_random(uint32_t state) {
    return state * 1664525 + 1013904223;
}

INLINED size_t random_line(uint32_t state, size_t size) {
    return (state >> 7) & (size - CACHE_LINE);
}

INLINED void spin(uint32_t steps) {
#if defined __x86_64__
    /* No-operations need no execution unit, so that the back end is never what this waits for. */
    __asm__ volatile("1: .rept 14\n nop\n .endr\n sub $1, %0\n jnz 1b" : "+r"(steps) : : "cc");
#elif defined __aarch64__
    __asm__ volatile("1: subs %w0, %w0, #1\n b.ne 1b" : "+r"(steps) : : "cc");
#else
    __asm__ volatile("1: subs %0, %0, #1\n bne 1b" : "+r"(steps) : : "cc");
#endif
}

INLINED void branch_on(struct playground *ground, uint32_t steps, uint32_t bit) {
    uint32_t state = ground->random;
    __asm__("" : "+r"(bit)); /* so that the compiler keeps a branch that is never taken */
    while (steps--) {
        state = next_random(state);
        if (state & bit)
            __asm__ volatile("nop"); /* which a conditional move cannot stand for */
    }
    ground->random = state;
}

INLINED uint32_t load(const uint8_t *object, size_t offset) {
#ifdef __x86_64__
    /* An address is estimated from its registers, so the value must go to another. */
    uint32_t value;
    __asm__ volatile("movzbl (%1,%2), %0" : "=&r"(value) : "r"(object), "r"(offset) : "memory");
    return value;
#else
    return ((const volatile uint8_t *)object)[offset];
#endif
}

/* Each address depends on the load before, so that no two loads overlap. */
INLINED void chase(struct playground *ground, uint32_t steps, size_t start, size_t size) {
    const uint8_t *object = ground->objects + start;
    uint32_t state = ground->random;
    while (steps--)
        state = next_random(state + load(object, random_line(state, size)));
    ground->random = state;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
ROUTINE(first) static void first(struct playground *ground, uint32_t steps) {
    spin(steps);
}

ROUTINE(second) static void second(struct playground *ground, uint32_t steps) {
    spin(steps);
}

ROUTINE(third) static void third(struct playground *ground, uint32_t steps) {
    spin(steps);
}

ROUTINE(kernel) static void kernel(struct playground *ground, uint32_t steps) {
    /* Not through read(), in which a sanitizer would spend time on the buffer. */
    uint8_t *buffer = ground->objects + BUFFER_AT;
    while (steps-- && syscall(SYS_read, ground->zero_fd, buffer, (size_t)BUFFER_SIZE) > 0)
        ;
}

ROUTINE(coin) static void coin(struct playground *ground, uint32_t steps) {
    branch_on(ground, steps, UINT32_C(1) << 31);
}

ROUTINE(steady) static void steady(struct playground *ground, uint32_t steps) {
    branch_on(ground, steps, 0);
}

ROUTINE(far) static void far(struct playground *ground, uint32_t steps) {
    chase(ground, steps, 0, FAR_SIZE);
}

ROUTINE(near) static void near(struct playground *ground, uint32_t steps) {
    chase(ground, steps, NEAR_AT, NEAR_SIZE);
}

ROUTINE(mixed) static void mixed(struct playground *ground, uint32_t steps) {
    uint8_t *objects = ground->objects;
    uint32_t state = ground->random;
    while (steps--) {
        uint32_t value = load(objects + NEAR_AT, 0);
        value += load(objects, random_line(state, FAR_SIZE));
        /* At another offset in its page than the near load, which would otherwise wait for it. */
        ((volatile uint8_t *)objects)[WRITTEN_AT + WRITTEN_SIZE / 2] = 1;
        state = next_random(state + value);
    }
    ground->random = state;
}

/* ARM's event for cache misses is of L1, which the far object outgrows anyway. */
ROUTINE(evict) static void evict(struct playground *ground, uint32_t steps) {
    uint32_t line = ground->evicted_lines;
    for (; steps--; line++) {
        const uint8_t *address = ground->objects + line * CACHE_LINE % FAR_SIZE;
#ifdef __x86_64__
        __asm__ volatile("clflush (%0)" : : "r"(address));
#else
        __asm__ volatile("" : : "r"(address));
#endif
    }
    ground->evicted_lines = line;
}

typedef void routine_code(struct playground *ground, uint32_t steps);

/* Calls `code` until it has used `length_ns`. `steps` is for each call, and grows as needed. */
ROUTINE(driver)
static uint64_t take_turn(routine_code *code, struct playground *ground, uint64_t length_ns,
                          uint32_t *steps, uint64_t *all_steps) {
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID), now = start;
    while (now - start < length_ns) {
        uint64_t before = now;
        code(ground, *steps);
        *all_steps += *steps;
        now = clock_read(CLOCK_THREAD_CPUTIME_ID);
        if (now - before < SHORTEST_CALL && *steps < MOST_STEPS)
            *steps *= 2;
    }
    return now - start;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const struct {
    routine_code *code;
    const char *start, *end;
} routines[ROUTINE_ELSEWHERE] = {
    [ROUTINE_FIRST] = {first, BOUNDS(first)},  [ROUTINE_SECOND] = {second, BOUNDS(second)},
    [ROUTINE_THIRD] = {third, BOUNDS(third)},  [ROUTINE_KERNEL] = {kernel, BOUNDS(kernel)},
    [ROUTINE_COIN] = {coin, BOUNDS(coin)},     [ROUTINE_STEADY] = {steady, BOUNDS(steady)},
    [ROUTINE_FAR] = {far, BOUNDS(far)},        [ROUTINE_NEAR] = {near, BOUNDS(near)},
    [ROUTINE_MIXED] = {mixed, BOUNDS(mixed)},  [ROUTINE_EVICT] = {evict, BOUNDS(evict)},
    [ROUTINE_DRIVER] = {NULL, BOUNDS(driver)},
};

static const struct turn {
    enum routine routine;
    unsigned units; /* 0 ends a list */
} turns[][MOST_TURNS + 1] = {
    [WORKLOAD_SPLIT] = {{ROUTINE_FIRST, 5},
                        {ROUTINE_SECOND, 3},
                        {ROUTINE_THIRD, 2},
                        {ROUTINE_KERNEL, 2}},
    [WORKLOAD_BRANCHES] = {{ROUTINE_COIN, 5}, {ROUTINE_STEADY, 5}},
    [WORKLOAD_MISSES] = {{ROUTINE_EVICT, 4}, {ROUTINE_FAR, 5}, {ROUTINE_NEAR, 5}},
    [WORKLOAD_STALLS] = {{ROUTINE_FAR, 12}, {ROUTINE_FIRST, 12}},
    [WORKLOAD_ACCESSES] = {{ROUTINE_MIXED, 5}},
};

enum routine routine_at(uint64_t address) {
    enum routine routine = 0;
    while (routine < ROUTINE_ELSEWHERE && (address < (uintptr_t)routines[routine].start ||
                                           address >= (uintptr_t)routines[routine].end))
        routine++;
    return routine;
}

struct error *playground_open(struct playground *ground) {
    *ground = (struct playground){.zero_fd = open("/dev/zero", O_RDONLY | O_CLOEXEC)};
    if (ground->zero_fd < 0)
        return error_errno(errno, "cannot open /dev/zero");
    void *objects =
        mmap(NULL, ALL_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (objects == MAP_FAILED)
        return error_errno(errno, "cannot have %d MB of memory", ALL_SIZE >> 20);
    ground->objects = objects;
    return NULL;
}

void playground_close(struct playground *ground) {
    file_close(&ground->zero_fd);
    if (ground->objects)
        munmap(ground->objects, ALL_SIZE);
}

enum object playground_object_at(const struct playground *ground, uint64_t address) {
    uint64_t offset = address - (uintptr_t)ground->objects;
    return offset < NEAR_AT      ? OBJECT_FAR
           : offset < WRITTEN_AT ? OBJECT_NEAR
           : offset < BUFFER_AT  ? OBJECT_WRITTEN
                                 : OBJECT_ELSEWHERE;
}

void workload_prepare(enum workload workload, struct playground *ground) {
    size_t start = workload == WORKLOAD_SPLIT || workload == WORKLOAD_BRANCHES ? BUFFER_AT : 0;
    /* An even value keeps the full period of the random numbers that it is added to. */
    memset(ground->objects + start, 2, ALL_SIZE - start);
}

struct work_done workload_run(enum workload workload, struct playground *ground, uint64_t cpu_ns) {
    struct work_done done = {0};
    uint32_t steps[MOST_TURNS] = {1, 1, 1, 1}, jitter = 0;
    for (uint64_t used = 0; used < cpu_ns;) {
        for (size_t i = 0; turns[workload][i].units; i++) {
            struct turn turn = turns[workload][i];
            /* From 75 to 125%, so as not to keep step with the sampling. */
            jitter = next_random(jitter);
            uint64_t length = turn.units * TURN_UNIT * (384 + (jitter >> 24)) / 512;
            uint64_t spent = take_turn(routines[turn.routine].code, ground, length, &steps[i],
                                       &done.steps[turn.routine]);
            done.cpu_ns[turn.routine] += spent;
            used += spent;
        }
    }
    return done;
}
