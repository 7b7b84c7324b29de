/* From two sets of recordings to the answer and the exit status, for `diff` and `compare`. */
#pragma once

#include "analysis/diff/gate.h"
#include "cli/frame/formats.h"
#include "cli/options/privacy.h"
#include "output/page/page.h"

enum {
    FORMAT_HTML = FORMAT_CSV + 1,
    FORMAT_MARKDOWN,
};

struct comparison_settings {
    double fail_above; /* negative for no gate */
    struct diff_options diff;
    unsigned format;
    uint64_t top;
    const char *output;
    struct export_privacy privacy;
    struct filter filter;
    struct filter ranges[2]; /* only their times, which take the place of the filter's for a side */
};

#define COMPARISON_DEFAULTS                                                                        \
    {                                                                                              \
        .fail_above = -1, .diff = {.noise = DIFF_DEFAULT_NOISE }                                   \
    }

static inline bool has_ranges(const struct filter *filter) {
    return filter->times.len || filter->times_of_day.len;
}

/* They fill a struct comparison_settings: the gate, the format and the number of rows. */
extern const struct command_option comparison_options[];
/* Stores a fraction, as a double. */
option_setter option_change;

/* It starts as `{0}`, and is freed by the caller whatever fails. */
struct loaded_comparison {
    struct profile *profiles[2];
    struct selection selections[2];
    struct diff diff;
};

/* Each of `words` is a recording, or a folder or pattern of them. */
ERROR_RESULT struct error *comparison_load(struct console *console,
                                           const struct comparison_settings *settings,
                                           char *const words[2], struct loaded_comparison *loaded);
/* What makes the viewer's page of a diff that was loaded for FORMAT_HTML. */
ERROR_RESULT struct error *comparison_page_options(const struct comparison_settings *settings,
                                                   const struct diff *diff,
                                                   struct page_options *options);
/* A gate that fails is an error with EXIT_THRESHOLD. */
ERROR_RESULT struct error *comparison_answer(struct console *console,
                                             const struct comparison_settings *settings,
                                             struct diff *diff);
void loaded_comparison_free(struct loaded_comparison *loaded);
