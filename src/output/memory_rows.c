/* Data objects for programs. CSV has only the heaviest field and line of each. */
#include "output/memory_view.h"

const char *holder_kind_name(enum holder_kind kind) {
    static const char *const names[HOLDER_KINDS] = {"unknown",      "global", "heap",   "stack",
                                                    "thread-local", "file",   "mapping"};
    return names[kind];
}

void json_place(struct json *json, const struct profile *profile, uint32_t place) {
    const struct place *at = &profile->places.items[place];
    json_string(json, "function",
                profile_string(profile, profile->functions.items[at->function].name));
    json_string(json, "file", profile_string(profile, at->file));
    json_uint(json, "line", at->line);
}

static void json_pattern(struct json *json, const struct pattern_votes *votes) {
    struct pattern pattern = votes_winner(votes);
    json_string(json, "pattern", pattern_names[pattern.kind]);
    if (pattern.stride)
        json_int(json, "stride", pattern.stride);
    else
        json_null(json, "stride");
}

static void json_sources(struct json *json, const struct memory_profile *memory,
                         const struct object_use *use) {
    const struct source_counts *counts = &use->sources;
    json_uint(json, "load_samples", use->amount.samples - use->stores.samples);
    json_uint(json, "store_samples", use->stores.samples);
    json_real(json, "store_share", amount_share(use->stores, memory->all_stores));
    json_object(json, "levels");
    for (size_t level = 0; level < MEMORY_LEVELS; level++)
        json_uint(json, memory_level_names[level], counts->levels[level]);
    json_end_object(json);
    if (counts->timed)
        json_real(json, "mean_latency_cycles", (double)counts->cycles / (double)counts->timed);
    else
        json_null(json, "mean_latency_cycles");
    json_uint(json, "remote_samples", counts->remote);
    json_uint(json, "tlb_miss_samples", counts->tlb_misses);
    json_uint(json, "contended_samples", counts->contended);
}

