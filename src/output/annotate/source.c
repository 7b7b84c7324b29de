/* The listing of source: a function's lines, with inlined code set in below the line that calls. */
#include "base/file.h"
#include "output/annotate/listing.h"
#include "output/text/shorten.h"

#include <inttypes.h>

enum {
    WHOLE_FUNCTION_LINES = 30, /* one this short is not folded */
    CONTEXT = 2,
    LEAST_FOLD = 3,
    DEEPEST_INDENT = 8,
    HOTTEST_LINES = 5,
    LONG_LISTING = 45,
};

/* For each line, the one before it in the same call, or NO_LINE. */
static uint32_t *link_lines(const struct annotation *annotation) {
    const struct annotated_line *lines = annotation->lines.items;
    uint32_t *before = memory_new(annotation->lines.len, sizeof *before);
    AUTO_VEC u32_vec last_at_depth = {0};
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        uint32_t depth = lines[i].depth;
        bool goes_on = depth < last_at_depth.len &&
                       in_same_call(&lines[last_at_depth.items[depth]], &lines[i]);
        before[i] = goes_on ? last_at_depth.items[depth] : NO_LINE;
        vec_resize(&last_at_depth, depth + 1);
        last_at_depth.items[depth] = i;
    }
    return before;
}

static bool is_near(const struct annotated_line *before, const struct annotated_line *after) {
    return before->file == after->file && after->number - before->number <= CONTEXT;
}

/* A line of an inlined function that only passes its time on to another gets no lines around it. */
static bool earns_context(const struct annotation *annotation, uint32_t i, uint64_t threshold) {
    const struct annotated_line *line = &annotation->lines.items[i];
    bool inlines = i + 1 < annotation->lines.len && line[1].caller == i;
    return line->total.weight >= threshold &&
           (!line->depth || !inlines || line->self.weight >= threshold);
}

static void show_context(const struct annotation *annotation, const uint32_t *before,
                         uint64_t threshold, bool *shown) {
    const struct annotated_line *lines = annotation->lines.items;
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        for (uint32_t near = before[i]; near != NO_LINE && is_near(&lines[near], &lines[i]);
             near = before[near]) {
            shown[near] |= lines[near].text && earns_context(annotation, i, threshold);
            shown[i] |= lines[i].text && earns_context(annotation, near, threshold);
        }
    }
}

/* A fold takes a row itself, so it must hide more than a few. */
static void open_short_folds(const struct annotation *annotation, const uint32_t *before,
                             bool *shown) {
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        uint32_t start = before[i], hidden = 0;
        for (; shown[i] && start != NO_LINE && !shown[start] && hidden < LEAST_FOLD; hidden++)
            start = before[start];
        for (uint32_t at = before[i]; start != NO_LINE && hidden < LEAST_FOLD && at != start;
             at = before[at])
            shown[at] =
                annotation->lines.items[at].text || annotation->lines.items[at].total.samples;
    }
}

/* For each line, whether it is shown or folds away. The caller frees the result. */
static bool *choose_lines(const struct listing *listing) {
    const struct annotation *annotation = listing->annotation;
    AUTO_FREE uint32_t *before = link_lines(annotation);
    bool *shown = memory_new(annotation->lines.len, sizeof *shown);
    AUTO_VEC u64_vec weights = {0};
    size_t own_lines = 0;
    vec_for_each (line, &annotation->lines) {
        if (!line->depth)
            vec_push(&weights, line->total.weight);
        own_lines += !line->depth;
    }
    uint64_t threshold = listing_threshold(listing, &weights);
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        const struct annotated_line *line = &annotation->lines.items[i];
        bool is_short = !line->depth && own_lines <= WHOLE_FUNCTION_LINES;
        bool is_whole = listing->unfolded || (is_short && (line->text || line->total.samples));
        shown[i] = line->total.weight >= threshold || (!i && line->text) ||
                   (is_whole && (line->number || line->total.samples));
    }
    show_context(annotation, before, threshold, shown);
    open_short_folds(annotation, before, shown);
    return shown;
}

