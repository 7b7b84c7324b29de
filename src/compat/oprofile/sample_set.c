#include "compat/oprofile/sample_set.h"

#include "base/text.h"
#include "cli/frame/load.h"
#include "compat/oprofile/lists.h"
#include "compat/oprofile/session_dir.h"
#include "compat/oprofile/warnings.h"

#include <strings.h>

#define TIMER_NAME "TIMER"
#define LEFT_OUT UINT32_MAX

/* Which of the lists of patterns an image matches. */
struct image_match {
    bool app, library, bare, excluded, recorded;
};

struct chooser {
    const struct profile_spec *spec;
    struct sample_set *set;
    struct image_match *matches; /* by image */
    DICT(uint32_t) origins;      /* threads and CPUs that are not separated share one */
    struct map hits;             /* by origin and stack */
};

/* A path is also tried as it resolves, since recordings hold real paths. */
static void match_images(const struct chooser *chooser, const string_vec *patterns, size_t field) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC string_vec all = {0};
    vec_for_each (pattern, patterns) {
        AUTO_FREE char *absolute = path_absolute(*pattern);
        vec_push(&all, *pattern);
        if (**pattern != '*')
            vec_push(&all, arena_string(&arena, absolute));
    }
    const string_vec *images = &chooser->set->catalog.images.strings;
    for (size_t i = 0; i < images->len; i++)
        *(bool *)((char *)&chooser->matches[i] + field) =
            patterns_match_path(&all, images->items[i]);
}

static bool admits_images(const struct chooser *chooser, uint32_t app, uint32_t image) {
    const string_vec *values = chooser->spec->values;
    struct image_match of_app = chooser->matches[app], of_image = chooser->matches[image];
    return (!values[TAG_IMAGE].len || of_app.app) &&
           (!values[TAG_LIB_IMAGE].len || of_image.library) &&
           (!values[TAG_NONE].len || of_app.bare || of_image.bare) && !of_app.excluded &&
           !of_image.excluded && (app == image || !chooser->set->reader->exclude_dependent);
}

static bool admits_event(const struct profile_spec *spec, const struct op_event *event,
                         const struct event_spec *asked) {
    bool is_named = !spec->values[TAG_EVENT].len;
    vec_for_each (name, &spec->values[TAG_EVENT])
        is_named |= strcasecmp(*name, event->name) == 0 || strcmp(*name, "all") == 0 ||
                    (asked && strcasecmp(*name, asked->name) == 0);
    return is_named && spec_admits_number(spec, TAG_UNIT_MASK, event->mask) &&
           (spec_admits_number(spec, TAG_COUNT, event->count) ||
            (asked && spec_admits_number(spec, TAG_COUNT, asked->count)));
}

static uint32_t add_event(struct chooser *chooser, size_t input_number, size_t index) {
    struct sample_set *set = chooser->set;
    const struct input *input = &set->sessions.profile->inputs.items[input_number];
    const struct event_info *info = &input->recording->events.items[index];
    const event_spec_vec *specs = &set->sessions.setups.items[input_number].events;
    const struct event_spec *asked = index < specs->len ? &specs->items[index] : NULL;
    bool is_timer = info->flags & EVENT_FALLBACK;
    struct op_event event = {
        .name = is_timer ? TIMER_NAME
                : asked  ? asked->name
                         : info->name,
        .count = is_timer ? 0 : info->period,
        .mask = asked ? asked->mask : 0,
        .period = info->period,
        .is_timer = is_timer,
        .profile_event = input->events[index],
    };
    if (!admits_event(chooser->spec, &event, asked))
        return LEFT_OUT;
    bool merges_masks = reader_merges(set->reader, MERGE_UNIT_MASK);
    vec_for_each (known, &set->events) {
        if (strcasecmp(known->name, event.name) == 0 && known->period == event.period &&
            (merges_masks || known->mask == event.mask)) {
            known->is_mask_merged |= known->mask != event.mask;
            return (uint32_t)(known - set->events.items);
        }
    }
    vec_push(&set->events, event);
    return (uint32_t)set->events.len - 1;
}

static bool admits_task(const struct profile_spec *spec, enum spec_tag tag, bool is_separated,
                        uint64_t number) {
    return is_separated ? spec_admits_number(spec, tag, number)
                        : !spec->values[tag].len || list_has(&spec->values[tag], "all");
}

