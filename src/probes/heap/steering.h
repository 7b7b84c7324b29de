/* The recorder's end of the channel, apart from its rings: makes it, and tells the library what to
 * do. */
#pragma once

#include "probes/heap/channel.h"

#include <linux/futex.h>

struct heap_steering {
    struct heap_channel *channel; /* or NULL */
    int fd;
    struct robust_list_head robust_head;
    struct robust_list robust_entry;
    bool uses_counter;
    struct heap_clock first_reading;
    uint64_t window_start, cost_at_start;
};

/* False and errno on failure. The steering must not move afterwards, and its thread must live for
 * as long as the recording. */
bool heap_steering_open(struct heap_steering *steering, bool is_exact, bool serves_accesses);
void heap_steering_close(struct heap_steering *steering);
/* The value of HEAP_CHANNEL_VARIABLE, for the caller to free. */
char *heap_steering_address(const struct heap_steering *steering);

void heap_steering_set_state(struct heap_steering *steering, enum heap_state state);
/* To be called often. `cost` is that of all records so far; see heap_cost. */
void heap_steering_adjust(struct heap_steering *steering, uint64_t now, uint64_t cost);
