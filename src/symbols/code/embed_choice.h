/* Which functions of a recording are worth embedding. */
#pragma once

#include "recording/recording.h"

struct hot_function {
    uint32_t module;      /* in the recording's `modules` */
    uint64_t self, total; /* samples; under mutual recursion the total is too high */
    uint32_t function;    /* in that module's names */
    u64_vec offsets;      /* of its frames */
};

typedef VEC(struct hot_function) hot_function_vec;

/* Those that hold code of their own and have more than a trace of the samples, the most deserving
 * first. Modules without names are passed over. */
hot_function_vec hot_functions_find(const struct recording *recording);
void hot_functions_free(hot_function_vec *functions);
