/* The memory view: data objects, with their fields, lines and page faults. */
#include "analysis/memory/memory.h"
#include "output/views/sections.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>
#include <math.h>

/* An object below this share gets no details. */
#define DETAILED_SHARE 0.02

enum {
    USUAL_ROWS = 15,
    SUMMARY_ROWS = 3,
    USUAL_DETAILS = 5,
    DETAIL_ITEMS = 4,
    FAULT_ROWS = 5,
};

static struct short_text pattern_text(const struct pattern_votes *votes) {
    struct pattern pattern = votes_winner(votes);
    struct short_text text = {""};
    if (pattern.kind == PATTERN_STRIDED)
        snprintf(text.text, sizeof text.text, "strided, %" PRId64 " B", pattern.stride);
    else if (pattern.kind)
        snprintf(text.text, sizeof text.text, "%s", pattern_names[pattern.kind]);
    return text;
}

void table_place(struct table *table, const struct profile *profile, uint32_t place) {
    const struct place *at = place == NO_PLACE ? NULL : &profile->places.items[place];
    table_text(table, "function", NULL,
               profile_string(profile, at ? profile->functions.items[at->function].name : 0));
    table_text(table, "file", NULL, profile_string(profile, at ? at->file : 0));
    table_id(table, "line", NULL, at ? at->line : 0);
}

static void print_method(const struct terminal *terminal, const struct memory_profile *memory) {
    struct short_text located = share_text(amount_share(memory->located, memory->total));
    struct short_text unknown = share_text(amount_share(memory->unknown, memory->total));
    if (memory->ranks_faults)
        print_fact(terminal, "Memory", "estimated from %s samples of about %s page faults",
                   text_count(memory->total.samples).text, text_count(memory->total.weight).text);
    else if (memory->ranks_stores)
        print_fact(terminal, "Memory",
                   "%s stores and no loads, sampled by the processor. Shares are of the number of "
                   "stores; for %s of them the object is not known.",
                   text_count(memory->total.samples).text, unknown.text);
    else if (memory->is_measured)
        print_fact(terminal, "Memory",
                   "%s loads and %s stores, sampled by the processor. Shares are of "
                   "the latency of the loads; for %s of it the object is not known.",
                   text_count(memory->total.samples - memory->all_stores.samples).text,
                   text_count(memory->all_stores.samples).text, unknown.text);
    else
        print_fact(terminal, "Memory",
                   "estimated without hardware support, so no cache level or miss "
                   "is known. Shares are of CPU time: %s of it is on accesses to known objects, "
                   "and for %s "
                   "Scorch cannot tell.",
                   located.text, unknown.text);
    if (memory->own.samples)
        print_fact(terminal, "",
                   "Left out: %s sample%s in Scorch's own library, which follows the heap",
                   text_count(memory->own.samples).text, memory->own.samples == 1 ? "" : "s");
    if (memory->data.heap_not_followed)
        print_fact(terminal, "", HEAP_NOT_FOLLOWED_NOTE);
}

static void put_pattern(struct table *table, const char *title, const struct pattern_votes *votes) {
    struct pattern pattern = votes_winner(votes);
    table_text(table, "pattern", title, pattern_names[pattern.kind]);
    table_respell(table, "%s", pattern_text(votes).text);
    table_real(table, "stride", NULL, pattern.stride ? (double)pattern.stride : (double)NAN);
}

/* What only samples from the hardware tell. JSON has the levels in an object of their own. */
static void put_sources(struct table *table, const struct memory_profile *memory,
                        const struct object_use *use) {
    const struct source_counts *counts = &use->sources;
    for (size_t level = 0; table->out->csv && level < MEMORY_LEVELS; level++)
        table_count(table, memory_level_names[level], NULL, counts->levels[level]);
    table_real(table, "mean_latency_cycles", NULL,
               counts->timed ? (double)counts->cycles / (double)counts->timed : (double)NAN);
    table_count(table, "remote_samples", NULL, counts->remote);
    table_count(table, "tlb_miss_samples", NULL, counts->tlb_misses);
    table_count(table, "contended_samples", NULL, counts->contended);
    table_count(table, "load_samples", NULL, use->amount.samples - use->stores.samples);
    table_count(table, "store_samples", NULL, use->stores.samples);
    table_share(table, "store_share", NULL, amount_share(use->stores, memory->all_stores));
    struct json *json = table_nest(table);
    if (!json)
        return;
    json_object(json, "levels");
    for (size_t level = 0; level < MEMORY_LEVELS; level++)
        json_uint(json, memory_level_names[level], counts->levels[level]);
    json_end_object(json);
}

