/* Runs a built-in workload in a child process, and measures it as `record` or `stat` would. */
#pragma once

#include "collect/plan.h"
#include "doctor/workloads.h"
#include "probes/accesses/site.h"
#include "recording/data_source.h"

/* A sample, in the workload's terms. */
struct observed_sample {
    uint8_t event;
    double weight;        /* scaled up where the event shared its counter */
    enum routine routine; /* ROUTINE_KERNEL for all the kernel's code, and none of ours */
    bool has_right_caller;

    bool has_address; /* the rest are valid only if so */
    enum object object;
    enum operation operation; /* of a measured access */
    enum memory_level level;
    uint32_t latency;
};

struct observed_event {
    const char *name;
    uint64_t unit, flags; /* as in struct event_info */
    double count;         /* all that the counter saw, scaled up likewise */
};

struct evidence {
    struct work_done done;
    VEC(struct observed_event) events;
    VEC(struct observed_sample) samples;
};

struct trial {
    enum workload workload;
    uint64_t cpu_ns;
    const planned_event_vec *events; /* checked; they must outlast the evidence */
    uint64_t frequency;              /* 0 to count the events, and take no samples */
    site_decoder *decode_site;       /* or NULL */
};

/* Like any recorder, it raises this process's limits. Free the evidence even if this fails. */
ERROR_RESULT struct error *trial_run(const struct trial *trial, struct evidence *evidence);
void evidence_free(struct evidence *evidence);
