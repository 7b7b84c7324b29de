/* Finds and reads the source files that a line table names. */
#pragma once

#include "recording/source.h"
#include "symbols/resolve.h"
#include "symbols/source_request.h"

enum {
    SOURCE_SIZE_LIMIT = 32 << 20
};

enum source_problem {
    SOURCE_MISSING,
    SOURCE_UNREADABLE,
    SOURCE_NOT_SOURCE, /* not text, too large, or not named as source is */
    SOURCE_UNLIKE,     /* too short, or without the functions that it should have */
};

/* The wanted lines of one of the finished `requests`, or NULL and the reason. Looks where the
 * options' source maps lead, then under their sysroot, then at the path itself. */
struct source *source_read(const struct source_requests *requests,
                           const struct source_request *request,
                           const struct resolve_options *options, enum source_problem *problem);
