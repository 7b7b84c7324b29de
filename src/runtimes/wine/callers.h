/* The Windows callers of a call that was sampled on Wine's other stack. Their stack can only be
 * read from the process, some milliseconds later. By then the thread may have returned from the
 * call and written over parts of it. So a reading counts only if it leads from the sampled
 * function, at the sampled depth, to the root of the thread, and if each call on the way is known
 * to lead to the frame below: from the code, or from a stack that a thread really had. Where recent
 * readings for one function and depth differ, only what they share is kept. */
#pragma once

#include "track/runtimes/runtime.h"

struct wine_call {
    struct capture registers; /* of the Windows code, as the dispatcher saved them; no stack */
    uint64_t saved_pc_address;
    struct span other_stack; /* the sample's copy, up to the dispatcher */
    uint64_t other_sp;       /* the address of that */
};

struct wine_callers;

__attribute__((returns_nonnull)) struct wine_callers *wine_callers_new(void);
void wine_callers_free(struct wine_callers *callers);
/* Takes note of the calls in a stack that is exact. */
void wine_callers_learn(struct wine_callers *callers, const struct frame *frames, size_t count);
/* `stack` ends at the dispatcher. Adds the function that made the call, which the sample tells, and
 * its callers if they can be had, with a frame that marks them. */
void wine_callers_append(struct wine_callers *callers, struct runtime *runtime,
                         struct sample_stack *stack, const struct wine_call *call);
