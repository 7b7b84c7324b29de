/* One function's bytecode, or one piece of machine code that V8 generated, with all that it takes
 * to turn an offset in it into frames. Once read, it needs the process no more. */
#pragma once

#include "runtimes/v8/functions.h"

enum v8_code_kind {
    V8_BYTECODE,
    V8_BASELINE,  /* by Sparkplug */
    V8_OPTIMISED, /* by Maglev or TurboFan */
    V8_OTHER,     /* a regular expression, or a stub */
};

/* A line of one of the code's functions. */
struct v8_site {
    uint32_t offset; /* it holds from here to the next */
    uint32_t line;
    uint32_t call;  /* the index in `calls` of the call that was inlined here, or 0 */
    uint32_t place; /* 1 + the offset of its frame, or 0 until that is needed */
};

struct v8_call {
    struct v8_function callee;
    struct v8_site site; /* in the caller, whose `call` is a lower one */
};

struct v8_code {
    enum v8_code_kind kind;
    uint64_t start, end;         /* of the instructions; for bytecode, from the object's address */
    uint64_t object;             /* the Code or BytecodeArray */
    uint64_t shared;             /* its function's SharedFunctionInfo */
    uint64_t bytecode;           /* that it is, or as baseline code stands for; or 0 */
    uint32_t frame_from;         /* baseline code has its frame from this offset on */
    uint32_t exits_from;         /* optimised code ends with its calls of the deoptimiser */
    VEC(struct v8_call) calls;   /* the first is the function itself; empty if it has none */
    VEC(struct v8_site) sites;   /* sorted */
    VEC(struct v8_site) returns; /* likewise; each holds for one return address, if any */
    struct v8_trail trail;

    uint64_t checked; /* the time of the last sample for which it was read or checked */
    uint64_t closure; /* the last that was seen to run it */
};

/* Words of the sampled frame, which lead to its function unless their objects have moved. 0 where
 * they are not known. */
struct v8_clues {
    uint64_t shared; /* the answer itself */
    uint64_t closure;
    uint64_t callee;      /* in the register for closures, for a function that has no frame yet */
    uint64_t feedback[2]; /* one of them may be its FeedbackVector */
};

/* Each is NULL unless it finds a whole and consistent function. */
struct v8_code *v8_code_of_bytecode(const struct v8_heap *heap, struct v8_sources *sources,
                                    uint64_t bytecode, const struct v8_clues *clues);
/* `lowest` is where the mapping of `address` begins. */
struct v8_code *v8_code_around(const struct v8_heap *heap, struct v8_sources *sources,
                               uint64_t address, uint64_t lowest, const struct v8_clues *clues);
void v8_code_free(struct v8_code *code);
size_t v8_code_memory(const struct v8_code *code);

/* Names the code after its regular expression, if `word` is that or its data. */
bool v8_code_name_regexp(const struct v8_heap *heap, struct v8_sources *sources,
                         struct v8_code *code, uint64_t word);

#define V8_NO_OFFSET UINT32_MAX

/* Writes the function at `offset`, and then those that it was inlined into, as far as they fit. */
void v8_code_frames(struct v8_code *code, uint32_t offset, struct runtime *runtime,
                    struct hook_frames *frames);
/* Likewise for the call that returns to `offset`. False if `returns` does not have it. */
bool v8_code_return_frames(struct v8_code *code, uint32_t offset, struct runtime *runtime,
                           struct hook_frames *frames);
