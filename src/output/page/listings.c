/* An entry for a function is its key, and a blob of: whether it is refused, the reason for that or
 * for missing code, its files, the warnings about those, and the code that no earlier entry had. */
#include "output/page/listings.h"

#include "analysis/annotate/supply.h"
#include "recording/fields.h"

enum {
    SECTION_BYTES = 8 << 20, /* before compression, which leaves about a quarter */
    FUNCTION_BYTES = SECTION_BYTES / 4,
    MOST_FUNCTIONS = 2000,
    SELF_OVER_TOTAL = 16,
};

struct listed_code {
    uint64_t module_key;
    struct span code, instructions;
};

static uint64_t hash_text(const char *text, uint64_t seed) {
    return hash_bytes(text, strlen(text), seed) >> 1;
}

/* The page's profile has other numbers, and perhaps fewer namesakes, than the one that it was
 * written from. */
static uint64_t function_key(const struct profile *profile, uint32_t number) {
    const struct profile_function *function = &profile->functions.items[number];
    uint64_t key =
        hash_text(profile_string(profile, function->file), map_pair(function->tag, function->line));
    key = hash_text(profile_string(profile, function->module_name), key);
    return hash_text(profile_string(profile, function->plain_name), key);
}

static uint64_t module_key(const struct profile *profile, uint32_t module) {
    const struct module_info *info = &profile->modules.items[module].recorded->info;
    return info->identity.size ? hash_bytes(info->identity.bytes, info->identity.size, 0)
                               : hash_text(info->path, 0);
}

static void add_string(struct buffer *out, const char *text) {
    buffer_add(out, text ?: "", strlen(text ?: "") + 1);
}

static void add_reason(struct buffer *out, bool is_refused, const char *message, const char *hint) {
    buffer_add_uleb(out, is_refused);
    add_string(out, message);
    add_string(out, hint);
}

static int by_number(const void *a, const void *b) {
    return COMPARE(((const struct source_line *)a)->number,
                   ((const struct source_line *)b)->number);
}

/* Only the lines that the annotation shows. */
static void add_file(struct buffer *out, const struct annotation *annotation, uint32_t number) {
    const struct annotated_file *file = &annotation->files.items[number];
    struct source shown = {.path = file->path, .state = file->source->state};
    AUTO(map_free) struct map seen = {0};
    vec_for_each (line, &annotation->lines)
        if (line->file == number && line->text && !map_insert(&seen, line->number, NULL)->value++)
            vec_push(&shown.lines, (struct source_line){line->number, line->text});
    vec_sort(&shown.lines, by_number);
    AUTO(buffer_free) struct buffer record = {0};
    source_encode(&shown, &record);
    vec_free(&shown.lines);
    buffer_add_uleb(out, file->tab_columns);
    buffer_add_blob(out, buffer_span(&record));
}

static void add_sources(struct buffer *out, const struct annotation *annotation) {
    AUTO(buffer_free) struct buffer files = {0}, caveats = {0};
    for (uint32_t i = 0; i < annotation->files.len; i++)
        if (annotation->files.items[i].source)
            add_file(&files, annotation, i);
    vec_for_each (caveat, &annotation->caveats) {
        if (!text_starts_with(caveat->code, "source-"))
            continue;
        add_string(&caveats, caveat->code);
        add_string(&caveats, caveat->hint);
        add_string(&caveats, caveat->text);
    }
    buffer_add_blob(out, buffer_span(&files));
    buffer_add_blob(out, buffer_span(&caveats));
}

static void add_code(struct buffer *out, uint64_t module, const struct annotated_part *part) {
    AUTO(buffer_free) struct buffer code = {0}, instructions = {0};
    function_code_encode(part->code, &code);
    vec_for_each (instruction, &part->disassembly.instructions) {
        buffer_add_byte(&instructions, instruction->size);
        buffer_add_byte(&instructions, (uint8_t)instruction->flow);
        buffer_add_byte(&instructions, (uint8_t)instruction->reference);
        uint64_t from = instruction->address;
        if (instruction->reference != REFERENCE_NONE)
            buffer_add_uleb(&instructions, step_encode(instruction->target, &from));
        add_string(&instructions, instruction->mnemonic);
        add_string(&instructions, instruction->operands);
    }
    buffer_add_uint(out, module, sizeof module);
    buffer_add_blob(out, buffer_span(&code));
    buffer_add_blob(out, buffer_span(&instructions));
}

