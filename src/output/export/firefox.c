/* The Firefox Profiler's processed format. The profiler upgrades older versions as it reads them.
 */
#include "output/export/facts.h"

#include "analysis/caveats/cpu_time.h"
#include "base/clock.h"
#include "base/file.h"
#include "output/export/firefox_tables.h"

#include <inttypes.h>
#include <math.h>

enum {
    PROCESSED_VERSION = 55,
    GECKO_VERSION = 24,
    GUID_SIZE = 16,
};

/* The format knows only samples, milliseconds and bytes. */
struct weighing {
    const char *type;
    double divisor; /* of the weights; 0 if each sample is simply one */
};

/* A sample's CPU time is the sum of these two. Both are 0 if it is not known. */
struct cpu_scale {
    double ns_per_weight, ns_per_sample;
};

struct firefox {
    const struct export *export;
    const struct profile *profile;
    struct json json;
    struct weighing weighing;
    struct cpu_scale cpu;
    struct numbering libraries;
    struct map pid_uses, tid_uses;
    uint64_t *pid_repeats; /* by process: the how-manyth of its pid it is, or 0 until it is met */
    VEC(u32_vec) markers;  /* by thread: its instances of regions and marks; empty without any */
    struct buffer scratch;
};

static void firefox_free(struct firefox *firefox) {
    numbering_free(&firefox->libraries);
    map_free(&firefox->pid_uses);
    map_free(&firefox->tid_uses);
    free(firefox->pid_repeats);
    vec_for_each (markers, &firefox->markers)
        vec_free(markers);
    vec_free(&firefox->markers);
    buffer_free(&firefox->scratch);
}

static double milliseconds(uint64_t ns) {
    return (double)ns / (double)MILLISECOND;
}

static struct weighing choose_weighing(const struct export *export, caveat_vec *notes) {
    const struct selection *selection = export->selection;
    const struct event_info *event = selection_event(selection);
    bool fair = selection_counts_fairly(selection);
    if (event->unit == UNIT_BYTES)
        return (struct weighing){"bytes", 1};
    if (fair)
        return (struct weighing){"samples", 0};
    if (event->unit == UNIT_NANOSECONDS)
        return (struct weighing){"tracing-ms", (double)MILLISECOND};
    if (event->flags & EVENT_CPU_TIME && selection->total.weight)
        return (struct weighing){"samples", (double)selection->total.weight /
                                                (double)selection->total.samples};
    export_remark(export, notes, "count-unit", NULL,
                  "what the Firefox Profiler calls samples are counts of %s", event->name);
    return (struct weighing){"samples", 1};
}

static void put_text(struct firefox *firefox, const char *key, const char *text) {
    json_string(&firefox->json, key, export_text(&firefox->scratch, text));
}

static void put_empty_array(struct json *json, const char *key) {
    json_array(json, key);
    json_end_array(json);
}

