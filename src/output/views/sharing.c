/* The sharing view: the cache lines that threads share, and what lies in them. */
#include "analysis/memory/sharing.h"
#include "analysis/memory/memory.h"
#include "output/views/sections.h"

#include <inttypes.h>

enum {
    USUAL_LINES = 5,
    LISTED_THREADS = 4,
    LISTED_PLACES = 2,
    NOTABLE_PART = 10,
};

static const char *object_name(const struct data_object *object) {
    return object ? object->name : "[unknown]";
}

/* The caller frees it. */
static char *numbers_text(const u64_vec *numbers, size_t limit) {
    struct buffer text = {0};
    for (size_t i = 0; i < numbers->len && i < limit; i++)
        buffer_printf(&text, "%s%" PRIu64, i ? " " : "", numbers->items[i]);
    if (numbers->len > limit)
        buffer_printf(&text, " and %zu more", numbers->len - limit);
    return buffer_take_string(&text);
}

static void json_numbers(struct json *json, const char *key, const u64_vec *numbers) {
    json_array(json, key);
    vec_for_each (number, numbers)
        json_uint(json, NULL, *number);
    json_end_array(json);
}

static void put_part(struct table *table, const struct profile *profile,
                     const struct shared_line *line, const struct shared_part *part) {
    AUTO_FREE char *tids = numbers_text(&part->tids, LISTED_THREADS);
    AUTO(buffer_free) struct buffer code = {0};
    for (size_t i = 0; i < part->places.len && i < LISTED_PLACES; i++) {
        buffer_add_text(&code, i ? ", " : "");
        place_add_name(profile, part->places.items[i], &code);
    }
    if (part->places.len > LISTED_PLACES)
        buffer_printf(&code, " and %zu more", part->places.len - LISTED_PLACES);
    table->style = part->tids.len ? STYLE_PLAIN : STYLE_DIM;
    table_id(table, "offset", "Offset", part->offset);
    table_id(table, "size", "Size", part->size);
    table_text(table, "field", "Field", part->name);
    if (part->object && part->object != line->object && part->object->kind != HOLDER_GLOBAL)
        table_respell(table, "%s in %s", part->name, part->object->name);
    table_text(table, "object", NULL, part->object ? part->object->name : NULL);
    table_count(table, "reads", "Reads", part->reads);
    table_respell(table, "%s", part->reads ? text_count(part->reads).text : "");
    table_count(table, "writes", "Writes", part->writes)->style = STYLE_HOT;
    table_respell(table, "%s", part->writes ? text_count(part->writes).text : "");
    table_count(table, "read_samples", NULL, part->read_samples);
    table_count(table, "write_samples", NULL, part->write_samples);
    table_text(table, NULL, "Threads", tids);
    table_text(table, NULL, "Code", buffer_string(&code));
    if (!table_nest(table))
        return;
    json_numbers(table->out->json, "tids", &part->tids);
    struct table lines = {.out = table->out, .member = "lines"};
    for (size_t i = 0; i < part->places.len && table_row(&lines); i++)
        table_place(&lines, profile, part->places.items[i]);
    table_end(&lines);
}

static void print_line_heading(const struct terminal *terminal, const struct sharing *sharing,
                               const struct shared_line *line) {
    terminal_newline(terminal);
    terminal_printf(terminal, STYLE_BOLD, "%s sharing in %s", line->is_false ? "False" : "True",
                    object_name(line->object));
    terminal_printf(terminal, STYLE_DIM,
                    "  line 0x%" PRIx64 " of process %" PRIu64 ", %s of the samples", line->address,
                    line->pid, share_text(share_of(line->samples, sharing->samples)).text);
    if (line->lookaheads)
        terminal_printf(terminal, STYLE_DIM, ", in code that has %s",
                        share_text(sharing_code_share(sharing, line)).text);
    if (sharing->is_measured)
        terminal_printf(terminal, STYLE_DIM, ", %s contended", text_count(line->contended).text);
    terminal_newline(terminal);
}

/* An array in JSON, so it follows the row's cells, and words in CSV. */
static void put_numbers(struct table *table, const char *field, const u64_vec *numbers) {
    AUTO_FREE char *words = numbers_text(numbers, SIZE_MAX);
    if (table->out->json)
        json_numbers(table_nest(table), field, numbers);
    else
        table_text(table, field, NULL, words);
}

