#include "cli/options/events.h"

/* Those tables are several times the size of the collector. */
const struct event_library *vendor_events(void) {
    return NULL;
}
