/* What Scorch and its collector on another machine say to each other. A message is its kind (one
 * byte), its stream (one byte), the size of its body (four bytes) and that body. */
#pragma once

#include "base/buffer.h"

/* Until messages begin, the target speaks in lines that start with this. */
#define GREETING_MARK "@scorch "
/* The last of those lines is "ready" and this. Raise it when a message changes. */
#define LINK_VERSION "2"

enum {
    MESSAGE_SIZE_LIMIT = 4 << 20, /* above what the kernel allows a command line */
};

/* Numbers in a body are LEB128, and strings end with a zero. */
enum message_kind {
    /* Either way; the link deals with these. */
    MESSAGE_PING,
    MESSAGE_DATA,    /* bytes of a stream */
    MESSAGE_END,     /* the stream has no more */
    MESSAGE_TAKEN,   /* how many more bytes of the stream were delivered */
    MESSAGE_REFUSED, /* the stream's reader has gone */

    /* To the target. */
    MESSAGE_RUN,    /* its patience in nanoseconds, then the collector's arguments */
    MESSAGE_SIGNAL, /* the signal's number */
    MESSAGE_STEER,  /* an enum steer; no other follows until MESSAGE_STEERED */
    MESSAGE_FETCH,  /* a size limit, a module's id or NO_MODULE, then paths to fall back on */

    /* To the host. */
    MESSAGE_STARTED,  /* sampling has begun */
    MESSAGE_RECORDED, /* it is over, and files can be fetched; 1 if the command runs on, or 0 */
    MESSAGE_FAILED,   /* an exit status, a message and a hint */
    MESSAGE_EXITED,   /* the exit status */
    MESSAGE_FILE,     /* its size, or 0 if there is none; STREAM_FILE follows if that is in limit */
    MESSAGE_CHECK,    /* of the doctor: 1 if it is an ability, 1 if it passed, name, detail, fix */
    MESSAGE_STEERED,  /* the enum sampling_state after a MESSAGE_STEER, and the samples so far */
    MESSAGE_KIND_COUNT,
};

#define NO_MODULE UINT64_C(0xffffffff)

enum stream_id {
    STREAM_INPUT,
    STREAM_OUTPUT,
    STREAM_ERRORS,
    STREAM_RECORDING,
    STREAM_FILE,
    STREAM_COUNT,
};

struct message {
    enum message_kind kind;
    enum stream_id stream;
    struct span body;
};

enum message_state {
    MESSAGE_WHOLE,
    MESSAGE_PARTIAL,
    MESSAGE_INVALID,
};

void message_add(struct buffer *out, struct message message);
/* For a body that is one number. */
void message_add_number(struct buffer *out, enum message_kind kind, enum stream_id stream,
                        uint64_t number);
/* A string within a body. */
void message_add_string(struct buffer *body, const char *text);
/* Moves the cursor only past a whole message. */
enum message_state message_take(struct cursor *in, struct message *message);
