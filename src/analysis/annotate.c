#include "analysis/annotate_parts.h"

#include "base/text.h"
#include "symbols/module_symbols.h"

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

/* These count recursion more than once, and serve only to rank. The caller frees them. */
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

/* The frames of the selected samples that lie in the function. */
static void find_sites(struct annotator *annotator, uint32_t function) {
    const struct profile *profile = annotator->profile;
    if (!annotator->cache->frame_weights)
        annotator->cache->frame_weights = weigh_frames(annotator->selection);
    const uint64_t *by_frame = annotator->cache->frame_weights;
    for (uint32_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        uint32_t first = selection_first_level(annotator->selection, frame);
        for (uint32_t level = frame->place_count; by_frame[i] && level-- > first;) {
            if (profile_place(profile, frame, level)->function == function) {
                vec_push(&annotator->sites,
                         (struct annotated_site){i, level, by_frame[i], NO_LINE, SIZE_MAX});
                break;
            }
        }
    }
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
    uint32_t chosen = heaviest_module(annotator);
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

static void add_visit(struct annotation *annotation, struct annotated_site *site, uint32_t stack,
                      bool is_leaf) {
    if (site->last_visitor != stack)
        vec_push(&annotation->visits,
                 (struct annotated_visit){stack, site->line, site->instruction, is_leaf});
    site->last_visitor = stack;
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
            if (annotator->options->keep_visits)
                add_visit(annotation, site, selected->stack, at == selected->stack);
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
    if (annotator->no_code)
        error_free(annotator->no_code);
}

void annotate_cache_free(struct annotate_cache *cache) {
    free(cache->frame_weights);
    vec_for_each (symbols, &cache->symbols)
        if (*symbols)
            module_symbols_close(*symbols);
    vec_free(&cache->symbols);
}

struct error *annotation_make(const struct selection *selection, uint32_t function,
                              const struct annotate_options *options,
                              struct annotation *annotation) {
    const struct profile *profile = selection->profile;
    AUTO(annotate_cache_free) struct annotate_cache own_cache = {0};
    AUTO(annotator_free)
    struct annotator annotator = {
        .function = &profile->functions.items[function],
        .profile = profile,
        .selection = selection,
        .options = options,
        .annotation = annotation,
        .cache = options->cache ? options->cache : &own_cache,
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
        return error_wrap(TAKE(annotator.no_code), "cannot annotate %s", annotation->name);
    uint64_t without_code = count_samples(&annotator);
    if (without_code)
        caveats_add(&annotation->caveats, "code-missing", annotator.no_code->hint,
                    "the instructions for %s of the %s samples are not shown: %s",
                    text_count(without_code).text, text_count(annotation->total.samples).text,
                    annotator.no_code->message);
    if (!options->no_sources)
        annotator_add_sources(&annotator);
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
    vec_free(&annotation->visits);
    caveats_free(&annotation->caveats);
    interner_free(&annotation->strings);
}
