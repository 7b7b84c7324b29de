/* A Python's memory, which is untrusted. The recorder reads it through remote.c, and the heap
 * library in place. */
#pragma once

#include "runtimes/python/layout.h"

#include <stddef.h>
#include <string.h>

struct python_memory;

/* One process, as all the readers of its structures need it. */
struct python {
    const struct python_layout *layout;
    struct python_memory *memory;
};

#ifdef PYTHON_IS_IN_THIS_PROCESS
/* Only what the thread's own frames keep alive is read, and no pointer is guessed at. */
static inline bool python_read(const struct python *python, uint64_t address, void *bytes,
                               size_t size) {
    const uint64_t lowest_address = 4096;
    if (address < lowest_address)
        return false;
    memcpy(bytes, (const void *)(uintptr_t)address, size);
    return true;
}
#else
/* False unless all was read. */
bool python_read(const struct python *python, uint64_t address, void *bytes, size_t size);
#endif

/* An unsigned field of 1 to 8 bytes. 0 if it cannot be read, or if `object` is NULL, so that a
 * chain of pointers needs one check at its end. */
static inline uint64_t python_field(const struct python *python, uint64_t object, int64_t offset,
                                    size_t size) {
    uint64_t value = 0;
    return object && python_read(python, object + (uint64_t)offset, &value, size) ? value : 0;
}

static inline uint64_t python_word(const struct python *python, uint64_t object, int64_t offset) {
    return python_field(python, object, offset, sizeof(uint64_t));
}
