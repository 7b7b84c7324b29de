#include "profile/teams.h"

#include "base/text.h"
#include "profile/own_code.h"

enum {
    /* Joining adds at most so many stacks for each that there is, beyond an allowance. */
    GROWTH_LIMIT = 8,
    GROWTH_ALLOWANCE = 1 << 20,
};

/* The lists are those of text_is_listed. The names serve where a runtime is linked statically. */
static const struct {
    enum layer layer;
    const char *modules, *names;
} layers[] = {
    {LAYER_OPENMP, OPENMP_MODULES, "GOMP_* gomp_* __kmp* kmp_flag* omp_set_lock omp_set_nest_lock"},
    {LAYER_TBB, TBB_MODULES, "tbb::detail::r1::*"},
    {LAYER_MPI, "libmpi.* libmpi_* libmpich* libmpifort* libopen-pal* mca_* libmca_*",
     "PMPI_* opal_progress"},
    {LAYER_SYSTEM, "libc.so* libc-* ld-* libpthread* libgcc_s* libscorch* [vdso]", "*@plt"},
};
static const char forking_calls[] = "GOMP_parallel* __kmpc_fork_call __kmp_fork_call";
/* What is called outside regions, by a program or by the constructor of a static libgomp. Stripped,
 * the end of a region has no name to go by. */
static const char other_calls[] =
    "omp_* __kmpc_global_thread_num __kmpc_push_* __kmpc_begin __kmpc_ok_to_fork GOMP_target* "
    "gomp_init_num_threads gomp_init_affinity gomp_affinity_*";

static const char *name_of(const struct profile *profile, uint32_t function) {
    return profile_string(profile, profile->functions.items[function].plain_name);
}

static enum layer find_layer(const struct profile *profile, uint32_t number) {
    const struct profile_function *function = &profile->functions.items[number];
    if (function->kernel)
        return LAYER_SYSTEM;
    for (size_t i = 0; i < ARRAY_LEN(layers); i++)
        if (text_is_listed(profile_string(profile, function->module_name), layers[i].modules) ||
            text_is_listed(name_of(profile, number), layers[i].names))
            return layers[i].layer;
    return !function->file && !name_is_outlined(name_of(profile, number)) &&
                   function_is_of_system(profile, function)
               ? LAYER_SYSTEM
               : LAYER_PROGRAM;
}

enum layer function_layer(struct team_places *places, uint32_t function) {
    if (function >= places->layers.len)
        vec_resize(&places->layers, places->profile->functions.len);
    uint8_t *known = &places->layers.items[function];
    if (!*known)
        *known = (uint8_t)(1 + FUNCTION_TRAIT(places->profile, function, layer,
                                              find_layer(places->profile, function)));
    return (enum layer)(*known - 1);
}

bool profile_has_runtimes(struct team_places *places) {
    for (; !places->has_runtimes && places->searched < places->profile->functions.len;
         places->searched++)
        places->has_runtimes = function_layer(places, places->searched) > LAYER_PROGRAM;
    return places->has_runtimes;
}

/* The function that holds the code of a stack's leaf. */
static uint32_t holder_of(const struct profile *profile, uint32_t stack) {
    const struct profile_frame *leaf = profile_leaf(profile, stack);
    return profile_place(profile, leaf, leaf->place_count - 1)->function;
}

/* The loader calls a runtime's constructor and destructor. */
static bool is_in_loader(const struct profile *profile, uint32_t stack) {
    if (stack_is_root(stack))
        return false;
    uint32_t module = profile->functions.items[holder_of(profile, stack)].module_name;
    return text_starts_with(profile_string(profile, module), "ld-");
}

static bool runs_teams(enum layer layer) {
    return layer == LAYER_OPENMP || layer == LAYER_TBB;
}

/* What a runtime calls as it starts, such as a tool or a library's constructor, is no body. */
static bool may_call_body(struct team_place place) {
    return place.call || place.is_worker || !place.is_whole;
}

