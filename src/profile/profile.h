/* The model that every view reads: one or more resolved recordings, merged. Its parts refer to one
 * another by index, and every index is valid. Strings are never NULL, and hold any bytes. */
#pragma once

#include "base/dict.h"
#include "recording/recording.h"
#include "recording/stack_ids.h"

/* Shares come from weights; counts are samples. */
struct amount {
    uint64_t weight, samples;
};

/* One recording. Its samples, stacks and frames have moved into the profile; all its other
 * records remain. So do the modules that no earlier input had, with the code and source that any
 * input has of them. */
struct input {
    const char *path;
    struct recording *recording;
    uint32_t host;                     /* in `hosts` */
    size_t first_sample, sample_count; /* its rows of `samples`, unless `sums_inputs` */
    struct amount *totals;             /* of its samples, by the recording's event */
    /* The records that stay here, such as accesses and spans, have the profile's numbers for
     * modules, frames and stacks, and their own for all else. Add this to a thread's. */
    uint32_t thread_shift;
    /* How long after the first input it began, if they were aligned; or 0. Its samples and spans
     * have moved by that much; its other times have not. */
    uint64_t start_ns;
    uint8_t events[EVENT_LIMIT]; /* the profile's number for each of the recording's events */
};

/* Events of one name, unit and role are one event. */
struct profile_event {
    struct event_info info; /* as its first input has it, with the flags of them all */
    uint64_t samples;
    double weight, squared_weights; /* sums over its samples */
    bool mixed_rates; /* its inputs sampled at different rates, so only weights compare */
    bool scaled;      /* see input_event_scale */
};

struct profile_process {
    uint32_t input;
    uint64_t pid;
    const char *name;
    const char *program; /* the path of its executable, or "" */
    const struct process_info *recorded;
};

/* A thread while it had one name. */
struct profile_thread {
    uint32_t process;
    uint32_t latest; /* the same thread under the last name that it had */
    uint32_t name;   /* in `strings` */
    uint64_t tid;
};

/* Inputs share a module if it is the same build at the same path, and was named equally well. */
struct profile_module {
    uint32_t input;                         /* the first that has it */
    uint32_t name;                          /* in `strings`: its path without the folder */
    const struct recorded_module *recorded; /* its names, never NULL, cover that input's frames */
};

/* A function is one whichever input it comes from and wherever it was inlined; profile/functions.h
 * decides that. No two named functions of a module have the same `name`, unless it is a runtime's.
 */
struct profile_function {
    uint32_t name;        /* in `strings`, as it is shown: `copy [or clone] [a.c]` */
    uint32_t plain_name;  /* in `strings`: `copy` */
    uint32_t qualifier;   /* in `strings`: `a.c`; "" unless it has namesakes */
    uint32_t file, line;  /* of its declaration; `file` is in `strings` */
    uint32_t file_name;   /* in `strings`: `file` without the folder */
    uint32_t module_name; /* in `strings`; for kernel code, the kernel module that holds it */
    uint32_t module;      /* the first in which it was seen */
    bool kernel, unnamed, unoptimised;

    /* As in struct named_function, for that module. */
    uint32_t tag, last_line, unit, other_names;
    uint64_t start;

    /* For merging. */
    uint32_t first_namesake, next_namesake; /* 1 + its number, or 0; the first has no first */
    uint32_t latest_module, latest_tag;     /* where it was last seen, which may be another build */
};

/* Its places are `chains[first_place]` and on, from the innermost inlined function out to the
 * function that holds the code. There is at least one. Equal frames may occur more than once. */
struct profile_frame {
    uint64_t offset;
    uint32_t module;
    uint32_t first_place, place_count;
    enum spin_kind spin;
};

/* What was worked out from a function's names, which is slow and is asked for by many analyses.
 * Each member is 1 + the answer, or 0. Analyses that run side by side may both find it. */
struct function_traits {
    uint8_t rank_of_name, layer, activity;
};

struct profile {
    VEC(struct input) inputs;
    VEC(struct profile_event) events;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_module) modules;
    VEC(struct profile_function) functions;
    VEC(struct place) places; /* each distinct; they refer to `functions` and `strings` here */
    u32_vec chains;           /* of places */
    VEC(struct profile_frame) frames;
    VEC(struct recorded_stack) stacks; /* as in a recording: roots first, callers before callees */
    struct samples samples;  /* input after input; times count from each one's start, unless
                                `shares_timeline` */
    struct interner strings; /* 0 is "" */
    struct interner hosts;
    string_vec cpu_names; /* "CPU 0", up to the highest that has a sample */

    uint64_t file_bytes;  /* of all inputs */
    bool shares_timeline; /* see profile_align_ranks */

    /* Set it before adding any input: summed rows of one stack and event become one, whichever
     * inputs they came from, so that memory does not grow with the number of inputs. */
    bool sums_inputs;
    bool keeps_machinery; /* likewise; see profile/machinery.h */

    struct regions *regions; /* see profile/regions.h; NULL until they are made, or if none */

    struct function_traits *traits; /* by function; NULL until profile_finish */

    /* See profile/own_code.h. */
    string_vec own_patterns; /* it owns the list, but not the strings */
    uint32_t *own_stacks;    /* by the stack of a sample: that with only its own frames; or NULL */

    /* For merging. Frames and stacks are indexed only once there is a second input. */
    struct map module_numbers, frame_numbers, first_namesakes, place_numbers; /* by hashes */
    DICT(uint32_t) attachment_numbers, function_numbers;
    struct stack_ids stack_numbers;
    VEC(u32_vec) summed_rows; /* by event and stack: 1 + the row, or 0 */
    size_t indexed_frames, indexed_stacks;
};

