/* Maglev writes no table of positions in Node 24, and later one that is wrong within many loops.
 * But for each call it writes down which frames the interpreter would have there, in case it must
 * deoptimise, and those are exact. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct v8_safepoint {
    uint32_t return_offset;
    uint32_t exit_offset; /* where the call returns instead once the code is discarded */
    uint32_t deopt_index;
};

struct v8_deopt_frame {
    int32_t bytecode_offset;
    int32_t literal; /* the index of its function */
};

typedef VEC(struct v8_safepoint) v8_safepoint_vec;
typedef VEC(struct v8_deopt_frame) v8_deopt_frame_vec;

/* Those that can deoptimise. `table` may go on past its end. */
void v8_safepoints_read(struct span table, v8_safepoint_vec *safepoints);
/* Replaces `frames` with those of the translation that begins at `start`, outermost first. */
bool v8_translation_read(struct span translations, uint64_t start, v8_deopt_frame_vec *frames);
