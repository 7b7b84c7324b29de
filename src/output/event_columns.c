#include "output/event_columns.h"

#include "output/row_cells.h"

#include <math.h>

enum {
    ROOM_FOR_OTHER_COLUMNS = 48,
    LEAST_COLUMN = 6,
    LONGEST_TITLE = 24,
    GAP = 2,
};

struct error *event_columns_make(const struct report *report, flat_vec *rows,
                                 struct event_columns *columns) {
    *columns = (struct event_columns){.by_total = report->by_total};
    if (report->one_event || report->selection->profile->events.len < 2)
        return NULL;
    return event_table_make(report->selection, report->grouping, report->by_total, rows,
                            &columns->events);
}

void event_columns_free(struct event_columns *columns) {
    event_table_free(&columns->events);
    vec_free(&columns->shown);
    arena_free(&columns->arena);
}

struct short_text ratio_text(bool is_share, double value) {
    struct short_text out = {"-"};
    if (isnan(value))
        return out;
    if (is_share)
        return share_text(value);
    snprintf(out.text, sizeof out.text, "%.2f", fmin(value, 1e9));
    return out;
}

static bool take_room(size_t *room, const char *title) {
    size_t width = terminal_columns(title);
    width = (width < LEAST_COLUMN ? LEAST_COLUMN : width) + GAP;
    if (width > *room)
        return false;
    *room -= width;
    return true;
}

void event_columns_begin(struct event_columns *columns, struct table *table) {
    const struct event_table *events = &columns->events;
    size_t width = table->terminal->width;
    size_t room = !width                           ? SIZE_MAX
                  : width > ROOM_FOR_OTHER_COLUMNS ? width - ROOM_FOR_OTHER_COLUMNS
                                                   : 0;
    vec_for_each (ratio, &events->ratios) {
        if (!take_room(&room, ratio->kind->heading))
            break;
        columns->shown_ratios++;
    }
    for (uint32_t i = 1; i < events->columns.len; i++) {
        const char *name = events->whole.items[i].name;
        AUTO(buffer_free) struct buffer title = {0};
        buffer_add_text(&title, events->columns.items[i].is_scaled ? "~" : "");
        terminal_fit(table->terminal, name, width ? LONGEST_TITLE : SIZE_MAX, &title);
        if ((events->model && topdown_model_owns(events->model, name)) ||
            !take_room(&room, buffer_string(&title)))
            continue;
        vec_push(&columns->shown, i);
        table_column(table, arena_string(&columns->arena, buffer_string(&title)), COLUMN_NUMBER);
    }
    for (size_t i = 0; i < columns->shown_ratios; i++)
        table_column(table, events->ratios.items[i].kind->heading, COLUMN_NUMBER);
}

void event_columns_add_cells(const struct event_columns *columns, struct table *table,
                             uint32_t key) {
    const struct event_table *events = &columns->events;
    vec_for_each (i, &columns->shown) {
        struct amount cell = event_table_cells(events, key)[*i];
        struct amount total = events->columns.items[*i].total;
        double share = total.samples ? amount_share(cell, total) : (double)NAN;
        table_cell(table, cell.samples ? style_of_share(share) : STYLE_DIM, "%s",
                   ratio_text(true, share).text);
    }
    AUTO_VEC measure_vec measures = event_table_measures(events, key);
    for (size_t i = 0; i < columns->shown_ratios; i++) {
        const struct ratio *ratio = &events->ratios.items[i];
        double value = trusted_ratio(ratio, &measures);
        table_cell(table, isnan(value) ? STYLE_DIM : STYLE_PLAIN, "%s",
                   ratio_text(ratio->kind->is_share, value).text);
    }
}

void event_columns_explain(const struct event_columns *columns, const struct terminal *terminal) {
    const struct event_table *events = &columns->events;
    if (!columns->shown.len && !columns->shown_ratios)
        return;
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "Under each event is the row's %s share of it",
                  columns->by_total ? "total" : "own");
    bool any_scaled = false;
    vec_for_each (i, &columns->shown)
        any_scaled |= events->columns.items[*i].is_scaled;
    buffer_add_text(&text, any_scaled ? "; ~ marks one that shared its counter" : "");
    for (size_t i = 0; i < columns->shown_ratios; i++)
        if (!events->ratios.items[i].kind->is_share)
            buffer_printf(&text, "; %s is %s", events->ratios.items[i].kind->heading,
                          events->ratios.items[i].kind->phrase);
    buffer_add_text(&text, columns->shown_ratios ? "; - is for too few samples" : "");
    terminal_pad(terminal, GAP);
    terminal_wrap(terminal, STYLE_DIM, GAP, buffer_string(&text));
    terminal_newline(terminal);
}

void event_columns_name(struct event_columns *columns, string_vec *names) {
    static const char *const fields[] = {"samples", "share", "weight"};
    const struct event_table *events = &columns->events;
    if (events->columns.len < 2)
        return;
    names->len--;
    for (size_t i = 1; i < events->columns.len; i++) {
        for (size_t field = 0; field < ARRAY_LEN(fields); field++) {
            AUTO_FREE char *name =
                string_format("%s.%s_%s", events->whole.items[i].name,
                              columns->by_total ? "total" : "self", fields[field]);
            vec_push(names, arena_string(&columns->arena, name));
        }
    }
    vec_for_each (ratio, &events->ratios)
        vec_push(names, ratio->kind->key);
    vec_push(names, "scaled");
    vec_push(names, NULL);
}

void event_columns_put(const struct event_columns *columns, struct sheet *sheet, uint32_t key) {
    const struct event_table *events = &columns->events;
    if (events->columns.len < 2)
        return;
    for (size_t i = 1; i < events->columns.len; i++)
        row_amount(sheet, event_table_cells(events, key)[i], events->columns.items[i].total);
    AUTO_VEC measure_vec measures = event_table_measures(events, key);
    vec_for_each (ratio, &events->ratios)
        sheet_real(sheet, trusted_ratio(ratio, &measures));
    sheet_bool(sheet, event_table_is_scaled(events));
}
