#include "analysis/annotate/supply.h"

#include "analysis/loops/ranking.h"
#include "base/dict.h"
#include "base/text.h"
#include "profile/functions.h"
#include "profile/teams.h"
#include "recording/embedded.h"
#include "symbols/source/request.h"

#include <inttypes.h>

#define NO_SITE UINT32_MAX

enum {
    PART_LIMIT = 256 /* a function that is inlined in more places shows the hottest */
};

/* One call of a function: the annotated one, or one that is inlined at a line. */
struct line_scope {
    const char *function;
    uint32_t caller, depth;
    uint32_t file, line; /* of its declaration */
    u32_vec lines;
};

/* The lines are a tree, in which inlined functions hang from the lines that call them. */
struct annotator {
    const struct profile *profile;
    const struct selection *selection;
    const struct profile_function *function; /* the annotated one */
    const struct annotate_options *options;
    struct annotation *annotation;
    const struct annotate_supply *supply;
    annotated_site_vec sites;
    bool has_outlined; /* some sites are in the functions that OpenMP made of its regions */
    VEC(struct line_scope) scopes;
    struct map scope_numbers, file_numbers;
    DICT(uint32_t) line_numbers; /* by scope, file and line */
};

/* A place with its strings at hand, whether it comes from the profile or from embedded code. */
struct spelled_place {
    const char *function, *declared_file, *file;
    uint32_t declared_line, line;
};

static uint32_t file_number(struct annotator *annotator, const char *path) {
    struct annotation *annotation = annotator->annotation;
    uint32_t string = intern(&annotation->strings, path);
    bool added = false;
    struct map_entry *entry = map_insert(&annotator->file_numbers, string, &added);
    if (added) {
        entry->value = annotation->files.len;
        vec_push(&annotation->files,
                 (struct annotated_file){.path = interned(&annotation->strings, string)});
    }
    return (uint32_t)entry->value;
}

static uint32_t scope_number(struct annotator *annotator, uint32_t caller,
                             const struct spelled_place *place) {
    struct annotation *annotation = annotator->annotation;
    uint32_t name = intern(&annotation->strings, place->function);
    bool added = false;
    struct map_entry *entry = map_insert(
        &annotator->scope_numbers, caller == NO_LINE ? 0 : map_pair(caller + 1, name), &added);
    if (added) {
        entry->value = annotator->scopes.len;
        vec_push(&annotator->scopes,
                 (struct line_scope){
                     .function = interned(&annotation->strings, name),
                     .caller = caller,
                     .depth = caller == NO_LINE ? 0 : annotation->lines.items[caller].depth + 1,
                     .file = file_number(annotator, place->declared_file),
                     .line = place->declared_line,
                 });
    }
    return (uint32_t)entry->value;
}

/* The line at `place` of a function that is inlined at `caller`, which may be NO_LINE. */
static uint32_t annotator_line(struct annotator *annotator, uint32_t caller,
                               struct spelled_place place) {
    struct annotation *annotation = annotator->annotation;
    if (annotator->has_outlined && name_is_outlined(place.function)) {
        caller = NO_LINE;
        place.function = profile_string(annotator->profile, annotator->function->plain_name);
        place.declared_file = profile_string(annotator->profile, annotator->function->file);
        place.declared_line = annotator->function->line;
    }
    uint32_t number = scope_number(annotator, caller, &place);
    struct line_scope *scope = &annotator->scopes.items[number];
    uint32_t file = place.line && *place.file ? file_number(annotator, place.file) : scope->file;
    uint32_t line = *place.file ? place.line : 0;
    bool added = false;
    uint32_t *known =
        dict_insert(&annotator->line_numbers, &added, KEY_NUMBERS(number, file, line));
    if (added) {
        *known = (uint32_t)annotation->lines.len;
        vec_push(&scope->lines, (uint32_t)annotation->lines.len);
        vec_push(&annotation->lines, (struct annotated_line){
                                         .function = scope->function,
                                         .file = file,
                                         .number = line,
                                         .caller = caller,
                                         .depth = scope->depth,
                                         .has_code = true,
                                     });
    }
    return *known;
}

struct arrangement {
    const struct annotator *annotator;
    __typeof__(((struct annotation *)0)->lines) lines;
    uint32_t *moved_to;    /* by old line */
    u32_vec *inlined_here; /* by old line: scopes */
};

static const char *text_of(const struct annotation *annotation, uint32_t file, uint64_t number) {
    const struct source *source = annotation->files.items[file].source;
    return source && number <= UINT32_MAX ? source_line_text(source, (uint32_t)number) : NULL;
}

