/* The library's end of the markers' channel. It also exports the five functions of scorch.h. */
#pragma once

#include "probes/markers/message.h"

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

#ifndef SCORCH_H
EXPORTED void scorch_region_begin(const char *name);
EXPORTED void scorch_region_end(void);
EXPORTED void scorch_mark(const char *name);
EXPORTED void scorch_pause(void);
EXPORTED void scorch_resume(void);
#endif

bool has_recorder(void);
/* On the channel's clock. */
uint64_t channel_time(void);

enum {
    PART_BYTES = 248
};

/* A message on its way. Once `size` bytes were added, it has been sent or counted as dropped. */
struct sender {
    uint32_t size, sent, filled;
    bool has_failed;
    uint8_t part[PART_BYTES];
};

/* `size` is that of what follows `head`. */
void sender_begin(struct sender *sender, struct marker_message head, size_t size);
void sender_add(struct sender *sender, const void *bytes, size_t size);
/* A whole message. `text` may be NULL, and is cut like a name. */
void send_text(struct marker_message head, const char *text, size_t limit);
