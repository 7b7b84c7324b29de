/* Brings the files of a recording that this machine lacks from the target into the cache. */
#pragma once

#include "remote/remote.h"
#include "symbols/resolve.h"

struct fetch_result {
    size_t files;
    uint64_t bytes;
    VEC(struct error *) problems; /* each cost one file, or the rest of them */
};

/* Takes only files whose identity is the recorded one. A signal ends it early. An error means that
 * the connection is lost. */
ERROR_RESULT struct error *fetch_missing_files(struct remote *remote,
                                               const struct recording *recording,
                                               const struct resolve_options *options,
                                               struct fetch_result *result);
void fetch_result_free(struct fetch_result *result);
