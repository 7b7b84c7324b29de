/* pprof's profile.proto, compressed. The fields of a message may come in any order, so each string,
 * function, mapping and location is written when a sample first needs it. */
#include "output/export/facts.h"

#include "base/file.h"
#include "import/pprof/fields.h"
#include "output/export/gzip.h"
#include "output/export/walk.h"
#include "output/views/run_facts.h"

struct pprof {
    const struct export *export;
    const struct profile *profile;
    FILE *stream;
    bool has_sample_counts; /* as its first values, before each event's weights */
    struct interner strings;
    struct numbering functions, mappings;
    uint32_t *locations; /* ids, by 1 + frame; the first is for [truncated] */
    uint32_t location_count;
    struct buffer scratch, head;
};

static void pprof_free(struct pprof *pprof) {
    interner_free(&pprof->strings);
    numbering_free(&pprof->functions);
    numbering_free(&pprof->mappings);
    free(pprof->locations);
    buffer_free(&pprof->scratch);
    buffer_free(&pprof->head);
}

static void add_number(struct buffer *message, unsigned field, uint64_t number) {
    buffer_add_uleb(message, field << 3 | WIRE_NUMBER);
    buffer_add_uleb(message, number);
}

/* These two leave `inner` empty. */
static void add_message(struct buffer *message, unsigned field, struct buffer *inner) {
    buffer_add_uleb(message, field << 3 | WIRE_BYTES);
    buffer_add_blob(message, buffer_span(inner));
    inner->len = 0;
}

static void put_message(struct pprof *pprof, enum profile_field field, struct buffer *inner) {
    pprof->head.len = 0;
    add_message(&pprof->head, field, inner);
    fwrite_unlocked(pprof->head.items, 1, pprof->head.len, pprof->stream);
}

static void put_number(struct pprof *pprof, enum profile_field field, uint64_t number) {
    pprof->head.len = 0;
    add_number(&pprof->head, field, number);
    fwrite_unlocked(pprof->head.items, 1, pprof->head.len, pprof->stream);
}

static uint32_t string_id(struct pprof *pprof, const char *text) {
    size_t known = pprof->strings.strings.len;
    uint32_t id = intern(&pprof->strings, export_text(&pprof->scratch, text));
    if (id == known)
        put_message(pprof, PROFILE_STRING, &pprof->scratch);
    return id;
}

/* pprof's lines have no file, so a function stands once for each file that it has code in. It has
 * no system name, as pprof would cut the parameters and template arguments off one. */
static uint32_t function_id(struct pprof *pprof, struct place place) {
    bool added;
    uint32_t id =
        1 + numbering_add(&pprof->functions, map_pair(place.function, place.file), &added);
    if (!added)
        return id;
    struct label label = walk_label(pprof->profile, place.function);
    const char *file = place.file ? profile_string(pprof->profile, place.file) : label.file;
    AUTO(buffer_free) struct buffer message = {0}, name = {0};
    add_number(&message, FUNCTION_ID, id);
    add_number(&message, FUNCTION_NAME, string_id(pprof, export_name(&name, label.name)));
    add_number(&message, FUNCTION_FILE, string_id(pprof, file));
    add_number(&message, FUNCTION_LINE, strcmp(file, label.file) == 0 ? label.line : 0);
    put_message(pprof, PROFILE_FUNCTION, &message);
    return id;
}

/* Each segment is mapped where the file's own symbols have it, so that pprof can disassemble. */
static void add_address(struct pprof *pprof, const struct profile_frame *frame,
                        struct buffer *location) {
    const struct recorded_module *module = pprof->profile->modules.items[frame->module].recorded;
    struct segment segment = {.size = UINT64_MAX};
    uint32_t number = 0;
    vec_for_each (candidate, &module->info.segments) {
        if (frame->offset - candidate->offset < candidate->size) {
            segment = *candidate;
            number = 1 + (uint32_t)(candidate - module->info.segments.items);
            break;
        }
    }
    bool added;
    uint32_t id = 1 + numbering_add(&pprof->mappings, map_pair(frame->module, number), &added);
    add_number(location, LOCATION_MAPPING, id);
    add_number(location, LOCATION_ADDRESS, frame->offset - segment.offset + segment.address);
    if (!added)
        return;
    AUTO(buffer_free) struct buffer message = {0}, build_id = {0};
    add_number(&message, MAPPING_ID, id);
    add_number(&message, MAPPING_START, segment.address);
    add_number(&message, MAPPING_LIMIT, segment.address + segment.size);
    add_number(&message, MAPPING_OFFSET, segment.offset);
    add_number(&message, MAPPING_FILE, string_id(pprof, module->info.path));
    add_number(&message, MAPPING_BUILD_ID,
               string_id(pprof, export_build_id(&build_id, &module->info)));
    bool has_lines = module->names->level == NAMES_LINES;
    add_number(&message, MAPPING_HAS_FUNCTIONS, true);
    add_number(&message, MAPPING_HAS_FILES, has_lines);
    add_number(&message, MAPPING_HAS_LINES, has_lines);
    add_number(&message, MAPPING_HAS_INLINES, has_lines && pprof->export->selection->inlines);
    put_message(pprof, PROFILE_MAPPING, &message);
}

