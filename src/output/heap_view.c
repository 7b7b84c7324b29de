#include "output/heap_view.h"

#include "analysis/heap_use.h"
#include "output/run_facts.h"
#include "output/table.h"

enum {
    USUAL_ROWS = 20
};

struct error *heap_check(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    if (selection->cpu_passes)
        return error_hint(error_new("allocations are not recorded by CPU"), "--pid or --tid");
    if (profile->events.len && selection->all.samples &&
        strcmp(profile->events.items[selection->event].info.name, HEAP_BYTES_EVENT) == 0)
        return NULL;
    const char *hint = "scorch record -A memory -- COMMAND";
    vec_for_each (input, &profile->inputs)
        vec_for_each (note, &input->recording->notes)
            if (strcmp(note->code, HEAP_NOT_FOLLOWED_CODE) == 0)
                return error_hint(error_new("no allocations were recorded: %s", note->text), "%s",
                                  *note->hint ? note->hint : hint);
    return error_hint(error_new("no allocations were recorded"), "%s", hint);
}

static double share_of(const struct heap_use *use, uint64_t bytes) {
    return use->bytes ? (double)bytes / (double)use->bytes : 0;
}

static void add_row(struct table *table, const struct heap_use *use, const struct heap_row *row) {
    double share = share_of(use, row->bytes);
    table_cell(table, style_of_share(share), "%s", share_text(share).text);
    table_cell(table, STYLE_PLAIN, "%s", text_byte_size(row->bytes).text);
    table_cell(table, STYLE_PLAIN, "%s", text_count(row->blocks).text);
    struct short_text least = text_byte_size(row->peak), most = text_byte_size(row->peak_at_most);
    if (!use->has_peaks)
        table_cell(table, STYLE_DIM, "unknown");
    else if (strcmp(least.text, most.text) == 0)
        table_cell(table, STYLE_PLAIN, "%s", least.text);
    else
        table_cell(table, STYLE_PLAIN, "%s to %s", least.text, most.text);
    AUTO_FREE char *name = allocation_site_name(&use->sites, row->site);
    table_cell(table, STYLE_PLAIN, "%s", name);
}

struct error *heap_text(const struct report *report, const struct terminal *terminal) {
    AUTO(heap_use_free) struct heap_use use = heap_use_make(report->selection);
    print_fact(terminal, "Heap", "%s allocated in %s %s", text_byte_size(use.bytes).text,
               text_count(use.blocks).text, use.blocks == 1 ? "block" : "blocks");
    if (use.has_peaks)
        print_fact(terminal, "Peak", "%s held at once, in one process",
                   text_byte_size(use.peak).text);
    terminal_newline(terminal);
    AUTO(table_free) struct table table = {.terminal = terminal};
    table_column(&table, "Share", COLUMN_NUMBER);
    table_column(&table, "Allocated", COLUMN_NUMBER);
    table_column(&table, "Blocks", COLUMN_NUMBER);
    table_column(&table, "Peak", COLUMN_NUMBER);
    table_column(&table, "Site", COLUMN_TEXT);
    size_t count = report_row_limit(report, USUAL_ROWS, use.rows.len);
    uint64_t rest = use.bytes;
    for (size_t i = 0; i < count; i++) {
        add_row(&table, &use, &use.rows.items[i]);
        rest -= use.rows.items[i].bytes;
    }
    table_print(&table);
    if (count == use.rows.len)
        return NULL;
    terminal_printf(terminal, STYLE_DIM, "  %*s  in %s more; --top 0 shows all",
                    (int)table.columns.items[0].width, share_text(share_of(&use, rest)).text,
                    text_count(use.rows.len - count).text);
    terminal_newline(terminal);
    return NULL;
}

static void add_peak(struct sheet *sheet, const struct heap_use *use, uint64_t bytes) {
    if (use->has_peaks)
        sheet_uint(sheet, bytes);
    else
        sheet_null(sheet);
}

static void add_place(struct sheet *sheet, const struct profile *profile,
                      const struct allocation_site *site) {
    const struct place *place = site->depth ? &profile->places.items[site->places[0]] : NULL;
    sheet_text(sheet, place
                          ? profile_string(profile, profile->functions.items[place->function].name)
                          : "");
    sheet_text(sheet, place ? profile_string(profile, place->file) : "");
    sheet_uint(sheet, place ? place->line : 0);
}

struct error *heap_rows(const struct report *report, FILE *stream, struct json *json) {
    static const char *const columns[] = {
        "site",     "bytes", "share", "blocks", "peak_bytes", "peak_bytes_at_most",
        "function", "file",  "line",  NULL,
    };
    AUTO(heap_use_free) struct heap_use use = heap_use_make(report->selection);
    if (json)
        json_uint(json, "total_blocks", use.blocks);
    if (json && use.has_peaks)
        json_uint(json, "peak_bytes", use.peak);
    else if (json)
        json_null(json, "peak_bytes");
    struct sheet sheet = sheet_begin(stream, json, columns);
    for (size_t i = 0; i < report_row_limit(report, 0, use.rows.len) && !ferror(stream); i++) {
        const struct heap_row *row = &use.rows.items[i];
        AUTO_FREE char *name = allocation_site_name(&use.sites, row->site);
        sheet_text(&sheet, name);
        sheet_uint(&sheet, row->bytes);
        sheet_real(&sheet, share_of(&use, row->bytes));
        sheet_uint(&sheet, row->blocks);
        add_peak(&sheet, &use, row->peak);
        add_peak(&sheet, &use, row->peak_at_most);
        add_place(&sheet, report->selection->profile, &use.sites.sites.items[row->site]);
    }
    sheet_end(&sheet);
    return NULL;
}
