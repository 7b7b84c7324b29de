/* What the JVM does besides running methods: collecting garbage, compiling, and making threads
 * wait. Reports fold the JVM's own functions away, so each of these gets a frame that stays. */
#pragma once

#include "track/runtimes/runtime.h"

/* The `study` and `forget` of struct runtime_type. */
void *chores_study(const struct image *image);
void chores_forget(void *study);

/* Puts a frame that names the chore above the JVM's functions that do it. */
void chores_name(struct runtime *runtime, struct sample_stack *stack);
