/* Puts the frames of a snapshot among the native frames of its sample. */
#pragma once

#include "runtimes/python/snapshot.h"
#include "track/runtimes/runtime.h"

#define PYTHON_UNSEEN_NAME "[Python frames not seen]"

/* Each Python frame becomes a caller of the evaluator's frame that runs it, so the leaf stays the
 * instruction that was sampled. Without a snapshot, a stack that runs Python is marked. */
void python_join(struct runtime *runtime, const struct python_snapshot *snapshot,
                 struct sample_stack *stack);
/* Whether the evaluator is among the native frames. */
bool python_is_evaluating(const struct runtime *runtime, const struct sample_stack *stack);