static void put_object(struct table *table, const struct memory_profile *memory,
                       const struct object_use *use) {
    static const char *const kinds[HOLDER_KINDS] = {"unknown",      "global", "heap",   "stack",
                                                    "thread-local", "file",   "mapping"};
    bool has_both = memory->all_stores.samples && !memory->ranks_stores;
    table_heat(table, "share", "Share", amount_share(use->amount, memory->total));
    table_count(table, "samples", has_both ? NULL : "Samples", use->amount.samples)->style =
        STYLE_DIM;
    table_count(table, NULL, has_both ? "Loads" : NULL, use->sources.samples)->style = STYLE_DIM;
    table_share(table, NULL, has_both ? "Of stores" : NULL,
                amount_share(use->stores, memory->all_stores));
    table_weight(table, "size", "Size", UNIT_BYTES, use->object->size);
    if (!use->object->size)
        table->latest->text = "";
    table_text(table, "kind", "Kind", kinds[use->object->kind])->style = STYLE_DIM;
    put_pattern(table, "Pattern", &use->votes);
    table_text(table, "object", "Object", use->object->name);
    table_count(table, "write_samples", NULL, use->writes);
    table_count(table, "samples_placed_by_bursts", NULL, use->from_bursts);
    table_count(table, "page_faults", NULL, use->faults);
    AUTO_FREE char *advice = memory_advice(memory, use);
    table_text(table, "advice", NULL, advice);
    if (!table->out->csv)
        return;
    /* CSV cannot nest, so it has only the heaviest field and line. */
    AUTO(buffer_free) struct buffer line = {0};
    place_add_name(memory->data.profile, use->lines.items->place, &line);
    table_text(table, "method", NULL, memory_method_name(memory->is_measured));
    table_text(table, "field", NULL, use->fields.len ? use->fields.items->name : NULL);
    table_text(table, "line", NULL, buffer_string(&line));
}

static void json_details(const struct output *out, const struct profile *profile,
                         const struct object_use *use) {
    struct table fields = {.out = out, .member = "fields"}, lines = {.out = out, .member = "lines"};
    for (size_t i = 0; i < use->fields.len && table_row(&fields); i++) {
        const struct field_use *field = &use->fields.items[i];
        table_text(&fields, "name", NULL, field->name);
        table_text(&fields, "type", NULL, field->type);
        table_id(&fields, "offset", NULL, field->offset);
        table_id(&fields, "size", NULL, field->size);
        table_count(&fields, "samples", NULL, field->amount.samples);
        table_share(&fields, "share", NULL, amount_share(field->amount, use->amount));
    }
    table_end(&fields);
    for (size_t i = 0; i < use->lines.len && table_row(&lines); i++) {
        const struct line_use *line = &use->lines.items[i];
        table_place(&lines, profile, line->place);
        table_count(&lines, "samples", NULL, line->amount.samples);
        table_share(&lines, "share", NULL, amount_share(line->amount, use->amount));
        put_pattern(&lines, NULL, &line->votes);
    }
    table_end(&lines);
}

static void show_objects(const struct output *out, const struct memory_profile *memory,
                         size_t count) {
    static const char *const of_sources[] = {
        "mean_latency_cycles", "remote_samples", "tlb_miss_samples", "contended_samples",
        "load_samples",        "store_samples",  "store_share"};
    struct table table = {.out = out,
                          .fields = out->csv ? "object,method,kind,size,samples,share,page_faults,"
                                               "pattern,stride,field,line,advice"
                                             : "object,kind,size",
                          .is_spaced = true};
    bool has_sources = memory->is_measured && !memory->ranks_faults;
    for (size_t i = 0; out->csv && has_sources && i < MEMORY_LEVELS + ARRAY_LEN(of_sources); i++)
        table_field(&table, "%s",
                    i < MEMORY_LEVELS ? memory_level_names[i] : of_sources[i - MEMORY_LEVELS]);
    for (size_t i = 0; i < count && table_row(&table); i++) {
        put_object(&table, memory, &memory->rows.items[i]);
        if (has_sources)
            put_sources(&table, memory, &memory->rows.items[i]);
        if (table_nest(&table))
            json_details(out, memory->data.profile, &memory->rows.items[i]);
    }
    table_end(&table);
}

static void print_fields(const struct terminal *terminal, const struct object_use *use) {
    for (size_t i = 0; i < use->fields.len && i < DETAIL_ITEMS; i++) {
        const struct field_use *field = &use->fields.items[i];
        AUTO_FREE char *type = bare_name(field->type);
        AUTO_FREE char *where =
            string_format(" (%s, offset %" PRIu64 ")",
                          strchr(field->type, '<') ? type : field->type, field->offset);
        print_fact(terminal, i ? "" : "  Fields", "%s %s%s",
                   share_text(amount_share(field->amount, use->amount)).text, field->name,
                   *field->type ? where : "");
    }
}

static void print_lines(const struct terminal *terminal, const struct profile *profile,
                        const struct object_use *use) {
    for (size_t i = 0; i < use->lines.len && i < DETAIL_ITEMS; i++) {
        const struct line_use *line = &use->lines.items[i];
        AUTO(buffer_free) struct buffer place = {0};
        place_add_name(profile, line->place, &place);
        struct short_text pattern = pattern_text(&line->votes);
        print_fact(terminal, i ? "" : "  Lines", "%s %s%s%s",
                   share_text(amount_share(line->amount, use->amount)).text, buffer_string(&place),
                   *pattern.text ? ": " : "", pattern.text);
    }
}