struct source_printer {
    const struct listing *listing;
    const bool *shown;
    int number_columns;
    struct buffer text;
    /* What has been folded away since the last row. */
    size_t folded_lines;
    struct amount folded_self, folded_total;
};

/* Puts all before the text, and returns the columns. `number` is 0 for none. */
static size_t put_margin(const struct source_printer *printer, struct amount self,
                         struct amount total, uint32_t number, uint32_t depth) {
    const struct listing *listing = printer->listing;
    size_t used = listing_put_shares(listing, self, total) + (size_t)printer->number_columns + 4;
    if (number)
        terminal_printf(listing->terminal, STYLE_DIM, "  %*" PRIu32 "  ", printer->number_columns,
                        number);
    else
        terminal_pad(listing->terminal, (size_t)printer->number_columns + 4);
    for (uint32_t i = 0; i < depth && i < DEEPEST_INDENT; i++, used += 2)
        terminal_put(listing->terminal, STYLE_COMMAND, listing_glyph(listing, "│ ", "| "));
    return used;
}

/* Cold lines at the ends of an inlined function go without saying: its caller's total has them. */
static void end_fold(struct source_printer *printer, uint32_t depth, bool says_so) {
    if (says_so && (printer->folded_lines || printer->folded_total.samples)) {
        size_t used = put_margin(printer, printer->folded_self, printer->folded_total, 0, depth);
        printer->text.len = 0;
        buffer_printf(&printer->text, "%s %zu line%s", listing_glyph(printer->listing, "⋯", "..."),
                      printer->folded_lines, printer->folded_lines == 1 ? "" : "s");
        listing_end_row(printer->listing, STYLE_DIM, buffer_string(&printer->text), used);
    }
    printer->folded_lines = 0;
    printer->folded_self = printer->folded_total = (struct amount){0};
}

struct call_style {
    uint32_t indent;  /* levels */
    uint32_t skipped; /* functions between the caller that is shown and this one */
    size_t dedent;    /* columns that all its lines start with */
};

static struct call_style style_within(struct call_style outer, bool is_skipped) {
    return is_skipped ? (struct call_style){outer.indent, outer.skipped + 1}
                      : (struct call_style){outer.indent + 1};
}

/* With the samples of `line`. */
static void print_heading(struct source_printer *printer, const struct annotated_line *line,
                          struct call_style style, bool opens_call) {
    const struct listing *listing = printer->listing;
    const char *path = listing->annotation->files.items[line->file].path;
    size_t used =
        put_margin(printer, line->self, line->total, 0, style.indent - (opens_call ? 1 : 0));
    printer->text.len = 0;
    if (opens_call) {
        AUTO(buffer_free) struct buffer after = {0};
        buffer_printf(&after, *path ? " (%s)" : "%s", path_base(path));
        if (style.skipped)
            buffer_printf(&after, ", through %" PRIu32 " more", style.skipped);
        buffer_printf(&printer->text, "%s inlined ",
                      listing_glyph(listing, line->total.samples ? "·" : "╭", "+"));
        size_t room = listing_room(listing, used + printer->text.len + after.len);
        shorten_name(listing->terminal, line->function,
                     room < 32    ? 32
                     : room < 100 ? room
                                  : 100,
                     &printer->text);
        buffer_add_text(&printer->text, buffer_string(&after));
    } else {
        shorten_path(listing->terminal, path, listing_room(listing, used), &printer->text);
    }
    listing_end_row(listing, STYLE_COMMAND, buffer_string(&printer->text), used);
}

static void print_line(struct source_printer *printer, const struct annotated_line *line,
                       struct call_style call) {
    const struct listing *listing = printer->listing;
    size_t used = put_margin(printer, line->self, line->total, line->number, call.indent);
    printer->text.len = 0;
    if (line->text)
        listing_add_source(listing, line, call.dedent, &printer->text);
    else
        listing_add_place(listing, line, &printer->text);
    bool is_hot = amount_share(line->total, listing->annotation->total) >= 0.1;
    enum style style = is_hot ? STYLE_BOLD : line->text ? STYLE_PLAIN : STYLE_DIM;
    listing_end_row(listing, style, buffer_string(&printer->text), used);
}

