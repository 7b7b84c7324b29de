/* The samples that a question is about: those of one event that pass a filter. */
#pragma once

#include "profile/regions.h"

static inline void amount_add(struct amount *sum, struct amount more) {
    sum->weight += more.weight;
    sum->samples += more.samples;
}

/* What a row of the profile's samples stands for. */
static inline struct amount profile_sample_amount(const struct profile *profile, size_t sample) {
    return (struct amount){profile_sample_weight(profile, sample),
                           samples_count(&profile->samples, sample)};
}

static inline double amount_share(struct amount part, struct amount whole) {
    return whole.weight ? (double)part.weight / (double)whole.weight : 0;
}

/* For comparison functions: the heavier comes first. */
static inline int amount_order(struct amount a, struct amount b) {
    return a.weight != b.weight ? COMPARE(b.weight, a.weight) : COMPARE(b.samples, a.samples);
}

/* `{0}` passes everything. A sample must pass every part, and any one item of a list. */
struct filter {
    u64_vec pids, tids, cpus;
    string_vec comms;   /* the name of its thread or of its process */
    string_vec modules; /* the name or path of the module that was running */
    string_vec focus;   /* patterns: a function in its stack matches */
    string_vec ignore;  /* patterns: no function in its stack matches */
    /* Like `tids`, `focus` and `ignore`, by the profile's own numbers for threads and functions. */
    u32_vec threads, focused_functions, ignored_functions;
    time_range_vec times;
    string_vec regions;      /* names: the sample lies in an instance of one */
    struct slowest slowest;  /* of those instances that begin in its threads and times */
    string_vec times_of_day; /* as the user wrote them; load_selection turns them into `times` */
    const char *event;       /* NULL for the first that has samples */
    bool no_inline;          /* a frame is only the function that holds its code */

    /* These change the stacks or the times, and so are applied when the profile is loaded. */
    bool as_one_run;     /* the inputs are aligned by their times of day, as with `times_of_day` */
    bool native;         /* a runtime's machinery stays in them */
    bool own;            /* only their own frames are shown; all frames count for the filter */
    string_vec own_code; /* patterns of what is own */
};

/* What applying the filter needs to know of each sample. */
struct sample_detail filter_detail(const struct filter *filter);

struct stack_amount {
    uint32_t stack;
    uint32_t owner; /* 0 unless the samples were split by owner */
    struct amount amount;
};
typedef VEC(struct stack_amount) stack_amount_vec;

/* What a filter says of regions. Each array is NULL where all pass. */
struct region_choice {
    bool *samples, *instances, *kinds;
    bool *processes; /* those that have a thread which passes */
    struct slowest slowest;
};

struct selection {
    const struct profile *profile;
    uint8_t event; /* not an index if the profile has no events */
    bool inlines;
    bool own;      /* `stacks` and selection_stack give own frames only: see profile/own_code.h */
    bool filtered; /* whether the filter could have left samples out */
    struct amount total;     /* of the selected samples */
    struct amount all;       /* of the event's samples, selected or not */
    stack_amount_vec stacks; /* the selected samples, summed by stack, in order of stack */
    bool *focused;           /* by function: whether `focus` matches it; NULL without a focus */

    bool *thread_passes, *stack_passes, *cpu_passes; /* NULL where all do */
    time_range_vec times; /* the filter's; none if they leave nothing out */
    struct region_choice regions;
};

/* Fails on a bad pattern or an unknown event. Selecting nothing is no failure. */
ERROR_RESULT struct error *selection_make(const struct profile *profile,
                                          const struct filter *filter, struct selection *selection);
/* Likewise for a filter without patterns, and an event by its number, so that it cannot fail. */
void selection_of_numbers(const struct profile *profile, const struct filter *filter, uint8_t event,
                          struct selection *selection);
