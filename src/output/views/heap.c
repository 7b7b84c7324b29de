/* The heap and leaks views: what each allocation site allocated and held, and which of them leak.
 */
#include "analysis/memory/leaks.h"
#include "output/views/largest_rows.h"
#include "output/views/sections.h"

enum {
    USUAL_ROWS = 20,
    STEPS_IN_A_CELL = 12,
    STEPS_IN_A_LINE = 40,
    STEPS_IN_JSON = 100,
    ROWS_WITH_STEPS = 200, /* in JSON; and any other that held much */
    NOTABLE_PART = 100,    /* of the peak */
    FEW_SEEN = 10,
};

static struct error *check_heap(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    if (selection->cpu_passes)
        return error_hint(error_new("allocations are not recorded by CPU"), "--pid or --tid");
    if (profile->events.len && selection->all.samples &&
        profile->events.items[selection->event].info.role == ROLE_HEAP_BYTES)
        return NULL;
    const char *hint = "scorch record -A heap -- COMMAND";
    vec_for_each (input, &profile->inputs)
        vec_for_each (note, &input->recording->notes)
            if (text_is_listed(note->code, HEAP_NOT_FOLLOWED_CODE " " HEAP_BYPASSED_CODE))
                return error_hint(error_new("no allocations were recorded: %s", note->text), "%s",
                                  *note->hint ? note->hint : hint);
    return error_hint(error_new("no allocations were recorded"), "%s", hint);
}

static struct error *check_leaks(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    struct error *err = check_heap(selection);
    if (err || profile_event_with(profile, ROLE_HEAP_UNFREED) < profile->events.len)
        return err;
    return error_hint(error_new("this recording does not say which blocks were freed"),
                      "record again, with scorch record -A heap -- COMMAND");
}

/* A character for each step, as high as the most that was held in it. The caller frees the text. */
static char *draw_steps(const struct terminal *terminal, const struct heap_use *use,
                        const struct heap_row *row, size_t count) {
    static const char *const plain[] = {"_", ".", ":", "-", "=", "+", "*", "%", "#"};
    static const char *const blocks[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    struct live_step steps[STEPS_IN_A_LINE];
    heap_live_steps(use, row, use->shown, steps, count);
    const size_t levels = ARRAY_LEN(plain);
    double steps_up = (double)levels - 2;
    uint64_t most = 1;
    for (size_t i = 0; i < count; i++)
        most = steps[i].most > most ? steps[i].most : most;
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        double part = (double)steps[i].most / (double)most;
        size_t height = steps[i].most ? 1 + (size_t)(part * steps_up + 0.5) : 0;
        buffer_add_text(&text, (terminal->unicode ? blocks : plain)[height]);
    }
    return buffer_take_string(&text);
}

static void json_steps(struct json *json, const struct heap_use *use, const struct heap_row *row) {
    struct live_step steps[STEPS_IN_JSON];
    heap_live_steps(use, row, use->shown, steps, STEPS_IN_JSON);
    json_array(json, "live_bytes");
    for (size_t i = 0; i < STEPS_IN_JSON; i++)
        json_uint(json, NULL, steps[i].most);
    json_end_array(json);
}

/* The cells that end a row of either view. */
static void put_site(struct table *table, const struct heap_use *use, const struct heap_row *row) {
    if (use->has_history && output_is_text(table->out) && output_is_wide(table->out)) {
        AUTO_FREE char *steps = draw_steps(table->out->terminal, use, row, STEPS_IN_A_CELL);
        table_printf(table, "Over time", COLUMN_NUMBER, "%s", steps)->style = STYLE_DIM;
    }
    const struct allocation_site *site = &use->sites.sites.items[row->site];
    AUTO_FREE char *name = allocation_site_name(&use->sites, row->site);
    table_text(table, "site", "Site", name);
    table_place(table, use->sites.profile, site->depth ? site->places[0] : NO_PLACE);
    table_bool(table, "estimated", use->is_estimated);
    if (table->out->json && use->has_history &&
        (table->rows <= ROWS_WITH_STEPS || row->peak > use->peak / NOTABLE_PART))
        json_steps(table_nest(table), use, row);
}

static void show_history(const struct output *out, const struct heap_use *use) {
    if (out->json) {
        json_bool(out->json, "estimated", use->is_estimated);
        json_uint(out->json, "from_ns", use->shown.from);
        json_uint(out->json, "to_ns", use->shown.to);
        if (use->has_history)
            json_steps(out->json, use, NULL);
    }
    if (!output_is_text(out))
        return;
    if (use->has_history) {
        AUTO_FREE char *steps = draw_steps(out->terminal, use, NULL, STEPS_IN_A_LINE);
        print_fact(out->terminal, "Live", "%s %s to %s", steps, text_duration(use->shown.from).text,
                   text_duration(use->shown.to).text);
    }
    if (use->is_estimated)
        print_fact(out->terminal, "Sampled",
                   "figures are estimates from %s blocks; --exact counts all",
                   text_count(use->seen).text);
}

