#include "output/annotate/listing.h"

#include "analysis/loops/words.h"
#include "base/file.h"
#include "output/text/shorten.h"
#include "output/views/run_facts.h"

#include <inttypes.h>

enum {
    HOT_ONE_IN = 100,
    LEAST_HOT_ROWS = 8, /* in a function whose samples are spread thinly */
};

static int descending(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

uint64_t listing_threshold(const struct listing *listing, u64_vec *weights) {
    uint64_t whole = listing->annotation->total.weight, threshold = whole / HOT_ONE_IN, shown = 0;
    vec_sort(weights, descending);
    for (size_t i = 0; i < weights->len && i < LEAST_HOT_ROWS && shown < whole / 2; i++) {
        shown += weights->items[i];
        if (weights->items[i] && weights->items[i] < threshold)
            threshold = weights->items[i];
    }
    return threshold ? threshold : 1;
}

size_t listing_put_titles(const struct listing *listing) {
    terminal_put(listing->terminal, STYLE_DIM, listing->has_totals ? "   Self  Total" : "   Self");
    return listing->has_totals ? 2 * SHARE_COLUMNS : SHARE_COLUMNS;
}

static void put_share(const struct listing *listing, struct amount amount) {
    double share = amount_share(amount, listing->annotation->total);
    if (amount.samples)
        terminal_printf(listing->terminal, share < 0.01 ? STYLE_DIM : style_of_share(share), "%*s",
                        SHARE_COLUMNS, share_text(share).text);
    else
        terminal_pad(listing->terminal, SHARE_COLUMNS);
}

size_t listing_put_shares(const struct listing *listing, struct amount self, struct amount total) {
    put_share(listing, self);
    if (!listing->has_totals)
        return SHARE_COLUMNS;
    put_share(listing, total.samples > self.samples ? total : (struct amount){0});
    return 2 * SHARE_COLUMNS;
}

size_t listing_room(const struct listing *listing, size_t used) {
    size_t width = listing->terminal->width;
    return !width ? SIZE_MAX : width > used + 12 ? width - used : 12;
}

void listing_end_row(const struct listing *listing, enum style style, const char *text,
                     size_t used) {
    size_t room = listing_room(listing, used);
    if (room == SIZE_MAX || terminal_columns(text) <= room) {
        terminal_put(listing->terminal, style, text);
        terminal_newline(listing->terminal);
        return;
    }
    const char *more = listing_glyph(listing, "…", "..."), *end = text;
    for (size_t columns = terminal_columns(more); *end;) {
        const char *next = end;
        char character[8] = {0};
        utf8_next(&next);
        memcpy(character, end, (size_t)(next - end));
        if ((columns += terminal_columns(character)) > room)
            break;
        end = next;
    }
    terminal_line(listing->terminal, style, "%.*s%s", (int)(end - text), text, more);
}

void listing_add_source(const struct listing *listing, const struct annotated_line *line,
                        size_t dedent, struct buffer *out) {
    size_t tab = listing->annotation->files.items[line->file].tab_columns;
    size_t column = 0, spaces = 0;
    for (const char *at = line->text; *at;) {
        const char *character = at;
        utf8_next(&at);
        if (strchr(" \t\f", *character)) {
            spaces += *character == '\t' ? tab - (column + spaces) % tab : 1;
            continue;
        }
        size_t left_out = column ? 0 : spaces < dedent ? spaces : dedent;
        for (size_t i = left_out; i < spaces; i++)
            buffer_add_byte(out, ' ');
        buffer_add(out, character, (size_t)(at - character));
        column += spaces + 1;
        spaces = 0;
    }
}

void listing_add_place(const struct listing *listing, const struct annotated_line *line,
                       struct buffer *out) {
    if (line->number)
        buffer_printf(out, "%s:%" PRIu32,
                      path_base(listing->annotation->files.items[line->file].path), line->number);
    else
        buffer_add_text(out, "(no line)");
}

static void print_heading(const struct listing *listing) {
    const struct terminal *terminal = listing->terminal;
    const struct annotation *annotation = listing->annotation;
    AUTO(buffer_free) struct buffer text = {0};
    size_t room = listing_room(listing, terminal_columns(annotation->module) + 4);
    shorten_name(terminal, annotation->name, room, &text);
    terminal_put(terminal, STYLE_BOLD, buffer_string(&text));
    terminal_line(terminal, STYLE_PLAIN, " in %s", annotation->module);

    text.len = 0;
    buffer_printf(&text, "%s of %s samples (%s", text_count(annotation->total.samples).text,
                  text_count(annotation->all.samples).text,
                  share_text(amount_share(annotation->total, annotation->all)).text);
    if (annotation->weighs_time)
        buffer_printf(&text, ", %s)", text_duration(annotation->total.weight).text);
    else
        buffer_printf(&text, " of %s)", annotation->event);
    uint64_t in_callees = annotation->total.samples - annotation->self.samples;
    if (in_callees)
        buffer_printf(&text, ", %s of them in what it calls",
                      annotation->self.samples ? text_count(in_callees).text : "all");
    buffer_add_text(&text, ". The shares below are of these.");
    terminal_paragraph(terminal, STYLE_PLAIN, buffer_string(&text));
}

static bool has_totals(const struct annotation *annotation) {
    vec_for_each (line, &annotation->lines)
        if (line->total.samples > line->self.samples)
            return true;
    return annotation->total.samples > annotation->self.samples;
}

static bool is_shown(const struct listing *listing, const struct annotated_loop *loop) {
    return loop->total.samples &&
           (listing->unfolded ||
            loop->total.weight >= listing->annotation->total.weight / HOT_ONE_IN);
}

/* The loops right within `parent`, each followed by its own. Recurses LOOP_DEPTH_LIMIT deep. */
static void print_loops_within(const struct listing *listing, uint32_t parent, int depth) {
    const struct annotation *annotation = listing->annotation;
    for (uint32_t i = parent; i < annotation->loops.len; i++) {
        const struct annotated_loop *loop = &annotation->loops.items[i];
        if (loop->parent != parent || !is_shown(listing, loop))
            continue;
        AUTO_FREE char *lines = loop_lines_text(loop->code);
        AUTO_FREE char *form = loop_form_text(loop->code, annotation->offered_vector_bits);
        AUTO_FREE char *obstacles = loop_obstacles_text(loop->code);
        AUTO_FREE char *text = string_format("  %*s%s  %s%s%s", 2 * depth, "", lines, form,
                                             *obstacles ? ": " : "", obstacles);
        put_share(listing, loop->total);
        listing_end_row(listing, STYLE_PLAIN, text, SHARE_COLUMNS);
        print_loops_within(listing, i + 1, depth + 1);
    }
}

static void print_loops(const struct listing *listing) {
    bool has_any = false;
    vec_for_each (loop, &listing->annotation->loops)
        has_any |= is_shown(listing, loop);
    if (!has_any)
        return;
    terminal_line(listing->terminal, STYLE_DIM, "  Total  Loops");
    print_loops_within(listing, 0, 0);
    terminal_newline(listing->terminal);
}

void annotation_print(const struct terminal *terminal, const struct annotation *annotation,
                      struct annotate_view view) {
    struct listing listing = {terminal, annotation, view.unfolded, has_totals(annotation)};
    bool has_lines = annotation->lines.len > 0;
    bool shows_source = view.layout == LAYOUT_SOURCE ? has_lines
                                                     : view.layout == LAYOUT_SOURCE_THEN_MIXED &&
                                                           annotation_has_source(annotation);
    if (annotation->is_script) {
        view.layout = LAYOUT_SOURCE;
        shows_source = has_lines;
    }
    print_heading(&listing);
    print_caveats(terminal, &annotation->caveats);
    terminal_newline(terminal);
    print_loops(&listing);
    if (shows_source)
        listing_print_source(&listing);
    if (shows_source && view.layout == LAYOUT_SOURCE)
        return;
    if (shows_source)
        terminal_newline(terminal);
    listing_print_assembly(&listing, view.layout != LAYOUT_ASSEMBLY);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_DIM,
                       "Where paths join, or lines are missing, a sample usually lands on the "
                       "instruction after the costly one.");
}