static uint32_t put_location(struct pprof *pprof, uint32_t stack, uint32_t *id) {
    const struct profile *profile = pprof->profile;
    *id = ++pprof->location_count;
    AUTO(buffer_free) struct buffer message = {0}, line = {0};
    add_number(&message, LOCATION_ID, *id);
    if (!stack_is_root(stack))
        add_address(pprof, profile_leaf(profile, stack), &message);
    for (uint32_t depth = walk_step_count(pprof->export->selection, stack); depth-- > 0;) {
        struct place place = walk_step(profile, stack, depth).place;
        add_number(&line, LINE_FUNCTION, function_id(pprof, place));
        add_number(&line, LINE_NUMBER, place.line);
        add_message(&message, LOCATION_LINE, &line);
    }
    put_message(pprof, PROFILE_LOCATION, &message);
    return *id;
}

static inline uint32_t location_id(struct pprof *pprof, uint32_t stack) {
    uint32_t *id =
        &pprof->locations[stack_is_root(stack) ? 0 : 1 + pprof->profile->stacks.items[stack].frame];
    return *id ?: put_location(pprof, stack, id);
}

static void add_text_tag(struct pprof *pprof, struct buffer *tags, const char *key,
                         const char *text) {
    AUTO(buffer_free) struct buffer tag = {0}, name = {0};
    add_number(&tag, TAG_KEY, string_id(pprof, key));
    add_number(&tag, TAG_TEXT, string_id(pprof, export_name(&name, text)));
    add_message(tags, SAMPLE_TAG, &tag);
}

static void add_number_tag(struct pprof *pprof, struct buffer *tags, const char *key,
                           uint64_t number) {
    AUTO(buffer_free) struct buffer tag = {0};
    add_number(&tag, TAG_KEY, string_id(pprof, key));
    add_number(&tag, TAG_NUMBER, number);
    if (!number) /* pprof drops a zero that has no unit */
        add_number(&tag, TAG_UNIT, string_id(pprof, key));
    add_message(tags, SAMPLE_TAG, &tag);
}

/* The outermost first. */
static void add_region_tags(struct pprof *pprof, uint32_t setting, struct buffer *tags) {
    const struct regions *regions = pprof->profile->regions;
    AUTO_VEC u32_vec kinds = {0};
    for (; regions->settings.items[setting].parent != NO_REGION;
         setting = regions->settings.items[setting].parent)
        vec_push(&kinds, regions->settings.items[setting].kind);
    while (kinds.len)
        add_text_tag(pprof, tags, "region", regions->kinds.items[kinds.items[--kinds.len]].name);
}

static void set_tags(struct pprof *pprof, uint32_t setting, struct buffer *tags) {
    const struct profile *profile = pprof->profile;
    uint32_t thread = profile->regions ? profile->regions->settings.items[setting].thread : setting;
    struct label label = grouping_label(&groupings[BY_THREAD], profile, thread);
    tags->len = 0;
    add_text_tag(pprof, tags, "thread", label.name);
    add_text_tag(pprof, tags, "process",
                 profile->processes.items[profile->threads.items[thread].process].name);
    add_number_tag(pprof, tags, "tid", label.tid);
    add_number_tag(pprof, tags, "pid", label.pid);
    if (profile->hosts.strings.len > 1)
        add_text_tag(pprof, tags, "host", label.host);
    if (label.rank)
        add_number_tag(pprof, tags, "rank", label.rank - 1);
    if (profile->regions)
        add_region_tags(pprof, setting, tags);
}