static uint32_t add_origin(struct chooser *chooser, uint32_t input, uint32_t event, size_t sample) {
    struct sample_set *set = chooser->set;
    const struct profile *profile = set->sessions.profile;
    const struct profile_thread *thread = &profile->threads.items[profile->samples.thread[sample]];
    uint64_t pid = profile->processes.items[thread->process].pid;
    uint32_t cpu = profile->samples.cpu[sample];
    uint64_t separate = set->sessions.setups.items[input].separate;
    bool by_cpu = separate & SEPARATE_CPU, by_thread = separate & SEPARATE_THREAD;
    if (!admits_task(chooser->spec, TAG_CPU, by_cpu, cpu) ||
        !admits_task(chooser->spec, TAG_TGID, by_thread, pid) ||
        !admits_task(chooser->spec, TAG_TID, by_thread, thread->tid))
        return LEFT_OUT;
    by_cpu &= !reader_merges(set->reader, MERGE_CPU);
    by_thread &= !reader_merges(set->reader, MERGE_TGID);
    bool by_tid = by_thread && !reader_merges(set->reader, MERGE_TID);
    struct origin origin = {
        .event = event,
        .cpu = by_cpu ? cpu : NOT_SEPARATED,
        .tgid = by_thread ? (uint32_t)pid : NOT_SEPARATED,
        .tid = by_tid ? (uint32_t)thread->tid : NOT_SEPARATED,
        .program = set->catalog.program_of_process.items[thread->process],
        .input = input,
    };
    bool added;
    uint32_t *number = dict_insert(&chooser->origins, &added, key_bytes(&origin, sizeof origin));
    if (added) {
        *number = (uint32_t)set->origins.len;
        vec_push(&set->origins, origin);
    }
    return *number;
}

static uint32_t recorded_app(const struct sample_set *set, const struct origin *origin,
                             const struct op_symbol *symbol) {
    uint64_t needed =
        symbol_module(set, symbol)->info.kind == MODULE_KERNEL ? SEPARATE_KERNEL : SEPARATE_LIBRARY;
    return set->sessions.setups.items[origin->input].separate & needed ? origin->program
                                                                       : symbol->image;
}

uint32_t sample_set_app(const struct sample_set *set, const struct origin *origin,
                        uint32_t number) {
    const struct op_symbol *symbol = &set->catalog.symbols.items[number];
    return reader_merges(set->reader, MERGE_LIB) ? symbol->image
                                                 : recorded_app(set, origin, symbol);
}

static uint32_t add_hit(struct chooser *chooser, uint32_t origin_number, uint32_t stack) {
    struct sample_set *set = chooser->set;
    const struct origin *origin = &set->origins.items[origin_number];
    uint32_t site =
        set->catalog.site_of_frame.items[set->sessions.profile->stacks.items[stack].frame];
    const struct op_symbol *symbol = symbol_at_site(set, site);
    uint32_t app = recorded_app(set, origin, symbol);
    bool was_recorded = !set->sessions.setups.items[origin->input].images ||
                        chooser->matches[app].recorded || chooser->matches[symbol->image].recorded;
    if (!was_recorded || !admits_images(chooser, app, symbol->image))
        return LEFT_OUT;
    app = sample_set_app(set, origin, set->catalog.sites.items[site].symbol);
    vec_push(&set->hits, (struct hit){origin_number, stack, app, site});
    return (uint32_t)set->hits.len - 1;
}

static void choose_from_input(struct chooser *chooser, uint32_t number) {
    struct sample_set *set = chooser->set;
    const struct samples *samples = &set->sessions.profile->samples;
    const struct input *input = &set->sessions.profile->inputs.items[number];
    uint32_t events[EVENT_LIMIT + 1];
    memset(events, 0xff, sizeof events);
    for (size_t i = 0; i < input->recording->events.len; i++)
        events[input->events[i]] = add_event(chooser, number, i);
    AUTO_VEC string_vec images = {0};
    if (set->sessions.setups.items[number].images)
        list_split(set->sessions.setups.items[number].images, &set->sessions.arena, &images);
    match_images(chooser, &images, offsetof(struct image_match, recorded));

    AUTO(map_free) struct map origins = {0};
    for (size_t i = input->first_sample; i < input->first_sample + input->sample_count; i++) {
        uint32_t event = events[samples->event[i]];
        if (event == LEFT_OUT)
            continue;
        bool added;
        uint32_t low = (uint32_t)samples->cpu[i] << 8 | samples->event[i];
        struct map_entry *origin = map_insert(&origins, map_pair(samples->thread[i], low), &added);
        if (added)
            origin->value = add_origin(chooser, number, event, i);
        if (origin->value == LEFT_OUT)
            continue;
        struct map_entry *hit = map_insert(
            &chooser->hits, map_pair((uint32_t)origin->value, samples->stack[i]), &added);
        if (added)
            hit->value = add_hit(chooser, (uint32_t)origin->value, samples->stack[i]);
        if (hit->value != LEFT_OUT) {
            amount_add(&set->hits.items[hit->value].amount,
                       (struct amount){profile_sample_weight(set->sessions.profile, i), 1});
            set->samples++;
        }
    }
}

static struct error *explain_emptiness(struct invocation *call, const struct sample_set *set,
                                       const struct profile_spec *spec) {
    struct error *err = no_sample_files();
    if (!set->sessions.profile->samples.len) {
        sample_set_warn(call, set, false);
        return error_hint(err, "the session has no samples: a longer run, or a smaller count");
    }
    for (enum spec_tag tag = TAG_CPU; tag <= TAG_TID; tag++)
        if (spec->values[tag].len && !(set->sessions.setups.items[0].separate &
                                       (tag == TAG_CPU ? SEPARATE_CPU : SEPARATE_THREAD)))
            return error_hint(err, "%s: needs a session from operf --separate-%s",
                              spec_tag_name(tag), tag == TAG_CPU ? "cpu" : "thread");
    return error_hint(err, "`opreport --long-filenames` alone shows what the session has");
}

