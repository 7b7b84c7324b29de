/* The views of `scorch report`, each as text, JSON and CSV. */
#pragma once

#include "analysis/caveats.h"
#include "output/json.h"
#include "output/sheet.h"
#include "output/terminal.h"
#include "profile/flat.h"

/* For `top`: as many rows as suit the view and the format. */
#define TOP_DEFAULT UINT64_MAX

struct report {
    const struct selection *selection;
    const caveat_vec *caveats;
    const struct grouping *grouping;
    uint64_t top;     /* 0 for all */
    bool by_total;    /* the order of flat rows, in place of self */
    double min_share; /* of the branches that a tree in text shows; negative for the usual */
    uint64_t depth;   /* the levels of a tree in text; 0 for all, or TOP_DEFAULT */
    bool no_fold;
    bool one_event; /* leave out the recording's other events, which flat rows show beside it */
    const char *default_path; /* the file that a suggested command need not name */
    char *const *words;       /* that named the files, which may be folders and patterns */
    size_t word_count;
};

struct view {
    const char *name;
    ERROR_RESULT struct error *(*text)(const struct report *report,
                                       const struct terminal *terminal);
    /* Writes a sheet, and into JSON perhaps more members. */
    ERROR_RESULT struct error *(*rows)(const struct report *report, FILE *stream,
                                       struct json *json);
    /* Says why a selection cannot be shown this way; NULL if all can. */
    ERROR_RESULT struct error *(*check)(const struct selection *selection);
    const char *event; /* that it shows, where that was recorded; or NULL */
    bool text_has_caveats;
    bool compares_inputs;
    bool needs_code; /* it cannot group by the owners of samples */
};

extern const struct view views[];
/* In the order of `views`; ends with NULL. */
extern const char *const view_names[];

ERROR_RESULT struct error *report_json(const struct view *view, const struct report *report,
                                       FILE *stream);
/* The same into an open object. */
ERROR_RESULT struct error *report_json_members(const struct view *view, const struct report *report,
                                               struct json *json);
/* The view's own event, if that was recorded. */
uint8_t view_event(const struct view *view, const struct profile *profile, uint8_t otherwise);

/* How many of `count` rows to show, where `usual` is the view's own choice. */
static inline size_t report_row_limit(const struct report *report, size_t usual, size_t count) {
    uint64_t limit = report->top == TOP_DEFAULT ? usual : report->top;
    return limit && limit < count ? (size_t)limit : count;
}
