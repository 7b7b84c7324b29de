/* The input is a list of events, and also a unit's format. */
#include "../unit/fake_sysfs.h"
#include "events/ratios.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *root;

static void remove_root(void) {
    fake_sysfs_free(&root);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct arena lasting;
    static struct event_catalog machine;
    if (!root) {
        root = fake_sysfs_new((const char *const[]){FAKE_HYBRID, FAKE_UNCORE, FAKE_TRACEFS, NULL});
        machine = event_catalog_of(root, NULL, &lasting);
        atexit(remove_root);
    }
    AUTO(arena_free) struct arena arena = {0};
    AUTO_FREE char *text = string_copy_n((const char *)data, size);
    AUTO_VEC planned_event_vec events = {0};
    AUTO_VEC measure_vec measures = {0};
    struct event_catalog catalog = machine;
    catalog.arena = &arena;
    error_free(events_parse(&catalog, text, &events));
    vec_for_each (event, &events) {
        if (!*event->name || (event->attr.exclude_kernel && event->occurs_only_in_kernel))
            abort();
        vec_push(&measures, (struct measure){event->name, event->flags});
    }
    vec_push(&measures, (struct measure){text});
    free(ratios_find(&measures).items);
    error_free(format_set(text, size, (uint64_t[CONFIG_WORDS]){0}));
    return 0;
}