/* Adds those lines from `from` to before `to` whose text is known. */
static void add_context(struct arrangement *arrangement, struct annotated_line like, uint64_t from,
                        uint64_t to) {
    like.has_code = false;
    like.self = like.total = (struct amount){0};
    for (uint64_t number = from; number < to; number++) {
        if (number == from + SOURCE_CONTEXT && to - from > SOURCE_GAP)
            number = to - SOURCE_CONTEXT;
        like.number = (uint32_t)number;
        like.text = text_of(arrangement->annotator->annotation, like.file, number);
        if (like.text)
            vec_push(&arrangement->lines, like);
    }
}

/* Of a script, only the lines that ran are known, so the rest of it is what is indented under the
 * line that declares it. */
static uint64_t end_of_script(const struct annotation *annotation, const struct line_scope *scope,
                              const struct annotated_line *last) {
    const char *declaration = text_of(annotation, scope->file, scope->line);
    size_t outermost = declaration ? strspn(declaration, " \t") : 0;
    uint64_t end = (uint64_t)last->number + 1;
    for (uint64_t line = end; line <= (uint64_t)last->number + SOURCE_GAP; line++) {
        const char *text = text_of(annotation, last->file, line);
        size_t indent = text ? strspn(text, " \t") : 0;
        if (text && text[indent] && (indent > outermost || text[indent] == '}'))
            end = line + 1;
        if (!text || (text[indent] && indent <= outermost))
            break;
    }
    return end;
}

/* One past the braces that close the function after its last line with code. */
static uint64_t end_of_function(const struct annotation *annotation, const struct line_scope *scope,
                                const struct annotated_line *last) {
    if (annotation->is_script)
        return end_of_script(annotation, scope, last);
    const char *declaration = text_of(annotation, scope->file, scope->line);
    size_t outermost = declaration ? strspn(declaration, " \t") : 0;
    uint64_t end = (uint64_t)last->number + 1;
    for (const char *text = last->text; text && strspn(text, " \t") > outermost; end++) {
        text = text_of(annotation, last->file, end);
        if (!text || text[strspn(text, " \t")] != '}' || strspn(text, " \t") < outermost)
            break;
    }
    return end;
}

struct line_order {
    uint64_t group; /* the declaring file, then the others, then no line */
    uint32_t number, line;
};

static int in_reading_order(const void *a, const void *b) {
    const struct line_order *left = a, *right = b;
    int order = COMPARE(left->group, right->group);
    return order ? order : COMPARE(left->number, right->number);
}

/* Recurses at most INLINE_DEPTH_LIMIT deep. */
static void arrange_scope(struct arrangement *arrangement, const struct line_scope *scope) {
    const struct annotation *annotation = arrangement->annotator->annotation;
    AUTO_VEC VEC(struct line_order) order = {0};
    bool is_sampled = false;
    vec_for_each (old, &scope->lines) {
        const struct annotated_line *line = &annotation->lines.items[*old];
        uint64_t group = !line->number               ? UINT64_MAX
                         : line->file == scope->file ? 0
                                                     : line->file + 1;
        vec_push(&order, (struct line_order){group, line->number, *old});
        is_sampled |= line->total.samples > 0;
    }
    vec_sort(&order, in_reading_order);
    vec_for_each (at, &order) {
        struct annotated_line line = annotation->lines.items[at->line];
        line.caller = scope->caller == NO_LINE ? NO_LINE : arrangement->moved_to[scope->caller];
        line.text = text_of(annotation, line.file, line.number);
        if (is_sampled && at > order.items && at[-1].group == at->group)
            add_context(arrangement, line, (uint64_t)at[-1].number + 1, line.number);
        else if (is_sampled && !at->group && scope->line)
            add_context(arrangement, line, scope->line, line.number);
        arrangement->moved_to[at->line] = (uint32_t)arrangement->lines.len;
        vec_push(&arrangement->lines, line);
        vec_for_each (inlined, &arrangement->inlined_here[at->line])
            arrange_scope(arrangement, &arrangement->annotator->scopes.items[*inlined]);
        if (is_sampled && !at->group && (at == vec_last(&order) || at[1].group))
            add_context(arrangement, line, (uint64_t)line.number + 1,
                        end_of_function(annotation, scope, &line));
    }
}

