/* The origin of records that come from a perf.data; see track/origin.h. */
#pragma once

#include "base/interner.h"
#include "import/perf/binaries.h"
#include "track/origin.h"

/* A frame of the kernel or of a JIT. Its offset is its address. */
struct nameless_frame {
    uint64_t address;
    uint32_t module; /* its id in the recording */
    uint32_t pid;    /* of the JIT, or 0 */
};

typedef VEC(struct nameless_frame) nameless_frame_vec;

struct file_origin {
    struct origin origin; /* first, so that the operations find the rest */
    struct perf_binaries *binaries;
    nameless_frame_vec kernel_frames, jit_frames; /* named once all records are read */
    struct interner unchecked_paths; /* of the modules in the recording that are `is_unchecked` */
};

struct file_origin file_origin_make(struct perf_binaries *binaries, size_t chain_limit);
void file_origin_free(struct file_origin *origin);
