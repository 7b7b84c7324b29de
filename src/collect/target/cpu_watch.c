#include "collect/target/cpu_watch.h"

#include "base/clock.h"
#include "collect/setup_notes.h"
#include "machine/system.h"

#include <errno.h>
#include <sys/stat.h>

#define CENSUS_INTERVAL (2 * SECOND)

enum {
    CENSUS_COST_RATIO = 1000 /* listing the processes takes no more than this part of the time */
};

/* A CPU that goes offline takes its events with it for good, even if it is back a moment later.
 * This folder is made anew each time that it comes online. */
static uint64_t time_online(uint32_t cpu) {
    AUTO_FREE char *path = string_format("/sys/devices/system/cpu/cpu%u/topology", cpu);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Says in `changed` whether any CPU came or went. */
static struct error *watch_online_cpus(struct cpu_watch *watch, struct recorder *recorder,
                                       bool *changed) {
    AUTO_VEC u32_vec cpus = {0};
    system_online_cpus(&cpus);
    struct map online = {0};
    struct error *err = NULL;
    for (size_t i = 0; !err && i < cpus.len; i++) {
        uint32_t cpu = cpus.items[i];
        uint64_t time = time_online(cpu);
        const struct map_entry *known = map_find(&watch->online, cpu);
        if (!known || known->value != time) {
            *changed = true;
            err = recorder_watch_cpu(recorder, cpu);
        }
        if (!err)
            map_insert(&online, cpu, NULL)->value = time;
        else if (err->errno_value == ENODEV) /* it is on its way up or down */
            error_free(TAKE(err));
    }
    *changed |= online.len != watch->online.len;
    map_free(&watch->online);
    watch->online = online;
    return err;
}

/* Nothing reports a process that enters or leaves a cgroup, or an exit whose record was lost. */
static void take_census(struct cpu_watch *watch, struct recorder *recorder) {
    uint64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    AUTO_VEC u32_vec pids = {0};
    cpu_target_list_processes(&recorder_sampler(recorder)->target, &pids);
    tracker_census(recorder_tracker(recorder), &pids);
    uint64_t pause = (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * CENSUS_COST_RATIO;
    watch->next_census = clock_now() + (pause > CENSUS_INTERVAL ? pause : CENSUS_INTERVAL);
}

struct error *cpu_watch_start(struct cpu_watch *watch, struct recorder *recorder) {
    bool samples_kernel = false;
    vec_for_each (event, &recorder_sampler(recorder)->events)
        samples_kernel |= !event->attr.exclude_kernel;
    if (samples_kernel)
        tracker_load_kernel_names(recorder_tracker(recorder));
    bool changed = false;
    struct error *err = watch_online_cpus(watch, recorder, &changed);
    /* Only now that all changes are reported is it safe to read the state that they change. */
    if (!err)
        take_census(watch, recorder);
    return err;
}

static void follow_cpus(struct cpu_watch *watch, struct recorder *recorder) {
    bool changed = false;
    struct error *err = watch_online_cpus(watch, recorder, &changed);
    if (changed && !err)
        tracker_mark_stale(recorder_tracker(recorder));
    if (changed && !watch->told_of_change && err)
        write_note(recorder_writer(recorder), "cpu-not-sampled", err->hint ? err->hint : "",
                   "a CPU that came online during the run is not sampled: %s", err->message);
    else if (changed && !watch->told_of_change)
        write_note(recorder_writer(recorder), "cpus-changed", "",
                   "CPUs went offline or came online during the run; the first quarter of a "
                   "second of each that came is missing");
    watch->told_of_change |= changed;
    error_free(err);
}

bool cpu_watch_check(struct cpu_watch *watch, struct recorder *recorder) {
    if (!cpu_target_exists(&recorder_sampler(recorder)->target))
        return false;
    follow_cpus(watch, recorder);
    if (clock_now() >= watch->next_census)
        take_census(watch, recorder);
    return true;
}

void cpu_watch_free(struct cpu_watch *watch) {
    map_free(&watch->online);
}