/* Adds the lines without code, and puts all in order. The last step. */
static void annotator_arrange_lines(struct annotator *annotator) {
    struct annotation *annotation = annotator->annotation;
    size_t count = annotation->lines.len;
    AUTO_FREE uint32_t *moved_to = memory_new(count, sizeof *moved_to);
    AUTO_FREE u32_vec *inlined_here = memory_new(count, sizeof *inlined_here);
    for (uint32_t i = 1; i < annotator->scopes.len; i++)
        vec_push(&inlined_here[annotator->scopes.items[i].caller], i);
    struct arrangement arrangement = {
        .annotator = annotator, .moved_to = moved_to, .inlined_here = inlined_here};
    arrange_scope(&arrangement, &annotator->scopes.items[0]);
    for (size_t i = 0; i < count; i++)
        vec_free(&inlined_here[i]);

    bool has_lines = false;
    vec_for_each (line, &arrangement.lines)
        has_lines |= line->number > 0;
    if (!has_lines)
        vec_free(&arrangement.lines);
    vec_for_each (instruction, &annotation->instructions)
        if (instruction->line != NO_LINE)
            instruction->line = has_lines ? moved_to[instruction->line] : NO_LINE;
    vec_free(&annotation->lines);
    annotation->lines = arrangement.lines;
}

/* The innermost line of a chain, or NO_LINE if the annotated function is not in it. */
static uint32_t line_of(struct annotator *annotator, const struct annotated_part *part,
                        const struct named_offset *chain) {
    const struct names *names = part->code->names;
    if (!chain)
        return NO_LINE;
    uint32_t line = NO_LINE, first = annotator->selection->inlines ? 0 : chain->place_count - 1;
    for (uint32_t level = chain->place_count; level-- > first;) {
        const struct place *place = &names->places.items[chain->first_place + level];
        const struct named_function *function = &names->functions.items[place->function];
        const char *name = interned(&names->strings, function->name);
        if (line != NO_LINE || !part->inlined ||
            profile_function_is(annotator->profile, annotator->function, names, function))
            line = annotator_line(annotator, line,
                                  (struct spelled_place){
                                      .function = name,
                                      .declared_file = interned(&names->strings, function->file),
                                      .declared_line = function->line,
                                      .file = interned(&names->strings, place->file),
                                      .line = place->line,
                                  });
    }
    return line;
}

/* A callee without a name is called what the report calls it. */
static const char *target_name(struct annotation *annotation, const struct function_code *code,
                               const struct instruction *instruction) {
    if (instruction->reference == REFERENCE_NONE)
        return "";
    const char *label = function_code_label(code, instruction->target);
    if (*label || instruction->reference != REFERENCE_CODE || instruction->flow != FLOW_CALL)
        return label;
    AUTO_FREE char *name = string_format("%s+0x%" PRIx64, annotation->module, instruction->target);
    return interned(&annotation->strings, intern(&annotation->strings, name));
}

static void add_instructions(struct annotator *annotator, struct annotated_part *part) {
    struct annotation *annotation = annotator->annotation;
    const struct function_code *code = part->code;
    part->first = annotation->instructions.len;
    part->count = part->disassembly.instructions.len;
    uint32_t first_loop = (uint32_t)annotation->loops.len;
    vec_for_each (loop, &part->loops.loops)
        vec_push(
            &annotation->loops,
            (struct annotated_loop){
                .code = loop, .parent = loop->parent ? first_loop + (uint32_t)loop->parent : 0});
    const struct named_offset *last_chain = NULL;
    uint32_t line = NO_LINE;
    vec_for_each (instruction, &part->disassembly.instructions) {
        uint64_t offset = code->offset + (instruction->address - code->machine.address);
        const struct named_offset *chain = function_code_chain(code, offset);
        if (chain != last_chain)
            line = line_of(annotator, part, last_chain = chain);
        uint32_t loop = function_loop_at(&part->loops, offset);
        vec_push(&annotation->instructions,
                 (struct annotated_instruction){
                     .code = *instruction,
                     .target_name = target_name(annotation, code, instruction),
                     .line = line,
                     .loop = loop ? first_loop + loop : 0,
                     .own = line != NO_LINE || !part->inlined,
                 });
    }
}

static struct annotated_part *find_part(struct annotator *annotator,
                                        const struct annotated_site *site) {
    const struct profile *profile = annotator->profile;
    const struct profile_frame *frame = &profile->frames.items[site->frame];
    struct annotation *annotation = annotator->annotation;
    vec_for_each (part, &annotation->parts)
        if (site->offset - part->code->offset < part->code->machine.bytes.size)
            return part;
    if (annotation->parts.len == PART_LIMIT) {
        if (!annotator->annotation->no_code)
            annotator->annotation->no_code =
                error_new("it is inlined into more than %d functions", PART_LIMIT);
        return NULL;
    }
    uint32_t holder = profile_place(profile, frame, frame->place_count - 1)->function;
    struct annotated_part part = {
        .name = profile_string(profile, profile->functions.items[holder].name),
        .inlined = site->level < frame->place_count - 1,
    };
    if (!annotator->supply->add_code(annotator->supply->context, annotation, site->offset, &part))
        return NULL;
    add_instructions(annotator, &part);
    vec_push(&annotation->parts, part);
    return vec_last(&annotation->parts);
}

