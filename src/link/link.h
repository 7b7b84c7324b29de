/* Carries messages and several streams over one pair of descriptors, and never blocks on them.
 * Both ends use it. What arrives is untrusted. */
#pragma once

#include "base/error.h"
#include "link/stream.h"

/* Takes a message that is not about a stream. False if it is malformed or out of turn. */
typedef bool message_handler(void *context, const struct message *message);

struct link {
    int in, out; /* owned; `out` is -1 once the other end has stopped reading */
    message_handler *handle;
    void *context;
    struct buffer received, unsent;
    struct stream streams[STREAM_COUNT];
    uint64_t patience_ns; /* how long the other end may be silent; 0 for ever */
    uint64_t silent_ns;   /* time spent waiting since it was last heard */
    uint64_t next_ping;
};

/* SIGPIPE must be ignored. */
void link_open(struct link *link, int in, int out, message_handler *handle, void *context);
void link_close(struct link *link);

void link_send(struct link *link, enum message_kind kind, struct span body);
void link_send_number(struct link *link, enum message_kind kind, uint64_t number);
/* Drops what a stream has brought and still brings, and tells its sender to stop. */
void link_refuse(struct link *link, enum stream_id id);

/* Waits up to a quarter of a second for the link, a stream or one of `others`, and does what can be
 * done. An error means that the link is lost; its errno is EPIPE if the other end closed it. */
ERROR_RESULT struct error *link_step(struct link *link, struct pollfd *others, size_t other_count);
/* After the link was lost: writes out what had arrived, however long that takes. */
void link_deliver_rest(struct link *link);