static void print_sources(const struct terminal *terminal, const struct object_use *use) {
    const struct source_counts *counts = &use->sources;
    uint64_t all = counts->samples;
    AUTO(buffer_free) struct buffer levels = {0};
    for (size_t level = 0; level < MEMORY_LEVELS; level++)
        if (counts->levels[level])
            buffer_printf(&levels, "%s%s %s", levels.len ? ", " : "", memory_level_names[level],
                          share_text(share_of(counts->levels[level], all)).text);
    print_fact(terminal, "  Found", "%s", buffer_string(&levels));
    if (counts->timed)
        print_fact(terminal, "  Latency", "%s cycles on average",
                   text_count(counts->cycles / counts->timed).text);
    print_fact(terminal, "  Also", "remote node %s, TLB miss %s, contended %s",
               share_text(share_of(counts->remote, all)).text,
               share_text(share_of(counts->tlb_misses, all)).text,
               share_text(share_of(counts->contended, all)).text);
}

static void print_details(const struct terminal *terminal, const struct memory_profile *memory,
                          const struct object_use *use) {
    terminal_newline(terminal);
    terminal_put(terminal, STYLE_BOLD, use->object->name);
    terminal_newline(terminal);
    print_fields(terminal, use);
    print_lines(terminal, memory->data.profile, use);
    if (use->sources.samples)
        print_sources(terminal, use);
    AUTO_FREE char *advice = memory_advice(memory, use);
    print_fact(terminal, "  Advice", "%s", advice);
}

static void show_faults(const struct output *out, const struct memory_profile *memory,
                        size_t limit) {
    struct table table = {.out = out, .member = "page_faults"};
    for (size_t i = 0; i < memory->faults.len && i < limit && table_row(&table); i++) {
        const struct fault_use *fault = &memory->faults.items[i];
        AUTO(buffer_free) struct buffer place = {0};
        place_add_name(memory->data.profile, fault->place, &place);
        table_place(&table, memory->data.profile, fault->place);
        table_share(&table, NULL, "Share", amount_share(fault->amount, memory->all_faults));
        table_count(&table, "samples", NULL, fault->amount.samples);
        table_count(&table, "faults", "Faults", fault->amount.weight)->style = STYLE_DIM;
        table_text(&table, NULL, "Code", buffer_string(&place));
        table_text(&table, "object", "Object", fault->object ? fault->object->name : NULL);
        if (!fault->object)
            table_respell(&table, "[unknown]");
    }
    table_end(&table);
}

static void json_method(struct json *json, const struct memory_profile *memory) {
    json_string(json, "method", memory_method_name(memory->is_measured));
    json_bool(json, "estimated", !memory->is_measured || memory->ranks_faults);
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
}

static struct error *show(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(memory_profile_free) struct memory_profile memory;
    memory_profile_make(report->selection, &memory);
    size_t count = report_row_limit(report, USUAL_ROWS, memory.rows.len);
    if (output_is_text(out))
        print_method(out->terminal, &memory);
    else if (out->json)
        json_method(out->json, &memory);
    show_objects(out, &memory, count);
    if (!output_is_text(out)) {
        show_faults(out, &memory, SIZE_MAX);
        return NULL;
    }
    if (count < memory.rows.len)
        terminal_line(out->terminal, STYLE_DIM, "%zu more; " SHOW_ALL_HINT,
                      memory.rows.len - count);
    for (size_t i = 0; i < report_row_limit(report, USUAL_DETAILS, count); i++)
        if (amount_share(memory.rows.items[i].amount, memory.total) >= DETAILED_SHARE)
            print_details(out->terminal, &memory, &memory.rows.items[i]);
    if (memory.ranks_faults || !memory.faults.len)
        return NULL;
    terminal_newline(out->terminal);
    print_fact(out->terminal, "Faults", "about %s page faults, estimated from %s samples",
               text_count(memory.all_faults.weight).text,
               text_count(memory.all_faults.samples).text);
    show_faults(out, &memory, FAULT_ROWS);
    return NULL;
}

void print_memory_summary(const struct report *report) {
    const struct terminal *terminal = report->out.terminal;
    struct error *unfit = memory_check(report->selection);
    if (unfit) {
        error_free(unfit);
        return;
    }
    AUTO(memory_profile_free) struct memory_profile memory;
    memory_profile_make(report->selection, &memory);
    terminal_newline(terminal);
    print_method(terminal, &memory);
    show_objects(&report->out, &memory,
                 memory.rows.len < SUMMARY_ROWS ? memory.rows.len : SUMMARY_ROWS);
    terminal_newline(terminal);
    print_fact(terminal, "Details",
               "--view memory has each object's fields, lines and advice, and the page faults");
}

const struct view memory_view = {.show = show, .check = memory_check};
