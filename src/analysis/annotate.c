#include "analysis/annotate_parts.h"

#include "base/text.h"

#define NO_SITE UINT32_MAX

/* Which frames are sites, and for each stack the nearest one towards the root that is at a site. */
struct site_index {
    uint32_t *by_frame, *nearest;
};

static void site_index_free(struct site_index *index) {
    free(index->by_frame);
    free(index->nearest);
}

static struct site_index index_sites(const struct annotator *annotator) {
    const struct profile *profile = annotator->profile;
    struct site_index index = {memory_new(profile->frames.len, sizeof(uint32_t)),
                               memory_new(profile->stacks.len, sizeof(uint32_t))};
    memset(index.by_frame, 0xff, profile->frames.len * sizeof(uint32_t));
    for (uint32_t i = 0; i < annotator->sites.len; i++)
        index.by_frame[annotator->sites.items[i].frame] = i;
    for (uint32_t i = STACK_END_COUNT; i < profile->stacks.len; i++) {
        const struct recorded_stack *stack = &profile->stacks.items[i];
        index.nearest[i] =
            index.by_frame[stack->frame] != NO_SITE ? i : index.nearest[stack->parent];
    }
    return index;
}

/* The caller frees them. */
static uint64_t *weigh_frames(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint64_t *by_stack = memory_new(profile->stacks.len, sizeof *by_stack);
    uint64_t *by_frame = memory_new(profile->frames.len, sizeof *by_frame);
    vec_for_each (selected, &selection->stacks)
        by_stack[selected->stack] += selected->amount.weight | 1;
    for (size_t i = profile->stacks.len; i-- > STACK_END_COUNT;) {
        by_stack[profile->stacks.items[i].parent] += by_stack[i];
        by_frame[profile->stacks.items[i].frame] += by_stack[i];
    }
    return by_frame;
}

void annotate_cache_weigh(struct annotate_cache *cache, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    if (cache->sites.len)
        return;
    AUTO_FREE uint64_t *weights = weigh_frames(selection);
    vec_resize(&cache->sites, profile->functions.len);
    for (uint32_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        for (uint32_t level = frame->place_count;
             level-- > selection_first_level(selection, frame);) {
            annotated_site_vec *sites =
                &cache->sites.items[profile_place(profile, frame, level)->function];
            if (!sites->len || vec_last(sites)->frame != i)
                vec_push(sites, (struct annotated_site){i, level, weights[i], NO_LINE, SIZE_MAX});
        }
    }
}

void annotate_cache_free_sites(struct annotate_cache *cache) {
    vec_for_each (sites, &cache->sites)
        vec_free(sites);
    vec_free(&cache->sites);
}

/* The frames of the selected samples that lie in the function. */
static void find_sites(struct annotator *annotator, uint32_t function) {
    AUTO(annotate_cache_free_sites) struct annotate_cache own = {0};
    struct annotate_cache *cache = annotator->cache ?: &own;
    annotate_cache_weigh(cache, annotator->selection);
    vec_for_each (site, &cache->sites.items[function])
        if (site->weight)
            vec_push(&annotator->sites, *site);
    if (annotator->sites.len || !annotator->options->even_unsampled)
        return;
    vec_for_each (site, &cache->sites.items[function])
        vec_push(&annotator->sites, *site);
}

static int heaviest_first(const void *a, const void *b) {
    const struct annotated_site *left = a, *right = b;
    int order = COMPARE(right->weight, left->weight);
    return order ? order : COMPARE(left->frame, right->frame);
}

static uint32_t heaviest_module(const struct annotator *annotator) {
    const struct profile *profile = annotator->profile;
    AUTO_FREE uint64_t *weights = memory_new(profile->modules.len, sizeof *weights);
    uint32_t heaviest = profile->frames.items[annotator->sites.items[0].frame].module;
    vec_for_each (site, &annotator->sites) {
        uint32_t module = profile->frames.items[site->frame].module;
        weights[module] += site->weight;
        if (weights[module] > weights[heaviest])
            heaviest = module;
    }
    return heaviest;
}

