/* The vendors' names for events, from libpfm4. It is loaded only when such a name is needed,
 * because relocating its tables would slow the start of every command. */
#include "base/late_library.h"
#include "cli/options/events.h"

/* It would otherwise bring a second copy of the kernel's header. */
#define __PERFMON_PERF_EVENT_H__ /* NOLINT(bugprone-reserved-identifier) */
#include <perfmon/pfmlib_perf_event.h>

#define LIBRARY "libpfm.so.4"
#define FUNCTION(name) LATE_FUNCTION(pfm_, name)
#define LOAD(name) LATE_BIND(pfm, handle, pfm_, name)

struct pfm {
    FUNCTION(initialize);
    FUNCTION(strerror);
    FUNCTION(get_os_event_encoding);
    FUNCTION(get_pmu_info);
    FUNCTION(get_event_info);
    FUNCTION(get_event_attr_info);
    FUNCTION(get_event_next);
};

/* The library stays loaded, and initialises itself only once. */
static bool load(struct pfm *pfm) {
    void *handle = dlopen(LIBRARY, RTLD_LAZY);
    return handle && LOAD(initialize) && LOAD(strerror) && LOAD(get_os_event_encoding) &&
           LOAD(get_pmu_info) && LOAD(get_event_info) && LOAD(get_event_attr_info) &&
           LOAD(get_event_next) && pfm->initialize() == PFM_SUCCESS;
}

static struct error *encode(const char *name, struct perf_event_attr *attr, bool *known) {
    struct pfm pfm;
    if (!load(&pfm))
        return NULL;
    struct perf_event_attr encoded = {.size = sizeof encoded};
    pfm_perf_encode_arg_t request = {.attr = &encoded, .size = sizeof request};
    int result = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT,
                                           &request);
    *known = result != PFM_ERR_NOTFOUND;
    if (*known && result != PFM_SUCCESS)
        return error_hint(error_new("libpfm4 says: %s", pfm.strerror(result)), "scorch events %.*s",
                          (int)strcspn(name, ":."), name);
    *attr = (struct perf_event_attr){
        .type = encoded.type,
        .config = encoded.config,
        .config1 = encoded.config1,
        .config2 = encoded.config2,
        .exclude_user = encoded.exclude_user,
        .exclude_kernel = encoded.exclude_kernel,
    };
    return NULL;
}

/* One entry for each of the event's unit masks, or one for the event if it has none. `unit` is NULL
 * where the name needs no prefix. */
static void list_event(const struct pfm *pfm, const char *unit, int index, struct arena *arena,
                       event_entry_vec *entries) {
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm->get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    AUTO_FREE char *stem =
        unit ? string_format("%s::%s", unit, event.name) : string_copy(event.name);
    size_t before = entries->len;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm->get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        AUTO_FREE char *name = string_format("%s:%s", stem, mask.name);
        vec_push(entries, (struct event_entry){arena_string(arena, name), "", "libpfm4",
                                               mask.desc ? mask.desc : ""});
    }
    if (entries->len == before)
        vec_push(entries, (struct event_entry){arena_string(arena, stem), "", "libpfm4",
                                               event.desc ? event.desc : ""});
}

static void list(struct arena *arena, event_entry_vec *entries) {
    struct pfm pfm;
    if (!load(&pfm))
        return;
    size_t cores = 0;
    /* A newer library has more units than this header. */
    for (unsigned number = 0; number < 2 * PFM_PMU_MAX; number++) {
        pfm_pmu_info_t unit = {.size = sizeof unit};
        if (pfm.get_pmu_info((pfm_pmu_t)number, &unit) != PFM_SUCCESS || !unit.is_present ||
            unit.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        /* A name without a prefix goes to the first unit that has it. */
        bool is_first =
            unit.type == PFM_PMU_TYPE_CORE && strcmp(unit.name, "ix86arch") != 0 && !cores++;
        for (int index = unit.first_event; index != -1; index = pfm.get_event_next(index))
            list_event(&pfm, is_first ? NULL : unit.name, index, arena, entries);
    }
}

static bool is_installed(void) {
    struct pfm pfm;
    return load(&pfm);
}

const struct event_library *vendor_events(void) {
    static const struct event_library libpfm = {encode, list, is_installed};
    return &libpfm;
}
