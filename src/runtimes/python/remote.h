/* Reads another process in blocks, with few system calls: a thread waits while its frames are read,
 * and a call costs as much as two or three blocks. What was read is kept until the next `begin`. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "runtimes/python/memory.h"

struct python_memory *remote_memory_new(void);
void remote_memory_free(struct python_memory *memory);

/* Memory that need not be read, since the sample has it. */
struct copied_stack {
    uint64_t address;
    struct span bytes;
};

/* Forgets all that was read. `stack` may be empty. */
void remote_memory_begin(struct python_memory *memory, uint32_t tid, struct copied_stack stack);
/* Gives the blocks that have been used since, which the thread's next sample will expect. */
void remote_memory_list_used(const struct python_memory *memory, u64_vec *blocks);
/* Has these bytes come along with the next block that is fetched. */
void remote_memory_expect(struct python_memory *memory, uint64_t address, size_t size);
/* Whether the rules for ptrace have refused a read since `begin`. */
bool remote_memory_is_forbidden(const struct python_memory *memory);

/* These two look at the process as it is now, and keep nothing. */
bool remote_memory_read_afresh(struct python_memory *memory, uint64_t address, void *bytes,
                               size_t size);

enum {
    REMOTE_CHECK_LIMIT = 4
};

/* Whether the words at these addresses are still as they were first read. */
bool remote_memory_is_unchanged(struct python_memory *memory, const uint64_t *addresses,
                                size_t count);
