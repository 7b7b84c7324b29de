/* The loops of one function, and what their instructions tell. They are worked out from its code
 * when they are asked for, so a recording has none. A page, whose engine has no disassembler,
 * carries them as RECORD_LOOPS. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"

enum {
    RECORD_LOOPS = 48,     /* beside enum record_kind, but never in a file */
    LOOP_DEPTH_LIMIT = 32, /* deeper loops count as a part of the one around them */
};

enum loop_form {
    LOOP_UNCLEAR,
    LOOP_SCALAR,
    LOOP_VECTOR,
    LOOP_FORM_COUNT,
};

/* What keeps a loop from vectors, or slows a loop that has them. Each is a bit of `obstacles`. */
enum obstacle {
    OBSTACLE_COUNTER_IN_MEMORY, /* as without optimisation */
    OBSTACLE_CALL,
    OBSTACLE_ATOMIC,
    OBSTACLE_POINTER_CHASE,
    OBSTACLE_DEPENDENCY, /* an iteration needs a result of the last, and it is no reduction */
    OBSTACLE_STRIDE,
    OBSTACLE_INDIRECT,  /* an address depends on what was loaded */
    OBSTACLE_REDUCTION, /* of floating-point numbers, which a compiler may not reorder */
    OBSTACLE_ROOT,
    OBSTACLE_DIVISION,
    OBSTACLE_EARLY_EXIT,
    OBSTACLE_BRANCH,
    OBSTACLE_COUNT,
};

enum loop_trait {
    LOOP_IS_OUTER = 1 << 0,        /* it holds other loops, and so has no obstacles of its own */
    LOOP_HAS_VECTOR_COPY = 1 << 1, /* it is the scalar remainder or fallback of a vector loop */
    LOOP_IS_SCALABLE = 1 << 2,     /* its vectors are as wide as the processor's, as with SVE */
    LOOP_USES_FLOATS = 1 << 3,
    LOOP_READS_ARRAY = 1 << 4, /* at an address that moves on evenly */
    LOOP_WRITES_ARRAY = 1 << 5,
    LOOP_COMPUTES = 1 << 6, /* on what it has read */
    LOOP_HAS_SEVERAL_CALLEES = 1 << 7,
};

struct code_loop {
    uint64_t parent;  /* 1 + its number, which is lower than this one's; or 0 */
    uint64_t address; /* of the instruction that each iteration starts with */
    uint64_t form, obstacles, traits;
    uint64_t vector_bits; /* 0 unless it is a vector loop of a fixed width */
    uint64_t stride;      /* with OBSTACLE_STRIDE: bytes, or 0 if a register holds them */
    const char *callee;   /* with OBSTACLE_CALL: the first, or "" if it has no name */
    /* Where it is written. That may be in a function which is inlined. */
    const char *function, *file;
    uint64_t line, last_line; /* or 0 */
};

/* From `offset` to the next stretch, the innermost loop is the same. */
struct loop_stretch {
    uint64_t offset;
    uint32_t loop; /* 1 + its number, or 0 */
};

/* `{0}` has none. */
struct function_loops {
    VEC(struct code_loop) loops;
    VEC(struct loop_stretch) stretches; /* ascending */
    struct arena arena;
};

static inline bool loop_has(const struct code_loop *loop, enum obstacle obstacle) {
    return loop->obstacles >> obstacle & 1;
}

/* 1 + the number of the innermost loop that holds `offset`, or 0. */
static inline uint32_t function_loop_at(const struct function_loops *loops, uint64_t offset) {
    size_t after = vec_upper_bound(&loops->stretches, offset, offset);
    return after ? loops->stretches.items[after - 1].loop : 0;
}

void function_loops_encode(const struct function_loops *loops, struct buffer *out);
/* Gives none if the bytes are not valid. */
struct function_loops function_loops_decode(struct span bytes);
void function_loops_free(struct function_loops *loops);