/* `written` has the code of earlier entries. Returns whether this one has source text. */
static bool make_entry(const struct selection *every, uint32_t function,
                       const struct annotate_options *options, struct map *written,
                       struct buffer *entry) {
    AUTO(annotation_free) struct annotation annotation = {0};
    struct error *refusal = annotation_make(every, function, options, &annotation);
    const struct error *reason = refusal ?: annotation.no_code;
    add_reason(entry, refusal, reason ? reason->message : NULL, reason ? reason->hint : NULL);
    if (refusal) {
        error_free(refusal);
        return false;
    }
    add_sources(entry, &annotation);
    uint64_t module = module_key(every->profile, annotation.module_number);
    AUTO_VEC u64_vec added = {0};
    vec_for_each (part, &annotation.parts) {
        uint64_t key = (module ^ part->code->offset) >> 1;
        if (map_find(written, key))
            continue;
        vec_push(&added, key);
        add_code(entry, module, part);
    }
    if (entry->len > FUNCTION_BYTES) {
        entry->len = 0;
        add_reason(entry, true, "it is too large for a page", NULL);
        return false;
    }
    vec_for_each (key, &added)
        map_insert(written, *key, NULL);
    return annotation_has_source(&annotation);
}

/* The stacks of every event in one selection, where each event weighs the same. It borrows from
 * `like`: free only its stacks. */
static struct selection select_every_event(const struct selection *like) {
    const struct profile *profile = like->profile;
    const struct samples *samples = &profile->samples;
    double totals[EVENT_LIMIT] = {0};
    for (size_t i = 0; i < samples->len; i++)
        if (selection_filter_passes(like, i))
            totals[samples->event[i]] += (double)profile_sample_weight(profile, i);
    AUTO_FREE uint64_t *weights = memory_new(profile->stacks.len, sizeof *weights);
    for (size_t i = 0; i < samples->len; i++)
        if (selection_filter_passes(like, i))
            weights[samples->stack[i]] += 1 + (uint64_t)((double)profile_sample_weight(profile, i) /
                                                         (totals[samples->event[i]] + 1) * 1e11);
    struct selection every = *like;
    every.own = false;
    every.stacks = (stack_amount_vec){0};
    for (uint32_t stack = 0; stack < profile->stacks.len; stack++)
        if (weights[stack])
            vec_push(&every.stacks, (struct stack_amount){stack, 0, {weights[stack], 1}});
    return every;
}

struct candidate {
    uint32_t function;
    double score;
};

static int most_wanted_first(const void *a, const void *b) {
    const struct candidate *one = a, *other = b;
    return COMPARE(other->score, one->score) ?: COMPARE(one->function, other->function);
}

/* Every function of the profile; those without samples last, with no score. The caller frees them.
 */
static struct candidate *rank_functions(const struct selection *every,
                                        struct annotate_cache *cache) {
    const struct profile *profile = every->profile;
    struct candidate *ranking = memory_new(profile->functions.len, sizeof *ranking);
    annotate_cache_weigh(cache, every);
    vec_for_each (selected, &every->stacks) {
        const struct profile_frame *leaf = profile_leaf(profile, selected->stack);
        ranking[profile_place(profile, leaf, selection_first_level(every, leaf))->function].score +=
            SELF_OVER_TOTAL * (double)selected->amount.weight;
    }
    for (uint32_t function = 0; function < profile->functions.len; function++) {
        ranking[function].function = function;
        vec_for_each (site, &cache->sites.items[function])
            ranking[function].score += (double)site->weight;
        /* The page names --focus as the way to get a function that was left out. */
        if (every->focused && every->focused[function])
            ranking[function].score *= 1e30;
    }
    qsort(ranking, profile->functions.len, sizeof *ranking, most_wanted_first);
    return ranking;
}

/* Folded stacks, for one, have only names. */
static bool may_have_code(const struct profile *profile) {
    vec_for_each (module, &profile->modules) {
        enum module_kind kind = module->recorded->info.kind;
        if (module_kind_has_file(kind) || kind == MODULE_INTERPRETED)
            return true;
    }
    return false;
}

bool listings_write(const struct selection *selection, struct annotate_options options,
                    struct buffer *out) {
    const struct profile *profile = selection->profile;
    if (!may_have_code(profile))
        return false;
    struct selection every = select_every_event(selection);
    AUTO(annotate_cache_free) struct annotate_cache cache = {0};
    AUTO_FREE struct candidate *ranking = rank_functions(&every, &cache);
    AUTO(map_free) struct map written = {0};
    options.cache = &cache;
    options.rough_counts = true;
    buffer_add_uleb(out, options.no_sources);
    bool has_sources = false;
    /* What was made in vain counts a little too, which bounds the time. */
    size_t in_vain = 0;
    for (size_t i = 0; i < profile->functions.len && i < MOST_FUNCTIONS && ranking[i].score > 0 &&
                       out->len + in_vain < SECTION_BYTES;
         i++) {
        AUTO(buffer_free) struct buffer entry = {0};
        has_sources |= make_entry(&every, ranking[i].function, &options, &written, &entry);
        in_vain += entry.cap > FUNCTION_BYTES && entry.items[0] ? FUNCTION_BYTES / 8 : 0;
        buffer_add_uleb(out, function_key(profile, ranking[i].function));
        buffer_add_blob(out, buffer_span(&entry));
    }
    vec_free(&every.stacks);
    return has_sources;
}

struct entry {
    bool is_refused;
    const char *reason, *hint;
    struct span files, caveats;
    struct cursor codes;
};

