/* The kernel's tracepoint sched_waking, which tells who wakes whom. An event of it that belongs to
 * a thread fires when that thread wakes another, or is interrupted by what does. Some kernels also
 * fire it when the thread itself is woken. */
#pragma once

#include "track/stream/perf_record.h"

/* `{0}` if it cannot be had. */
struct wake_up_format {
    uint64_t tracepoint;
    uint32_t flags_at, waker_at, woken_at; /* offsets in a sample's raw data */
};

enum wake_up_context {
    WOKEN_BY_THREAD,
    /* The thread may have caused it, as by sending over loopback, or only been in its way. */
    WOKEN_IN_SOFT_INTERRUPT,
    WOKEN_IN_INTERRUPT,
};

struct wake_up {
    uint32_t waker, woken; /* ids of threads; the waker is whichever was on the CPU */
    enum wake_up_context context;
};

/* Only for a user who may read tracefs or mount it, and only outside a pid namespace, since the
 * tracepoint has the host's ids. Nothing stays mounted. */
struct wake_up_format wake_up_format_find(void);
struct perf_event_attr wake_up_event(const struct wake_up_format *format);
bool wake_up_parse(const struct wake_up_format *format, struct span raw, struct wake_up *wake_up);