void selection_free(struct selection *selection);
/* What the same filter selects of another event. It borrows from `like`: free only its stacks. */
struct selection selection_of_event(const struct selection *like, uint8_t event);
/* The same samples with all their frames, for an analysis that must see libraries whatever `own`
 * says. It borrows from `like`: free only its stacks. */
struct selection selection_with_libraries(const struct selection *like);
/* For an empty selection: why it is empty, and what to try. */
__attribute__((returns_nonnull)) struct error *
selection_explain_empty(const struct selection *selection, const struct filter *filter);

/* Whether a sample covers the time from its start for as long as it weighs, as a wait does. */
static inline bool sample_has_length(const struct profile *profile, size_t sample) {
    uint64_t role = profile->events.items[profile->samples.event[sample]].info.role;
    return role == ROLE_WAIT || role == ROLE_WALL;
}

/* What a sample that passes the filter stands for: the ranges of time clip one that has a length.
 */
static inline struct amount selection_amount(const struct selection *selection, size_t sample) {
    const struct profile *profile = selection->profile;
    struct amount amount = profile_sample_amount(profile, sample);
    if (selection->times.len && sample_has_length(profile, sample))
        amount.weight = time_ranges_overlap(
            &selection->times, time_range_from(profile->samples.time[sample], amount.weight));
    return amount;
}

static inline bool selection_time_passes(const struct selection *selection, size_t sample) {
    return sample_has_length(selection->profile, sample)
               ? selection_amount(selection, sample).weight > 0
               : time_ranges_have(&selection->times, selection->profile->samples.time[sample]);
}

/* Whether the sample passes the filter, whatever its event. */
static inline bool selection_filter_passes(const struct selection *selection, size_t sample) {
    const struct samples *samples = &selection->profile->samples;
    if (!selection->filtered)
        return true;
    return (!selection->thread_passes || selection->thread_passes[samples->thread[sample]]) &&
           (!selection->stack_passes || selection->stack_passes[samples->stack[sample]]) &&
           (!selection->regions.samples || selection->regions.samples[sample]) &&
           (!selection->cpu_passes || selection->cpu_passes[samples->cpu[sample]]) &&
           (!selection->times.len || selection_time_passes(selection, sample));
}

/* The stack that is shown for a sample. */
static inline uint32_t selection_stack(const struct selection *selection, size_t sample) {
    uint32_t stack = selection->profile->samples.stack[sample];
    return selection->own ? selection->profile->own_stacks[stack] : stack;
}

static inline bool selection_has(const struct selection *selection, size_t sample) {
    return selection->profile->samples.event[sample] == selection->event &&
           selection_filter_passes(selection, sample);
}

/* Whether an instance has one of the filter's names, and begins in its threads and times. Marks
 * need no such name. */
bool selection_reaches_region(const struct selection *selection, const struct region *region);
/* Whether it belongs beside the selected samples: it is chosen, and touches the threads and times.
 */
bool selection_has_region(const struct selection *selection, const struct region *region);
/* How many of `count` instances are the slowest. */
size_t slowest_count(struct slowest slowest, size_t count);
/* For selection.c. The second comes once the threads and times are set. */
ERROR_RESULT struct error *filter_check_regions(const struct filter *filter,
                                                const struct profile *profile, uint8_t event);
void selection_choose_regions(struct selection *selection, const struct filter *filter);
void region_choice_free(struct region_choice *choice);

uint64_t profile_longest_duration(const struct profile *profile);
/* How long the selected part of the run lasted, summed over the inputs. */
uint64_t selection_duration_ns(const struct selection *selection);
/* From the start of the first range of time to the end of the last, within the longest input. */
struct time_range selection_time_bounds(const struct selection *selection);

/* The selected samples by how their stacks end. */
void selection_stack_ends(const struct selection *selection, struct amount ends[STACK_END_COUNT]);

/* The innermost level of a frame that the selection shows. */
static inline uint32_t selection_first_level(const struct selection *selection,
                                             const struct profile_frame *frame) {
    return selection->inlines ? 0 : frame->place_count - 1;
}
