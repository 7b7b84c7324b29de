/* Two pieces of work at once, for code that also runs in the page, where there are no threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    STACKS_WORTH_A_THREAD = 100 * 1000
};

/* Calls `work` with 0 and with 1, at the same time if `is_large` and there is a second CPU. */
void side_by_side(bool is_large, void (*work)(void *context, size_t side), void *context);