/* Addresses and line numbers of different builds do not compare, so one build is annotated. */
static void keep_one_build(struct annotator *annotator) {
    const struct profile *profile = annotator->profile;
    vec_sort(&annotator->sites, heaviest_first);
    uint32_t chosen = annotator->annotation->module_number = heaviest_module(annotator);
    const struct identity *identity = &profile->modules.items[chosen].recorded->info.identity;
    AUTO_FREE bool *is_same = memory_new(profile->modules.len, sizeof *is_same);
    vec_push(&annotator->modules, chosen);
    is_same[chosen] = true;
    for (uint32_t i = 0; i < profile->modules.len; i++) {
        const struct module_info *info = &profile->modules.items[i].recorded->info;
        if (i != chosen && info->kind != MODULE_KERNEL &&
            identity_same_code(identity, &info->identity)) {
            is_same[i] = true;
            vec_push(&annotator->modules, i);
        }
    }
    size_t kept = 0;
    vec_for_each (site, &annotator->sites)
        if (is_same[profile->frames.items[site->frame].module])
            annotator->sites.items[kept++] = *site;
    if (kept < annotator->sites.len)
        caveats_add(&annotator->annotation->caveats, "several-builds",
                    "annotate the recordings one at a time",
                    "the function ran in more than one build; only the samples of the one in %s "
                    "are shown",
                    profile->inputs.items[profile->modules.items[chosen].input].path);
    annotator->sites.len = kept;
}

static void place_sites(struct annotator *annotator) {
    const struct profile *profile = annotator->profile;
    vec_for_each (site, &annotator->sites) {
        const struct profile_frame *frame = &profile->frames.items[site->frame];
        uint32_t first = selection_first_level(annotator->selection, frame);
        for (uint32_t level = site->level + 1; level-- > first;) {
            const struct place *place = profile_place(profile, frame, level);
            const struct profile_function *function = &profile->functions.items[place->function];
            site->line =
                annotator_line(annotator, site->line,
                               (struct spelled_place){
                                   .function = profile_string(profile, function->plain_name),
                                   .declared_file = profile_string(profile, function->file),
                                   .declared_line = function->line,
                                   .file = profile_string(profile, place->file),
                                   .line = place->line,
                               });
        }
    }
}

/* For each line and instruction, the last stack that was added to its total: recursion counts once.
 */
struct last_counted {
    uint32_t *by_line, *by_instruction;
};

static void add_total(struct annotation *annotation, const struct annotated_site *site,
                      const struct stack_amount *selected, struct last_counted last) {
    if (site->instruction != SIZE_MAX &&
        last.by_instruction[site->instruction] != selected->stack) {
        last.by_instruction[site->instruction] = selected->stack;
        amount_add(&annotation->instructions.items[site->instruction].total, selected->amount);
    }
    for (uint32_t line = site->line; line != NO_LINE && last.by_line[line] != selected->stack;
         line = annotation->lines.items[line].caller) {
        last.by_line[line] = selected->stack;
        amount_add(&annotation->lines.items[line].total, selected->amount);
    }
}

static void add_self(struct annotation *annotation, const struct annotated_site *site,
                     struct amount amount) {
    amount_add(&annotation->self, amount);
    amount_add(&annotation->lines.items[site->line].self, amount);
    if (site->instruction != SIZE_MAX)
        amount_add(&annotation->instructions.items[site->instruction].self, amount);
}

static void mark_sampled_lines(struct annotator *annotator) {
    struct annotated_line *lines = annotator->annotation->lines.items;
    vec_for_each (site, &annotator->sites)
        for (uint32_t line = site->line; line != NO_LINE; line = lines[line].caller)
            lines[line].total = (struct amount){1, 1};
}

