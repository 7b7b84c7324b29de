/* The parts of views that other views show too. */
#pragma once

#include "analysis/event_table.h"
#include "analysis/threads/threads.h"
#include "output/views/report.h"
#include "output/views/run_facts.h"

/* The titles that text gives to the cells below. NULL leaves one out. */
struct flat_titles {
    const char *self, *weight, *samples, *total;
    const char *rank, *pid, *tid, *line, *name, *module, *host;
    bool names_paths;
    bool spins;                /* the function of the row at hand does no work */
    struct amount longest_bar; /* there is a bar if there is a title for self */
};

/* The fields that a row of code or of owners has: a label's, which are of enum label_field, and
 * then self and total. */
void flat_add_fields(struct table *table, unsigned fields);
void flat_put_amounts(struct table *table, const struct report *report,
                      const struct flat_titles *titles, struct amount self, struct amount total);
void flat_put_label(struct table *table, const struct flat_titles *titles, unsigned fields,
                    const struct label *label, bool inlined);

/* A flat profile in the report's order, and the recording's other events beside it. */
struct flat_profile {
    flat_vec rows;
    struct event_table events;
};

/* Keeps the rows that it already has. Free the profile even if this fails. */
ERROR_RESULT struct error *flat_profile_make(const struct report *report, bool with_events,
                                             struct flat_profile *flat);
void flat_profile_free(struct flat_profile *flat);
/* The first `count` rows, and in text a line for what the rest add up to. */
void flat_show(const struct report *report, const struct flat_profile *flat, size_t count,
               bool detailed);

/* Whether the profile has the events for the uarch view. */
bool uarch_applies(const struct profile *profile);
/* The ratios and the slots of the whole selection, if it has any. */
void print_uarch_overall(const struct terminal *terminal, const struct event_table *events);
/* What the summary's text says of ranks, of waits and of memory. */
void print_ranks_summary(const struct report *report);
void print_waits_summary(const struct report *report);
void print_memory_summary(const struct report *report);
void print_heap_summary(const struct report *report);

/* The tables of how long each rank waits in MPI, and for whom. */
void show_awaited_ranks(const struct report *report, const struct scaling *scaling);

#define HEAP_NOT_FOLLOWED_NOTE                                                                     \
    "heap blocks were not followed, as in a program that is static, was attached to or was "       \
    "recorded by perf, so they show as the mappings that hold them"

static inline const char *memory_method_name(bool is_measured) {
    return is_measured ? "hardware" : "estimated";
}

#define NO_PLACE UINT32_MAX

/* The fields `function`, `file` and `line`. */
void table_place(struct table *table, const struct profile *profile, uint32_t place);
