/* The viewer: one HTML page that holds its code and its data, and asks for nothing else.
 *
 * The data is a list of named sections, each compressed on its own. To add one, write a
 * `page_section_writer` in a file of its own, name it in the table in page.c, and read it in the
 * browser with web/data/sections.ts. */
#pragma once

#include "analysis/diff.h"
#include "base/json.h"
#include "output/page/calls.h"

struct page_options {
    /* The page starts at its event, and holds the samples of every event that pass its filter. */
    const struct selection *selection;
    const struct selection *old; /* to compare with, or NULL */
    const struct diff *diff;     /* of those two; NULL for one with the usual options */
    bool sources;                /* it may hold source text */
    bool is_served; /* it also loads served.js from where it came, and may talk to that server */
};

/* `has_sources`, unless NULL, tells whether the page holds source code. Whether the stream took it
 * all is for the caller to check. */
ERROR_RESULT struct error *page_write(const struct page_options *options, FILE *stream,
                                      bool *has_sources);
/* The content security policy that the page states, for an HTTP header. The caller frees it. */
char *page_policy(bool is_served);

/* What a section is made from. */
struct page {
    const struct page_options *options;
    struct page_calls calls, old_calls; /* the page's numbers for functions and stacks */
    /* For sections to set. */
    bool has_sources;
    uint64_t step_ns; /* of the samples' times */
};

/* Writes JSON or columns. A section that writes nothing is left out of the page. */
typedef struct error *page_section_writer(struct page *page, FILE *stream);