/* Finds the parts that hold the sites, and their instructions and lines. */
static void annotator_add_code(struct annotator *annotator) {
    vec_for_each (site, &annotator->sites) {
        const struct annotated_part *part = find_part(annotator, site);
        if (!part)
            continue;
        uint64_t address = part->code->machine.address + (site->offset - part->code->offset);
        site->instruction =
            part->first + vec_upper_bound(&part->disassembly.instructions, address, address) - 1;
        struct annotated_instruction *instruction =
            &annotator->annotation->instructions.items[site->instruction];
        instruction->line = site->line;
        instruction->own = true;
    }
}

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
    for (uint32_t i = 0; i < profile->functions.len; i++)
        if (name_is_outlined(profile_string(profile, profile->functions.items[i].plain_name)))
            vec_push(&cache->outlined, i);
    for (uint32_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        for (uint32_t level = frame->place_count;
             level-- > selection_first_level(selection, frame);) {
            annotated_site_vec *sites =
                &cache->sites.items[profile_place(profile, frame, level)->function];
            if (!sites->len || vec_last(sites)->frame != i)
                vec_push(sites, (struct annotated_site){i, level, weights[i], NO_LINE, SIZE_MAX,
                                                        frame->offset});
        }
    }
}

void annotate_cache_free_sites(struct annotate_cache *cache) {
    vec_for_each (sites, &cache->sites)
        vec_free(sites);
    vec_free(&cache->sites);
    vec_free(&cache->outlined);
}

