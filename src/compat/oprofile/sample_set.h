/* The samples that a specification chooses, summed by all that a report may tell apart. */
#pragma once

#include "compat/oprofile/catalog.h"

#define NOT_SEPARATED UINT32_MAX

struct op_event {
    const char *name; /* TIMER where that stood in */
    uint64_t count, mask;
    uint64_t period; /* runs of the timer at different rates must not be added */
    bool is_timer, is_mask_merged;
    uint8_t profile_event;
};

/* What OProfile would put into one sample file's name. */
struct origin {
    uint32_t event;          /* in `events` */
    uint32_t cpu, tgid, tid; /* or NOT_SEPARATED */
    uint32_t program;        /* an image */
    uint32_t input;
};

struct hit {
    uint32_t origin, stack;
    uint32_t app; /* the image that its leaf is reported under */
    uint32_t site;
    struct amount amount; /* the layouts count the samples; the caveats need their weights */
};

/* `{0}` is empty. */
struct sample_set {
    const struct reader_options *reader;
    struct profile_specs own_specs; /* see sample_set_of_words */
    struct sessions sessions;
    struct catalog catalog;
    VEC(struct op_event) events;
    VEC(struct origin) origins;
    VEC(struct hit) hits; /* at least one */
    uint64_t samples;
};

/* `role` is as for sessions_read. Fails if nothing is chosen. Free the set in either case. */
ERROR_RESULT struct error *sample_set_make(struct invocation *call,
                                           const struct reader_options *reader,
                                           const struct profile_spec *spec, const char *role,
                                           struct sample_set *set);
/* The same for a command whose words are one specification. */
ERROR_RESULT struct error *sample_set_of_words(struct invocation *call,
                                               const struct reader_options *reader,
                                               const char *role, struct sample_set *set);
void sample_set_free(struct sample_set *set);

/* Prints on standard error what a reader must know before trusting the set. */
void sample_set_warn(struct invocation *call, const struct sample_set *set, bool with_stacks);

/* The image that a symbol, by its number, is reported under: the program, if its kind was
 * separated. */
uint32_t sample_set_app(const struct sample_set *set, const struct origin *origin, uint32_t number);

static inline const struct op_symbol *symbol_at_site(const struct sample_set *set, uint32_t site) {
    return &set->catalog.symbols.items[set->catalog.sites.items[site].symbol];
}

static inline const struct recorded_module *symbol_module(const struct sample_set *set,
                                                          const struct op_symbol *symbol) {
    return set->sessions.profile->modules.items[symbol->module].recorded;
}
