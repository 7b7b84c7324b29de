/* Tells the reader of a profile what the import of a perf.data left out or could not check. */
#pragma once

#include "base/interner.h"
#include "import/perf/header.h"
#include "recording/writer.h"

enum omission {
    OMITTED_TRACE,
    OMITTED_COUNTS,
    OMITTED_SWITCHES,
    OMITTED_DEFERRED_CHAINS,
    OMITTED_JIT_DUMP,
    OMITTED_STACK_COPIES,
    OMITTED_GUEST_SAMPLES,
    OMITTED_KERNEL_ADDRESSES,
    OMITTED_EXTRA_EVENTS,
    OMITTED_UNKNOWN_RECORDS,
    OMITTED_BROKEN_RECORDS,
    OMITTED_ORDER,
    OMITTED_WITH_LOSS,
    OMITTED_FRAMELESS_CALLERS,
    OMISSIONS,
};

/* Counts a record that is passed over, unless nothing is lost with it. */
void perf_notes_pass_over(uint64_t omitted[OMISSIONS], uint32_t record_type);
void perf_notes_write(const uint64_t omitted[OMISSIONS], const struct perf_header *header,
                      const struct interner *unchecked_paths, struct writer *writer);
