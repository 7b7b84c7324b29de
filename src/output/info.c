#include "output/info.h"

#include "base/clock.h"
#include "output/run_facts.h"
#include "output/table.h"
#include "recording/embedded.h"

static const struct {
    const char *word, *phrase;
} levels[] = {
    [NAMES_NO_FILE] = {"none", "none"},
    [NAMES_STRIPPED] = {"stripped", "stripped"},
    [NAMES_SYMBOLS] = {"symbols", "symbols"},
    [NAMES_LINES] = {"lines", "symbols, lines"},
};

static const struct {
    const char *word, *note;
} source_states[] = {
    [SOURCE_PLAUSIBLE] = {"plausible", ""},
    [SOURCE_VERIFIED] = {"verified", ""},
    [SOURCE_NEWER] = {"newer", "(newer than the binary)"},
    [SOURCE_DIFFERENT] = {"different", "(not what was compiled)"},
};

struct module_samples {
    const struct recorded_module *module;
    uint64_t samples;
};

/* Over all events. */
struct census {
    bool hides_truncation; /* see origin_hides_truncation */
    uint64_t ends[STACK_END_COUNT];
    uint64_t truncated, lost;
    size_t pids, threads;
    VEC(struct module_samples) modules; /* most samples first */
};

static void census_free(struct census *census) {
    vec_free(&census->modules);
}

static int most_samples_first(const void *a, const void *b) {
    const struct module_samples *one = a, *other = b;
    int order = COMPARE(other->samples, one->samples);
    return order ? order : COMPARE(one->module, other->module);
}

static void count_tasks(const struct profile *profile, struct census *census) {
    AUTO(map_free) struct map pids = {0}, tids = {0};
    vec_for_each (thread, &profile->threads) {
        map_insert(&pids, (uint32_t)profile->processes.items[thread->process].pid, NULL);
        map_insert(&tids, (uint32_t)thread->tid, NULL);
    }
    census->pids = pids.len;
    census->threads = tids.len;
}