struct error *sample_set_make(struct invocation *call, const struct reader_options *reader,
                              const struct profile_spec *spec, const char *role,
                              struct sample_set *set) {
    set->reader = reader;
    struct error *err = sessions_read(call, reader, spec, role, &set->sessions);
    if (err)
        return err;
    catalog_make(call, &set->sessions, reader, &set->catalog);
    AUTO_FREE struct image_match *matches =
        memory_new(set->catalog.images.strings.len, sizeof *matches);
    struct chooser chooser = {spec, set, matches};
    match_images(&chooser, &spec->values[TAG_IMAGE], offsetof(struct image_match, app));
    match_images(&chooser, &spec->values[TAG_LIB_IMAGE], offsetof(struct image_match, library));
    match_images(&chooser, &spec->values[TAG_NONE], offsetof(struct image_match, bare));
    match_images(&chooser, &spec->values[TAG_IMAGE_EXCLUDE],
                 offsetof(struct image_match, excluded));
    for (uint32_t input = 0; input < set->sessions.profile->inputs.len; input++)
        choose_from_input(&chooser, input);
    dict_free(&chooser.origins);
    map_free(&chooser.hits);
    return set->hits.len ? NULL : explain_emptiness(call, set, spec);
}

struct error *sample_set_of_words(struct invocation *call, const struct reader_options *reader,
                                  const char *role, struct sample_set *set) {
    struct error *err = profile_specs_parse(call->words, call->word_count, &set->own_specs);
    if (!err && set->own_specs.compares)
        return error_hint(error_new("%s cannot compare profiles", call->program),
                          "opreport -l { OLD } { NEW }");
    return err ? err : sample_set_make(call, reader, &set->own_specs.sides[0], role, set);
}

static void warn_of_rebuilds(const struct sample_set *set, caveat_vec *warnings) {
    AUTO(map_free) struct map builds = {0};
    vec_for_each (hit, &set->hits) {
        const struct op_symbol *symbol = symbol_at_site(set, hit->site);
        bool added;
        struct map_entry *build = map_insert(&builds, symbol->image, &added);
        if (added || build->value == symbol->module) {
            build->value = symbol->module;
        } else if (build->value != LEFT_OUT) {
            build->value = LEFT_OUT;
            caveats_add(warnings, "several-builds", NULL,
                        "the samples of %s are from several builds, each with symbols of its own",
                        interned(&set->catalog.images, symbol->image));
        }
    }
}

/* The layouts call each of them TIMER:0. */
static void warn_of_timers(const struct sample_set *set, caveat_vec *warnings) {
    AUTO(buffer_free) struct buffer periods = {0};
    size_t timers = 0;
    vec_for_each (event, &set->events)
        if (event->is_timer)
            buffer_printf(&periods, "%s%s", timers++ ? ", " : "",
                          text_duration(event->period).text);
    if (timers > 1)
        caveats_add(warnings, "several-timers", "the same count and --callgraph for each run",
                    "the timer ran at different periods (%s), so each has a column of its own",
                    buffer_string(&periods));
}

static stack_amount_vec stacks_of_event(const struct sample_set *set, uint32_t event) {
    stack_amount_vec stacks = {0};
    size_t count = set->sessions.profile->stacks.len;
    AUTO_FREE struct amount *sums = memory_new(count, sizeof *sums);
    vec_for_each (hit, &set->hits)
        if (set->origins.items[hit->origin].event == event)
            amount_add(&sums[hit->stack], hit->amount);
    for (uint32_t stack = 0; stack < count; stack++)
        if (sums[stack].samples)
            vec_push(&stacks, (struct stack_amount){stack, 0, sums[stack]});
    return stacks;
}

void sample_set_warn(struct invocation *call, const struct sample_set *set, bool with_stacks) {
    AUTO(caveats_free) caveat_vec warnings = {0};
    for (uint32_t i = 0; i < set->events.len; i++) {
        AUTO_VEC stack_amount_vec chosen = stacks_of_event(set, i);
        warnings_find(set->sessions.profile, set->events.items[i].profile_event, &chosen,
                      with_stacks, &warnings);
    }
    vec_for_each (event, &set->events)
        if (!event->period)
            caveats_add(&warnings, "unequal-weights", "scorch report, which weighs them",
                        "the samples of %s differ in weight, and are counted alike here",
                        event->name);
    warn_of_timers(set, &warnings);
    warn_of_rebuilds(set, &warnings);
    warn_of_caveats(&call->console, &warnings);
}

void sample_set_free(struct sample_set *set) {
    vec_free(&set->events);
    vec_free(&set->origins);
    vec_free(&set->hits);
    catalog_free(&set->catalog);
    sessions_free(&set->sessions);
    profile_specs_free(&set->own_specs);
}