/* The frames of the selected samples that lie in the function. */
static void find_sites(struct annotator *annotator, uint32_t function) {
    AUTO(annotate_cache_free_sites) struct annotate_cache own = {0};
    struct annotate_cache *cache = annotator->options->cache ?: &own;
    annotate_cache_weigh(cache, annotator->selection);
    vec_for_each (site, &cache->sites.items[function])
        if (site->weight)
            vec_push(&annotator->sites, *site);
    const struct profile *profile = annotator->profile;
    AUTO_VEC u32_vec parts = profile_outlined_from(profile, &cache->outlined, function);
    annotator->has_outlined = parts.len;
    vec_for_each (part, &parts)
        vec_for_each (site, &cache->sites.items[*part])
            if (site->weight && site->level == profile->frames.items[site->frame].place_count - 1)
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

struct generated_code {
    uint32_t module;
    struct function_code *code;
};
typedef VEC(struct generated_code) generated_code_vec;

static void generated_codes_free(generated_code_vec *codes) {
    vec_for_each (known, codes)
        function_code_free(known->code);
    vec_free(codes);
}

/* What a JIT compiled at a frame, or NULL. `codes` owns it. */
static const struct function_code *generated_at(generated_code_vec *codes,
                                                const struct profile *profile,
                                                const struct profile_frame *frame) {
    vec_for_each (known, codes)
        if (known->module == frame->module &&
            frame->offset - known->code->offset < known->code->machine.bytes.size)
            return known->code;
    const struct profile_module *module = &profile->modules.items[frame->module];
    if (module->recorded->info.kind != MODULE_ANONYMOUS)
        return NULL;
    const struct attachment *saved = embedded_code(profile->inputs.items[module->input].recording,
                                                   module->recorded->id, frame->offset);
    struct function_code *code = saved ? function_code_decode(saved->bytes) : NULL;
    if (code)
        vec_push(codes, (struct generated_code){frame->module, code});
    return code;
}

/* Each part of a session numbers generated code anew, so equal bytes tell that it is the same. */
static bool move_to_twin(generated_code_vec *codes, const struct profile *profile, uint32_t module,
                         struct annotated_site *site) {
    const struct function_code *code =
        generated_at(codes, profile, &profile->frames.items[site->frame]);
    if (!code)
        return false;
    struct span bytes = code->machine.bytes;
    vec_for_each (twin, codes) {
        if (twin->module != module || twin->code->machine.bytes.size != bytes.size ||
            memcmp(twin->code->machine.bytes.data, bytes.data, bytes.size) != 0)
            continue;
        site->offset += twin->code->offset - code->offset;
        return true;
    }
    return false;
}

/* Addresses and line numbers of different builds do not compare, so one build is annotated. */
static void keep_one_build(struct annotator *annotator) {
    const struct profile *profile = annotator->profile;
    vec_sort(&annotator->sites, heaviest_first);
    uint32_t chosen = annotator->annotation->module_number = heaviest_module(annotator);
    annotator->annotation->builds = modules_of_build(profile, chosen);
    AUTO_FREE bool *is_same = memory_new(profile->modules.len, sizeof *is_same);
    vec_for_each (module, &annotator->annotation->builds)
        is_same[*module] = true;
    AUTO(generated_codes_free) generated_code_vec codes = {0};
    vec_for_each (site, &annotator->sites)
        if (profile->frames.items[site->frame].module == chosen)
            generated_at(&codes, profile, &profile->frames.items[site->frame]);
    size_t kept = 0;
    vec_for_each (site, &annotator->sites)
        if (is_same[profile->frames.items[site->frame].module] ||
            move_to_twin(&codes, profile, chosen, site))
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

/* For each line, instruction and loop, the last stack that was added to its total: recursion counts
 * once.
 */
struct last_counted {
    uint32_t *by_line, *by_instruction, *by_loop;
};

static uint32_t loop_of(const struct annotation *annotation, const struct annotated_site *site) {
    return site->instruction == SIZE_MAX ? 0
                                         : annotation->instructions.items[site->instruction].loop;
}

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
    for (uint32_t loop = loop_of(annotation, site);
         loop && last.by_loop[loop - 1] != selected->stack;
         loop = annotation->loops.items[loop - 1].parent) {
        last.by_loop[loop - 1] = selected->stack;
        amount_add(&annotation->loops.items[loop - 1].total, selected->amount);
    }
}

static void add_self(struct annotation *annotation, const struct annotated_site *site,
                     struct amount amount) {
    amount_add(&annotation->self, amount);
    amount_add(&annotation->lines.items[site->line].self, amount);
    if (site->instruction != SIZE_MAX)
        amount_add(&annotation->instructions.items[site->instruction].self, amount);
    for (uint32_t loop = loop_of(annotation, site); loop;
         loop = annotation->loops.items[loop - 1].parent)
        amount_add(&annotation->loops.items[loop - 1].self, amount);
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
    AUTO_FREE uint32_t *by_loop = memory_new(annotation->loops.len, sizeof *by_loop);
    struct last_counted last = {
        .by_line = by_line, .by_instruction = by_instruction, .by_loop = by_loop};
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
            add_total(annotation, site, selected, last);
        }
    }
    return without_code;
}

static void annotator_free(struct annotator *annotator) {
    vec_free(&annotator->sites);
    vec_for_each (scope, &annotator->scopes)
        vec_free(&scope->lines);
    vec_free(&annotator->scopes);
    map_free(&annotator->scope_numbers);
    dict_free(&annotator->line_numbers);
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
    annotation->offered_vector_bits = profile_vector_bits(profile);

    keep_one_build(&annotator);
    place_sites(&annotator);
    const struct profile_module *module = &profile->modules.items[annotation->module_number];
    annotation->is_script =
        module->recorded->info.kind == MODULE_INTERPRETED && annotator.function->file;
    annotation->declared_line = annotator.function->line;
    if (!annotation->is_script)
        annotator_add_code(&annotator);
    if (!annotation->parts.len && !annotation->is_script)
        return error_wrap(TAKE(annotation->no_code), "cannot annotate %s", annotation->name);
    if (options->rough_counts)
        mark_sampled_lines(&annotator);
    uint64_t without_code = options->rough_counts ? 0 : count_samples(&annotator);
    if (without_code && !annotation->is_script)
        caveats_add(&annotation->caveats, "code-missing", annotation->no_code->hint,
                    "the instructions for %s of the %s samples are not shown: %s",
                    text_count(without_code).text, text_count(annotation->total.samples).text,
                    annotation->no_code->message);
    if (!options->no_sources)
        supply->add_sources(supply->context, annotation);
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
    vec_free(&annotation->builds);
    vec_free(&annotation->lines);
    vec_for_each (part, &annotation->parts) {
        function_code_free(part->code);
        disassembly_free(&part->disassembly);
        function_loops_free(&part->loops);
    }
    vec_free(&annotation->loops);
    vec_free(&annotation->parts);
    vec_free(&annotation->instructions);
    error_free(TAKE(annotation->no_code));
    caveats_free(&annotation->caveats);
    interner_free(&annotation->strings);
}
