/* The server behind `scorch view`. It has one thread: slow work goes to child processes. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct view_subject {
    char *const *paths; /* none for the start page, which alone can start programs */
    size_t count;
    bool is_diff; /* two paths: the old and the new */
};

/* Writes the page of a profile, as page_write does for a served one. The error for a sound
 * recording without samples has ENODATA. */
typedef struct error *page_maker(void *context, const struct view_subject *subject, FILE *stream);

struct server_options {
    struct view_subject subject;
    uint16_t port; /* 0 for any */
    bool opens_browser;
    /* Nobody sees a terminal. A file's error is then shown as a page, recordings go to the data
     * folder, and a browser that does not open ends the server. */
    bool is_on_desktop;
    uint64_t idle_limit_ns; /* it ends when no page has been open for so long; 0 for never */

    void *context;
    page_maker *make_page;
    /* A number that changes whenever one of the files does; 0 if they cannot be read again. */
    uint64_t (*stamp_files)(const struct view_subject *subject);
    void (*announce)(void *context, const char *url, uint16_t port);
    void (*browser_failed)(void *context, const struct error *why, uint16_t port);
    void (*say)(void *context, const char *text);
};

/* Serves until a signal or the idle limit, and then finishes any recording that is running. */
ERROR_RESULT struct error *server_run(const struct server_options *options);
