/* Whether V8's code has a frame of its own at one instruction. All its frames are linked by the
 * frame pointer, but builtins often build none, or only on a slow path, and they keep the return
 * address in a register while they move arguments. So the instructions are followed, from the
 * sampled registers on, until one builds a frame, leaves one, or returns. */
#pragma once

#include "track/runtimes/runtime.h"
#include "unwind/walker.h"

struct v8_prologue {
    enum {
        V8_HAS_FRAME,
        V8_FRAMELESS, /* the frame pointer is the caller's */
        V8_LOST,      /* likewise, and the return address is on its way somewhere */
    } state;
    uint64_t return_address, caller_sp; /* if frameless */
};

struct v8_prologue v8_prologue_at(const struct runtime *runtime, struct walker *walker);

/* The code at an address, from its file, or else read into `room`. Empty if there is none. */
struct span v8_code_at(const struct runtime *runtime, const struct address_space *space,
                       uint64_t address, uint8_t *room, size_t size);
