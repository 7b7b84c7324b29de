/* cmocka with the headers that it needs, and a seeded generator for property tests. */
#pragma once

#include "base/error.h"
#include "base/map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        struct error *error_ = (call);                                                             \
        if (error_)                                                                                \
            fail_msg("%s", error_->message);                                                       \
    } while (0)

static inline uint64_t random_next(uint64_t *seed) {
    return hash_u64(++*seed);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound) {
    return random_next(seed) % bound;
}
