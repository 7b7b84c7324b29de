#include "track/heap_blocks.h"

enum heap_answer tracker_heap_block(struct tracker *tracker, uint32_t pid, uint64_t address,
                                    uint64_t time, struct heap_block *block) {
    return HEAP_NOT_FOLLOWED;
}
