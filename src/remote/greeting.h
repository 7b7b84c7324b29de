/* The host's half of the exchange with bootstrap.sh, from a fresh shell to a running collector.
 * It reads and writes only buffers. What the target says is untrusted. */
#pragma once

#include "remote/ssh.h"

enum greeting_stage {
    GREETING_LOGIN,      /* no word from the script yet */
    GREETING_INSTALLING, /* it is finding a place for the collector */
    GREETING_STARTING,
    GREETING_OVER, /* what follows is messages */
};

struct greeting {
    const struct ssh_target *target;
    enum greeting_stage stage;
    struct buffer received, unsent;
    size_t passed_over; /* bytes of banners */
    struct buffer collector;
    struct buffer unfit_places;
    unsigned uploads;
    bool uses_sudo, is_root;
};

/* Puts the script into `unsent`. */
void greeting_open(struct greeting *greeting, const struct ssh_target *target);
void greeting_close(struct greeting *greeting);
/* Takes whole lines out of `received`, up to the last of the greeting, and answers in `unsent`. */
ERROR_RESULT struct error *greeting_advance(struct greeting *greeting);
/* Why a stopped ssh ended before the greeting did. */
ERROR_RESULT struct error *greeting_explain_end(const struct greeting *greeting, struct ssh *ssh);