static void put_line(struct table *table, const struct sharing *sharing,
                     const struct shared_line *line) {
    const struct output *out = table->out;
    AUTO_FREE char *advice = sharing_advice(line);
    AUTO_VEC u64_vec offsets = {0};
    vec_for_each (part, &line->parts)
        if (part->tids.len)
            vec_push(&offsets, part->offset);
    table_text(table, "object", NULL, object_name(line->object));
    table_text(table, out->csv ? "method" : NULL, NULL, memory_method_name(sharing->is_measured));
    table_text(table, "verdict", NULL, line->is_false ? "false-sharing" : "true-sharing");
    table_count(table, "samples", NULL, line->samples);
    table_count(table, "lookaheads", NULL, line->lookaheads);
    table_share(table, "code_share", NULL, sharing_code_share(sharing, line));
    table_count(table, "windows", NULL, line->windows);
    table_count(table, sharing->is_measured ? "contended_samples" : NULL, NULL, line->contended);
    table_id(table, "pid", NULL, line->pid);
    table_id(table, "address", NULL, line->address);
    table_text(table, "advice", NULL, advice);
    put_numbers(table, "offsets", &offsets);
    put_numbers(table, "tids", &line->tids);
    if (output_is_text(out))
        print_line_heading(out->terminal, sharing, line);
    struct table layout = {.out = out, .member = "layout"};
    for (size_t i = 0; i < line->parts.len && table_row(&layout); i++)
        put_part(&layout, sharing->data.profile, line, &line->parts.items[i]);
    table_end(&layout);
    if (output_is_text(out))
        print_fact(out->terminal, "Advice", "%s", advice);
}

static void print_more(const struct output *out, size_t shown, size_t count) {
    if (output_is_text(out) && shown < count)
        print_fact(out->terminal, "More", "%zu more; " SHOW_ALL_HINT, count - shown);
}

static void show_near_misses(const struct report *report, const struct sharing *sharing) {
    static const char *const kinds[] = {[NEVER_AT_ONCE] = "never-at-once",
                                        [SPLIT_BY_CHANCE] = "split-by-chance",
                                        [MAY_NOT_RUN] = "may-not-run"};
    const struct output *out = &report->out;
    size_t count = sharing->near_misses.len;
    size_t shown = output_is_text(out) ? report_row_limit(report, USUAL_LINES, count) : count;
    if (output_is_text(out) && shown && sharing->lines.len)
        terminal_newline(out->terminal);
    struct table table = {.out = out, .member = "near_misses"};
    for (size_t i = 0; i < shown && table_row(&table); i++) {
        const struct near_miss *miss = &sharing->near_misses.items[i];
        AUTO_FREE char *advice = near_miss_text(miss);
        table_text(&table, "object", NULL, miss->object);
        table_text(&table, "kind", NULL, kinds[miss->kind]);
        table_count(&table, "samples", NULL, miss->samples);
        table_id(&table, "pid", NULL, miss->pid);
        table_id(&table, "address", NULL, miss->address);
        table_text(&table, "advice", NULL, advice);
        if (output_is_text(out))
            print_fact(out->terminal, "Near miss", "%s", advice);
    }
    table_end(&table);
    print_more(out, shown, count);
}

static void show_method(const struct output *out, const struct sharing *sharing) {
    const char *doubt = sharing->lines.len ? NULL : sharing_doubt(sharing);
    if (out->json) {
        json_string(out->json, "method", memory_method_name(sharing->is_measured));
        json_uint(out->json, "parallel_windows", sharing->parallel_windows);
        json_uint(out->json, "unlocated_samples", sharing->unlocated);
        json_uint(out->json, "lookaheads", sharing->lookaheads);
        json_real(out->json, "examined_share", sharing_examined_share(sharing));
        json_string(out->json, "cannot_tell", doubt);
    }
    if (!output_is_text(out))
        return;
    print_fact(out->terminal, "Sharing", "%s. Reads and writes count sightings.",
               sharing->is_measured
                   ? "from loads and stores that the processor sampled"
                   : "estimated without hardware support, so its cost is not known");
    if (sharing->data.heap_not_followed && sharing->lines.len)
        print_fact(out->terminal, "", HEAP_NOT_FOLLOWED_NOTE);
    if (sharing->lookaheads)
        print_fact(
            out->terminal, "Examined",
            "the recurring stores in %s of the threads' time in user space, by %s look-aheads",
            share_text(sharing_examined_share(sharing)).text, text_count(sharing->lookaheads).text);
    if (doubt)
        print_fact(out->terminal, "Result", "cannot tell: %s", doubt);
    else if (!sharing->lines.len)
        print_fact(out->terminal, "Result",
                   "none found in what was examined: no line was seen written by one thread while "
                   "another used it");
    if (sharing->unlocated > sharing->samples / NOTABLE_PART)
        print_fact(out->terminal, "Unknown", "the address of %s of the samples",
                   share_text(share_of(sharing->unlocated, sharing->samples)).text);
}

static struct error *show(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(sharing_free) struct sharing sharing;
    sharing_make(report->selection, &sharing);
    show_method(out, &sharing);
    struct table table = {.out = out,
                          .fields = out->csv ? "object,method,verdict,samples,offsets,tids,advice"
                                             : NULL};
    size_t count = report_row_limit(report, USUAL_LINES, sharing.lines.len);
    for (size_t i = 0; i < count && table_row(&table); i++)
        put_line(&table, &sharing, &sharing.lines.items[i]);
    table_end(&table);
    print_more(out, count, sharing.lines.len);
    show_near_misses(report, &sharing);
    return NULL;
}

const struct view sharing_view = {.show = show, .check = memory_check};