static struct team_place place_below(struct team_places *places, struct team_place place,
                                     uint32_t stack) {
    const struct profile *profile = places->profile;
    uint32_t parent = profile->stacks.items[stack].parent, function = holder_of(profile, stack);
    enum layer layer = function_layer(places, function);
    place.depth++;
    place.calls_mpi |= layer == LAYER_MPI && text_is_listed(name_of(profile, function), "*MPI_*");
    if (layer == LAYER_SYSTEM || place.layer == LAYER_MPI)
        return place;
    if (runs_teams(layer)) {
        const char *name = name_of(profile, function);
        bool is_outermost = !place.call && !place.is_worker && !runs_teams(place.layer) &&
                            !is_in_loader(profile, parent);
        if (is_outermost && place.layer == LAYER_SYSTEM)
            place.is_worker = place.is_whole;
        else if (is_outermost && !text_is_listed(name, other_calls))
            place.call = parent;
        place.is_openmp |= layer == LAYER_OPENMP;
        place.forks |= layer == LAYER_OPENMP && text_is_listed(name, forking_calls);
        place.has_forked |= place.forks;
    } else if (runs_teams(place.layer) && may_call_body(place)) {
        /* Any call of TBB may begin a loop. Where its tasks recurse, the outermost one counts. */
        place.forks |= place.layer == LAYER_TBB && place.last_body &&
                       holder_of(profile, place.last_body) != function;
        place.under = place.forks || !place.first_body ? parent : place.under;
        place.first_body = place.first_body ?: stack;
        place.last_body = stack;
        place.forks = false;
    }
    place.layer = (uint8_t)layer;
    return place;
}

struct team_place team_place_of(struct team_places *places, uint32_t stack) {
    const struct profile *profile = places->profile;
    if (stack >= places->stacks.len)
        vec_resize(&places->stacks, profile->stacks.len);
    struct team_place *known = places->stacks.items;
    uint32_t at = stack;
    for (; !stack_is_root(at) && !known[at].is_known; at = profile->stacks.items[at].parent)
        vec_push(&places->pending, at);
    if (stack_is_root(at))
        known[at] = (struct team_place){.is_known = true, .is_whole = at == STACK_WHOLE};
    while (places->pending.len) {
        uint32_t callee = places->pending.items[--places->pending.len];
        known[callee] = place_below(places, known[at], callee);
        at = callee;
    }
    return known[stack];
}

void team_places_free(struct team_places *places) {
    vec_free(&places->layers);
    vec_free(&places->stacks);
    vec_free(&places->pending);
}

/* A run of one leader's samples that are all under one call. The region began after `since`, the
 * time of the leader's sample before, and ended before `until`, that of its next. */
struct visit {
    uint64_t since, from, to, until;
    uint32_t call;
};

/* From `from` on, a leader ran some body below `under`. */
struct anchor {
    uint64_t from;
    uint32_t visit, under;
};

typedef VEC(struct anchor) anchor_vec;

struct leader {
    uint64_t last_time;
    uint32_t visit; /* 1 + its number, while the latest sample is in one */
};

/* The key of the anchors that stand for a process's visits, whatever their bodies. */
#define ANY_BODY (UINT32_MAX - 1)

struct joiner {
    struct profile *profile;
    const struct input *input;
    struct team_places places;
    VEC(struct visit) visits;
    struct map lists; /* by process and body: the number of its list in `anchors` */
    VEC(anchor_vec) anchors;
    struct map leaders; /* by process: 1 + its only leader, or 0 if it has several */
    struct map grafts;  /* by a worker's stack and where it goes */
    u32_vec frames;
    size_t stack_limit;
};

static void joiner_free(struct joiner *joiner) {
    team_places_free(&joiner->places);
    vec_free(&joiner->visits);
    map_free(&joiner->lists);
    vec_for_each (list, &joiner->anchors)
        vec_free(list);
    vec_free(&joiner->anchors);
    map_free(&joiner->leaders);
    map_free(&joiner->grafts);
    vec_free(&joiner->frames);
}

static uint64_t time_of(const struct profile *profile, size_t sample) {
    return profile->samples.time ? profile->samples.time[sample] : 0;
}

static const struct profile_thread *thread_of(const struct profile *profile, size_t sample) {
    return &profile->threads.items[profile->samples.thread[sample]];
}

/* Waits and allocations are sums over some time, so they do not tell where a thread was when. */
static bool is_moment(const struct profile *profile, size_t sample) {
    return profile->events.items[profile->samples.event[sample]].info.role == ROLE_SAMPLED;
}

