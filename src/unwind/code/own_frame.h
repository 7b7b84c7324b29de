/* Where interrupted x86-64 code has its return address, judged by what it does next. */
#pragma once

#include "base/cursor.h"

enum own_frame_kind {
    OWN_FRAME_UNKNOWN,
    OWN_FRAME_AT_FP,     /* its record is `record` bytes above the frame pointer */
    OWN_FRAME_COMING,    /* it is about to be; the frame pointer is still the caller's */
    OWN_FRAME_RETURNING, /* the code runs straight to a return */
};

/* Offsets count from the stack pointer, unless said otherwise. A record is the caller's frame
 * pointer and, above it, the return address. */
struct own_frame {
    enum own_frame_kind kind;
    int64_t record;
    bool
        fp_in_record; /* the caller's frame pointer has been stored there, or is yet to be loaded */
};

/* `code` begins at the interrupted instruction. */
struct own_frame own_frame_of(struct span code);
