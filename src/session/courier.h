/* The second process of a session with --every. It turns stretches into recordings and runs the
 * user's command on them, so that neither can hold up the sampling. */
#pragma once

#include "session/outbox.h"

/* What the daemon sends, once the courier has answered the one before. A packet with an identity
 * and a descriptor follows for each binary. */
struct courier_request {
    struct stretch stretch;
    uint64_t binary_count;
};

struct courier_answer {
    char failure[512]; /* "" if the recording is safe */
};

/* Serves `channel` until the daemon closes it, and then tries once more to hand everything on. */
_Noreturn void courier_run(const struct session_folder *folder,
                           const struct session_options *options, int channel);