__attribute__((returns_nonnull)) struct profile *profile_new(void);
/* Merges a resolved recording in, and owns it from now on, even on failure. */
ERROR_RESULT struct error *profile_add(struct profile *profile, struct recording *recording,
                                       const char *path);
/* Frees what serves only for merging. No input may be added afterwards. */
void profile_finish(struct profile *profile);
void profile_free(struct profile *profile);
/* If the inputs are ranks that ran at the same time, makes all times count from the start of the
 * first, by the clocks of their hosts. With `have_moved`, the samples and spans do so already. */
void profile_align_ranks(struct profile *profile, bool have_moved);
/* Likewise for any inputs, from `first_start`, a time of day that none of them begins before. */
void profile_move_inputs(struct profile *profile, uint64_t first_start, bool have_moved);
/* The stack that has `frame` on top of `parent`, which is added if it is new. Only while merging.
 */
uint32_t profile_stack_below(struct profile *profile, uint32_t parent, uint32_t frame);
/* How much of the time that an input covers lies within the ranges. */
uint64_t input_length(const struct input *input, const time_range_vec *times);

/* Appends a space and the input's path, as a word in a command that is suggested to the user. */
void input_add_word(const struct input *input, struct buffer *command);
/* Of all the event's samples, in every input. */
struct amount profile_event_total(const struct profile *profile, uint8_t event);
/* By stack: its enum stack_end. The caller frees them. */
uint8_t *profile_stack_ends(const struct profile *profile);

static inline void profile_free_at(struct profile **profile) {
    profile_free(*profile);
}
#define AUTO_PROFILE AUTO(profile_free_at)

static inline const char *profile_string(const struct profile *profile, uint32_t number) {
    return interned(&profile->strings, number);
}

/* The `member` of a function's traits. Unless it is known, `expression` finds it. */
#define FUNCTION_TRAIT(profile, function, member, expression)                                      \
    ({                                                                                             \
        uint8_t *known_ = (profile)->traits ? &(profile)->traits[function].member : NULL;          \
        unsigned value_ = known_ ? __atomic_load_n(known_, __ATOMIC_RELAXED) : 0;                  \
        if (!value_) {                                                                             \
            value_ = 1U + (expression);                                                            \
            if (known_)                                                                            \
                __atomic_store_n(known_, (uint8_t)value_, __ATOMIC_RELAXED);                       \
        }                                                                                          \
        value_ - 1;                                                                                \
    })

/* The first event with that role; the count of the events if there is none. */
static inline size_t profile_event_with(const struct profile *profile, enum event_role role) {
    size_t event = 0;
    while (event < profile->events.len && profile->events.items[event].info.role != role)
        event++;
    return event;
}

/* The recording that a sample came from, whose numbers its labels have. */
static inline const struct recording *profile_sample_recording(const struct profile *profile,
                                                               size_t sample) {
    uint32_t process = profile->threads.items[profile->samples.thread[sample]].process;
    return profile->inputs.items[profile->processes.items[process].input].recording;
}

/* The lock that a sample waited for, or NULL. */
static inline const struct lock_info *profile_sample_lock(const struct profile *profile,
                                                          size_t sample) {
    return recording_lock(profile_sample_recording(profile, sample),
                          samples_labels(&profile->samples, sample));
}

static inline uint64_t profile_sample_weight(const struct profile *profile, size_t sample) {
    const struct samples *samples = &profile->samples;
    return samples->weight ? samples->weight[sample]
                           : profile->events.items[samples->event[sample]].info.period;
}

/* The weight of the sample that a unit of the event's weight is in, on average. Where weights are
 * equal it is that weight. A sum of samples varies by chance as if all had this one. */
static inline double event_typical_weight(const struct profile_event *event) {
    return event->weight > 0 ? event->squared_weights / event->weight : 0;
}

/* How many samples of equal weight would tell as much as `amount`. Over all of an event, that is
 * (sum of w)^2 / (sum of w^2). It is at least 1 unless there are no samples. */
uint64_t event_effective_samples(const struct profile_event *event, struct amount amount);

static inline bool stack_is_root(uint32_t stack) {
    return stack < STACK_END_COUNT;
}

/* The leaf frame of a stack that is not a root. */
static inline const struct profile_frame *profile_leaf(const struct profile *profile,
                                                       uint32_t stack) {
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

/* `level` is 0 for the innermost, and less than the frame's place_count. */
static inline const struct place *profile_place(const struct profile *profile,
                                                const struct profile_frame *frame, uint32_t level) {
    return &profile->places.items[profile->chains.items[frame->first_place + level]];
}

/* The recording's own number for an event; the count of its events if it has no such event. */
static inline size_t input_event_index(const struct input *input, uint8_t event) {
    size_t index = 0;
    while (index < input->recording->events.len && input->events[index] != event)
        index++;
    return index;
}

/* The events of a profile have the flags of all its inputs, so they do not tell this. */
static inline bool input_has_addresses(const struct input *input) {
    vec_for_each (event, &input->recording->events)
        if (event->flags & EVENT_ANY_ADDRESSES)
            return true;
    return false;
}

/* An event that shared its counter was sampled for only a part of the time. The profile has the
 * weights of its samples multiplied by this, which is 1 for all other events. */
static inline double input_event_scale(const struct input *input, size_t index) {
    const struct event_usage *usage = &input->recording->usage.events.items[index];
    bool is_shared = input->recording->events.items[index].unit == UNIT_EVENTS &&
                     usage->running_ns && usage->running_ns < usage->enabled_ns;
    return is_shared ? (double)usage->enabled_ns / (double)usage->running_ns : 1;
}
