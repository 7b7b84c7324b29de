/* What the collector has said so far. It is untrusted. */
#pragma once

#include "base/arena.h"
#include "collect/steering.h"
#include "doctor/checks.h"
#include "link/link.h"

struct news {
    bool has_started, has_recorded, has_exited;
    bool command_runs_on; /* when the recording ended */
    int exit_status;
    struct error *failure;       /* owned */
    struct steering_reply reply; /* to the last MESSAGE_STEER; whoever passes it on clears it */

    check_vec checks;
    size_t abilities; /* the first so many checks */
    struct arena check_names;

    int wanted_file; /* where the file that was asked for goes, or -1 once that is answered */
    uint64_t file_limit, file_size;
    struct link *link;
};

/* A message_handler. */
bool news_take(void *context, const struct message *message);
void news_free(struct news *news);
