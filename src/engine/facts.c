/* What the page needs to know of its profile, whatever is selected: see web/data/profile.ts. */
#include "engine/query.h"
#include "output/views/report.h"
#include "output/views/run_facts.h"
#include "profile/functions.h"

static void json_inputs(struct json *json, const struct profile *profile) {
    json_array(json, "inputs");
    vec_for_each (input, &profile->inputs) {
        const struct run_info *run = &input->recording->run;
        json_object(json, NULL);
        json_string(json, "name", input->path);
        json_machine(json, run);
        json_uint(json, "started_unix_ms", run->started_unix_ns / 1000000);
        if (run->rank)
            json_uint(json, "rank", run->rank - 1);
        json_end_object(json);
    }
    json_end_array(json);
}

/* The event that the timeline's lanes show: wall time in place of its parts, if it was recorded. */
static size_t lane_event(const struct profile *profile, uint8_t number) {
    const struct event_info *info = &profile->events.items[number].info;
    size_t wall = profile_event_with(profile, ROLE_WALL);
    bool is_part = info->flags & EVENT_CPU_TIME || info->role == ROLE_WAIT;
    return is_part && wall < profile->events.len ? wall : number;
}

static void json_event(struct json *json, const struct profile *profile, uint8_t number) {
    const struct profile_event *event = &profile->events.items[number];
    AUTO_FREE char *sampling = event_description(profile, number);
    json_object(json, NULL);
    json_string(json, "name", event->info.name);
    json_string(json, "unit", unit_name(event->info.unit));
    json_string(json, "sampling", sampling);
    json_bool(json, "is_cpu_time", event->info.flags & EVENT_CPU_TIME);
    json_bool(json, "is_of_waits", event_is_of_waits(&event->info));
    json_bool(json, "is_sampled", event->info.role == ROLE_SAMPLED);
    json_bool(json, "is_wall_time", event->info.role == ROLE_WALL);
    json_uint(json, "lane_event", lane_event(profile, number));
    json_bool(json, "is_exact", event_is_exact(event));
    json_bool(json, "estimated", event->info.flags & EVENT_ESTIMATED);
    json_bool(json, "scaled", event->scaled);
    json_uint(json, "samples", event->samples);
    json_end_object(json);
}

/* Only those that have samples. */
static void json_threads(struct json *json, const struct profile *profile) {
    AUTO_FREE bool *sampled = memory_new(profile->threads.len + 1, sizeof *sampled);
    for (size_t i = 0; i < profile->samples.len; i++)
        sampled[profile->threads.items[profile->samples.thread[i]].latest] = true;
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

static void json_functions(struct json *json, const struct profile *profile) {
    AUTO(map_free) struct map places = {0};
    AUTO_VEC u32_vec strings = {0};
    json_array(json, "functions");
    vec_for_each (function, &profile->functions) {
        json_array(json, NULL);
        json_string(json, NULL, profile_string(profile, function->name));
        json_uint(json, NULL, place_in(&places, &strings, function->module_name));
        json_uint(json, NULL, place_in(&places, &strings, function->file));
        json_uint(json, NULL, function->line);
        json_uint(json, NULL, function->kernel);
        json_uint(json, NULL, function->unnamed);
        if (*profile_function_aside(profile, function))
            json_string(json, NULL, profile_function_aside(profile, function));
        json_end_array(json);
    }
    json_end_array(json);
    json_array(json, "strings");
    vec_for_each (string, &strings)
        json_string(json, NULL, profile_string(profile, *string));
    json_end_array(json);
}

/* The timeline ends after a whole number of steps. */
static void json_timeline(struct json *json, const struct excerpt *excerpt) {
    const struct samples *samples = &excerpt->profile->samples;
    uint64_t last = 0, step = excerpt->step_ns, end = profile_longest_duration(excerpt->profile);
    for (size_t i = 0; i < samples->len; i++)
        last = samples->time[i] > last ? samples->time[i] : last;
    end = end > last ? end - 1 : last;
    json_uint(json, "step_ns", step);
    json_uint(json, "end_ns", (end / step + 1) * step);
    json_bool(json, "has_times", last);
}

/* The views of `report` that can show something, each with its event. */
static void json_views(struct json *json, const struct excerpt *excerpt) {
    json_object(json, "views");
    for (size_t i = 0; view_names[i]; i++) {
        /* A check looks at the event and the filter, and not at the sums. */
        struct selection selection = {
            .profile = excerpt->profile,
            .event = view_event(views[i], excerpt->profile, excerpt->event),
            .cpu_passes = excerpt->filter.cpus.len ? &(bool){true} : NULL,
        };
        selection.all = profile_event_total(excerpt->profile, selection.event);
        struct error *unfit = views[i]->check ? views[i]->check(&selection) : NULL;
        if (!unfit)
            json_string(json, view_names[i],
                        excerpt->profile->events.items[selection.event].info.name);
        error_free(unfit);
    }
    json_end_object(json);
}

struct error *ask_facts(struct query *query) {
    const struct excerpt *excerpt = &query->engine->excerpt;
    const struct profile *profile = query->profile;
    struct json *json = &query->json;
    bool has_inlines = false;
    vec_for_each (frame, &profile->frames)
        has_inlines |= frame->place_count > 1 && !excerpt->filter.no_inline;
    json_run(json, &(struct selection){.profile = profile});
    json_inputs(json, profile);
    json_bool(json, "filtered", excerpt->is_filtered);
    json_bool(json, "has_inlines", has_inlines);
    json_bool(json, "own", excerpt->filter.own);
    json_uint(json, "event", excerpt->event);
    json_array(json, "events");
    for (size_t i = 0; i < profile->events.len; i++)
        json_event(json, profile, (uint8_t)i);
    json_end_array(json);
    json_timeline(json, excerpt);
    json_views(json, excerpt);
    json_threads(json, profile);
    json_region_kinds(json, profile);
    json_functions(json, profile);
    return NULL;
}
