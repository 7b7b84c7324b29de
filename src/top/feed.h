/* Supplies `top` with profiles of the recent past. One thread samples and another finds names, so
 * that neither waits for the other, nor the keys for either. While names are being found, the
 * slice that is being recorded just grows longer. */
#pragma once

#include "top/window.h"

struct feed;

struct feed_timing {
    uint64_t first_ns, interval_ns, window_ns;
};

struct feed_state {
    bool is_interrupted; /* by a signal */
    bool has_ended;      /* no more profiles will come */
    bool is_behind;      /* a profile is overdue, since names are being found */
};

/* Close the feed even if this fails. */
ERROR_RESULT struct error *feed_start(const struct plan *plan, struct feed_timing timing,
                                      struct feed **feed);
/* Readable when feed_poll has news. */
int feed_fd(const struct feed *feed);
/* Hands the newest profile over, or NULL if it was taken. With `profile` NULL, it stays. */
ERROR_RESULT struct error *feed_poll(struct feed *feed, struct profile **profile,
                                     struct feed_state *state);
/* Only for the end of the program: it does not wait long for names that nobody will see. */
void feed_close(struct feed *feed);
