/* The ways to group samples into rows. A grouping gives each row a small number, its key, which
 * is the same for every selection of one profile. */
#pragma once

#include "profile/selection.h"

enum group_by {
    BY_FUNCTION, /* the key is the function */
    BY_LINE,     /* the key is the place */
    BY_FILE,
    BY_MODULE,
    BY_THREAD,
    BY_PROCESS,
    BY_CPU,
    BY_RANK,
    BY_REGION,        /* the innermost */
    BY_LOOP,          /* the key is the function, as profile_show_loops makes of each loop */
    BY_THREAD_NAME,   /* for exports: the name at the time of the sample */
    BY_FUNCTION_NAME, /* for exports: functions of one name are one */
    BY_SETTING, /* for exports: the thread, and all regions that it is in; see struct regions */
    GROUPING_COUNT,
};

enum label_field {
    LABEL_FILE = 1 << 0,
    LABEL_LINE = 1 << 1,
    LABEL_PID = 1 << 2,
    LABEL_TID = 1 << 3,
    LABEL_CPU = 1 << 4,
    LABEL_RANK = 1 << 5,
    LABEL_HOST = 1 << 6,
    LABEL_COMMAND = 1 << 7,
};

/* What a key stands for. Strings are "" where they are unknown or do not apply. */
struct label {
    const char *name, *module, *file, *host, *command;
    const char
        *aside; /* what tells a function from its namesakes where its name does not; or NULL */
    uint64_t line, pid, tid, cpu;
    uint64_t rank; /* 1 + the rank, or 0 */
    bool kernel;
};

/* It groups either code, so that a stack has a key for each place, or the owners of samples. */
struct grouping {
    const char *title;
    unsigned fields; /* those of a label that it fills, beyond the name and the module */
    bool coarse;     /* it holds whole functions, so a run of frames with one key is one step */
    uint32_t (*place_key)(const struct profile *profile, uint32_t place);
    uint32_t (*owner_key)(const struct profile *profile, size_t sample);
    size_t (*key_count)(const struct profile *profile);
    void (*describe)(const struct profile *profile, uint32_t key, struct label *label);
};

extern const struct grouping groupings[GROUPING_COUNT];
/* Of those that a user may ask for; ends with NULL. */
extern const char *const grouping_names[];

struct label grouping_label(const struct grouping *grouping, const struct profile *profile,
                            uint32_t key);

/* The key of the code that was running in a stack. */
static inline uint32_t grouping_leaf_key(const struct grouping *code,
                                         const struct selection *selection, uint32_t stack) {
    const struct profile *profile = selection->profile;
    const struct profile_frame *leaf = profile_leaf(profile, stack);
    return code->place_key(
        profile, profile->chains.items[leaf->first_place + selection_first_level(selection, leaf)]);
}

/* What the filter and the grouping need to know of each sample. */
struct sample_detail grouping_detail(const struct grouping *grouping, const struct filter *filter);
/* The selected samples, summed by owner and stack, in order of owner. The caller frees them. */
stack_amount_vec grouping_split(const struct grouping *owners, const struct selection *selection);
