/* The heap view: bytes, blocks and the peak of each allocation site. */
#include "analysis/memory/heap_use.h"
#include "output/views/sections.h"

enum {
    USUAL_ROWS = 20
};

static struct error *check(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    if (selection->cpu_passes)
        return error_hint(error_new("allocations are not recorded by CPU"), "--pid or --tid");
    if (profile->events.len && selection->all.samples &&
        profile->events.items[selection->event].info.role == ROLE_HEAP_BYTES)
        return NULL;
    const char *hint = "scorch record -A memory -- COMMAND";
    vec_for_each (input, &profile->inputs)
        vec_for_each (note, &input->recording->notes)
            if (strcmp(note->code, HEAP_NOT_FOLLOWED_CODE) == 0)
                return error_hint(error_new("no allocations were recorded: %s", note->text), "%s",
                                  *note->hint ? note->hint : hint);
    return error_hint(error_new("no allocations were recorded"), "%s", hint);
}

static void put_row(struct table *table, const struct profile *profile, const struct heap_use *use,
                    const struct heap_row *row) {
    table_heat(table, "share", "Share", share_of(row->bytes, use->bytes));
    table_weight(table, "bytes", "Allocated", UNIT_BYTES, row->bytes);
    table_count(table, "blocks", "Blocks", row->blocks);
    if (use->has_peaks) {
        table_count(table, "peak_bytes_at_most", NULL, row->peak_at_most);
        const char *least = table_weight(table, "peak_bytes", "Peak", UNIT_BYTES, row->peak)->text;
        if (output_is_text(table->out) &&
            strcmp(least, text_byte_size(row->peak_at_most).text) != 0)
            table_respell(table, "%s to %s", least, text_byte_size(row->peak_at_most).text);
    } else {
        table_printf(table, "Peak", COLUMN_NUMBER, "unknown")->style = STYLE_DIM;
    }
    const struct allocation_site *site = &use->sites.sites.items[row->site];
    AUTO_FREE char *name = allocation_site_name(&use->sites, row->site);
    table_text(table, "site", "Site", name);
    table_place(table, profile, site->depth ? site->places[0] : NO_PLACE);
}

static void show_totals(const struct output *out, const struct heap_use *use) {
    if (out->json) {
        json_uint(out->json, "total_blocks", use->blocks);
        json_known(out->json, "peak_bytes", use->peak, use->has_peaks);
    }
    if (!output_is_text(out))
        return;
    print_fact(out->terminal, "Heap", "%s allocated in %s %s", text_byte_size(use->bytes).text,
               text_count(use->blocks).text, use->blocks == 1 ? "block" : "blocks");
    if (use->has_peaks)
        print_fact(out->terminal, "Peak", "%s held at once, in one process",
                   text_byte_size(use->peak).text);
}

static struct error *show(const struct report *report) {
    AUTO(heap_use_free) struct heap_use use = heap_use_make(report->selection);
    show_totals(&report->out, &use);
    struct table table = {
        .out = &report->out,
        .fields = "site,bytes,share,blocks,peak_bytes,peak_bytes_at_most,function,file,line",
        .is_spaced = true,
    };
    size_t count = report_row_limit(report, USUAL_ROWS, use.rows.len);
    uint64_t rest = use.bytes;
    for (size_t i = 0; i < count && table_row(&table); i++) {
        put_row(&table, report->selection->profile, &use, &use.rows.items[i]);
        rest -= use.rows.items[i].bytes;
    }
    table.rest =
        (struct table_rest){use.rows.len - count, share_of(rest, use.bytes), SHOW_ALL_HINT};
    table_end(&table);
    return NULL;
}

const struct view heap_view = {.show = show, .check = check, .role = ROLE_HEAP_BYTES};