static void put_samples(struct pprof *pprof, size_t event) {
    AUTO_VEC stack_amount_vec entries =
        grouping_split(&groupings[BY_SETTING], export_event(pprof->export, event));
    AUTO(buffer_free) struct buffer message = {0}, list = {0}, tags = {0};
    AUTO_VEC u32_vec path = {0};
    for (size_t i = 0; i < entries.len && !ferror(pprof->stream); i++) {
        const struct stack_amount *entry = &entries.items[i];
        if (!i || entry->owner != entry[-1].owner)
            set_tags(pprof, entry->owner, &tags);
        walk_ahead(pprof->profile, &entries, i);
        walk_path(pprof->profile, entry->stack, NULL, &path);
        for (size_t step = path.len; step-- > 0;)
            path.items[step] = location_id(pprof, path.items[step]);
        while (path.len)
            buffer_add_uleb(&list, path.items[--path.len]);
        add_message(&message, SAMPLE_LOCATIONS, &list);
        if (pprof->has_sample_counts)
            buffer_add_uleb(&list, event ? 0 : entry->amount.samples);
        for (size_t column = 0; column < export_event_count(pprof->export); column++)
            buffer_add_uleb(&list, column == event ? entry->amount.weight : 0);
        add_message(&message, SAMPLE_VALUES, &list);
        buffer_add(&message, tags.items, tags.len);
        put_message(pprof, PROFILE_SAMPLE, &message);
    }
}

static bool is_program(const struct module_info *module) {
    return module->kind == MODULE_FILE && !strstr(path_base(module->path), ".so");
}

/* pprof takes the first mapping for the program. This writes that of the one with most weight. */
static void put_program(struct pprof *pprof) {
    const struct profile *profile = pprof->profile;
    AUTO_FREE uint32_t *outermost = memory_new(profile->stacks.len, sizeof *outermost);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        outermost[stack] = outermost[profile->stacks.items[stack].parent];
        uint32_t module = profile_leaf(profile, stack)->module;
        if (!outermost[stack] && is_program(&profile->modules.items[module].recorded->info))
            outermost[stack] = stack;
    }
    AUTO_FREE uint64_t *weights = memory_new(profile->modules.len, sizeof *weights);
    uint64_t most = 0;
    uint32_t chosen = 0;
    vec_for_each (entry, &pprof->export->selection->stacks) {
        uint32_t stack = outermost[entry->stack];
        if (!stack)
            continue;
        uint64_t weight = weights[profile_leaf(profile, stack)->module] += entry->amount.weight;
        if (weight > most) {
            most = weight;
            chosen = stack;
        }
    }
    if (chosen)
        location_id(pprof, chosen);
}

static void put_type(struct pprof *pprof, enum profile_field field, const char *name,
                     uint64_t unit) {
    AUTO(buffer_free) struct buffer message = {0};
    add_number(&message, TYPE_NAME, string_id(pprof, name));
    add_number(&message, TYPE_UNIT,
               string_id(pprof, unit == UNIT_EVENTS ? "count" : unit_name(unit)));
    put_message(pprof, field, &message);
}

static void put_header(struct pprof *pprof) {
    const struct export *export = pprof->export;
    string_id(pprof, "");
    if (pprof->has_sample_counts)
        put_type(pprof, PROFILE_SAMPLE_TYPE, "samples", UNIT_EVENTS);
    for (size_t i = 0; i < export_event_count(export); i++) {
        const struct event_info *event = selection_event(export_event(export, i));
        put_type(pprof, PROFILE_SAMPLE_TYPE, event->name, event->unit);
    }
    const struct event_info *event = selection_event(export->selection);
    struct amount all = export->selection->all;
    put_number(pprof, PROFILE_DEFAULT_TYPE, string_id(pprof, event->name));
    put_type(pprof, PROFILE_PERIOD_TYPE, event->name, event->unit);
    put_number(pprof, PROFILE_PERIOD, pprof->has_sample_counts ? all.weight / all.samples : 1);

    const struct input *first = pprof->profile->inputs.items;
    uint64_t started = first->recording->run.started_unix_ns - first->start_ns;
    put_number(pprof, PROFILE_TIME,
               started ? started + selection_time_bounds(export->selection).from : 0);
    put_number(pprof, PROFILE_DURATION, selection_duration_ns(export->selection));

    AUTO_FREE char *title = export_title(pprof->profile);
    put_number(pprof, PROFILE_COMMENT, string_id(pprof, title));
    AUTO(caveats_free) caveat_vec notes = export_notes(export);
    vec_for_each (note, &notes) {
        AUTO_FREE char *comment = string_format("%s: %s", note->code, note->text);
        put_number(pprof, PROFILE_COMMENT, string_id(pprof, comment));
    }
}

struct error *export_pprof(const struct export *export) {
    const struct profile *profile = export->selection->profile;
    AUTO(pprof_free)
    struct pprof pprof = {
        .export = export,
        .profile = profile,
        .has_sample_counts = !event_is_summed(selection_event(export->selection)),
        .locations = memory_new(profile->frames.len + 1, sizeof *pprof.locations),
    };
    struct error *err = gzip_open(export->stream, &pprof.stream);
    if (err)
        return err;
    put_header(&pprof);
    put_program(&pprof);
    for (size_t event = 0; event < export_event_count(export); event++)
        put_samples(&pprof, event);
    fclose(pprof.stream);
    return NULL;
}