/* Returns the samples that are at no instruction. */
static uint64_t count_samples(struct annotator *annotator) {
    struct annotation *annotation = annotator->annotation;
    const struct recorded_stack *stacks = annotator->profile->stacks.items;
    AUTO(site_index_free) struct site_index index = index_sites(annotator);
    AUTO_FREE uint32_t *by_line = memory_new(annotation->lines.len, sizeof *by_line);
    AUTO_FREE uint32_t *by_instruction =
        memory_new(annotation->instructions.len, sizeof *by_instruction);
    uint64_t without_code = 0;
    vec_for_each (selected, &annotator->selection->stacks) {
        uint32_t first = index.nearest[selected->stack];
        for (uint32_t at = first; at; at = index.nearest[stacks[at].parent]) {
            struct annotated_site *site = &annotator->sites.items[index.by_frame[stacks[at].frame]];
            if (at == selected->stack)
                add_self(annotation, site, selected->amount);
            if (at == first) {
                amount_add(&annotation->total, selected->amount);
                without_code += site->instruction == SIZE_MAX ? selected->amount.samples : 0;
            }
            add_total(annotation, site, selected, (struct last_counted){by_line, by_instruction});
        }
    }
    return without_code;
}

static void annotator_free(struct annotator *annotator) {
    vec_free(&annotator->modules);
    vec_free(&annotator->sites);
    vec_for_each (scope, &annotator->scopes)
        vec_free(&scope->lines);
    vec_free(&annotator->scopes);
    map_free(&annotator->scope_numbers);
    map_free(&annotator->line_numbers);
    map_free(&annotator->file_numbers);
}

struct error *annotation_make_from(const struct annotate_supply *supply,
                                   const struct selection *selection, uint32_t function,
                                   const struct annotate_options *options,
                                   struct annotation *annotation) {
    const struct profile *profile = selection->profile;
    AUTO(annotator_free)
    struct annotator annotator = {
        .function = &profile->functions.items[function],
        .profile = profile,
        .selection = selection,
        .options = options,
        .annotation = annotation,
        .supply = supply,
        .cache = options->cache,
    };
    annotation->name = profile_string(profile, profile->functions.items[function].name);
    annotation->module = profile_string(profile, profile->functions.items[function].module_name);
    find_sites(&annotator, function);
    if (!annotator.sites.len)
        return error_new("%s has no samples", annotation->name);
    const struct event_info *event = &profile->events.items[selection->event].info;
    annotation->event = event->name;
    annotation->weighs_time = event->unit == UNIT_NANOSECONDS;
    annotation->all = selection->total;

    keep_one_build(&annotator);
    place_sites(&annotator);
    annotator_add_code(&annotator);
    if (!annotation->parts.len)
        return error_wrap(TAKE(annotation->no_code), "cannot annotate %s", annotation->name);
    if (options->rough_counts)
        mark_sampled_lines(&annotator);
    uint64_t without_code = options->rough_counts ? 0 : count_samples(&annotator);
    if (without_code)
        caveats_add(&annotation->caveats, "code-missing", annotation->no_code->hint,
                    "the instructions for %s of the %s samples are not shown: %s",
                    text_count(without_code).text, text_count(annotation->total.samples).text,
                    annotation->no_code->message);
    if (!options->no_sources)
        supply->add_sources(&annotator);
    annotator_arrange_lines(&annotator);
    return NULL;
}

bool annotation_has_source(const struct annotation *annotation) {
    vec_for_each (line, &annotation->lines)
        if (line->text)
            return true;
    return false;
}

void annotation_free(struct annotation *annotation) {
    vec_for_each (file, &annotation->files)
        source_free(file->source);
    vec_free(&annotation->files);
    vec_free(&annotation->lines);
    vec_for_each (part, &annotation->parts) {
        function_code_free(part->code);
        disassembly_free(&part->disassembly);
    }
    vec_free(&annotation->parts);
    vec_free(&annotation->instructions);
    error_free(TAKE(annotation->no_code));
    caveats_free(&annotation->caveats);
    interner_free(&annotation->strings);
}