static void add_anchor(struct joiner *joiner, uint32_t process, uint32_t body,
                       struct anchor anchor) {
    bool added;
    struct map_entry *entry = map_insert(&joiner->lists, map_pair(process, body), &added);
    if (added) {
        entry->value = joiner->anchors.len;
        vec_push(&joiner->anchors, (anchor_vec){0});
    }
    anchor_vec *list = &joiner->anchors.items[entry->value];
    if (!list->len || vec_last(list)->visit != anchor.visit ||
        vec_last(list)->under != anchor.under)
        vec_push(list, anchor);
}

static const anchor_vec *anchors_of(const struct joiner *joiner, uint32_t process, uint32_t body) {
    const struct map_entry *entry = map_find(&joiner->lists, map_pair(process, body));
    return entry ? &joiner->anchors.items[entry->value] : NULL;
}

static void begin_visit(struct joiner *joiner, const struct profile_thread *thread,
                        struct visit visit) {
    bool added;
    struct map_entry *only = map_insert(&joiner->leaders, thread->process, &added);
    only->value = added || only->value == 1 + thread->latest ? 1 + thread->latest : 0;
    add_anchor(joiner, thread->process, ANY_BODY,
               (struct anchor){
                   .from = visit.from, .visit = (uint32_t)joiner->visits.len, .under = visit.call});
    vec_push(&joiner->visits, visit);
}

static void follow_leaders(struct joiner *joiner) {
    const struct profile *profile = joiner->profile;
    const struct input *input = joiner->input;
    AUTO_FREE struct leader *leaders = memory_new(input->recording->threads.len, sizeof *leaders);
    for (size_t i = input->first_sample; i < profile->samples.len; i++) {
        struct team_place place = team_place_of(&joiner->places, profile->samples.stack[i]);
        if (!is_moment(profile, i) || !place.is_whole || place.layer == LAYER_SYSTEM)
            continue;
        const struct profile_thread *thread = thread_of(profile, i);
        struct leader *leader = &leaders[thread->latest - input->thread_shift];
        uint64_t time = time_of(profile, i), since = leader->last_time;
        leader->last_time = time;
        if (leader->visit && joiner->visits.items[leader->visit - 1].call != place.call) {
            joiner->visits.items[leader->visit - 1].until = time;
            leader->visit = 0;
        }
        if (!place.call)
            continue;
        if (!leader->visit) {
            begin_visit(
                joiner, thread,
                (struct visit){
                    .since = since, .from = time, .until = TIME_NO_END, .call = place.call});
            leader->visit = (uint32_t)joiner->visits.len;
        }
        joiner->visits.items[leader->visit - 1].to = time;
        if (!place.first_body)
            continue;
        struct anchor anchor = {.from = time, .visit = leader->visit - 1, .under = place.under};
        add_anchor(joiner, thread->process, holder_of(profile, place.last_body), anchor);
        anchor.under = profile->stacks.items[place.first_body].parent;
        if (holder_of(profile, place.first_body) != holder_of(profile, place.last_body))
            add_anchor(joiner, thread->process, holder_of(profile, place.first_body), anchor);
    }
}

/* The anchor of the visit that surely was going on at `time`, or NULL. */
static const struct anchor *visit_around(const struct joiner *joiner, uint32_t process,
                                         uint64_t time) {
    const struct map_entry *only = map_find(&joiner->leaders, process);
    const anchor_vec *list = only && only->value ? anchors_of(joiner, process, ANY_BODY) : NULL;
    size_t begun = list && time ? vec_upper_bound(list, from, time) : 0;
    return begun && time <= joiner->visits.items[list->items[begun - 1].visit].to
               ? &list->items[begun - 1]
               : NULL;
}

/* The call under which the leader most likely was at `time`. Between two visits, the earlier one is
 * going on while the leader sleeps at its barrier, and the later one only just before it is seen.
 */
