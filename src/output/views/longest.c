/* The longest view: single waits, stretches of work and regions, each with its time and stacks. */
#include "analysis/waits/longest.h"

#include "base/clock.h"
#include "output/views/wait_parts.h"
#include "profile/time_of_day.h"
#include "symbols/names/bare_name.h"

#include <sys/param.h>

#define LEAST_PART 0.05 /* of a row, for a line in text */

enum {
    USUAL_ROWS = 15,
    USUAL_DATA_ROWS = 1000,
    MOST_ALIKE = 3, /* rows of one kind and name, in text */
    DETAILED_ROWS = 3,
    USUAL_STACKS = 3,
    MOST_STACKS = 8,
};

struct shown_row {
    const struct long_row *row;
    struct time_use use;
    struct wait_row place; /* of the function that has most of it */
    const char *name, *state;
};

static struct shown_row describe(struct history *history, const struct long_row *row) {
    struct shown_row shown = {.row = row, .use = long_row_use(history, row)};
    const struct time_part *leader = time_use_leader(&shown.use);
    struct time_part part = leader ? *leader : (struct time_part){.stack = STACK_NOT_SAMPLED};
    shown.place = time_part_place(history, &part);
    const struct place *common;
    if (!row->wait && time_use_common_stack(&shown.use, &common)) {
        const struct profile *profile = history->profile;
        shown.place.name = profile_string(profile, profile->functions.items[common->function].name);
        shown.place.file = profile_string(profile, common->file);
        shown.place.line = common->line;
    }
    shown.name = row->region ? row->region : shown.place.name;
    shown.state = time_part_state(history, &part);
    return shown;
}

static void json_stacks(const struct report *report, const struct shown_row *shown) {
    struct table table = {.out = &report->out, .member = "stacks"};
    for (size_t i = 0; i < MIN(shown->use.parts.len, MOST_STACKS) && table_row(&table); i++) {
        const struct time_part *part = &shown->use.parts.items[i];
        table_count(&table, "ns", NULL, (uint64_t)part->ns);
        table_text(&table, "state", NULL, time_part_state(shown->use.history, part));
        table_text(&table, "name", NULL, time_part_place(shown->use.history, part).name);
        json_stack(table_nest(&table), "frames", report->selection, part->stack);
    }
    table_end(&table);
}

static uint64_t time_of_day(const struct history *history, uint32_t lane, uint64_t time) {
    const struct input *input = &history->profile->inputs.items[history->lanes.items[lane].input];
    return recording_time_of_day(input->recording, time - MIN(time, input->start_ns));
}

/* Text has the time of day where it is known, and the seconds that --time takes. */
static void put_start(struct table *table, const struct history *history,
                      const struct long_row *row) {
    uint64_t unix_ns = time_of_day(history, row->lane, row->time.from);
    table_count(table, "start_ns", "At", row->time.from);
    table_respell(table, "%.4f s", (double)row->time.from / SECOND);
    if (unix_ns)
        table_count(table, "start_unix_ns", NULL, unix_ns);
    time_t seconds = (time_t)(unix_ns / SECOND);
    struct tm local;
    if (!output_is_text(table->out) || !output_is_wide(table->out))
        return;
    if (unix_ns && localtime_r(&seconds, &local))
        table_printf(table, "Time of day", COLUMN_NUMBER, "%02d:%02d:%02d.%03d", local.tm_hour,
                     local.tm_min, local.tm_sec, (int)(unix_ns % SECOND / MILLISECOND))
            ->style = STYLE_DIM;
    else
        table_printf(table, "Time of day", COLUMN_NUMBER, "-");
}

static void put_row(const struct report *report, struct table *table,
                    const struct shown_row *shown) {
    const struct long_row *row = shown->row;
    table_weight(table, "duration_ns", "Length", UNIT_NANOSECONDS, time_range_length(row->time));
    put_start(table, shown->use.history, row);
    table_text(table, "kind", "Kind", long_kind_names[row->kind]);
    if (row->is_unfinished && output_is_text(table->out))
        table_respell(table, "unfinished");
    table_bool(table, "unfinished", row->is_unfinished);
    table_text(table, "state", "Mostly", shown->state);
    table_name(table, "name", "Name", shown->name);
    table_lane(table, "Thread", shown->use.history, row->lane);
    table_text(table, "function", NULL, shown->place.name);
    table_text(table, "file", NULL, shown->place.file);
    table_id(table, "line", NULL, shown->place.line);
    table_text(table, "lock", NULL, shown->place.kind == WAIT_LOCK ? shown->place.lock : "");
    if (row->typical_ns)
        table_count(table, "typical_ns", NULL, row->typical_ns);
    table_bool(table, "estimated", shown->place.is_estimated);
    if (table_nest(table))
        json_stacks(report, shown);
}

/* As --time takes it. In other views, seconds may count from the start of each of several files. */
static void print_moment(const struct terminal *terminal, const struct shown_row *shown,
                         uint64_t time) {
    uint64_t unix_ns = time_of_day(shown->use.history, shown->row->lane, time);
    struct tm local;
    if (profile_is_in_stretches(shown->use.history->profile) &&
        localtime_r(&(time_t){(time_t)(unix_ns / SECOND)}, &local))
        terminal_printf(terminal, STYLE_DIM, "%d-%02d-%02dT%02d:%02d:%02d.%06d",
                        1900 + local.tm_year, 1 + local.tm_mon, local.tm_mday, local.tm_hour,
                        local.tm_min, local.tm_sec, (int)(unix_ns % SECOND / MICROSECOND));
    else
        terminal_printf(terminal, STYLE_DIM, "%.6f", (double)time / SECOND);
}

