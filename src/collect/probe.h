/* A probe is all that one analysis does while recording. The recorder calls the operations of each
 * probe in the plan, in the plan's order and from one thread, and knows none of them by name. */
#pragma once

#include "collect/sampler/sampler.h"
#include "track/tracker.h"

struct recorder;

/* All that a probe may use. It outlives the probe. Only `plan` is set before `open`. */
struct probe_context {
    const struct plan *plan;
    struct sampler *sampler;
    struct tracker *tracker;
    struct writer *writer;
    struct recorder *recorder; /* for the functions below */
};

enum flush_kind {
    FLUSH_ROUTINE,    /* twice a second: a probe may hold back what it is still summing */
    FLUSH_CHECKPOINT, /* the file must be whole up to now, though recording goes on */
    FLUSH_LAST,
};

/* Each operation gets the state that `create` returned. All but the first three may be NULL.
 * Only `work` and `set_sampling` may call probe_drain. */
struct probe_type {
    unsigned needs;     /* of enum need */
    size_t event_count; /* how many events it adds to the recording */

    /* Before a command is launched. It may add NAME=VALUE strings for that command to
     * `environment`; they stay the probe's. */
    void *(*create)(const struct probe_context *context, const void *settings,
                    string_vec *environment);
    /* The sampler's events are written, and nothing is watched yet. False if the probe cannot work,
     * which it says in a note; it is then destroyed, and the recording goes on without it. */
    bool (*open)(void *state);
    void (*destroy)(void *state);

    /* A thread that was running before it was watched. */
    void (*adopt_thread)(void *state, uint32_t pid, uint32_t tid);
    /* Every record of the rings, in time order, before the tracker learns of it. `source` is NULL
     * if the record is from an event that a probe opened itself. */
    void (*take_record)(void *state, const struct ordered_record *record,
                        const struct open_event *source);
    /* Around the writing of each sample. `written` has its stack only with NEED_STACK_AT_ONCE. */
    void (*before_sample)(void *state, const struct perf_sample *sample, uint8_t event);
    void (*after_sample)(void *state, const struct perf_sample *sample,
                         const struct sample *written);
    /* All records from before `time` have been taken. */
    void (*drained)(void *state, uint64_t time);
    /* The kernel dropped records of forks, exits, mappings or switches. */
    void (*lose_records)(void *state);

    /* Does what is due, and returns when to be called again at the latest. */
    uint64_t (*work)(void *state, uint64_t now);
    /* Accounts for all up to this moment, and from then on counts or does not. It comes at the
     * start, at each pause and resumption, and before each flush that is not routine. */
    void (*set_sampling)(void *state, bool is_on);
    /* Hands what it has gathered to the writer. */
    void (*flush)(void *state, enum flush_kind kind);
    /* After a flush that is not routine: the targets' CPU time in this recording, for a probe that
     * accounts for all of it, so that a report has one figure. 0 if it cannot tell. */
    uint64_t (*cpu_time)(void *state);
    /* Straight after a checkpoint, a new recording has begun. It has the events of the last, but
     * all ids of processes, threads, modules and stacks are void. */
    void (*restart)(void *state);
};

/* `settings` go to `create`, and must last as long as the plan. */
static inline void plan_add_probe(struct plan *plan, const struct probe_type *type,
                                  const void *settings) {
    vec_push(&plan->probes, (struct planned_probe){.type = type, .settings = settings});
    plan->needs |= type->needs;
}

/* Takes all records that are in the rings, which calls the probes' own operations. */
void probe_drain(const struct probe_context *context);
/* Time 0 of the recording that is being written: by clock_now, and by the samples' clock, which
 * differs from that in a time namespace and on old kernels. UINT64_MAX before the start. */
uint64_t probe_start_time(const struct probe_context *context);
uint64_t probe_sample_epoch(const struct probe_context *context);
/* The state of another probe, or NULL if there is none. */
void *probe_find(const struct probe_context *context, const struct probe_type *type);
