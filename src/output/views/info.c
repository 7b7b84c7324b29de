#include "output/views/info.h"

#include "base/clock.h"
#include "output/data/json.h"
#include "output/views/run_facts.h"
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
struct file_totals {
    bool hides_truncation; /* see origin_hides_truncation */
    uint64_t ends[STACK_END_COUNT];
    uint64_t truncated, lost;
    size_t pids, threads;
    VEC(struct module_samples) modules; /* most samples first */
};

static int most_samples_first(const void *a, const void *b) {
    const struct module_samples *one = a, *other = b;
    int order = COMPARE(other->samples, one->samples);
    return order ? order : COMPARE(one->module, other->module);
}

static void count_tasks(const struct profile *profile, struct file_totals *totals) {
    AUTO(map_free) struct map pids = {0}, tids = {0};
    vec_for_each (thread, &profile->threads) {
        map_insert(&pids, (uint32_t)profile->processes.items[thread->process].pid, NULL);
        map_insert(&tids, (uint32_t)thread->tid, NULL);
    }
    totals->pids = pids.len;
    totals->threads = tids.len;
}

static struct file_totals count_totals(const struct profile *profile) {
    struct file_totals totals = {0};
    vec_for_each (module, &profile->modules)
        vec_push(&totals.modules, (struct module_samples){module->recorded});
    AUTO_FREE uint8_t *ends = profile_stack_ends(profile);
    for (size_t i = 0; i < profile->samples.len; i++) {
        uint32_t stack = profile->samples.stack[i];
        totals.ends[ends[stack]] += samples_count(&profile->samples, i);
        totals.modules.items[profile_leaf(profile, stack)->module].samples +=
            samples_count(&profile->samples, i);
    }
    vec_for_each (input, &profile->inputs)
        totals.hides_truncation |= origin_hides_truncation(input->recording->run.origin);
    vec_sort(&totals.modules, most_samples_first);
    for (size_t end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
        totals.truncated += totals.ends[end];
    vec_for_each (usage, &profile->inputs.items[0].recording->usage.events)
        totals.lost += usage->lost_samples;
    count_tasks(profile, &totals);
    return totals;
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

static void print_stacks(const struct terminal *terminal, const struct file_totals *totals) {
    const char *title = "Stacks";
    for (unsigned end = 0; end < STACK_END_COUNT; end++) {
        if (totals->ends[end]) {
            print_fact(terminal, title, "%s %s%s", text_count(totals->ends[end]).text,
                       end == STACK_WHOLE ? "" : "truncated: ",
                       end == STACK_WHOLE && totals->hides_truncation
                           ? "as listed: the file does not say whether they reach their root"
                           : stack_end_reason(end));
            title = "";
        }
    }
}

static void show_modules(const struct output *out, const struct file_totals *totals) {
    struct table table = {
        .out = out, .member = "modules", .fields = "path,build_id,samples", .is_spaced = true};
    for (size_t i = 0; i < totals->modules.len && table_row(&table); i++) {
        const struct module_info *info = &totals->modules.items[i].module->info;
        const struct names *names = totals->modules.items[i].module->names;
        AUTO(buffer_free) struct buffer id = {0};
        for (size_t at = 0; info->identity.kind == IDENTITY_BUILD_ID && at < info->identity.size;
             at++)
            buffer_printf(&id, "%02x", info->identity.bytes[at]);
        const char *problem =
            names->problem ? interned(&names->strings, names->problem) : info->problem;
        table_count(&table, "samples", "Samples", totals->modules.items[i].samples);
        table_text(&table, "names", "Names", levels[names->level].word);
        table_respell(&table, "%s", levels[names->level].phrase)->style =
            names->level <= NAMES_STRIPPED ? STYLE_WARM : STYLE_PLAIN;
        table_path(&table, "path", "Module", info->path);
        table_text(&table, "build_id", NULL, id.len ? buffer_string(&id) : NULL);
        table_text(&table, "names_from", NULL,
                   names->origin ? interned(&names->strings, names->origin) : NULL);
        table_text(&table, "problem", NULL, *problem ? problem : NULL);
    }
    table_end(&table);
}

static void show_embedded(const struct output *out, const struct recording *recording) {
    AUTO(embedded_list_free) struct embedded_list list = embedded_list_make(recording);
    if (out->json) {
        json_uint(out->json, "embedded_functions", list.functions);
        json_uint(out->json, "embedded_code_bytes", list.code_bytes);
    } else {
        terminal_newline(out->terminal);
        print_fact(out->terminal, "Embedded", "%s of code, in %s function%s; %s source file%s",
                   text_byte_size(list.code_bytes).text, text_count(list.functions).text,
                   list.functions == 1 ? "" : "s", text_count(list.files.len).text,
                   list.files.len == 1 ? "" : "s");
    }
    struct table table = {.out = out, .member = "embedded_sources", .fields = "path,lines,state"};
    for (size_t i = 0; i < list.files.len && table_row(&table); i++) {
        const struct embedded_file *file = &list.files.items[i];
        table_count(&table, "lines", "  Lines", file->lines);
        table_path(&table, "path", "Source", file->path)->note = source_states[file->state].note;
        table_text(&table, "state", NULL, source_states[file->state].word);
    }
    table_end(&table);
}

static const char *sampling_text(uint64_t flags) {
    return flags & EVENT_FILTERED  ? "per CPU, with a filter in the kernel"
           : flags & EVENT_PER_CPU ? "per CPU"
                                   : "per task";
}

static void print_facts(const struct terminal *terminal, const struct selection *selection,
                        const struct file_totals *totals) {
    const struct profile *profile = selection->profile;
    const struct usage *usage = &profile->inputs.items[0].recording->usage;
    print_origin(terminal, &profile->inputs.items[0]);
    print_run(terminal, selection);
    for (size_t event = 0; event < profile->events.len; event++)
        print_event(terminal, profile, (uint8_t)event);
    if (profile->events.len && profile->inputs.items[0].recording->run.origin == ORIGIN_SCORCH)
        print_fact(terminal, "Sampled", "%s", sampling_text(profile->events.items[0].info.flags));
    if (profile->inputs.items[0].recording->run.origin != ORIGIN_FOLDED)
        print_fact(terminal, "Threads", "%s in %s process%s", text_count(totals->threads).text,
                   text_count(totals->pids).text, totals->pids == 1 ? "" : "es");
    print_stacks(terminal, totals);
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
    json_machine(json, &recording->run);
    if (recording->run.rank)
        json_uint(json, "rank", recording->run.rank - 1);
    json_uint(json, "recorder_cpu_ns", recording->usage.recorder_cpu_ns);
    json_uint(json, "heap_library_cpu_ns", recording->usage.own_ns);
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

static void json_stacks(struct json *json, const struct file_totals *totals) {
    json_uint(json, "truncated_stacks", totals->truncated);
    json_uint(json, "unverified_stacks", totals->hides_truncation ? totals->ends[STACK_WHOLE] : 0);
    AUTO(interner_free) struct interner reasons = {0};
    uint64_t counts[STACK_END_COUNT] = {0};
    for (unsigned end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
        if (totals->ends[end])
            counts[intern(&reasons, stack_end_name(end))] += totals->ends[end];
    json_object(json, "truncated_by_reason");
    for (uint32_t i = 0; i < reasons.strings.len; i++)
        json_uint(json, interned(&reasons, i), counts[i]);
    json_end_object(json);
}

void info_show(const struct output *out, const struct selection *selection,
               const caveat_vec *caveats) {
    const struct profile *profile = selection->profile;
    struct file_totals totals = count_totals(profile);
    struct json *json = out->json;
    if (json) {
        json_origin(json, profile->inputs.items[0].recording);
        json_run(json, selection);
        json_events(json, profile);
        json_uint(json, "samples", totals.truncated + totals.ends[STACK_WHOLE]);
        json_uint(json, "lost_samples", totals.lost);
        json_stacks(json, &totals);
        json_uint(json, "processes", totals.pids);
        json_uint(json, "threads", totals.threads);
        json_cpu_time(json, selection);
    } else {
        print_facts(out->terminal, selection, &totals);
    }
    show_modules(out, &totals);
    show_embedded(out, profile->inputs.items[0].recording);
    if (json)
        json_caveats(json, caveats);
    else
        print_caveats(out->terminal, caveats);
    vec_free(&totals.modules);
}
