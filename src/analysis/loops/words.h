/* How loops are spoken of, in every view. The caller frees each text. */
#pragma once

#include "recording/loops.h"

/* For programs, by enum obstacle. */
extern const char *const obstacle_codes[OBSTACLE_COUNT];

/* "a.c:12-15", or "0x1234" without lines. */
char *loop_lines_text(const struct code_loop *loop);
/* "loop at a.c:12-15 in f" */
char *loop_name(const struct code_loop *loop);
/* "scalar", "vector, 128 of 512 bits" and so on. `offered_bits` is 0 if it is not known. */
char *loop_form_text(const struct code_loop *loop, uint64_t offered_bits);
/* "call to exp, reduction"; "" if there are none. */
char *loop_obstacles_text(const struct code_loop *loop);
/* Its callee as the source has it. */
char *loop_callee_text(const struct code_loop *loop);

/* 0 unless it is a vector loop whose width is known. */
static inline uint64_t loop_vector_bits(const struct code_loop *loop, uint64_t offered_bits) {
    return loop->traits & LOOP_IS_SCALABLE ? offered_bits : loop->vector_bits;
}
