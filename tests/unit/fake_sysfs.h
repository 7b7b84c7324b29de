/* Made-up sysfs trees, for planning events on processors that are not at hand. */
#pragma once

#include "base/memory.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define UNIT(name) "bus/event_source/devices/" name

/* clang-format off */
#define INTEL_CORE(name, type)                                                                     \
    UNIT(name) "/type=" type, UNIT(name) "/format/event=config:0-7",                               \
    UNIT(name) "/format/umask=config:8-15", UNIT(name) "/format/edge=config:18",                   \
    UNIT(name) "/format/cmask=config:24-31", UNIT(name) "/format/ldlat=config1:0-15",              \
    UNIT(name) "/events/cpu-cycles=event=0x3c"

#define FAKE_INTEL                                                                                 \
    INTEL_CORE("cpu", "4"), UNIT("cpu") "/events/mem-loads=event=0xcd,umask=0x1,ldlat=3",          \
    UNIT("cpu") "/events/slots=event=0x00,umask=0x4",                                              \
    UNIT("cpu") "/events/topdown-retiring=event=0x00,umask=0x80"

#define FAKE_HYBRID                                                                                \
    INTEL_CORE("cpu_core", "4"), UNIT("cpu_core") "/cpus=0-3",                                     \
    UNIT("cpu_core") "/events/mem-stores=event=0xcd,umask=0x2",                                    \
    UNIT("cpu_core") "/events/slots=event=0x00,umask=0x4",                                         \
    INTEL_CORE("cpu_atom", "10"), UNIT("cpu_atom") "/cpus=4-7",                                    \
    UNIT("cpu_atom") "/events/mem-stores=event=0xd0,umask=0x6"

#define FAKE_AMD                                                                                   \
    UNIT("cpu") "/type=4", UNIT("cpu") "/format/event=config:0-7,32-35",                           \
    UNIT("cpu") "/format/umask=config:8-15"

#define FAKE_BIG_LITTLE                                                                            \
    UNIT("armv8_cortex_a53") "/type=8", UNIT("armv8_cortex_a53") "/cpus=0-3",                      \
    UNIT("armv8_cortex_a53") "/format/event=config:0-15",                                          \
    UNIT("armv8_cortex_a72") "/type=9", UNIT("armv8_cortex_a72") "/cpus=4-5",                      \
    UNIT("armv8_cortex_a72") "/format/event=config:0-15",                                          \
    UNIT("armv8_cortex_a72") "/events/inst_spec=event=0x001b"

#define MEMORY_CONTROLLER(number, type)                                                            \
    UNIT("uncore_imc_" number) "/type=" type, UNIT("uncore_imc_" number) "/cpumask=0,4",           \
    UNIT("uncore_imc_" number) "/format/event=config:0-7",                                         \
    UNIT("uncore_imc_" number) "/format/rank=config2:4-7",                                         \
    UNIT("uncore_imc_" number) "/events/reads=event=0x04",                                         \
    UNIT("uncore_imc_" number) "/events/reads.scale=6.103515625e-5",                               \
    UNIT("uncore_imc_" number) "/events/reads.unit=MiB",                                           \
    UNIT("uncore_imc_" number) "/events/ranked=event=0x05,rank=?"

#define FAKE_UNCORE MEMORY_CONTROLLER("0", "20"), MEMORY_CONTROLLER("1", "21")

#define FAKE_TRACEFS                                                                               \
    "kernel/tracing/events/sched/enable=0", "kernel/tracing/events/sched/sched_switch/id=301",     \
    "kernel/tracing/events/sched/sched_wakeup/id=302",                                             \
    "kernel/tracing/events/syscalls/sys_enter_read/id=700"
/* clang-format on */

/* `files` are PATH=CONTENT, and end with NULL. */
static inline char *fake_sysfs_new(const char *const *files) {
    char *root = string_format("%s/sysfs-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(root))
        abort();
    for (; *files; files++) {
        int length = (int)strcspn(*files, "=");
        AUTO_FREE char *path = string_format("%s/%.*s", root, length, *files);
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
            *slash = '\0';
            mkdir(path, 0700);
            *slash = '/';
        }
        FILE *file = fopen(path, "w");
        if (!file)
            abort();
        fprintf(file, "%s\n", *files + length + 1);
        fclose(file);
    }
    return root;
}

static inline int fake_sysfs_remove_one(const char *path, const struct stat *status, int kind,
                                        struct FTW *place) {
    return remove(path);
}

static inline void fake_sysfs_free(char **root) {
    nftw(*root, fake_sysfs_remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(*root);
}

/* Declares `catalog` and an empty `events`, which free themselves. */
#define MACHINE(...)                                                                               \
    AUTO(fake_sysfs_free) char *root = fake_sysfs_new((const char *const[]){__VA_ARGS__, NULL});   \
    AUTO(arena_free) struct arena arena = {0};                                                     \
    AUTO_VEC __attribute__((unused)) planned_event_vec events = {0};                               \
    struct event_catalog catalog = event_catalog_of(root, NULL, &arena)
