/* The views of `scorch report`. A view runs its analysis once and fills tables, which come out as
 * text, JSON or CSV. A new one is a file that defines a struct view, and a row in report.c. */
#pragma once

#include "output/data/json.h"
#include "output/table.h"
#include "profile/flat.h"

/* For `top`: as many rows as suit the view and the format. */
#define TOP_DEFAULT UINT64_MAX
#define SHOW_ALL_HINT "--top 0 shows all"

struct report {
    const struct selection *selection;
    const caveat_vec *caveats;
    const struct grouping *grouping;
    uint64_t top;        /* 0 for all */
    bool by_total;       /* the order of flat rows, in place of self */
    unsigned heap_order; /* an enum heap_order */
    double min_share;    /* of the branches that a tree in text shows; negative for the usual */
    uint64_t depth;      /* the levels of a tree in text; 0 for all, or TOP_DEFAULT */
    bool no_fold;
    bool one_event;  /* leave out the recording's other events, which flat rows show beside it */
    bool is_closing; /* the short summary that ends a recording, which may have no samples */
    const char *default_path; /* the file that a suggested command need not name */
    char *const *words;       /* that named the files, which may be folders and patterns */
    size_t word_count;
    const char *filter_words; /* options that a suggested command keeps, or NULL */
    struct output out;
};

struct view {
    ERROR_RESULT struct error *(*show)(const struct report *report);
    /* Says why a selection cannot be shown this way; NULL if all can. */
    ERROR_RESULT struct error *(*check)(const struct selection *selection);
    enum event_role role; /* of the event that it shows, if it has one of its own */
    bool text_has_caveats;
    bool compares_inputs;
    bool follows_clock; /* several inputs are one run; see profile_align_inputs */
    bool needs_no_samples;
    bool needs_times, likes_times; /* of single samples; the second only where files are small */
    bool needs_code;               /* it cannot group by the owners of samples */
};

extern const struct view *const views[];
/* In the order of `views`; ends with NULL. */
extern const char *const view_names[];

/* `name` is one of `view_names`. JSON first gets the members that all views have. */
ERROR_RESULT struct error *report_show(const char *name, const struct report *report);
/* The view's own event, if that was recorded. */
uint8_t view_event(const struct view *view, const struct profile *profile, uint8_t otherwise);

/* How many of `count` rows to show. Unless --top says otherwise, that is `usual` in text, and all
 * in the other formats. */
static inline size_t report_row_limit(const struct report *report, size_t usual, size_t count) {
    uint64_t limit = report->top != TOP_DEFAULT     ? report->top
                     : output_is_text(&report->out) ? usual
                                                    : 0;
    return limit && limit < count ? (size_t)limit : count;
}

static inline uint64_t report_unit(const struct report *report) {
    return report->selection->profile->events.items[report->selection->event].info.unit;
}

static inline double share_of(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}
