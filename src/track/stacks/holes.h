/* The kernel's copy of a stack stops at the first page that the program never touched, such as
 * the unused middle of a large local buffer. Reading a byte of each such page maps the shared page
 * of zeros there. That costs the program no memory, and later copies get past it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `{0}` for a new process. */
struct stack_holes {
    uint64_t last_page;
    bool is_forbidden; /* by the rules for ptrace */
};

/* The copy ended at `copied_end`, and the unwinder wanted the word at `wanted`. True if a new hole
 * was filled. */
bool stack_holes_fill(struct stack_holes *holes, uint32_t tid, uint64_t copied_end,
                      uint64_t wanted);