static struct entry read_entry(struct cursor *section) {
    struct cursor in = cursor_of(cursor_blob(section));
    struct entry entry = {.is_refused = cursor_uleb(&in)};
    entry.reason = cursor_string(&in);
    entry.hint = cursor_string(&in);
    entry.files = cursor_blob(&in);
    entry.caveats = cursor_blob(&in);
    entry.codes = in;
    return entry;
}

struct listings listings_read(struct span bytes) {
    struct listings listings = {0};
    buffer_add(&listings.bytes, bytes.data, bytes.size);
    struct cursor in = cursor_of(buffer_span(&listings.bytes));
    listings.no_sources = cursor_uleb(&in);
    while (in.left) {
        uint64_t key = cursor_uleb(&in) & INT64_MAX;
        map_insert(&listings.functions, key, NULL)->value = bytes.size - in.left;
        for (struct cursor codes = read_entry(&in).codes; codes.left;) {
            struct listed_code listed = {.module_key = cursor_u64(&codes)};
            listed.code = cursor_blob(&codes);
            listed.instructions = cursor_blob(&codes);
            vec_push(&listings.codes, listed);
        }
    }
    return listings;
}

void listings_free(struct listings *listings) {
    buffer_free(&listings->bytes);
    map_free(&listings->functions);
    vec_free(&listings->codes);
}

static bool find_entry(const struct listings *listings, const struct profile *profile,
                       uint32_t function, struct entry *entry) {
    const struct map_entry *found = map_find(&listings->functions, function_key(profile, function));
    struct cursor in = cursor_at(buffer_span(&listings->bytes), found ? found->value : UINT64_MAX);
    *entry = read_entry(&in);
    return found;
}

enum listing_state listings_state(const struct listings *listings, const struct profile *profile,
                                  uint32_t function) {
    struct entry entry;
    if (!find_entry(listings, profile, function, &entry))
        return LISTING_LEFT_OUT;
    return entry.is_refused ? LISTING_REFUSED : LISTING_HELD;
}

struct page_supply {
    const struct profile *profile;
    const struct listings *listings;
    struct entry entry;
};

static struct error *reason_of(const struct entry *entry) {
    struct error *err = error_new("%s", *entry->reason ? entry->reason : "the page lacks its code");
    return *entry->hint ? error_hint(err, "%s", entry->hint) : err;
}

static void read_instructions(struct span bytes, struct annotated_part *part) {
    uint64_t address = part->code->machine.address;
    for (struct cursor in = cursor_of(bytes); in.left;) {
        struct instruction instruction = {.address = address, .size = cursor_u8(&in)};
        instruction.flow = (enum flow)read_below(&in, FLOW_DATA + 1);
        instruction.reference = (enum reference)read_below(&in, REFERENCE_MEMORY + 1);
        if (instruction.reference != REFERENCE_NONE)
            instruction.target = step_decode(cursor_uleb(&in), &(uint64_t){address});
        instruction.mnemonic = cursor_string(&in);
        instruction.operands = cursor_string(&in);
        vec_push(&part->disassembly.instructions, instruction);
        address += instruction.size;
    }
}

static bool supply_code(const void *context, struct annotation *annotation, uint64_t offset,
                        struct annotated_part *part) {
    const struct page_supply *page = context;
    uint64_t module = module_key(page->profile, annotation->module_number);
    vec_for_each (listed, &page->listings->codes) {
        struct code_extent extent;
        if (listed->module_key != module || !listed->instructions.size ||
            !function_code_extent(listed->code, &extent) || offset - extent.offset >= extent.size ||
            !(part->code = function_code_decode(listed->code)))
            continue;
        read_instructions(listed->instructions, part);
        return true;
    }
    if (!annotation->no_code)
        annotation->no_code = reason_of(&page->entry);
    return false;
}

static void supply_sources(const void *context, struct annotation *annotation) {
    const struct page_supply *page = context;
    for (struct cursor in = cursor_of(page->entry.files); in.left;) {
        uint8_t tab_columns = cursor_u8(&in);
        struct span record = cursor_blob(&in);
        vec_for_each (file, &annotation->files) {
            if (!file->source && source_record_is(record, 0, file->path)) {
                file->source = source_decode(record);
                file->tab_columns = tab_columns;
            }
        }
    }
    for (struct cursor in = cursor_of(page->entry.caveats); in.left;) {
        const char *code = cursor_string(&in), *hint = cursor_string(&in);
        caveats_add(&annotation->caveats, code, hint, "%s", cursor_string(&in));
    }
}

struct error *listings_annotate(const struct listings *listings, const struct selection *selection,
                                uint32_t function, struct annotation *annotation) {
    struct page_supply page = {selection->profile, listings};
    if (!find_entry(listings, selection->profile, function, &page.entry) || page.entry.is_refused)
        return reason_of(&page.entry);
    struct annotate_options options = {.no_sources = listings->no_sources, .even_unsampled = true};
    return annotation_make_from(&(struct annotate_supply){supply_code, supply_sources, &page},
                                selection, function, &options, annotation);
}
