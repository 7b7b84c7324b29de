/* The viewer: one HTML page that holds its code, the engine that it asks (see engine/engine.h) and
 * the profile, and needs nothing else. Writing it runs no analysis. */
#pragma once

#include "analysis/diff/diff.h"

struct page_options {
    /* The page starts at its event, and holds the samples of every event that pass its filter. */
    const struct selection *selection;
    const struct selection *old; /* to compare with, or NULL */
    struct diff_options diff;    /* with the names of both sides */
    double fail_above;           /* the comparison's gate, for its warning; negative for none */
    bool sources;                /* it may hold source text */
    bool is_served; /* it also loads served.js from where it came, and may talk to that server */
};

/* `has_sources`, unless NULL, tells whether the page holds source code. Whether the stream took it
 * all is for the caller to check. */
ERROR_RESULT struct error *page_write(const struct page_options *options, FILE *stream,
                                      bool *has_sources);
/* Moves a selection for which no event was named to the one that its page should open on: wall time
 * for a run that mostly waited, and the event of its analysis for one with few other samples. */
void page_choose_event(struct selection *selection);
/* The content security policy that the page states, for an HTTP header. The caller frees it. */
char *page_policy(bool is_served);
