/* The calling thread's own Python frames, if the program is CPython or is linked with it. They are
 * read as the recorder reads them (runtimes/python), but in place. */
#pragma once

#include "inside/walk.h"
#include "runtimes/python/objects.h"

enum {
    PYTHON_DEPTH_LIMIT = 1024
};

struct placed_frame {
    struct python_frame frame;
    uint64_t identity; /* stands in place of a return address: equal for equal places in source */
    size_t callee;     /* the index of the native frame that runs it */
};

struct python_stack {
    size_t depth;
    bool is_cut;
    struct placed_frame frames[PYTHON_DEPTH_LIMIT]; /* from the leaf */
    struct heap_python_place place;
};

/* Once, before main. Returns whether this is a Python whose frames can be read. */
bool python_prepare(void);
/* Finds at most `most` frames, and their places among the `native` ones. False if there is none. */
bool python_stack_walk(struct python_stack *stack, const struct walked_stack *native, size_t most);
/* Fills in `stack->place`, and returns how many of its bytes are used. */
size_t python_stack_describe(struct python_stack *stack, const struct python_frame *frame);