static void put_categories(struct json *json) {
    static const struct {
        const char *name, *colour;
    } categories[] = {
        [CATEGORY_OTHER] = {"Other", "grey"},
        [CATEGORY_USER] = {"User", "yellow"},
        [CATEGORY_KERNEL] = {"Kernel", "orange"},
        [CATEGORY_WAITING] = {"Waiting", "blue"},
    };
    json_array(json, "categories");
    for (size_t i = 0; i < ARRAY_LEN(categories); i++) {
        json_object(json, NULL);
        json_string(json, "name", categories[i].name);
        json_string(json, "color", categories[i].colour);
        json_array(json, "subcategories");
        json_string(json, NULL, "Other");
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_notes(struct json *json, const caveat_vec *notes) {
    json_array(json, "extra");
    json_object(json, NULL);
    json_string(json, "label", "Scorch");
    json_array(json, "entries");
    vec_for_each (note, notes) {
        json_object(json, NULL);
        json_string(json, "label", note->code);
        json_string(json, "format", "string");
        json_string(json, "value", note->text);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    json_end_array(json);
}

/* How long a sample stands for, as far as the event tells. */
static double interval_ms(const struct selection *selection, struct cpu_scale cpu) {
    const struct event_info *event = selection_event(selection);
    if (event_is_summed(event))
        return 1;
    if (event->unit == UNIT_NANOSECONDS && selection->all.weight)
        return milliseconds(selection->all.weight) / (double)selection->all.samples;
    if (cpu.ns_per_weight > 0 && selection->all.samples && !event->frequency)
        return cpu.ns_per_weight * milliseconds(selection->all.weight) /
               (double)selection->all.samples;
    return event->frequency ? 1000 / (double)event->frequency : 1;
}

static bool all_measured_cpu_time(const struct profile *profile) {
    vec_for_each (input, &profile->inputs)
        if (!input->recording->usage.cpu_ns)
            return false;
    return true;
}

/* Without each sample's CPU time, the profiler draws a thread as busy between its samples. It would
 * take cycles too, but then calls the largest value 100%, so that one outlier flattens the graph.
 */
static struct cpu_scale choose_cpu_scale(const struct export *export, caveat_vec *notes) {
    const struct selection *selection = export->selection;
    const struct event_info *event = selection_event(selection);
    if (!(event->flags & EVENT_CPU_TIME) || event_is_summed(event))
        return (struct cpu_scale){0};
    if (event->unit == UNIT_NANOSECONDS)
        return (struct cpu_scale){.ns_per_weight = 1};
    uint64_t sampled_ns = cpu_time_account(selection->profile, selection->event).sampled_ns;
    if (sampled_ns && selection->all.weight && all_measured_cpu_time(selection->profile))
        return (struct cpu_scale){.ns_per_weight =
                                      (double)sampled_ns / (double)selection->all.weight};
    if (!event->frequency) {
        export_remark(export, notes, "no-cpu-graph", NULL,
                      "%s cannot be turned into time here, so threads are drawn as busy between "
                      "their samples",
                      event->name);
        return (struct cpu_scale){0};
    }
    export_remark(export, notes, "cpu-graph-estimated", NULL,
                  "CPU time was not measured, so the graph of CPU use is estimated from the rate "
                  "of sampling");
    return (struct cpu_scale){.ns_per_sample = (double)SECOND / (double)event->frequency};
}

static bool has_cpu_graph(const struct firefox *firefox) {
    return firefox->cpu.ns_per_weight > 0 || firefox->cpu.ns_per_sample > 0;
}

/* Of the lane's sample at `index`. What is derived from cycles cannot exceed the time that passed.
 */
static uint64_t cpu_delta(const struct firefox *firefox, const struct lane *lane, size_t index) {
    const struct profile *profile = firefox->profile;
    size_t sample = lane->samples.items[index];
    uint64_t weight = profile_sample_weight(profile, sample);
    const struct event_info *event = selection_event(firefox->export->selection);
    if (event->unit == UNIT_NANOSECONDS)
        return weight;
    double ns = (double)weight * firefox->cpu.ns_per_weight + firefox->cpu.ns_per_sample;
    if (index && !(event->flags & EVENT_NO_TIMES))
        ns = fmin(ns, (double)(profile->samples.time[sample] -
                               profile->samples.time[lane->samples.items[index - 1]]));
    return (uint64_t)fmin(ns, (double)INT64_MAX);
}

static void put_units(struct json *json) {
    json_object(json, "sampleUnits");
    json_string(json, "time", "ms");
    json_string(json, "eventDelay", "ms");
    json_string(json, "threadCPUDelta", "ns");
    json_end_object(json);
}

static void put_meta(struct firefox *firefox, const caveat_vec *notes) {
    struct json *json = &firefox->json;
    const struct run_info *run = &firefox->profile->inputs.items[0].recording->run;
    AUTO_FREE char *headline = export_headline(firefox->export);
    json_object(json, "meta");
    json_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_uint(json, "version", GECKO_VERSION);
    json_string(json, "product", headline);
    json_string(json, "importedFrom", "scorch");
    json_real(json, "interval", interval_ms(firefox->export->selection, firefox->cpu));
    json_real(json, "startTime",
              milliseconds(run->started_unix_ns - firefox->profile->inputs.items[0].start_ns));
    const struct selection *selection = firefox->export->selection;
    if (selection->times.len) {
        struct time_range bounds = selection_time_bounds(selection);
        json_real(json, "profilingStartTime", milliseconds(bounds.from));
        json_real(json, "profilingEndTime", milliseconds(bounds.to));
    }
    json_uint(json, "processType", 0);
    json_uint(json, "stackwalk", 1);
    put_text(firefox, "abi", run->arch);
    put_text(firefox, "CPUName", run->cpu_model);
    if (run->cpus)
        json_uint(json, "logicalCPUs", run->cpus);
    json_bool(json, "symbolicated", true);
    json_bool(json, "symbolicationNotSupported", true);
    json_bool(json, "usesOnlyOneStackType", true);
    json_bool(json, "sourceCodeIsNotOnSearchfox", true);
    put_empty_array(json, "markerSchema");
    if (has_cpu_graph(firefox))
        put_units(json);
    put_categories(json);
    put_notes(json, notes);
    json_end_object(json);
}

static void put_samples(struct firefox *firefox, const struct lane *lane,
                        struct firefox_tables *tables) {
    const struct profile *profile = firefox->profile;
    struct json *json = &firefox->json;
    json_object(json, "samples");
    json_uint(json, "length", lane->samples.len);
    json_array(json, "stack");
    vec_for_each (sample, &lane->samples)
        json_uint(json, NULL,
                  firefox_tables_add(tables, selection_stack(firefox->export->selection, *sample)));
    json_end_array(json);
    json_array(json, "time");
    vec_for_each (sample, &lane->samples)
        json_real(json, NULL, milliseconds(profile->samples.time[*sample]));
    json_end_array(json);
    json_string(json, "weightType", firefox->weighing.type);
    if (firefox->weighing.divisor > 0) {
        json_array(json, "weight");
        vec_for_each (sample, &lane->samples)
            json_real(json, NULL,
                      (double)selection_amount(firefox->export->selection, *sample).weight /
                          firefox->weighing.divisor);
        json_end_array(json);
    } else {
        json_null(json, "weight");
    }
    if (has_cpu_graph(firefox)) {
        json_array(json, "threadCPUDelta");
        for (size_t i = 0; i < lane->samples.len; i++)
            json_uint(json, NULL, cpu_delta(firefox, lane, i));
        json_end_array(json);
    }
    json_end_object(json);
}

static uint64_t count_use(struct map *uses, uint64_t id) {
    return ++map_insert(uses, id & INT64_MAX, NULL)->value;
}

/* Ids must be unique, but come again after an exec and in other files: 812, then 812.1. */
static void put_id(struct json *json, const char *key, uint64_t id, uint64_t use) {
    AUTO_FREE char *text = use > 1 ? string_format("%" PRIu64 ".%" PRIu64, id, use - 1)
                                   : string_format("%" PRIu64, id);
    json_string(json, key, text);
}

static void put_thread(struct firefox *firefox, const struct lane *lane) {
    const struct profile *profile = firefox->profile;
    struct json *json = &firefox->json;
    struct label label = grouping_label(&groupings[BY_THREAD], profile, lane->thread);
    uint32_t process = profile->threads.items[lane->thread].process;
    if (!firefox->pid_repeats[process])
        firefox->pid_repeats[process] = count_use(&firefox->pid_uses, label.pid);
    json_object(json, NULL);
    json_string(json, "name", export_name(&firefox->scratch, label.name));
    json_string(json, "processName",
                export_name(&firefox->scratch, profile->processes.items[process].name));
    put_id(json, "pid", label.pid, firefox->pid_repeats[process]);
    put_id(json, "tid", label.tid, count_use(&firefox->tid_uses, label.tid));
    json_bool(json, "isMainThread", label.pid == label.tid);
    json_string(json, "processType", "default");
    json_uint(json, "processStartupTime", 0);
    json_null(json, "processShutdownTime");
    json_uint(json, "registerTime", 0);
    json_null(json, "unregisterTime");
    put_empty_array(json, "pausedRanges");
    AUTO(firefox_tables_free)
    struct firefox_tables tables = {
        .selection = firefox->export->selection,
        .libraries = &firefox->libraries,
        .markers = firefox->markers.len ? &firefox->markers.items[lane->thread] : NULL};
    put_samples(firefox, lane, &tables);
    firefox_tables_write(&tables, json);
    json_end_object(json);
}

/* Breakpad's form of a build ID: its first 16 bytes as a little-endian GUID, and an age of 0. */
static const char *breakpad_id(struct buffer *scratch, const struct identity *identity) {
    static const uint8_t order[GUID_SIZE] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t size = identity->kind == IDENTITY_BUILD_ID ? identity->size : 0;
    scratch->len = 0;
    for (size_t i = 0; i < GUID_SIZE; i++)
        buffer_printf(scratch, "%02X", order[i] < size ? identity->bytes[order[i]] : 0);
    buffer_add_byte(scratch, '0');
    return buffer_string(scratch);
}

static void put_library(struct firefox *firefox, const struct module_info *module) {
    struct json *json = &firefox->json;
    json_object(json, NULL);
    put_text(firefox, "name", path_base(module->path));
    put_text(firefox, "path", module->path);
    put_text(firefox, "debugName", path_base(module->path));
    put_text(firefox, "debugPath", module->path);
    put_text(firefox, "arch", module->arch);
    json_string(json, "breakpadId", breakpad_id(&firefox->scratch, &module->identity));
    const char *build_id = export_build_id(&firefox->scratch, module);
    json_string(json, "codeId", *build_id ? build_id : NULL);
    json_end_object(json);
}

/* A thread that has regions gets a lane, even without samples. */
static void find_markers(struct firefox *firefox, lane_vec *lanes) {
    const struct regions *regions = firefox->profile->regions;
    vec_resize(&firefox->markers, firefox->profile->threads.len);
    AUTO_FREE bool *has_lane = memory_new(firefox->markers.len, sizeof *has_lane);
    vec_for_each (lane, lanes)
        has_lane[lane->thread] = true;
    vec_for_each (region, &regions->instances) {
        if (!selection_has_region(firefox->export->selection, region))
            continue;
        vec_push(&firefox->markers.items[region->thread],
                 (uint32_t)(region - regions->instances.items));
        if (!has_lane[region->thread])
            vec_push(lanes, (struct lane){.thread = region->thread});
        has_lane[region->thread] = true;
    }
}

struct error *export_firefox(const struct export *export) {
    const struct profile *profile = export->selection->profile;
    AUTO(caveats_free) caveat_vec notes = export_notes(export);
    AUTO(firefox_free)
    struct firefox firefox = {
        .export = export,
        .profile = profile,
        .json = {export->stream},
        .weighing = choose_weighing(export, &notes),
        .pid_repeats = memory_new(profile->processes.len + 1, sizeof *firefox.pid_repeats),
    };
    firefox.cpu = choose_cpu_scale(export, &notes);
    struct json *json = &firefox.json;
    json_object(json, NULL);
    put_meta(&firefox, &notes);
    AUTO(lanes_free) lane_vec lanes = lanes_make(export->selection);
    if (profile->regions)
        find_markers(&firefox, &lanes);
    json_array(json, "threads");
    for (size_t i = 0; i < lanes.len && !ferror(export->stream); i++)
        put_thread(&firefox, &lanes.items[i]);
    json_end_array(json);
    json_array(json, "libs");
    vec_for_each (module, &firefox.libraries.keys)
        put_library(&firefox, &profile->modules.items[*module].recorded->info);
    json_end_array(json);
    json_end_object(json);
    return NULL;
}
