#include "output/page/facts.h"

#include "base/file.h"
#include "output/run_facts.h"

static void json_inputs(struct json *json, const struct profile *profile) {
    json_array(json, "inputs");
    vec_for_each (input, &profile->inputs) {
        const struct run_info *run = &input->recording->run;
        json_object(json, NULL);
        json_string(json, "name", path_base(input->path));
        json_string(json, "host", run->host);
        json_string(json, "arch", run->arch);
        json_string(json, "kernel", run->kernel);
        json_string(json, "cpu_model", run->cpu_model);
        json_uint(json, "cpus", run->cpus);
        json_uint(json, "started_unix_ms", run->started_unix_ns / 1000000);
        json_uint(json, "duration_ns", input->recording->usage.duration_ns);
        if (run->rank)
            json_uint(json, "rank", run->rank - 1);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_event(struct json *json, const struct selection *like, uint8_t number) {
    const struct profile_event *event = &like->profile->events.items[number];
    struct selection selection = selection_of_event(like, number);
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(&selection, &caveats);
    AUTO_FREE char *sampling = event_description(like->profile, number);
    json_object(json, NULL);
    json_string(json, "name", event->info.name);
    json_string(json, "unit", unit_name(event->info.unit));
    json_string(json, "sampling", sampling);
    json_bool(json, "is_cpu_time", event->info.flags & EVENT_CPU_TIME);
    json_bool(json, "is_of_waits", event_is_of_waits(&event->info));
    json_bool(json, "is_exact", event_is_exact(event));
    json_bool(json, "estimated", event->info.flags & EVENT_ESTIMATED);
    json_bool(json, "scaled", event->scaled);
    json_uint(json, "samples", selection.total.samples);
    json_uint(json, "weight", selection.total.weight);
    json_uint(json, "unfiltered_weight", selection.all.weight);
    json_cpu_time(json, &selection);
    json_caveats(json, &caveats);
    json_end_object(json);
    vec_free(&selection.stacks);
}

/* Only those that have samples in the page: a filter keeps the others' names out of it. */
static void json_threads(struct json *json, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_FREE bool *sampled = memory_new(profile->threads.len + 1, sizeof *sampled);
    for (size_t i = 0; i < profile->samples.len; i++)
        sampled[profile->threads.items[profile->samples.thread[i]].latest] |=
            selection_filter_passes(selection, i);
    json_array(json, "threads");
    for (size_t i = 0; i < profile->threads.len; i++) {
        if (!sampled[i])
            continue;
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        json_object(json, NULL);
        json_uint(json, "id", i);
        json_string(json, "name", profile_string(profile, thread->name));
        json_uint(json, "tid", thread->tid);
        json_uint(json, "process", thread->process);
        json_string(json, "process_name", process->name);
        json_uint(json, "pid", process->pid);
        json_uint(json, "input", process->input);
        json_end_object(json);
    }
    json_end_array(json);
}

/* The place of a string in a list, which gains it if it is new. */
static uint64_t place_in(struct map *places, u32_vec *list, uint32_t string) {
    bool added;
    struct map_entry *entry = map_insert(places, string, &added);
    if (added) {
        entry->value = list->len;
        vec_push(list, string);
    }
    return entry->value;
}

static void json_functions(struct json *json, const struct page_calls *calls) {
    const struct profile *profile = calls->selection->profile;
    AUTO(map_free) struct map places = {0};
    AUTO_VEC u32_vec strings = {0};
    json_array(json, "functions");
    for (size_t i = PAGE_TRUNCATED + 1; i < calls->functions.len; i++) {
        const struct profile_function *function =
            &profile->functions.items[calls->functions.items[i]];
        json_array(json, NULL);
        json_string(json, NULL, profile_string(profile, function->name));
        json_uint(json, NULL, place_in(&places, &strings, function->module_name));
        json_uint(json, NULL, place_in(&places, &strings, function->file));
        json_uint(json, NULL, function->line);
        json_uint(json, NULL, function->kernel);
        json_end_array(json);
    }
    json_end_array(json);
    json_array(json, "strings");
    vec_for_each (string, &strings)
        json_string(json, NULL, profile_string(profile, *string));
    json_end_array(json);
}

static void write_facts(const struct page_calls *calls, FILE *stream) {
    const struct selection *selection = calls->selection;
    const struct profile *profile = selection->profile;
    struct json json = {stream};
    json_object(&json, NULL);
    json_run(&json, selection);
    json_inputs(&json, profile);
    json_bool(&json, "filtered", selection->filtered);
    json_uint(&json, "event", selection->event);
    json_array(&json, "events");
    for (size_t i = 0; i < profile->events.len; i++)
        json_event(&json, selection, (uint8_t)i);
    json_end_array(&json);
    json_threads(&json, selection);
    json_functions(&json, calls);
    json_end_object(&json);
}

struct error *page_facts(struct page *page, FILE *stream) {
    write_facts(&page->calls, stream);
    return NULL;
}

struct error *page_old_facts(struct page *page, FILE *stream) {
    if (page->options->old)
        write_facts(&page->old_calls, stream);
    return NULL;
}
