/* One end of a stream of bytes, from a descriptor on one machine to a descriptor on the other.
 *
 * No more than a window of bytes is ever under way. So a reader that stalls holds up only its own
 * stream, and neither end can make the other's memory grow. */
#pragma once

#include "link/message.h"

#include <poll.h>

#define STREAM_ENDLESS UINT64_MAX

enum stream_role {
    STREAM_CLOSED,
    STREAM_SENDING,
    STREAM_RECEIVING,
};

struct stream {
    enum stream_id id;
    enum stream_role role;
    int fd;           /* owned */
    uint64_t left;    /* a sender ends after so many bytes, and a receiver accepts no more */
    uint64_t carried; /* since it was opened */
    size_t under_way; /* sent or received, and not yet confirmed */

    struct buffer pending; /* received, and not yet written */
    bool has_ended;
    int write_error; /* errno; what arrives afterwards is dropped */
};

/* Takes `fd` over. A descriptor that blocks is fine, and stays as it is. */
void stream_open(struct stream *stream, enum stream_role role, int fd, uint64_t limit);
void stream_close(struct stream *stream);
/* A sender that reads a pipe ends after what is in the pipe now. */
void stream_end_soon(struct stream *stream);

/* What to wait for; the descriptor is -1 if nothing. */
struct pollfd stream_interest(const struct stream *stream, bool may_send);
/* Does what `is_ready` and `may_send` allow, and appends the messages that result to `out`. */
void stream_advance(struct stream *stream, bool is_ready, bool may_send, struct buffer *out);
/* Takes a message about this stream. False if the other end broke the rules. */
bool stream_take(struct stream *stream, const struct message *message);

/* Removes the first `size` bytes. */
void buffer_drop_front(struct buffer *buffer, size_t size);