static uint32_t likeliest_call(const struct joiner *joiner, const anchor_vec *list, uint64_t time,
                               uint64_t period) {
    size_t begun = vec_upper_bound(list, from, time);
    if (!begun || begun == list->len)
        return list->items[begun - (begun > 0)].under;
    const struct anchor *earlier = &list->items[begun - 1], *later = earlier + 1;
    const struct visit *before = &joiner->visits.items[earlier->visit];
    const struct visit *after = &joiner->visits.items[later->visit];
    if (time <= before->to)
        return earlier->under;
    bool may_go_on = time<before->until, may_have_begun = time> after->since;
    if (may_go_on != may_have_begun)
        return may_go_on ? earlier->under : later->under;
    uint64_t ahead = later->from - time;
    return ahead < time - before->to && (!may_go_on || ahead < period / 2) ? later->under
                                                                           : earlier->under;
}

/* A body that a leader never ran, as that of a section, belongs to the visits during which it did.
 */
static void anchor_other_bodies(struct joiner *joiner) {
    const struct profile *profile = joiner->profile;
    size_t of_leaders = joiner->anchors.len;
    for (size_t i = joiner->input->first_sample; i < profile->samples.len; i++) {
        struct team_place place = team_place_of(&joiner->places, profile->samples.stack[i]);
        if (!place.is_worker || !place.first_body || !place.is_openmp || !is_moment(profile, i))
            continue;
        uint32_t process = thread_of(profile, i)->process;
        uint32_t body = holder_of(profile, place.first_body);
        const anchor_vec *known = anchors_of(joiner, process, body);
        const struct anchor *around = known && known < joiner->anchors.items + of_leaders
                                          ? NULL
                                          : visit_around(joiner, process, time_of(profile, i));
        if (around)
            add_anchor(joiner, process, body, *around);
    }
}

/* The frames of `stack` from the leaf of `top` inwards, below `under`. If `top` is 0, those from
 * where the runtime begins. */
static uint32_t graft(struct joiner *joiner, uint32_t stack, uint32_t top, uint32_t under) {
    struct profile *profile = joiner->profile;
    bool added;
    struct map_entry *entry = map_insert(&joiner->grafts, map_pair(stack, under), &added);
    if (!added)
        return (uint32_t)entry->value;
    joiner->frames.len = 0;
    for (uint32_t at = stack; at >= top && team_place_of(&joiner->places, at).is_worker;
         at = profile->stacks.items[at].parent)
        vec_push(&joiner->frames, profile->stacks.items[at].frame);
    if (team_place_of(&joiner->places, under).depth + joiner->frames.len > STACK_DEPTH_LIMIT ||
        profile->stacks.len > joiner->stack_limit)
        return (uint32_t)(entry->value = stack);
    while (joiner->frames.len)
        under = profile_stack_below(profile, under, joiner->frames.items[--joiner->frames.len]);
    return (uint32_t)(entry->value = under);
}

static bool has_one_call(const anchor_vec *list) {
    vec_for_each (anchor, list)
        if (anchor->under != list->items->under)
            return false;
    return true;
}

static uint32_t joined_stack(struct joiner *joiner, size_t sample) {
    const struct profile *profile = joiner->profile;
    uint32_t stack = profile->samples.stack[sample], process = thread_of(profile, sample)->process;
    uint64_t time = time_of(profile, sample);
    struct team_place place = team_place_of(&joiner->places, stack);
    if (!place.is_worker)
        return stack;
    if (!place.first_body) {
        /* It waits: at the barrier if a region is going on, and otherwise for the next region. */
        const struct anchor *around = place.is_openmp && is_moment(profile, sample)
                                          ? visit_around(joiner, process, time)
                                          : NULL;
        return around ? graft(joiner, stack, 0, around->under) : stack;
    }
    const anchor_vec *list = anchors_of(joiner, process, holder_of(profile, place.first_body));
    if (!list || (!time && !has_one_call(list)))
        return stack;
    const struct event_info *event = &profile->events.items[profile->samples.event[sample]].info;
    uint64_t period = event->frequency ? 1000000000 / event->frequency : event->period;
    uint32_t under = likeliest_call(joiner, list, time, period);
    /* Right below the program's call, a body without the runtime's frames would be serial code. */
    bool is_in_runtime = runs_teams(team_place_of(&joiner->places, under).layer);
    return graft(joiner, stack, is_in_runtime ? place.first_body : 0, under);
}

static int earlier_first(const void *a, const void *b) {
    return COMPARE(((const struct anchor *)a)->from, ((const struct anchor *)b)->from);
}

