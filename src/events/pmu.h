/* The performance monitoring units that the kernel describes in sysfs. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#include <stdbool.h>

#define SYSFS "/sys"

enum {
    CONFIG_WORDS = 3 /* config, config1 and config2 */
};

struct pmu {
    const char *name, *folder;
    uint32_t type;
    bool is_core;         /* it counts for the processor's cores, or for one kind of them */
    bool is_machine_wide; /* it counts for a package or a device, and never for one process */
    const uint32_t *cpus; /* on which its events open; none means all */
    size_t cpu_count;
};

/* In order of name. All of it lives in the arena. */
struct pmus {
    const struct pmu *items;
    size_t len;
    size_t kinds_of_core; /* more than one on a hybrid processor */
};

struct pmus pmus_read(const char *sysfs, bool only_cores, struct arena *arena);
bool pmu_has_cpu(const struct pmu *pmu, uint32_t cpu);

/* Appends the names in a folder, sorted, without those that start with a dot. */
void folder_list(const char *folder, struct arena *arena, string_vec *names);
/* Whether `word` can be the name of a file in sysfs or tracefs. */
bool is_plain_word(const char *word);

void pmu_list_events(const struct pmu *pmu, struct arena *arena, string_vec *names);
/* The terms of a named event or, with a suffix such as ".scale", one of its properties. NULL if
 * there is none. The caller frees it. */
char *pmu_event_text(const struct pmu *pmu, const char *event, const char *suffix);
/* Replaces the bits that the unit's format gives to `term`. */
ERROR_RESULT struct error *pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
                                        uint64_t config[CONFIG_WORDS]);
/* The same for a format such as "config:0-7,32-35", whose first range takes the lowest bits. */
ERROR_RESULT struct error *format_set(const char *format, uint64_t value,
                                      uint64_t config[CONFIG_WORDS]);