static void json_details(struct json *json, const struct profile *profile,
                         const struct object_use *use) {
    json_array(json, "fields");
    vec_for_each (field, &use->fields) {
        json_object(json, NULL);
        json_string(json, "name", field->name);
        json_string(json, "type", field->type);
        json_uint(json, "offset", field->offset);
        json_uint(json, "size", field->size);
        json_uint(json, "samples", field->amount.samples);
        json_real(json, "share", amount_share(field->amount, use->amount));
        json_end_object(json);
    }
    json_end_array(json);
    json_array(json, "lines");
    vec_for_each (line, &use->lines) {
        json_object(json, NULL);
        json_place(json, profile, line->place);
        json_uint(json, "samples", line->amount.samples);
        json_real(json, "share", amount_share(line->amount, use->amount));
        json_pattern(json, &line->votes);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_object_use(struct json *json, const struct memory_profile *memory,
                            const struct object_use *use) {
    AUTO_FREE char *advice = memory_advice(memory, use);
    json_object(json, NULL);
    json_string(json, "object", use->object->name);
    json_string(json, "kind", holder_kind_name(use->object->kind));
    json_uint(json, "size", use->object->size);
    json_uint(json, "samples", use->amount.samples);
    json_real(json, "share", amount_share(use->amount, memory->total));
    json_uint(json, "write_samples", use->writes);
    json_uint(json, "samples_placed_by_bursts", use->from_bursts);
    json_uint(json, "page_faults", use->faults);
    json_pattern(json, &use->votes);
    if (memory->is_measured && !memory->ranks_faults)
        json_sources(json, memory, use);
    json_details(json, memory->data.profile, use);
    json_string(json, "advice", advice);
    json_end_object(json);
}

static void json_memory(struct json *json, const struct memory_profile *memory, size_t count) {
    json_string(json, "method", memory_method_name(memory->is_measured));
    json_string(json, "share_of",
                memory->ranks_faults   ? "page-faults"
                : memory->ranks_stores ? "stores"
                : memory->is_measured  ? "latency"
                                       : "cpu-time");
    json_uint(json, "ranked_samples", memory->total.samples);
    json_real(json, "ranked_margin", sampling_margin(memory->total.samples));
    json_real(json, "located_share", amount_share(memory->located, memory->total));
    json_real(json, "unknown_share", amount_share(memory->unknown, memory->total));
    json_uint(json, "own_samples", memory->own.samples);
    json_string(json, "heap_note", memory->data.heap_not_followed ? HEAP_NOT_FOLLOWED_NOTE : NULL);
    json_array(json, "rows");
    for (size_t i = 0; i < count; i++)
        json_object_use(json, memory, &memory->rows.items[i]);
    json_end_array(json);
    json_array(json, "page_faults");
    vec_for_each (fault, &memory->faults) {
        json_object(json, NULL);
        json_place(json, memory->data.profile, fault->place);
        json_string(json, "object", fault->object ? fault->object->name : NULL);
        json_uint(json, "samples", fault->amount.samples);
        json_uint(json, "faults", fault->amount.weight);
        json_end_object(json);
    }
    json_end_array(json);
}

static void csv_sources(struct sheet *sheet, const struct memory_profile *memory,
                        const struct object_use *use) {
    const struct source_counts *counts = &use->sources;
    for (size_t level = 0; level < MEMORY_LEVELS; level++)
        sheet_uint(sheet, counts->levels[level]);
    if (counts->timed)
        sheet_real(sheet, (double)counts->cycles / (double)counts->timed);
    else
        sheet_null(sheet);
    sheet_uint(sheet, counts->remote);
    sheet_uint(sheet, counts->tlb_misses);
    sheet_uint(sheet, counts->contended);
    sheet_uint(sheet, use->amount.samples - use->stores.samples);
    sheet_uint(sheet, use->stores.samples);
    sheet_real(sheet, amount_share(use->stores, memory->all_stores));
}

static void csv_memory(FILE *stream, const struct memory_profile *memory, size_t count) {
    static const char *const usual[] = {"object",  "method", "kind",        "size",
                                        "samples", "share",  "page_faults", "pattern",
                                        "stride",  "field",  "line",        "advice"};
    static const char *const measured[] = {
        "mean_latency_cycles", "remote_samples", "tlb_miss_samples", "contended_samples",
        "load_samples",        "store_samples",  "store_share"};
    bool has_sources = memory->is_measured && !memory->ranks_faults;
    const char *columns[ARRAY_LEN(usual) + MEMORY_LEVELS + ARRAY_LEN(measured) + 1] = {0};
    memcpy(columns, usual, sizeof usual);
    if (has_sources) {
        memcpy(columns + ARRAY_LEN(usual), memory_level_names, sizeof memory_level_names);
        memcpy(columns + ARRAY_LEN(usual) + MEMORY_LEVELS, measured, sizeof measured);
    }
    struct sheet sheet = sheet_begin(stream, NULL, columns);
    for (size_t i = 0; i < count; i++) {
        const struct object_use *use = &memory->rows.items[i];
        struct pattern pattern = votes_winner(&use->votes);
        AUTO_FREE char *advice = memory_advice(memory, use);
        AUTO(buffer_free) struct buffer line = {0};
        place_add_name(memory->data.profile, use->lines.items->place, &line);
        sheet_text(&sheet, use->object->name);
        sheet_text(&sheet, memory_method_name(memory->is_measured));
        sheet_text(&sheet, holder_kind_name(use->object->kind));
        sheet_uint(&sheet, use->object->size);
        sheet_uint(&sheet, use->amount.samples);
        sheet_real(&sheet, amount_share(use->amount, memory->total));
        sheet_uint(&sheet, use->faults);
        sheet_text(&sheet, pattern_names[pattern.kind]);
        if (pattern.stride)
            sheet_real(&sheet, (double)pattern.stride);
        else
            sheet_null(&sheet);
        sheet_text(&sheet, use->fields.len ? use->fields.items->name : NULL);
        sheet_text(&sheet, buffer_string(&line));
        sheet_text(&sheet, advice);
        if (has_sources)
            csv_sources(&sheet, memory, use);
    }
    sheet_end(&sheet);
}

struct error *memory_rows(const struct report *report, FILE *stream, struct json *json) {
    AUTO(memory_profile_free) struct memory_profile memory;
    memory_profile_make(report->selection, &memory);
    size_t count = report_row_limit(report, 0, memory.rows.len);
    if (json)
        json_memory(json, &memory, count);
    else
        csv_memory(stream, &memory, count);
    return NULL;
}