void profile_join_workers(struct profile *profile, const struct input *input) {
    AUTO(joiner_free)
    struct joiner joiner = {
        .profile = profile,
        .input = input,
        .places = {.profile = profile},
        .stack_limit = profile->stacks.len * GROWTH_LIMIT + GROWTH_ALLOWANCE,
    };
    follow_leaders(&joiner);
    anchor_other_bodies(&joiner);
    vec_for_each (list, &joiner.anchors)
        vec_sort(list, earlier_first);
    AUTO(dict_free) DICT(uint32_t) of_waits = {0}; /* so that a span has the stack of its sample */
    struct samples *samples = &profile->samples;
    for (size_t i = input->first_sample; joiner.visits.len && i < samples->len; i++) {
        uint32_t joined = joined_stack(&joiner, i);
        if (joined != samples->stack[i] &&
            profile->events.items[samples->event[i]].info.role == ROLE_WAIT)
            *dict_insert(&of_waits, NULL, KEY_NUMBERS(samples->thread[i], time_of(profile, i))) =
                joined;
        samples->stack[i] = joined;
    }
    vec_for_each (span, &input->recording->spans) {
        const uint32_t *joined =
            span->kind == SPAN_WAIT && of_waits.len
                ? dict_find(&of_waits, KEY_NUMBERS(span->thread + input->thread_shift, span->start))
                : NULL;
        span->stack = joined ? *joined : span->stack;
    }
}

bool name_is_outlined(const char *name) {
    return strstr(name, "._omp_fn.") || strstr(name, ".omp_outlined") ||
           strstr(name, ".omp_task_entry.");
}

/* The nearest function around the leaf of `stack` that the source has. */
static uint32_t source_function(struct team_places *places, uint32_t stack, uint32_t level) {
    const struct profile *profile = places->profile;
    for (; !stack_is_root(stack); stack = profile->stacks.items[stack].parent, level = 0) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (; level < frame->place_count; level++) {
            uint32_t function = profile_place(profile, frame, level)->function;
            if (function_layer(places, function) == LAYER_PROGRAM &&
                !name_is_outlined(name_of(profile, function)))
                return function;
        }
    }
    return UINT32_MAX;
}

/* A task runs below whichever function waits for it, so the caller alone does not prove it. GCC
 * names the host, and with clang it is at least declared before, in the same file. */
static bool may_be_part_of(const struct profile *profile, uint32_t outlined, uint32_t host) {
    const struct profile_function *part = &profile->functions.items[outlined];
    const struct profile_function *whole = &profile->functions.items[host];
    return *name_of(profile, outlined) == '.'
               ? part->file == whole->file && part->line >= whole->line
               : text_starts_with(name_of(profile, outlined), name_of(profile, host)) &&
                     strchr(". (", name_of(profile, outlined)[strlen(name_of(profile, host))]);
}

uint32_t team_host_of(struct team_places *places, uint32_t stack, uint32_t function) {
    const struct profile *profile = places->profile;
    if (!name_is_outlined(name_of(profile, function)))
        return function;
    uint32_t host = source_function(places, profile->stacks.items[stack].parent, 0);
    return host != UINT32_MAX && may_be_part_of(profile, function, host) ? host : function;
}

u32_vec profile_outlined_from(const struct profile *profile, const u32_vec *outlined,
                              uint32_t function) {
    u32_vec found = {0};
    AUTO(map_free) struct map candidates = {0};
    vec_for_each (part, outlined) {
        uint32_t i = *part;
        if (i == function || !may_be_part_of(profile, i, function))
            continue;
        if (*name_of(profile, i) == '.')
            map_insert(&candidates, i, NULL);
        else if (profile->functions.items[i].module == profile->functions.items[function].module)
            vec_push(&found, i);
    }
    AUTO(team_places_free) struct team_places places = {.profile = profile};
    for (uint32_t stack = STACK_END_COUNT; candidates.len && stack < profile->stacks.len; stack++) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = 0; level < frame->place_count; level++) {
            uint32_t part = profile_place(profile, frame, level)->function;
            if (map_find(&candidates, part) && source_function(&places, stack, level) == function) {
                vec_push(&found, part);
                map_remove(&candidates, part);
            }
        }
    }
    return found;
}