/* Stacks that read alike are one line. */
static void print_stacks(const struct terminal *terminal, const struct shown_row *shown) {
    const struct long_row *row = shown->row;
    uint64_t length = time_range_length(row->time);
    terminal_newline(terminal);
    terminal_printf(terminal, STYLE_BOLD,
                    row->is_unfinished ? "unfinished %s of at least %s" : "%s of %s",
                    long_kind_names[row->kind], text_duration(length).text);
    if (row->typical_ns)
        terminal_printf(terminal, STYLE_PLAIN, ", where %s is usual",
                        text_duration(row->typical_ns).text);
    terminal_printf(terminal, STYLE_DIM, "   --time ");
    print_moment(terminal, shown, row->time.from);
    terminal_printf(terminal, STYLE_DIM, "-");
    print_moment(terminal, shown, row->time.to);
    terminal_newline(terminal);
    AUTO(map_free) struct map sums = {0};
    const struct time_use *use = &shown->use;
    vec_for_each (part, &use->parts)
        map_insert(&sums, map_pair(part->state, time_part_place(use->history, part).function), NULL)
            ->value += (uint64_t)part->ns;
    for (size_t line = 0; line < USUAL_STACKS; line++) {
        const struct time_part *best = NULL;
        struct map_entry *most = NULL;
        vec_for_each (part, &use->parts) {
            struct map_entry *sum = map_find(
                &sums, map_pair(part->state, time_part_place(use->history, part).function));
            best = !most || sum->value > most->value ? part : best;
            most = best == part ? sum : most;
        }
        if (!best || (double)most->value < LEAST_PART * (double)length)
            return;
        struct wait_row place = time_part_place(use->history, best);
        AUTO(buffer_free) struct buffer text = {0};
        buffer_printf(&text, "%s%s%s: ", time_part_state(use->history, best),
                      place.kind == WAIT_LOCK ? " " : "",
                      place.kind == WAIT_LOCK ? place.lock : "");
        add_wait_place(terminal, &place, &text);
        AUTO_FREE char *title = string_format("%8.8s", text_duration(most->value).text);
        print_fact(terminal, title, "%s", buffer_string(&text));
        most->value = 0;
    }
}

static struct error *show(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(waits_found_free) struct waits_found waits;
    AUTO(longest_free) struct longest longest;
    waits_find(report->selection, &waits);
    bool is_default = report->top == TOP_DEFAULT, thins = is_default && output_is_text(out);
    longest_find(&waits, is_default ? USUAL_DATA_ROWS : report_row_limit(report, 0, SIZE_MAX),
                 &longest);
    for (size_t kind = 0; out->json && kind < LONG_KINDS; kind++) {
        AUTO_FREE char *key = string_format("%s_count", long_kind_names[kind]);
        json_uint(out->json, key, longest.counts[kind]);
    }
    struct table table = {
        .out = out,
        .fields = "kind,name,tid,start_ns,duration_ns,state,function,file,line,lock,thread,pid,"
                  "start_unix_ns,typical_ns,estimated,unfinished"};
    AUTO(dict_free) DICT(size_t) alike = {0};
    AUTO_VEC VEC(struct shown_row) detailed = {0};
    size_t listed = 0;
    for (size_t i = 0; i < longest.rows.len && (!thins || listed < USUAL_ROWS); i++) {
        struct shown_row shown = describe(waits.history, &longest.rows.items[i]);
        size_t earlier =
            (*dict_insert(&alike, NULL, KEY_NUMBERS(shown.row->kind, shown.row->is_unfinished),
                          key_text(shown.name)))++;
        if ((!thins || earlier < MOST_ALIKE) && table_row(&table)) {
            put_row(report, &table, &shown);
            listed++;
        }
        if (!earlier && detailed.len < DETAILED_ROWS)
            vec_push(&detailed, shown);
        else
            time_use_free(&shown.use);
    }
    table_end(&table);
    size_t all =
        longest.counts[LONG_WAIT] + longest.counts[LONG_WORK] + longest.counts[LONG_REGION];
    if (output_is_text(out) && !all)
        terminal_line(out->terminal, STYLE_PLAIN,
                      "No thread was held up, or worked between two idle waits.");
    if (output_is_text(out) && listed < all)
        terminal_line(out->terminal, STYLE_DIM, "%s more%s", text_count(all - listed).text,
                      thins ? "; at most three of one name are shown (--top N shows the N longest)"
                            : "");
    vec_for_each (shown, &detailed) {
        if (output_is_text(out))
            print_stacks(out->terminal, shown);
        time_use_free(&shown->use);
    }
    if (output_is_text(out) && !profile_has_waits(report->selection->profile)) {
        terminal_newline(out->terminal);
        terminal_line(out->terminal, STYLE_DIM,
                      "Running time is estimated from samples. To see the time off the CPU, record "
                      "with -A waits.");
    }
    return NULL;
}

/* Regions can be ranked without waits. */
static struct error *check(const struct selection *selection) {
    return profile_has_spans(selection->profile, SPAN_REGION) ? NULL
                                                              : check_single_waits(selection);
}

const struct view longest_view = {
    .show = show, .check = check, .role = ROLE_WALL, .needs_times = true, .follows_clock = true};
