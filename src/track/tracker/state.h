/* The state of a tracker. tracker.c follows records and takes samples; adopt.c learns from /proc
 * what no record tells, moved_code.c finds code in huge pages, mounts.c lets go of mounts, and
 * queries.c changes nothing. */
#pragma once

#include "track/process/data_space.h"
#include "track/process/moved_code.h"
#include "track/process/pidless.h"
#include "track/process/processes.h"
#include "track/runtimes/finder.h"
#include "track/stacks/pipeline.h"
#include "track/tracker.h"

#define ANY_ADDRESS UINT64_MAX

/* Memory that may be about to get a copy of a file's code. */
struct suspect {
    uint32_t pid, tid;
    struct mapping place;
    bool is_anonymous;
    bool is_still_loaded; /* so it counts as the file's even if the memory cannot be read */
    uint64_t pause, next_look;
};

struct tracker {
    struct writer *writer;
    struct processes processes;
    struct modules modules;
    struct origin live; /* unless the options gave another */
    struct kernel_code kernel;
    struct stack_pipeline stacks;
    struct runtime_finder runtimes;
    struct batch *batch; /* or NULL */
    uint64_t latest_time;
    const struct order *ahead; /* or NULL */
    u32_vec unadopted;
    struct pidless pidless;
    struct processes stand_ins; /* by enum pidless_kind */
    const struct arch *kernel_arch;
    bool follows_data, reads_commands;
    struct mapping_names mapping_names;
    bool is_review_due; /* of the mounts that are pinned: a process has ended or left its program */
    uint64_t next_review;
    VEC(struct suspect) suspects;
};

/* Every record about a task begins with its pid. */
static inline uint32_t task_record_pid(struct span record) {
    struct cursor body = perf_record_body(record);
    return cursor_u32(&body);
}

/* `found` is NULL for a mapping that is new. For one that was found in /proc, it has the places
 * that moved code could have there. */
void tracker_follow_mapping(struct tracker *tracker, const struct map_event *event,
                            const place_vec *found);
/* Puts `mapping` into the process, except where it turns out to be moved code. */
void tracker_map_code(struct tracker *tracker, struct process *process,
                      const struct map_event *event, struct mapping mapping,
                      const place_vec *found);
/* Looks again at those that are due, and at any of `pid` that holds `address`. */
void tracker_check_suspects(struct tracker *tracker, uint32_t pid, uint64_t address);
void tracker_drop_suspects(struct tracker *tracker, uint32_t pid);
/* Reads the process's command line, unless that is done or has failed too often. */
void tracker_learn_command(struct tracker *tracker, struct process *process);
void tracker_adopt_thread(struct tracker *tracker, uint32_t pid, uint32_t tid);
/* Sets `is_mapped` on the modules that processes use, or only those that have not ended. */
void tracker_mark_modules(struct tracker *tracker, bool only_running);
/* Like tracker_work. */
bool tracker_unpin_mounts(struct tracker *tracker);
/* Takes one of the processes that a census left waiting. False if none may be taken now. */
bool tracker_adopt_next(struct tracker *tracker);
