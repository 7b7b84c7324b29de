/* The stacks that a writer remembers. `{0}` remembers none.
 *
 * A new stack mostly adds a chain of frames, each with the id after its parent's. Such a link is
 * kept in an array, where a walk down the chain finds it in the same cache line. Only the first
 * link of each chain needs the hash table, whose every look-up is a cache miss. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct stack_ids {
    uint32_t first_id;
    u32_vec next_frames; /* from `first_id` on: 1 + the frame of the next id, if that is a child */
    struct map branches;
};

/* The id of `frame` on top of `parent`. If there is none yet, that is `new_id`, which must be one
 * more than the last that was used. */
uint32_t stack_ids_find_or_add(struct stack_ids *ids, uint32_t parent, uint32_t frame,
                               uint32_t new_id);
bool stack_ids_find(const struct stack_ids *ids, uint32_t parent, uint32_t frame, uint32_t *id);
/* Uses up the next id, for a stack that repeats a known one. */
void stack_ids_pass_over(struct stack_ids *ids);
/* The memory that it takes, counted in entries of a hash table. */
size_t stack_ids_size(const struct stack_ids *ids);
void stack_ids_free(struct stack_ids *ids);
