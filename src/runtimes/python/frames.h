/* Walks the Python frames of a thread that stands still, though perhaps in the midst of a call or a
 * return. It allocates nothing. */
#pragma once

#include "runtimes/python/memory.h"

/* Up to 3.10 each frame has a call of the evaluator to itself, which no address tells. */
#define CALL_AT_UNKNOWN_ADDRESS UINT64_C(1)

struct python_frame {
    uint64_t address, code;
    uint64_t instruction; /* its address, from 3.11 */
    uint32_t offset;      /* of that instruction in the code, in bytes */
    /* One call of the evaluator, a C function, runs one or more frames. The outermost of them has
     * an address within that call's frame on the C stack, and the others have 0. */
    uint64_t call;
};

struct python_walk {
    const struct python *python;
    uint64_t next;     /* frame, or 0 */
    uint64_t cframe;   /* of `next` */
    uint64_t position; /* the word that pointed to the innermost frame */
    bool is_broken;    /* what it has given is no stack that the thread has */
};

struct python_walk python_walk_begin(const struct python *python, uint64_t thread_state);
/* Gives the frames from the innermost. False at the end, when the caller checks `is_broken`. A walk
 * in damaged memory may not end. */
bool python_walk_next(struct python_walk *walk, struct python_frame *frame);
