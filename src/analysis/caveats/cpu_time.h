/* Accounts for the CPU time that a profile's targets used: what the samples cover, and why the rest
 * was not sampled. Each gap takes what it can of that rest, in the order below. If the event leaves
 * a mode out, what remains goes to that mode. With cycles, the sampled time is the CPU time scaled
 * by the sampled share of the counter's count. */
#pragma once

#include "profile/profile.h"

enum cpu_gap {
    GAP_LOST,        /* samples that did not fit the ring */
    GAP_THROTTLED,   /* the kernel held sampling back */
    GAP_SHARED,      /* the counter was counting another event */
    GAP_KERNEL,      /* the event left the kernel out; an estimate */
    GAP_USER,        /* likewise for user code */
    GAP_SHORT_TASKS, /* each thread starts a fresh period, and leaves its last one unfinished */
    GAP_UNEXPLAINED,
    GAP_COUNT,
};

/* Such as "kernel_ns". */
extern const char *const cpu_gap_names[GAP_COUNT];

/* `sampled_ns` and the gaps add up to `cpu_ns`, unless more was sampled than measured. */
struct cpu_time {
    uint64_t cpu_ns; /* 0 if it was not measured, or the event does not stand for CPU time */
    uint64_t sampled_ns;
    uint64_t gaps[GAP_COUNT];
    uint64_t excess_ns; /* by which the samples exceed the CPU time, in the inputs where they do */
    uint64_t period_ns; /* the longest among the inputs */
    uint64_t doubt_ns;  /* a gap that the rounding of idle time, or chance, could explain */
};

/* Over all the samples of one event, in the inputs that measured their CPU time. */
struct cpu_time cpu_time_account(const struct profile *profile, uint8_t event);