static const char *blocks_word(uint64_t count) {
    return count == 1 ? "block" : "blocks";
}

static void print_heap_totals(const struct terminal *terminal, const struct heap_use *use) {
    const char *about = use->is_estimated ? "about " : "";
    AUTO_FREE char *temporary =
        string_format(use->temporary_blocks ? ", %s of them temporary" : "%.0s",
                      text_count(use->temporary_blocks).text);
    print_fact(terminal, "Heap", "%s%s allocated in %s %s%s", about,
               text_byte_size(use->bytes).text, text_count(use->blocks).text,
               blocks_word(use->blocks), temporary);
    if (use->has_peaks && use->is_some_stacks)
        print_fact(terminal, "At peak",
                   "%s%s held by these stacks when their process held the most", about,
                   text_byte_size(use->peak).text);
    else if (use->has_peaks)
        print_fact(terminal, "Peak", "%s%s held at once, in one process, at %s", about,
                   text_byte_size(use->peak).text, text_duration(use->peak_time).text);
}

void print_heap_summary(const struct report *report) {
    if (!profile_has_heap(report->selection->profile) || report->selection->cpu_passes)
        return;
    AUTO(heap_use_free) struct heap_use use = heap_use_make(report->selection);
    if (use.bytes)
        print_heap_totals(report->out.terminal, &use);
}

static void put_peak(struct table *table, const struct heap_use *use, const struct heap_row *row) {
    if (!use->has_peaks) {
        table_printf(table, "Peak", COLUMN_NUMBER, "unknown")->style = STYLE_DIM;
        return;
    }
    table_count(table, "peak_bytes_at_most", NULL, row->peak_at_most);
    const char *least = table_weight(table, "peak_bytes", "Peak", UNIT_BYTES, row->peak)->text;
    /* The peaks of many stacks that each have a few samples add up to far too much. */
    if (output_is_text(table->out) && !use->is_estimated &&
        strcmp(least, text_byte_size(row->peak_at_most).text) != 0)
        table_respell(table, "%s to %s", least, text_byte_size(row->peak_at_most).text);
}

/* A narrow terminal has the newer columns only if they decide the order. */
static const char *title_if(const struct report *report, enum heap_order order, const char *title) {
    return output_is_wide(&report->out) || report->heap_order == order ? title : NULL;
}

static void put_heap_row(struct table *table, const struct report *report,
                         const struct heap_use *use, const struct heap_row *row) {
    table_heat(table, "share", "Share", share_of(row->bytes, use->bytes));
    table_weight(table, "bytes", "Allocated", UNIT_BYTES, row->bytes);
    table_count(table, "blocks", "Blocks", row->blocks);
    if (use->has_temporaries)
        table_count(table, "temporary_blocks", title_if(report, HEAP_BY_TEMPORARY, "Temporary"),
                    row->temporary_blocks);
    put_peak(table, use, row);
    if (use->has_peaks)
        table_weight(table, "at_peak_bytes", title_if(report, HEAP_BY_AT_PEAK, "At peak"),
                     UNIT_BYTES, row->at_peak);
    if (use->has_history && !report->selection->times.len)
        table_weight(table, "unfreed_bytes", title_if(report, HEAP_BY_UNFREED, "Unfreed"),
                     UNIT_BYTES, heap_row_unfreed(row).bytes);
    put_site(table, use, row);
}

static struct error *show_heap(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(heap_use_free) struct heap_use use = heap_use_make(report->selection);
    /* The history has sites from outside the selected time. */
    while (report->selection->times.len && use.rows.len && !vec_last(&use.rows)->blocks)
        use.rows.len--;
    if (report->heap_order)
        heap_use_sort(&use, report->heap_order);
    if (out->json) {
        json_uint(out->json, "total_blocks", use.blocks);
        json_known(out->json, "temporary_blocks", use.temporary_blocks, use.has_temporaries);
        json_known(out->json, "peak_bytes", use.peak, use.has_peaks);
        json_known(out->json, "peak_ns", use.peak_time,
                   use.has_peaks && (use.peak || !use.is_some_stacks));
        json_bool(out->json, "peak_is_partial", use.is_some_stacks);
    }
    if (output_is_text(out))
        print_heap_totals(out->terminal, &use);
    show_history(out, &use);
    struct table table = {
        .out = out,
        .fields = "site,bytes,share,blocks,peak_bytes,peak_bytes_at_most,function,file,"
                  "line,temporary_blocks,at_peak_bytes,unfreed_bytes,estimated",
        .is_spaced = true,
    };
    size_t count = report_row_limit(report, USUAL_ROWS, use.rows.len);
    uint64_t rest = use.bytes;
    for (size_t i = 0; i < count && table_row(&table); i++) {
        put_heap_row(&table, report, &use, &use.rows.items[i]);
        rest -= use.rows.items[i].bytes;
    }
    table.rest =
        (struct table_rest){use.rows.len - count, share_of(rest, use.bytes), SHOW_ALL_HINT};
    table_end(&table);
    return NULL;
}