/* The first line after `at` that is not inlined at it. */
static uint32_t next_line(const struct annotation *annotation, uint32_t at) {
    uint32_t next = at + 1;
    while (next < annotation->lines.len &&
           annotation->lines.items[next].depth > annotation->lines.items[at].depth)
        next++;
    return next;
}

static bool is_in_call(const struct annotation *annotation, uint32_t first, uint32_t at) {
    return at < annotation->lines.len &&
           in_same_call(&annotation->lines.items[first], &annotation->lines.items[at]);
}

static bool is_library(const char *path) {
    return text_starts_with(path, "/usr/") || text_starts_with(path, "/rustc/") ||
           text_starts_with(path, "/rust/deps/");
}

/* A library's wrapper that only hands on to another inlined function is not worth its rows. */
static bool is_wrapper(const struct source_printer *printer, uint32_t first) {
    const struct annotation *annotation = printer->listing->annotation;
    const char *path = annotation->files.items[annotation->lines.items[first].file].path;
    if (!first || printer->listing->unfolded || !is_library(path))
        return false;
    size_t shown = 0, handing_on = 0;
    for (uint32_t at = first, next = 0; is_in_call(annotation, first, at); at = next) {
        next = next_line(annotation, at);
        shown += printer->shown[at];
        handing_on += memchr(printer->shown + at + 1, true, next - at - 1) != NULL;
    }
    return shown == 1 && handing_on == 1;
}

static size_t common_indent(struct source_printer *printer, uint32_t first) {
    const struct annotation *annotation = printer->listing->annotation;
    size_t least = SIZE_MAX;
    for (uint32_t at = first; is_in_call(annotation, first, at); at = next_line(annotation, at)) {
        if (!printer->shown[at] || !annotation->lines.items[at].text)
            continue;
        printer->text.len = 0;
        listing_add_source(printer->listing, &annotation->lines.items[at], 0, &printer->text);
        size_t indent = strspn(buffer_string(&printer->text), " ");
        if (printer->text.len && indent < least)
            least = indent;
    }
    return least;
}

static void fold(struct source_printer *printer, const struct annotated_line *line) {
    printer->folded_lines += line->number > 0;
    amount_add(&printer->folded_self, line->self);
    amount_add(&printer->folded_total, line->total);
}

static void print_inlined(struct source_printer *printer, uint32_t line, struct call_style style);

/* Line numbers without text say little, so a library's function without source is one row. */
static uint32_t print_call_as_row(struct source_printer *printer, uint32_t first,
                                  struct call_style style) {
    const struct annotation *annotation = printer->listing->annotation;
    struct annotated_line sum = annotation->lines.items[first];
    sum.self = sum.total = (struct amount){0};
    bool is_shown = false, is_skipped = is_wrapper(printer, first);
    for (uint32_t at = first; is_in_call(annotation, first, at); at = next_line(annotation, at)) {
        amount_add(&sum.self, annotation->lines.items[at].self);
        amount_add(&sum.total, annotation->lines.items[at].total);
        is_shown |= printer->shown[at];
    }
    if (is_shown && !is_skipped)
        print_heading(printer, &sum, style, true);
    uint32_t at = first;
    for (; is_in_call(annotation, first, at); at = next_line(annotation, at))
        if (printer->shown[at])
            print_inlined(printer, at, style_within(style, is_skipped));
    return at;
}

/* Prints the call that starts at line `first`, and returns where it ends. Recurses no deeper than
 * inlining goes. */