static struct census take_census(const struct profile *profile) {
    struct census census = {0};
    vec_for_each (module, &profile->modules)
        vec_push(&census.modules, (struct module_samples){module->recorded});
    AUTO_FREE uint8_t *ends = profile_stack_ends(profile);
    for (size_t i = 0; i < profile->samples.len; i++) {
        uint32_t stack = profile->samples.stack[i];
        census.ends[ends[stack]] += samples_count(&profile->samples, i);
        census.modules.items[profile_leaf(profile, stack)->module].samples +=
            samples_count(&profile->samples, i);
    }
    vec_for_each (input, &profile->inputs)
        census.hides_truncation |= origin_hides_truncation(input->recording->run.origin);
    vec_sort(&census.modules, most_samples_first);
    for (size_t end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
        census.truncated += census.ends[end];
    vec_for_each (usage, &profile->inputs.items[0].recording->usage.events)
        census.lost += usage->lost_samples;
    count_tasks(profile, &census);
    return census;
}

static const char *origin_name(const struct run_info *run) {
    static const char *const names[] = {
        [ORIGIN_SCORCH] = "scorch", [ORIGIN_PERF] = "perf.data",
        [ORIGIN_FOLDED] = "folded", [ORIGIN_PERF_SCRIPT] = "perf script",
        [ORIGIN_PPROF] = "pprof",
    };
    return run->origin < ARRAY_LEN(names) ? names[run->origin] : "other";
}

static void print_origin(const struct terminal *terminal, const struct input *input) {
    const struct recording *recording = input->recording;
    const struct run_info *run = &recording->run;
    AUTO_FREE char *format = run->origin ? string_format("imported from %s", origin_name(run))
                                         : string_format("format %u", recording->format_version);
    print_fact(terminal, "File", "%s, %s, %s%s", input->path,
               text_byte_size(recording->file_size).text, format,
               recording->complete ? "" : ", incomplete");
    time_t started = (time_t)(run->started_unix_ns / SECOND);
    struct tm local;
    char when[64];
    if (started && localtime_r(&started, &local) && strftime(when, sizeof when, "%F %T %Z", &local))
        print_fact(terminal, "Recorded", "%s%s%s", when, *run->recorder ? " by " : "",
                   run->recorder);
    else if (*run->recorder)
        print_fact(terminal, "Recorded", "by %s", run->recorder);
    if (*run->host || *run->kernel)
        print_fact(terminal, "Machine", "%s, %s, Linux %s, %s CPU%s%s%s", run->host, run->arch,
                   run->kernel, text_count(run->cpus).text, run->cpus == 1 ? "" : "s",
                   *run->cpu_model ? ": " : "", run->cpu_model);
    if (run->rank)
        print_fact(terminal, "Rank", "%s", text_count(run->rank - 1).text);
}

static void print_stacks(const struct terminal *terminal, const struct census *census) {
    const char *title = "Stacks";
    for (unsigned end = 0; end < STACK_END_COUNT; end++) {
        if (census->ends[end]) {
            print_fact(terminal, title, "%s %s%s", text_count(census->ends[end]).text,
                       end == STACK_WHOLE ? "" : "truncated: ",
                       end == STACK_WHOLE && census->hides_truncation
                           ? "as listed: the file does not say whether they reach their root"
                           : stack_end_reason(end));
            title = "";
        }
    }
}

static void print_modules(const struct terminal *terminal, const struct census *census) {
    AUTO(table_free) struct table table = {.terminal = terminal};
    table_column(&table, "Samples", COLUMN_NUMBER);
    table_column(&table, "Names", COLUMN_TEXT);
    table_column(&table, "Module", COLUMN_PATH);
    vec_for_each (entry, &census->modules) {
        enum names_level level = entry->module->names->level;
        table_cell(&table, STYLE_PLAIN, "%s", text_count(entry->samples).text);
        table_cell(&table, level <= NAMES_STRIPPED ? STYLE_WARM : STYLE_PLAIN, "%s",
                   levels[level].phrase);
        table_cell(&table, STYLE_PLAIN, "%s", entry->module->info.path);
    }
    if (census->modules.len) {
        terminal_newline(terminal);
        table_print(&table);
    }
}

static void print_embedded(const struct terminal *terminal, const struct recording *recording) {
    AUTO(embedded_list_free) struct embedded_list list = embedded_list_make(recording);
    terminal_newline(terminal);
    print_fact(terminal, "Embedded", "%s of code, in %s function%s; %s source file%s",
               text_byte_size(list.code_bytes).text, text_count(list.functions).text,
               list.functions == 1 ? "" : "s", text_count(list.files.len).text,
               list.files.len == 1 ? "" : "s");
    AUTO(table_free) struct table table = {.terminal = terminal};
    table_column(&table, "  Lines", COLUMN_NUMBER);
    table_column(&table, "Source", COLUMN_PATH);
    vec_for_each (file, &list.files) {
        table_cell(&table, STYLE_PLAIN, "%s", text_count(file->lines).text);
        table_cell(&table, STYLE_PLAIN, "%s", file->path);
        table_note(&table, source_states[file->state].note);
    }
    if (list.files.len)
        table_print(&table);
}

static const char *sampling_text(uint64_t flags) {
    return flags & EVENT_FILTERED  ? "per CPU, with a filter in the kernel"
           : flags & EVENT_PER_CPU ? "per CPU"
                                   : "per task";
}

void info_text(const struct selection *selection, const caveat_vec *caveats,
               const struct terminal *terminal) {
    const struct profile *profile = selection->profile;
    const struct usage *usage = &profile->inputs.items[0].recording->usage;
    AUTO(census_free) struct census census = take_census(profile);
    print_origin(terminal, &profile->inputs.items[0]);
    print_run(terminal, selection);
    for (size_t event = 0; event < profile->events.len; event++)
        print_event(terminal, profile, (uint8_t)event);
    if (profile->events.len && profile->inputs.items[0].recording->run.origin == ORIGIN_SCORCH)
        print_fact(terminal, "Sampled", "%s", sampling_text(profile->events.items[0].info.flags));
    if (profile->inputs.items[0].recording->run.origin != ORIGIN_FOLDED)
        print_fact(terminal, "Threads", "%s in %s process%s", text_count(census.threads).text,
                   text_count(census.pids).text, census.pids == 1 ? "" : "es");
    print_stacks(terminal, &census);
    if (profile->inputs.items[0].recording->raw_stack_chunks.len)
        print_fact(terminal, "Private",
                   "it holds raw stack memory (--keep-stacks), which may contain secrets");
    if (profile->inputs.items[0].recording->file_has_secret)
        print_fact(terminal, "Private",
                   "what is masked above is still in the file; `scorch resolve` removes it");
    if (usage->recorder_cpu_ns)
        print_fact(terminal, "Recorder", "%s CPU, %s of memory at most",
                   text_duration(usage->recorder_cpu_ns).text,
                   text_byte_size(usage->recorder_peak_bytes).text);
    print_modules(terminal, &census);
    print_embedded(terminal, profile->inputs.items[0].recording);
    print_caveats(terminal, caveats);
}

static void json_origin(struct json *json, const struct recording *recording) {
    json_uint(json, "format_version", recording->format_version);
    json_string(json, "origin", origin_name(&recording->run));
    json_bool(json, "complete", recording->complete);
    json_uint(json, "damaged_chunks", recording->damaged_chunks);
    json_bool(json, "raw_stacks", recording->raw_stack_chunks.len > 0);
    json_bool(json, "unmasked_secret", recording->file_has_secret);
    json_uint(json, "file_bytes", recording->file_size);
    json_string(json, "recorder", recording->run.recorder);
    json_uint(json, "started_unix_ns", recording->run.started_unix_ns);
    json_string(json, "host", recording->run.host);
    json_string(json, "arch", recording->run.arch);
    json_string(json, "kernel", recording->run.kernel);
    json_string(json, "cpu_model", recording->run.cpu_model);
    json_uint(json, "cpus", recording->run.cpus);
    if (recording->run.rank)
        json_uint(json, "rank", recording->run.rank - 1);
    json_uint(json, "recorder_cpu_ns", recording->usage.recorder_cpu_ns);
    json_uint(json, "recorder_peak_bytes", recording->usage.recorder_peak_bytes);
}

static void json_events(struct json *json, const struct profile *profile) {
    json_array(json, "events");
    vec_for_each (event, &profile->events)
        json_string(json, NULL, event->info.name);
    json_end_array(json);
    json_array(json, "event_details");
    vec_for_each (event, &profile->events) {
        json_object(json, NULL);
        json_string(json, "name", event->info.name);
        json_uint(json, "samples", event->samples);
        json_string(json, "weight_unit", unit_name(event->info.unit));
        json_uint(json, "frequency", event->info.frequency);
        json_uint(json, "period", event->info.period);
        json_uint(json, "stack_copy_bytes", event->info.stack_copy);
        json_bool(json, "kernel", !(event->info.flags & EVENT_NO_KERNEL));
        json_bool(json, "per_cpu", event->info.flags & EVENT_PER_CPU);
        json_bool(json, "fallback", event->info.flags & EVENT_FALLBACK);
        json_bool(json, "estimated", event->info.flags & EVENT_ESTIMATED);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_stacks(struct json *json, const struct census *census) {
    json_uint(json, "truncated_stacks", census->truncated);
    json_uint(json, "unverified_stacks", census->hides_truncation ? census->ends[STACK_WHOLE] : 0);
    AUTO(interner_free) struct interner reasons = {0};
    uint64_t counts[STACK_END_COUNT] = {0};
    for (unsigned end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
        if (census->ends[end])
            counts[intern(&reasons, stack_end_name(end))] += census->ends[end];
    json_object(json, "truncated_by_reason");
    for (uint32_t i = 0; i < reasons.strings.len; i++)
        json_uint(json, interned(&reasons, i), counts[i]);
    json_end_object(json);
}

static void json_module(struct json *json, const struct module_samples *entry) {
    const struct module_info *info = &entry->module->info;
    const struct names *names = entry->module->names;
    AUTO(buffer_free) struct buffer build_id = {0};
    for (size_t i = 0; info->identity.kind == IDENTITY_BUILD_ID && i < info->identity.size; i++)
        buffer_printf(&build_id, "%02x", info->identity.bytes[i]);
    const char *problem =
        names->problem ? interned(&names->strings, names->problem) : info->problem;
    json_object(json, NULL);
    json_string(json, "path", info->path);
    json_string(json, "build_id", build_id.len ? buffer_string(&build_id) : NULL);
    json_uint(json, "samples", entry->samples);
    json_string(json, "names", levels[names->level].word);
    json_string(json, "names_from",
                names->origin ? interned(&names->strings, names->origin) : NULL);
    json_string(json, "problem", *problem ? problem : NULL);
    json_end_object(json);
}

static void json_embedded(struct json *json, const struct recording *recording) {
    AUTO(embedded_list_free) struct embedded_list list = embedded_list_make(recording);
    json_uint(json, "embedded_functions", list.functions);
    json_uint(json, "embedded_code_bytes", list.code_bytes);
    json_array(json, "embedded_sources");
    vec_for_each (file, &list.files) {
        json_object(json, NULL);
        json_string(json, "path", file->path);
        json_uint(json, "lines", file->lines);
        json_string(json, "state", source_states[file->state].word);
        json_end_object(json);
    }
    json_end_array(json);
}

void info_json(const struct selection *selection, const caveat_vec *caveats, FILE *stream) {
    const struct profile *profile = selection->profile;
    AUTO(census_free) struct census census = take_census(profile);
    struct json json = {stream};
    json_object(&json, NULL);
    json_origin(&json, profile->inputs.items[0].recording);
    json_run(&json, selection);
    json_events(&json, profile);
    json_uint(&json, "samples", census.truncated + census.ends[STACK_WHOLE]);
    json_uint(&json, "lost_samples", census.lost);
    json_stacks(&json, &census);
    json_uint(&json, "processes", census.pids);
    json_uint(&json, "threads", census.threads);
    json_cpu_time(&json, selection);
    json_array(&json, "modules");
    vec_for_each (entry, &census.modules)
        json_module(&json, entry);
    json_end_array(&json);
    json_embedded(&json, profile->inputs.items[0].recording);
    json_caveats(&json, caveats);
    json_end_object(&json);
}
