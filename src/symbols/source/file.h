/* Finds and reads the source files that a line table names. */
#pragma once

#include "recording/source.h"
#include "symbols/resolve.h"
#include "symbols/source/request.h"

/* The later, the more telling. */
enum source_problem {
    SOURCE_MISSING,
    SOURCE_UNREADABLE,
    SOURCE_NOT_SOURCE,  /* not text, too large, or not named as source is */
    SOURCE_UNLIKE,      /* too short, or without the functions that it should have */
    SOURCE_UNCONFIRMED, /* only the recording says that it is the program's source */
    SOURCE_CHANGED,     /* not the file whose hash the recording has */
};

struct source_search {
    const struct resolve_options *options;
    const char *binary;            /* the module's path, or NULL */
    const struct source *recorded; /* what the recording holds of the file, or NULL */
    const char *downloaded; /* what a server gave for this build, in place of any search; or NULL */
    /* The text may leave this machine, so a path in a recording is not enough to read a file by. It
     * takes a binary that names it too, the file's hash, or a folder from the options. */
    bool is_for_others;
    bool *cache_grew; /* NULL leaves the cache alone; otherwise the file is put in it */
};

/* The wanted lines of one of the finished `requests`, or NULL and the reason. Looks in the cache
 * for the recorded file, then in its source_places. */
struct source *source_read(const struct source_requests *requests,
                           const struct source_request *request, const struct source_search *search,
                           enum source_problem *problem);