static uint32_t print_call(struct source_printer *printer, uint32_t first,
                           struct call_style style) {
    const struct annotation *annotation = printer->listing->annotation;
    const struct annotated_line *last = NULL, *last_shown = NULL;
    bool is_skipped = is_wrapper(printer, first);
    style.dedent = common_indent(printer, first);
    uint32_t at = first;
    for (uint32_t next = 0; is_in_call(annotation, first, at); at = next) {
        const struct annotated_line *line = &annotation->lines.items[at];
        next = next_line(annotation, at);
        if (last && last->text && last->file == line->file && line->number > last->number)
            printer->folded_lines += line->number - last->number - 1; /* not even listed */
        last = line;
        if (!printer->shown[at]) {
            fold(printer, line);
            continue;
        }
        end_fold(printer, style.indent, last_shown || !first);
        if (!is_skipped && (last_shown ? last_shown->file != line->file && line->number : first))
            print_heading(printer,
                          &(struct annotated_line){.function = line->function, .file = line->file},
                          style, !last_shown);
        if (!is_skipped)
            print_line(printer, line, style);
        last_shown = line;
        print_inlined(printer, at, style_within(style, is_skipped));
    }
    end_fold(printer, style.indent, !first);
    return at;
}

static void print_inlined(struct source_printer *printer, uint32_t line, struct call_style style) {
    const struct annotation *annotation = printer->listing->annotation;
    for (uint32_t at = line + 1, end = next_line(annotation, line); at < end;) {
        const struct annotated_file *file =
            &annotation->files.items[annotation->lines.items[at].file];
        bool is_row = !file->source && is_library(file->path) && !printer->listing->unfolded;
        at = is_row ? print_call_as_row(printer, at, style) : print_call(printer, at, style);
    }
}

static int heaviest_first(const void *a, const void *b) {
    const struct annotated_line *left = a, *right = b;
    int order = COMPARE(right->total.weight, left->total.weight);
    return order ? order : COMPARE(left->number, right->number);
}

static void print_hottest_lines(const struct listing *listing) {
    AUTO_VEC VEC(struct annotated_line) lines = {0};
    vec_for_each (line, &listing->annotation->lines)
        if (!line->depth && line->total.samples)
            vec_push(&lines, *line);
    if (lines.len < HOTTEST_LINES)
        return;
    vec_sort(&lines, heaviest_first);
    listing_put_titles(listing);
    listing_end_row(listing, STYLE_DIM, "  Hottest lines", 0);
    for (size_t i = 0; i < HOTTEST_LINES; i++) {
        AUTO(buffer_free) struct buffer text = {0};
        buffer_add_text(&text, "  ");
        listing_add_place(listing, &lines.items[i], &text);
        if (lines.items[i].text) {
            buffer_add_text(&text, "  ");
            listing_add_source(listing, &lines.items[i], SIZE_MAX, &text);
        }
        size_t used = listing_put_shares(listing, lines.items[i].self, lines.items[i].total);
        listing_end_row(listing, STYLE_PLAIN, buffer_string(&text), used);
    }
    terminal_newline(listing->terminal);
}

void listing_print_source(const struct listing *listing) {
    const struct annotation *annotation = listing->annotation;
    AUTO_FREE bool *shown = choose_lines(listing);
    struct source_printer printer = {.listing = listing, .shown = shown, .number_columns = 4};
    size_t rows = 0;
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        int digits = snprintf(NULL, 0, "%" PRIu32, annotation->lines.items[i].number);
        if (digits > printer.number_columns)
            printer.number_columns = digits;
        rows += shown[i];
    }
    if (rows > LONG_LISTING)
        print_hottest_lines(listing);
    size_t used = listing_put_titles(listing) + (size_t)printer.number_columns + 4;
    terminal_printf(listing->terminal, STYLE_DIM, "  %*s  ", printer.number_columns, "Line");
    shorten_path(listing->terminal, annotation->files.items[annotation->lines.items[0].file].path,
                 listing_room(listing, used), &printer.text);
    listing_end_row(listing, STYLE_COMMAND, buffer_string(&printer.text), used);
    print_call(&printer, 0, (struct call_style){0});
    buffer_free(&printer.text);
}
