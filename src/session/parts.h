/* Cuts a session's samples into parts, and drops those that are too old to keep. Each part has ids
 * of its own, so neither the recorder's tables nor its ids grow with the length of the session. */
#pragma once

#include "collect/recorder.h"
#include "session/session.h"

struct closed_part {
    uint64_t samples, sampled_ns, bytes;
};

struct session_parts {
    const struct session_folder *folder;
    uint64_t keep_ns;      /* 0 keeps all */
    uint64_t every_ns;     /* if not 0 and `keep_ns` is, only that much is kept */
    uint64_t first_needed; /* this part and the later ones stay in any case; or UINT64_MAX */
    uint64_t number;       /* of the open part */
    int fd;
    uint64_t earlier_samples; /* the recorder's count when the open part began */
    VEC(struct closed_part) closed;
};

/* Makes the first part's file, numbered after those of an earlier session. */
ERROR_RESULT struct error *session_parts_open(struct session_parts *parts,
                                              const struct session_folder *folder,
                                              const struct session_options *options);

/* Begins the next part, if that is due. */
ERROR_RESULT struct error *session_parts_advance(struct session_parts *parts,
                                                 struct recorder *recorder);
/* Begins it now. */
ERROR_RESULT struct error *session_parts_cut(struct session_parts *parts,
                                             struct recorder *recorder);
/* Drops all samples. Unless `goes_on`, no new part is begun. */
ERROR_RESULT struct error *session_parts_reset(struct session_parts *parts,
                                               struct recorder *recorder, bool goes_on);
void session_parts_describe(const struct session_parts *parts, const struct recorder *recorder,
                            struct session_status *status);
