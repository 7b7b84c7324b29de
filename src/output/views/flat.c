/* The flat view: a row for each function, line, module, thread and so on. */
#include "base/file.h"
#include "output/views/sections.h"

#include <inttypes.h>

enum {
    USUAL_ROWS = 30,
    ROOM_FOR_OTHER_COLUMNS = 48,
    LEAST_COLUMN = 6,
    LONGEST_TITLE = 24,
    GAP = 2,
    ARGUMENT_COLUMNS = 60,
};

void flat_add_fields(struct table *table, unsigned fields) {
    static const char *const of_label[] = {"file", "line", "pid", "tid", "cpu", "rank", "host"};
    static const char *const last[] = {"inlined",     "self_samples",  "self_share",
                                       "self_weight", "total_samples", "total_share",
                                       "total_weight"};
    for (size_t bit = 0; bit < ARRAY_LEN(of_label); bit++)
        if (fields & 1U << bit)
            table_field(table, "%s", of_label[bit]);
    for (size_t i = 0; i < ARRAY_LEN(last); i++)
        table_field(table, "%s", last[i]);
}

void flat_put_amounts(struct table *table, const struct report *report,
                      const struct flat_titles *titles, struct amount self, struct amount total) {
    struct amount whole = report->selection->total;
    enum style style =
        table_heat(table, "self_share", titles->self, amount_share(self, whole))->style;
    if (titles->self)
        table_bar(table, style, amount_share(self, titles->longest_bar));
    table_weight(table, "self_weight", titles->weight, report_unit(report), self.weight);
    table_count(table, "self_samples", titles->samples, self.samples)->style = STYLE_DIM;
    table_count(table, "total_samples", NULL, total.samples);
    table_share(table, "total_share", titles->total, amount_share(total, whole));
    table_count(table, "total_weight", NULL, total.weight);
}

void flat_put_label(struct table *table, const struct flat_titles *titles, unsigned fields,
                    const struct label *label, bool inlined) {
    if (label->rank)
        table_id(table, fields & LABEL_RANK ? "rank" : NULL, titles->rank, label->rank - 1);
    else
        table_printf(table, titles->rank, COLUMN_NUMBER, "-")->style = STYLE_DIM;
    table_id(table, fields & LABEL_PID ? "pid" : NULL, titles->pid, label->pid);
    table_id(table, fields & LABEL_TID ? "tid" : NULL, titles->tid, label->tid);
    table_id(table, fields & LABEL_CPU ? "cpu" : NULL, NULL, label->cpu);
    if (titles->line && label->line)
        table_printf(table, titles->line, COLUMN_PATH, "%s:%" PRIu64,
                     table->out->terminal->width ? path_base(label->file) : label->file,
                     label->line);
    else
        table_path(table, NULL, titles->line, "[no line]")->style = STYLE_DIM;
    (titles->names_paths ? table_path : table_name)(table, "name", titles->name, label->name)
        ->note = titles->spins                   ? "(spinning)"
                 : inlined                       ? "(inlined)"
                 : label->aside && *label->aside ? label->aside
                                                 : NULL;
    table_text(table, "module", titles->module, label->module)->style = STYLE_DIM;
    table_text(table, fields & LABEL_FILE ? "file" : NULL, NULL, label->file);
    table_id(table, fields & LABEL_LINE ? "line" : NULL, NULL, label->line);
    table_text(table, fields & LABEL_HOST ? "host" : NULL, titles->host, label->host)->style =
        STYLE_DIM;
    table_bool(table, "inlined", inlined);
}

static struct label label_of(const struct report *report, const struct flat_row *row) {
    return grouping_label(report->grouping, report->selection->profile, row->key);
}

/* Text has only the columns that say something about these rows. */
static struct flat_titles choose_titles(const struct report *report, const flat_vec *rows,
                                        size_t count, bool detailed) {
    const struct grouping *by = report->grouping;
    const struct selection *selection = report->selection;
    const struct event_info *event = &selection->profile->events.items[selection->event].info;
    bool is_wide = output_is_wide(&report->out), is_summed = event_is_summed(event);
    const char *weight = event->unit == UNIT_NANOSECONDS ? "Time"
                         : event->unit == UNIT_BYTES     ? "Bytes"
                                                         : "Events";
    struct flat_titles titles = {
        .self = by->place_key ? "Self" : "Share",
        .weight = is_summed || is_wide || by->owner_key ? weight : NULL,
        .samples = !is_summed && (detailed || by->owner_key) ? "Samples" : NULL,
        .total = by->place_key ? "Total" : NULL,
        .pid = by->fields & LABEL_PID ? "PID" : NULL,
        .tid = by->fields & LABEL_TID ? "TID" : NULL,
        .line = by == &groupings[BY_LINE] ? "Line" : NULL,
        .name = by->title,
        .names_paths = by == &groupings[BY_FILE] || by == &groupings[BY_RANK],
    };
    for (const struct flat_row *row = rows->items; row < rows->items + count; row++) {
        struct label label = label_of(report, row), first = label_of(report, rows->items);
        if (by != &groupings[BY_MODULE] && strcmp(label.module, is_wide ? "" : first.module) != 0)
            titles.module = "Module";
        titles.rank = label.rank ? "Rank" : titles.rank;
        titles.host = strcmp(label.host, first.host) != 0 ? "Host" : titles.host;
        if (row->self.weight > titles.longest_bar.weight)
            titles.longest_bar = row->self;
    }
    return titles;
}

