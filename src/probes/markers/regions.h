/* Pairs the beginnings and ends of each thread's regions, and writes them as spans. It also carries
 * out the other entries of the channel. */
#pragma once

#include "base/dict.h"
#include "collect/program_pause.h"
#include "probes/markers/inbox.h"

enum {
    REGION_DEPTH_LIMIT = 256,
    KEYED_REGION_LIMIT = 1 << 16, /* that are open at once, and need not nest */
};

/* What could not be recorded as the program meant it. */
struct region_faults {
    uint64_t dropped, too_deep, never_begun, never_ended;
};

/* Set the first two, and leave the rest zero. */
struct region_ledger {
    const struct probe_context *context;
    struct marker_inbox *inbox;
    struct region_faults faults;
    bool has_paused; /* a program did */

    struct map threads; /* by tid */
    struct marked_thread *recent;
    DICT(struct keyed_region) keyed;
    u32_vec labels;       /* by name, twice over: without and with REGION_OF_PROCESS; or 0 */
    uint64_t last_serial; /* of the regions that were written in pieces */
    uint64_t last_on;     /* when sampling last stopped */
    uint64_t epoch;
    bool is_on;
};

/* Takes all that the programs said before `time`. The tracker must have had all records from
 * before, and no later one. */
void region_ledger_advance(struct region_ledger *ledger, uint64_t time);
/* Each comes after advancing to its time, and before the tracker learns of it. */
void region_ledger_fork(struct region_ledger *ledger, const struct task_event *event);
void region_ledger_exec(struct region_ledger *ledger, uint32_t pid, uint64_t time);
void region_ledger_exit(struct region_ledger *ledger, const struct task_event *event);

/* Writes a piece of each region that has been open since before `since`, up to `now`. */
void region_ledger_write_open(struct region_ledger *ledger, uint64_t since, uint64_t now);
/* For a writer that was restarted. */
void region_ledger_restart(struct region_ledger *ledger);
void region_ledger_free(struct region_ledger *ledger);
