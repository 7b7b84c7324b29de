/* The Python frames of one sample; see track/runtimes/snapshots.h. If the scheduler let the
 * thread run first, they are kept only if it is still at the same frame and instruction, with the
 * same C stack. */
#pragma once

#include "runtimes/python/code.h"
#include "track/runtimes/snapshots.h"

/* The `facts` of a target. */
struct python_facts {
    uint64_t runtime; /* the address of _PyRuntime */
    struct python_layout layout;
};

struct snapshot_frame {
    struct python_code *code; /* NULL for one that is not shown, but may have a `call` */
    uint32_t offset;
    bool is_unchecked; /* see code.h */
    uint64_t call;     /* as in struct python_frame */
};

struct python_snapshot {
    struct snapshot base;
    bool is_forbidden;  /* the process may not be read, so there are no frames */
    bool is_cut;        /* the stack has more frames than these */
    bool is_collecting; /* some thread of the interpreter is within the garbage collector */
    char *thread_name;  /* now and then; otherwise NULL */
    size_t count;
    struct snapshot_frame frames[]; /* the innermost first */
};

/* It gives a snapshot only of the sample's own instant, and none without frames. */
extern const struct snapshot_type python_snapshots;