/* The columns of the other events, by their place in the table of events. */
struct other_events {
    struct {
        const char *samples, *share, *weight; /* fields */
        const char *title;                    /* NULL where text has no room for it */
    } columns[EVENT_LIMIT + 1];
    size_t shown_ratios;
    bool shows_any, shows_scaled;
};

static bool take_room(size_t *room, const char *title) {
    size_t width = terminal_columns(title);
    width = (width < LEAST_COLUMN ? LEAST_COLUMN : width) + GAP;
    if (width > *room)
        return false;
    *room -= width;
    return true;
}

static void choose_other_titles(struct table *table, const struct event_table *events,
                                struct other_events *others) {
    size_t width = table->out->terminal->width;
    size_t room = !width                           ? SIZE_MAX
                  : width > ROOM_FOR_OTHER_COLUMNS ? width - ROOM_FOR_OTHER_COLUMNS
                                                   : 0;
    while (others->shown_ratios < events->ratios.len &&
           take_room(&room, events->ratios.items[others->shown_ratios].kind->heading))
        others->shown_ratios++;
    for (size_t i = 1; i < events->columns.len; i++) {
        const char *name = events->whole.items[i].name;
        AUTO(buffer_free) struct buffer title = {0};
        buffer_add_text(&title, events->columns.items[i].is_scaled ? "~" : "");
        terminal_fit(table->out->terminal, name, width ? LONGEST_TITLE : SIZE_MAX, &title);
        if ((events->model && topdown_model_owns(events->model, name)) ||
            !take_room(&room, buffer_string(&title)))
            continue;
        others->columns[i].title = arena_string(&table->arena, buffer_string(&title));
        others->shows_any = true;
        others->shows_scaled |= events->columns.items[i].is_scaled;
    }
}

static void add_other_fields(struct table *table, const struct event_table *events,
                             const char *part, struct other_events *others) {
    for (size_t i = 1; i < events->columns.len; i++) {
        const char *name = events->whole.items[i].name;
        others->columns[i].samples = table_field(table, "%s.%s_samples", name, part);
        others->columns[i].share = table_field(table, "%s.%s_share", name, part);
        others->columns[i].weight = table_field(table, "%s.%s_weight", name, part);
    }
    vec_for_each (ratio, &events->ratios)
        table_field(table, "%s", ratio->kind->key);
    table_field(table, "scaled");
}

static void put_other_events(struct table *table, const struct event_table *events,
                             const struct other_events *others, uint32_t key) {
    const struct amount *cells = event_table_cells(events, key);
    for (size_t i = 1; i < events->columns.len; i++) {
        struct amount total = events->columns.items[i].total;
        table_count(table, others->columns[i].samples, NULL, cells[i].samples);
        table_heat(table, others->columns[i].share, others->columns[i].title,
                   amount_share(cells[i], total));
        if (!cells[i].samples)
            table_respell(table, total.samples ? "0.0%%" : "-")->style = STYLE_DIM;
        table_count(table, others->columns[i].weight, NULL, cells[i].weight);
    }
    AUTO_VEC measure_vec measures = event_table_measures(events, key);
    for (size_t i = 0; i < events->ratios.len; i++) {
        const struct ratio *ratio = &events->ratios.items[i];
        (ratio->kind->is_share ? table_share : table_real)(
            table, ratio->kind->key, i < others->shown_ratios ? ratio->kind->heading : NULL,
            trusted_ratio(ratio, &measures));
    }
    table_bool(table, "scaled", event_table_is_scaled(events));
}

