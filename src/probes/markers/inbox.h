/* Reads the blocks of the markers' channel as one stream in time order, and hands them back. The
 * profiled programs write them, so they are untrusted and may change at any moment.
 * include/scorch.h has the layout, and the other end. */
#pragma once

#include "base/cursor.h"
#include "base/interner.h"

#define SCORCH_LAYOUT_ONLY
#include <scorch.h>

enum {
    MARKER_NAME_LIMIT = 1 << 16, /* further names count as MARKER_OTHER_NAMES */
    MARKER_OTHER_NAMES = 0,
};

struct marker_entry {
    enum scorch_entry_ kind; /* never a name or a seal */
    uint32_t tid;            /* 0 for a pause or resumption that had no room in a block */
    uint32_t name;           /* of a beginning or a mark, in the inbox's `names` */
    uint64_t time;
    struct span payload; /* a copy, which lasts for the call */
};

struct marker_reader {
    void (*take)(void *context, const struct marker_entry *entry);
    void *context;
};

/* One moment on the channel's clock and on that of the samples. */
struct clock_pair {
    uint64_t ticks, ns;
};

/* A block that a thread has taken. */
struct block_reader {
    uint64_t next, ticks; /* a copy of the entry at `position`, and its whole time */
    uint32_t *names;      /* by position; or NULL */
    uint32_t position;
    bool is_open;
};

struct marker_inbox {
    struct scorch_channel_ *channel;
    struct interner names;
    uint64_t other_names, damaged; /* entries */

    bool uses_tsc;
    struct clock_pair baseline, next_baseline, looked; /* the last is of the latest look */
    double ns_per_tick;

    VEC(struct block_reader) blocks; /* all that were ever used */
    u32_vec used_again;              /* as in the channel, out of the programs' reach */
    uint32_t taken, offered;
    u32_vec open;           /* the blocks that threads have, and some that they have left */
    u32_vec heap;           /* those with an entry, the earliest first */
    uint64_t lost_steering; /* or 0 */
};

/* `channel` is all zeros but for `uses_tsc`, and must outlive the inbox. */
void marker_inbox_open(struct marker_inbox *inbox, struct scorch_channel_ *channel);
void marker_inbox_close(struct marker_inbox *inbox);

/* Hands on all from before `time`. */
void marker_inbox_read(struct marker_inbox *inbox, uint64_t time,
                       const struct marker_reader *reader);
/* Takes back the blocks of a thread that has ended, after a reading up to its end. */
void marker_inbox_release(struct marker_inbox *inbox, uint32_t tid);
/* For a time on the channel's clock that is no later than the entry at hand. */
uint64_t marker_inbox_time(const struct marker_inbox *inbox, uint64_t ticks);
/* The number of a name that ends with a NUL or with its span. */
uint32_t marker_inbox_name(struct marker_inbox *inbox, struct span text);
