#include "output/page/excerpt.h"

#include "profile/regions.h"

static void read_filter(struct cursor *in, struct excerpt *excerpt) {
    struct filter *filter = &excerpt->filter;
    excerpt->event = (uint8_t)cursor_uleb(in);
    excerpt->is_filtered = cursor_uleb(in);
    filter->no_inline = cursor_uleb(in);
    filter->own = cursor_uleb(in);
    for (const char *pattern; *(pattern = cursor_string(in));)
        vec_push(&excerpt->profile->own_patterns,
                 profile_string(excerpt->profile, intern(&excerpt->profile->strings, pattern)));
    for (uint64_t thread; (thread = cursor_uleb(in));)
        vec_push(&filter->threads, (uint32_t)thread - 1);
    for (uint64_t cpu; (cpu = cursor_uleb(in));)
        vec_push(&filter->cpus, cpu - 1);
    for (uint64_t count = cursor_uleb(in); count && !in->failed; count--) {
        struct time_range range = {.from = cursor_uleb(in)};
        range.to = cursor_uleb(in);
        vec_push(&filter->times, range);
    }
}

static struct error *read_input(struct cursor *in, struct profile *profile) {
    const char *path = cursor_string(in);
    struct recording *recording;
    struct error *err = recording_parse_records(cursor_blob(in), &recording);
    if (err)
        return err;
    recording->damaged_chunks += (size_t)cursor_uleb(in);
    uint64_t start_ns = cursor_uleb(in);
    vec_for_each (module, &recording->modules)
        module->advice = arena_string(&recording->arena, cursor_string(in));
    if ((err = profile_add(profile, recording, path)))
        return err;
    vec_last(&profile->inputs)->start_ns = start_ns;
    /* The share of all, the account of CPU time and the reach of chance are of the samples as they
     * were before they were filtered or summed. */
    struct amount *totals = vec_last(&profile->inputs)->totals;
    for (size_t i = 0; i < recording->events.len; i++) {
        totals[i].weight = cursor_uleb(in);
        totals[i].samples = cursor_uleb(in);
    }
    return NULL;
}

struct error *excerpt_read(struct span bytes, struct excerpt *excerpt) {
    struct cursor in = cursor_of(bytes);
    struct profile *profile = excerpt->profile = profile_new();
    profile->keeps_machinery = true; /* as far as the writer's profile did */
    excerpt->step_ns = cursor_uleb(&in);
    read_filter(&in, excerpt);
    for (uint64_t inputs = cursor_uleb(&in); inputs; inputs--) {
        struct error *err = read_input(&in, profile);
        if (err)
            return err;
    }
    profile_finish(profile);
    profile_align_ranks(profile, true);
    profile_add_regions(profile);
    for (size_t i = 0; i < profile->events.len; i++) {
        struct profile_event *event = &profile->events.items[i];
        struct amount total = profile_event_total(profile, (uint8_t)i);
        uint64_t squared_weights = cursor_u64(&in);
        event->samples = total.samples;
        event->weight = (double)total.weight;
        memcpy(&event->squared_weights, &squared_weights, sizeof squared_weights);
    }
    if (in.failed || !excerpt->step_ns || excerpt->event >= profile->events.len ||
        !profile->samples.len)
        return error_new("its profile is damaged");
    return NULL;
}

void excerpt_select(const struct excerpt *excerpt, struct filter filter, uint8_t event,
                    struct selection *selection) {
    /* What the narrower filter names lies within the excerpt's, or else has no samples here. */
    if (!filter.threads.len)
        filter.threads = excerpt->filter.threads;
    if (!filter.times.len)
        filter.times = excerpt->filter.times;
    filter.cpus = excerpt->filter.cpus;
    filter.no_inline |= excerpt->filter.no_inline;
    selection_of_numbers(excerpt->profile, &filter, event, selection);
    selection->filtered |= excerpt->is_filtered;
}

void excerpt_free(struct excerpt *excerpt) {
    profile_free(TAKE(excerpt->profile));
    vec_free(&excerpt->filter.threads);
    vec_free(&excerpt->filter.cpus);
    vec_free(&excerpt->filter.times);
}