static void explain_other_events(const struct report *report, const struct event_table *events,
                                 const struct other_events *others) {
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "Under each event is the row's %s share of it%s",
                  report->by_total ? "total" : "own",
                  others->shows_scaled ? "; ~ marks one that shared its counter" : "");
    for (size_t i = 0; i < others->shown_ratios; i++)
        if (!events->ratios.items[i].kind->is_share)
            buffer_printf(&text, "; %s is %s", events->ratios.items[i].kind->heading,
                          events->ratios.items[i].kind->phrase);
    buffer_add_text(&text, others->shown_ratios ? "; - is for too few samples" : "");
    terminal_pad(report->out.terminal, GAP);
    terminal_wrap(report->out.terminal, STYLE_DIM, GAP, buffer_string(&text));
    terminal_newline(report->out.terminal);
}

/* Text has the arguments. Of many, as a compiler gets them, it has only the names of files. */
static void put_command(struct table *table, const char *command) {
    table_text(table, "command", "Arguments", command);
    if (!output_is_text(table->out))
        return;
    const char *arguments = command + strcspn(command, " ");
    arguments += *arguments == ' ';
    AUTO(interner_free) struct interner files = {0};
    AUTO(buffer_free) struct buffer shown = {0}, fitted = {0};
    AUTO_FREE char *words = strlen(arguments) > ARGUMENT_COLUMNS ? string_copy(arguments) : NULL;
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        const char *name = path_base(word), *dot = strrchr(name, '.');
        size_t known = files.strings.len;
        if (*word != '-' && dot && dot > name && intern(&files, name) == known)
            buffer_printf(&shown, " %s", name);
    }
    terminal_fit(table->out->terminal, shown.len ? buffer_string(&shown) : arguments,
                 2 * ARGUMENT_COLUMNS, &fitted);
    table_respell(table, "%s%s", shown.len ? terminal_dots(table->out->terminal) : "",
                  buffer_string(&fitted));
}

void flat_show(const struct report *report, const struct flat_profile *flat, size_t count,
               bool detailed) {
    struct table table = {.out = &report->out, .fields = "name,module"};
    struct flat_titles titles = {0};
    struct other_events others = {0};
    bool has_others = flat->events.columns.len > 1;
    flat_add_fields(&table, report->grouping->fields);
    if (has_others)
        add_other_fields(&table, &flat->events, report->by_total ? "total" : "self", &others);
    if (output_is_text(&report->out)) {
        titles = choose_titles(report, &flat->rows, count, detailed);
        choose_other_titles(&table, &flat->events, &others);
    }
    bool has_commands = report->grouping->fields & LABEL_COMMAND;
    if (has_commands)
        table_field(&table, "command");
    bool shows_functions =
        output_is_text(&report->out) && report->grouping == &groupings[BY_FUNCTION];
    AUTO_FREE bool *spins = shows_functions ? functions_that_spin(report->selection) : NULL;
    for (size_t i = 0; i < count && table_row(&table); i++) {
        const struct flat_row *row = &flat->rows.items[i];
        titles.spins = spins && spins[row->key];
        struct label label = label_of(report, row);
        flat_put_amounts(&table, report, &titles, row->self, row->total);
        if (has_others)
            put_other_events(&table, &flat->events, &others, row->key);
        flat_put_label(&table, &titles, report->grouping->fields, &label, row->inlined);
        if (has_commands)
            put_command(&table, label.command);
    }
    struct amount rest = {0};
    for (size_t i = count; i < flat->rows.len; i++) {
        amount_add(&rest, flat->rows.items[i].self);
        table.rest.count += detailed || flat->rows.items[i].self.samples;
    }
    table.rest.share = amount_share(rest, report->selection->total);
    table.rest.hint = detailed ? SHOW_ALL_HINT : NULL;
    table_end(&table);
    if (output_is_text(&report->out) && (others.shows_any || others.shown_ratios))
        explain_other_events(report, &flat->events, &others);
}

struct error *flat_profile_make(const struct report *report, bool with_events,
                                struct flat_profile *flat) {
    const struct selection *selection = report->selection;
    struct error *err =
        flat->rows.items ? NULL : flat_make(selection, report->grouping, &flat->rows);
    if (report->by_total)
        flat_sort_by_total(&flat->rows);
    if (err || !with_events || selection->profile->events.len < 2)
        return err;
    return event_table_make(selection, report->grouping, report->by_total, &flat->rows,
                            &flat->events);
}

void flat_profile_free(struct flat_profile *flat) {
    vec_free(&flat->rows);
    event_table_free(&flat->events);
}

static struct error *show(const struct report *report) {
    AUTO(flat_profile_free) struct flat_profile flat = {0};
    struct error *err = flat_profile_make(report, !report->one_event, &flat);
    if (err)
        return err;
    if (output_is_text(&report->out)) {
        print_selection(report->out.terminal, report->selection);
        terminal_newline(report->out.terminal);
    }
    flat_show(report, &flat, report_row_limit(report, USUAL_ROWS, flat.rows.len), true);
    return NULL;
}

const struct view flat_view = {.show = show};
