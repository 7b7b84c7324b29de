/* The daemon's side of --every: it ends a part when a stretch is over, and passes the stretch to
 * the courier once that is free. Parts stay on the disk until they are in a recording. */
#pragma once

#include "session/outbox.h"
#include "session/parts.h"

#include <sys/types.h>

/* `{0}` is that of a session without --every, with which all of these do nothing. */
struct stretches {
    uint64_t every_ns;
    pid_t courier;
    int channel; /* readable when stretches_advance has work */
    bool is_courier_busy, has_failed;
    uint64_t next_cut; /* 0 until sampling has begun */
    struct stretch open;
    VEC(struct stretch) waiting; /* oldest first; the courier may be at the first */
};

/* Forks the courier, so there must be no threads or events yet. */
ERROR_RESULT struct error *stretches_start(struct stretches *stretches, struct session_parts *parts,
                                           const struct session_options *options);
/* Does what is due. `recorder` is that of `parts`; it samples no more if `has_ended`. */
ERROR_RESULT struct error *stretches_advance(struct stretches *stretches,
                                             struct session_parts *parts, struct recorder *recorder,
                                             bool has_ended);
/* Sampling has ended, and with it the last stretch. `reason` is why. */
void stretches_end(struct stretches *stretches, const struct session_parts *parts,
                   const char *reason);
/* The parts before the open one are gone. */
void stretches_reset(struct stretches *stretches, struct session_parts *parts);
/* Waits until all stretches are recordings, and a moment for the command. False if any is not. */
bool stretches_finish(struct stretches *stretches, struct session_parts *parts,
                      struct recorder *recorder);