static void print_leak_totals(const struct terminal *terminal, const struct heap_use *use,
                              const struct leaks *leaks) {
    const char *what = leaks->runs_on ? "never freed, or still growing" : "never freed";
    if (!leaks->rows.len)
        print_fact(terminal, "Leaks", "none%s%s",
                   use->is_estimated ? " among the sampled blocks" : "",
                   leaks->runs_on ? ": no site keeps growing" : "");
    else if (leaks->has_blocks)
        print_fact(terminal, "Leaks", "%s%s in %s %s %s", use->is_estimated ? "about " : "",
                   text_byte_size(leaks->bytes).text, text_count(leaks->blocks).text,
                   blocks_word(leaks->blocks), what);
    else
        print_fact(terminal, "Leaks", "%s%s %s", use->is_estimated ? "about " : "",
                   text_byte_size(leaks->bytes).text, what);
    if (leaks->steady_bytes)
        print_fact(terminal, "Left out",
                   "%s that is in use and does not grow; see --view heap --sort unfreed",
                   text_byte_size(leaks->steady_bytes).text);
    if (leaks->library_bytes)
        print_fact(terminal, leaks->steady_bytes ? "" : "Left out",
                   "%s that the C library and the runtime keep for themselves",
                   text_byte_size(leaks->library_bytes).text);
}

static void put_leak(struct table *table, const struct heap_use *use, const struct leaks *leaks,
                     const struct leak *leak) {
    table_heat(table, "share", "Share", share_of(leak->rest.bytes, leaks->bytes));
    table_weight(table, "bytes", "Leaked", UNIT_BYTES, leak->rest.bytes);
    if (leak->has_blocks) {
        table_count(table, "blocks", "Blocks", leak->rest.blocks);
        table_count(table, "seen_blocks", use->is_estimated ? "Seen" : NULL, leak->rest.seen)
            ->style = leak->rest.seen < FEW_SEEN && leak->rest.seen < leak->rest.blocks
                          ? STYLE_WARM
                          : STYLE_PLAIN;
    } else {
        table_printf(table, "Blocks", COLUMN_NUMBER, "unknown")->style = STYLE_DIM;
        if (use->is_estimated)
            table_printf(table, "Seen", COLUMN_NUMBER, "-");
    }
    table_bool(table, "growing", leak->is_growing);
    table_bool(table, "killed", leak->is_doubtful);
    uint64_t rate = leak->bytes_per_second < 1e18 ? (uint64_t)leak->bytes_per_second : UINT64_MAX;
    table_count(table, "bytes_per_second", "Growth", rate);
    if (leak->is_growing)
        table_respell(table, "%s/s", text_byte_size(rate).text);
    else
        table_respell(table, "%s", leak->is_doubtful ? "none; killed" : "none")->style = STYLE_DIM;
    put_site(table, use, leak->row);
}

static struct error *show_leaks(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(heap_use_free) struct heap_use use = heap_use_make(report->selection);
    AUTO(leaks_free) struct leaks leaks = leaks_find(&use, report->selection->times.len);
    if (report->heap_order == HEAP_BY_BLOCKS)
        leaks_sort_by_blocks(&leaks);
    if (!use.has_history && !out->json)
        return error_hint(
            error_new("leaks belong to a whole process, and not to some of its threads"), "--pid");
    if (out->json) {
        json_known(out->json, "leaked_bytes", leaks.bytes, use.has_history);
        json_known(out->json, "leaked_blocks", leaks.blocks, use.has_history && leaks.has_blocks);
        json_uint(out->json, "library_bytes", leaks.library_bytes);
        json_uint(out->json, "steady_bytes", leaks.steady_bytes);
        json_bool(out->json, "runs_on", leaks.runs_on);
    }
    if (output_is_text(out))
        print_leak_totals(out->terminal, &use, &leaks);
    show_history(out, &use);
    struct table table = {
        .out = out,
        .fields = "site,function,file,line,bytes,blocks,share,seen_blocks,growing,"
                  "bytes_per_second,killed,estimated",
        .is_spaced = true,
    };
    size_t count = report_row_limit(report, USUAL_ROWS, leaks.rows.len);
    uint64_t rest = leaks.bytes;
    AUTO_VEC VEC(double) sizes = {0};
    vec_for_each (leak, &leaks.rows)
        vec_push(&sizes, (double)leak->rest.bytes);
    AUTO_FREE bool *is_shown = largest_rows(sizes.items, sizes.len, count);
    for (size_t i = 0; i < leaks.rows.len; i++) {
        if (!is_shown[i] || !table_row(&table))
            continue;
        put_leak(&table, &use, &leaks, &leaks.rows.items[i]);
        rest -= leaks.rows.items[i].rest.bytes;
    }
    table.rest =
        (struct table_rest){leaks.rows.len - count, share_of(rest, leaks.bytes), SHOW_ALL_HINT};
    table_end(&table);
    return NULL;
}

const struct view heap_view = {.show = show_heap, .check = check_heap, .role = ROLE_HEAP_BYTES};
const struct view leaks_view = {.show = show_leaks, .check = check_leaks, .role = ROLE_HEAP_BYTES};
