/* What the library for Intel's APIs tells the recorder beyond the calls of scorch.h.
 *
 * A message is a struct marker_message and then a text, or for MESSAGE_JIT records of a jitdump. It
 * is sent in parts, each a SCORCH_MESSAGE_ whose first word is the message's size in bytes, and
 * below that how many of them were sent before. */
#pragma once

#include <stdint.h>

enum {
    MESSAGE_SIZE_LIMIT = 8 << 20,
    MESSAGE_KEY_WORDS = 4,
};

enum message_kind {
    MESSAGE_THREAD_NAME = 1,
    /* These open a region that need not nest, which the same key closes. */
    MESSAGE_OPEN_FRAME, /* of all threads of the process */
    MESSAGE_OPEN_TASK,
    MESSAGE_OPEN_EVENT, /* one that is never closed is a mark */
    MESSAGE_CLOSE,
    MESSAGE_FRAME, /* a whole one: the key holds the times of its beginning and its end */
    MESSAGE_JIT,   /* the records' own times are 0 */
};

struct marker_message {
    uint64_t kind;
    uint64_t key[MESSAGE_KEY_WORDS];
};
