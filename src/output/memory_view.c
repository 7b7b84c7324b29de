/* Data objects as text. */
#include "output/memory_view.h"

#include "output/run_facts.h"
#include "output/table.h"

#include <inttypes.h>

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

static struct short_text part_text(uint64_t part, uint64_t whole) {
    return share_text(whole ? (double)part / (double)whole : 0);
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

static void print_objects(const struct terminal *terminal, const struct memory_profile *memory,
                          size_t count) {
    if (!count)
        return;
    AUTO(table_free) struct table table = {.terminal = terminal};
    table_column(&table, "Share", COLUMN_NUMBER);
    bool has_both = memory->all_stores.samples && !memory->ranks_stores;
    table_column(&table, has_both ? "Loads" : "Samples", COLUMN_NUMBER);
    if (has_both)
        table_column(&table, "Of stores", COLUMN_NUMBER);
    table_column(&table, "Size", COLUMN_NUMBER);
    table_column(&table, "Kind", COLUMN_TEXT);
    table_column(&table, "Pattern", COLUMN_TEXT);
    table_column(&table, "Object", COLUMN_TEXT);
    for (const struct object_use *use = memory->rows.items; use < memory->rows.items + count;
         use++) {
        double share = amount_share(use->amount, memory->total);
        table_cell(&table, style_of_share(share), "%s", share_text(share).text);
        table_cell(&table, STYLE_DIM, "%s",
                   text_count(has_both ? use->sources.samples : use->amount.samples).text);
        if (has_both)
            table_cell(&table, STYLE_PLAIN, "%s",
                       share_text(amount_share(use->stores, memory->all_stores)).text);
        table_cell(&table, STYLE_PLAIN, "%s",
                   use->object->size ? text_byte_size(use->object->size).text : "");
        table_cell(&table, STYLE_DIM, "%s", holder_kind_name(use->object->kind));
        table_cell(&table, STYLE_PLAIN, "%s", pattern_text(&use->votes).text);
        table_cell(&table, STYLE_PLAIN, "%s", use->object->name);
    }
    terminal_newline(terminal);
    table_print(&table);
}

static void print_fields(const struct terminal *terminal, const struct object_use *use) {
    for (size_t i = 0; i < use->fields.len && i < DETAIL_ITEMS; i++) {
        const struct field_use *field = &use->fields.items[i];
        AUTO_FREE char *where =
            string_format(" (%s, offset %" PRIu64 ")", field->type, field->offset);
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
                          part_text(counts->levels[level], all).text);
    print_fact(terminal, "  Found", "%s", buffer_string(&levels));
    if (counts->timed)
        print_fact(terminal, "  Latency", "%s cycles on average",
                   text_count(counts->cycles / counts->timed).text);
    print_fact(terminal, "  Also", "remote node %s, TLB miss %s, contended %s",
               part_text(counts->remote, all).text, part_text(counts->tlb_misses, all).text,
               part_text(counts->contended, all).text);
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

static void print_faults(const struct terminal *terminal, const struct memory_profile *memory) {
    if (!memory->faults.len)
        return;
    terminal_newline(terminal);
    print_fact(terminal, "Faults", "about %s page faults, estimated from %s samples",
               text_count(memory->all_faults.weight).text,
               text_count(memory->all_faults.samples).text);
    AUTO(table_free) struct table table = {.terminal = terminal};
    table_column(&table, "Share", COLUMN_NUMBER);
    table_column(&table, "Faults", COLUMN_NUMBER);
    table_column(&table, "Code", COLUMN_TEXT);
    table_column(&table, "Object", COLUMN_TEXT);
    for (size_t i = 0; i < memory->faults.len && i < FAULT_ROWS; i++) {
        const struct fault_use *fault = &memory->faults.items[i];
        AUTO(buffer_free) struct buffer place = {0};
        place_add_name(memory->data.profile, fault->place, &place);
        table_cell(&table, STYLE_PLAIN, "%s",
                   share_text(amount_share(fault->amount, memory->all_faults)).text);
        table_cell(&table, STYLE_DIM, "%s", text_count(fault->amount.weight).text);
        table_cell(&table, STYLE_PLAIN, "%s", buffer_string(&place));
        table_cell(&table, STYLE_PLAIN, "%s", fault->object ? fault->object->name : "[unknown]");
    }
    table_print(&table);
}

struct error *memory_text(const struct report *report, const struct terminal *terminal) {
    AUTO(memory_profile_free) struct memory_profile memory;
    memory_profile_make(report->selection, &memory);
    size_t count = report_row_limit(report, USUAL_ROWS, memory.rows.len);
    print_method(terminal, &memory);
    print_objects(terminal, &memory, count);
    if (count < memory.rows.len) {
        terminal_printf(terminal, STYLE_DIM, "%zu more; --top 0 shows all",
                        memory.rows.len - count);
        terminal_newline(terminal);
    }
    for (size_t i = 0; i < count && i < report_row_limit(report, USUAL_DETAILS, count); i++)
        if (amount_share(memory.rows.items[i].amount, memory.total) >= DETAILED_SHARE)
            print_details(terminal, &memory, &memory.rows.items[i]);
    if (!memory.ranks_faults)
        print_faults(terminal, &memory);
    return NULL;
}

void print_memory_summary(const struct report *report, const struct terminal *terminal) {
    struct error *unfit = memory_check(report->selection);
    if (unfit) {
        error_free(unfit);
        return;
    }
    AUTO(memory_profile_free) struct memory_profile memory;
    memory_profile_make(report->selection, &memory);
    terminal_newline(terminal);
    print_method(terminal, &memory);
    print_objects(terminal, &memory,
                  memory.rows.len < SUMMARY_ROWS ? memory.rows.len : SUMMARY_ROWS);
    terminal_newline(terminal);
    print_fact(terminal, "Details",
               "--view memory has each object's fields, lines and advice, and the page faults");
}
