/* opreport's layouts in text: the summary by image, and the table of symbols. */
#include "base/file.h"
#include "compat/oprofile/opreport.h"
#include "compat/oprofile/printing.h"

#include <inttypes.h>

#define RULE "-------------------------------------------------------------------------------\n"

enum field_width {
    VMA_WIDTH = 9,
    SAMPLES_WIDTH = 9,
    CUMULATED_SAMPLES_WIDTH = 14,
    PERCENT_WIDTH = 9,
    CUMULATED_PERCENT_WIDTH = 11,
    DIFF_WIDTH = 10,
    LOCATION_WIDTH = 28,
    IMAGE_WIDTH = 25,
    LABEL_WIDTH = 17,
};

static const char *shown_path(const struct op_report *report, const char *path) {
    return report->options->long_filenames ? path : path_base(path);
}

static void print_image_titles(const struct op_report *report, const char *indent) {
    const struct op_sums *sums = report->sums;
    fputs(indent, report->out);
    for (size_t i = 0; i < sums->columns.list.len; i++) {
        AUTO_FREE char *label = column_label(&sums->set, &sums->columns, i);
        if (strlen(label) > LABEL_WIDTH)
            print_safely(report->out, "%.*s...|", LABEL_WIDTH - 3, label);
        else
            print_safely(report->out, "%*s|", LABEL_WIDTH, label);
    }
    static const char *const lines[] = {"  samples|      %|", "------------------"};
    for (size_t line = 0; line < ARRAY_LEN(lines); line++) {
        fprintf(report->out, "\n%s", indent);
        for (size_t i = 0; i < sums->columns.list.len; i++)
            fputs(lines[line], report->out);
    }
    fputc('\n', report->out);
}

/* The applications, and indented under each that has libraries or kernel time, its images. */
static void print_images(const struct op_report *report,
                         const struct sum *parent) { // NOLINT(misc-no-recursion): two levels
    const struct op_sums *sums = report->sums;
    const char *indent = parent == sums->wanted ? "" : "\t";
    const struct amount *whole = (report->options->global_percent ? sums->wanted : parent)->amounts;
    if (!report->options->no_header)
        print_image_titles(report, indent);
    AUTO_VEC sum_vec rows = sums_below(parent, 1, SUMS_HEAVIEST_THEN_KEY);
    for (size_t at = 0; at < rows.len; at++) {
        const struct sum *row = rows.items[report->options->reverse_sort ? rows.len - 1 - at : at];
        if (!op_reaches(sums, row->amounts, whole))
            continue;
        fputs(indent, report->out);
        for (size_t i = 0; i < row->width; i++)
            fprintf(report->out, "%9" PRIu64 " %s ", row->amounts[i].samples,
                    percent_text(percent_of(row->amounts[i], whole[i]), false).text);
        print_line_safely(report->out, "%s",
                          shown_path(report, interned(&sums->set.catalog.images, row->key)));
        const struct sum *image = row->first_child;
        if (image && (image->next_sibling || image->key != row->key))
            print_images(report, row);
    }
}

struct symbol_line {
    const struct op_symbol *symbol;
    const char *image, *app; /* paths, which are equal only if they are the same pointer */
    const struct amount *counts;
    const struct amount *old_counts; /* when comparing; NULL for a symbol that is new */
    bool is_gone;
    const struct sum *row;
};

typedef VEC(struct symbol_line) symbol_line_vec;

static struct symbol_line line_of(const struct op_sums *sums, const struct sum *row) {
    const struct interner *images = &sums->set.catalog.images;
    return (struct symbol_line){.symbol = op_symbol_of(sums, row),
                                .image = interned(images, row->parent->key),
                                .app = interned(images, row->parent->parent->key),
                                .counts = row->amounts,
                                .row = row};
}

static symbol_line_vec lines_of(const struct op_sums *sums) {
    symbol_line_vec lines = {0};
    vec_for_each (row, &sums->symbols) {
        struct symbol_line line = line_of(sums, *row);
        if (line.image == line.app || !sums->set.reader->exclude_dependent)
            vec_push(&lines, line);
    }
    return lines;
}

static int key_order(const struct op_report *report, enum sort_key key, const struct symbol_line *a,
                     const struct symbol_line *b) {
    switch (key) {
    case SORT_SAMPLE:
        return amounts_order(a->counts, b->counts, report->sums->columns.list.len);
    case SORT_IMAGE:
        return strcmp(shown_path(report, a->image), shown_path(report, b->image));
    case SORT_APP:
        return strcmp(shown_path(report, a->app), shown_path(report, b->app));
    case SORT_SYMBOL:
        return strcmp(a->symbol->name, b->symbol->name);
    case SORT_DEBUG:
        return strcmp(shown_path(report, a->symbol->file), shown_path(report, b->symbol->file))
                   ?: COMPARE(a->symbol->line, b->symbol->line);
    default:
        return COMPARE(a->symbol->address, b->symbol->address);
    }
}

static int line_order(const void *a, const void *b, void *context) {
    const struct op_report *report = context;
    int order = 0;
    vec_for_each (key, &report->sort_keys)
        order = order ?: key_order(report, *key, a, b);
    for (enum sort_key key = 0; !order && key < SORT_KEY_COUNT; key++)
        order = key_order(report, key, a, b);
    return report->options->reverse_sort ? COMPARE(0, order) : order;
}

static bool has_one_app(const symbol_line_vec *lines) {
    vec_for_each (line, lines)
        if (line->app != lines->items[0].app)
            return false;
    return true;
}

/* Pairs symbols by their names without folders. Two lone applications are the same, whatever they
 * are called. The lines have their counts in `pairs`, by pair and then by side. */
static symbol_line_vec compared_lines(const struct op_report *report, struct sums *pairs) {
    symbol_line_vec lines = {0}, sides[] = {lines_of(report->sums), lines_of(report->old)};
    bool are_lone = has_one_app(&sides[0]) && has_one_app(&sides[1]);
    AUTO(interner_free) struct interner keys = {0};
    for (uint32_t is_old = 0; is_old < 2; is_old++) {
        vec_for_each (line, &sides[is_old]) {
            AUTO_FREE char *name =
                string_format("%s/%s/%s/%s", are_lone ? "" : path_base(line->app),
                              line->image == line->app ? "" : path_base(line->image),
                              path_base(line->symbol->file), line->symbol->name);
            struct sum *pair = sums_child(pairs, pairs->root, intern(&keys, name));
            struct sum *side = sums_child(pairs, pair, is_old);
            sum_add_columns(side, line->counts);
            if (pair->key == lines.len) {
                vec_push(&lines, *line);
                vec_last(&lines)->is_gone = is_old;
                vec_last(&lines)->counts = sums_child(pairs, pair, false)->amounts;
            }
            if (is_old)
                lines.items[pair->key].old_counts = side->amounts;
        }
        vec_free(&sides[is_old]);
    }
    return lines;
}

struct printer {
    const struct op_report *report;
    bool shows_images, shows_apps;
    bool is_heading; /* fields print their titles */
    int address_digits;
    int padding; /* owed by the last field, and left out at the end of a line */
};

/* What the counts of a line are shares of, and their running sums. */
struct basis {
    const struct amount *whole;
    struct amount *running;
};

__attribute__((format(printf, 4, 5))) static void
field(struct printer *printer, const char *title, enum field_width width, const char *format, ...) {
    AUTO_FREE char *raw = FORMATTED(format);
    AUTO(buffer_free) struct buffer text = {0};
    text_add_printable(&text, printer->is_heading ? title : raw);
    fprintf(printer->report->out, "%*s%s", printer->padding, "", buffer_string(&text));
    printer->padding = text.len < width ? (int)(width - text.len) : 1;
}

static struct short_text change_text(const struct op_sums *old, const struct symbol_line *line,
                                     size_t column, double share) {
    double before =
        line->old_counts ? percent_of(line->old_counts[column], old->wanted->amounts[column]) : 0;
    if (line->is_gone || (before > 0) != (share > 0))
        return line->is_gone || before > 0 ? (struct short_text){"---"}
                                           : (struct short_text){"+++"};
    return percent_text(before > 0 ? 100 * (share - before) / before : 0, true);
}

/* The line of an address has no `suffix` for a name, and ends before the names. */
static void print_line(struct printer *printer, const struct symbol_line *line, struct basis basis,
                       const char *suffix) {
    const struct op_report *report = printer->report;
    const struct report_options *options = report->options;
    const struct op_symbol *symbol = line->symbol;
    if (options->show_address)
        field(printer, "vma", VMA_WIDTH, "%0*" PRIx64, printer->address_digits, symbol->address);
    for (size_t i = 0; i < report->sums->columns.list.len; i++) {
        double share = percent_of(line->counts[i], basis.whole[i]);
        amount_add(&basis.running[i], line->counts[i]);
        field(printer, "samples", SAMPLES_WIDTH, "%" PRIu64, line->counts[i].samples);
        if (options->accumulated)
            field(printer, "cum. samples", CUMULATED_SAMPLES_WIDTH, "%" PRIu64,
                  basis.running[i].samples);
        field(printer, "%", PERCENT_WIDTH, "%s", percent_text(share, false).text);
        if (options->accumulated)
            field(printer, "cum. %", CUMULATED_PERCENT_WIDTH, "%s",
                  percent_text(percent_of(basis.running[i], basis.whole[i]), false).text);
        if (report->old)
            field(printer, "diff %", DIFF_WIDTH, "%s",
                  change_text(report->old, line, i, share).text);
    }
    if (options->debug_info && *symbol->file)
        field(printer, "linenr info", LOCATION_WIDTH, "%s:%u", shown_path(report, symbol->file),
              symbol->line);
    else if (options->debug_info)
        field(printer, "linenr info", LOCATION_WIDTH, "(no location information)");
    if (suffix && printer->shows_images)
        field(printer, "image name", IMAGE_WIDTH, "%s", shown_path(report, line->image));
    if (suffix && printer->shows_apps)
        field(printer, "app name", IMAGE_WIDTH, "%s", shown_path(report, line->app));
    if (suffix)
        field(printer, "symbol name", IMAGE_WIDTH, "%s%s", symbol->name, suffix);
    fputc('\n', report->out);
    printer->padding = 0;
}

static void print_indented(struct printer *printer, const struct symbol_line *line,
                           struct basis basis, const char *suffix) {
    if (printer->report->options->global_percent)
        basis.whole = printer->report->sums->wanted->amounts;
    printer->padding = 2;
    print_line(printer, line, basis, suffix);
}

static void print_details(struct printer *printer, const struct sum *symbol) {
    AUTO_FREE struct amount *running = memory_new(symbol->width, sizeof *running);
    for (const struct sum *row = symbol->first_child; row; row = row->next_sibling) {
        const struct site *site = op_site_of(printer->report->sums, row);
        struct op_symbol place = {.file = site->file, .line = site->line, .address = site->address};
        print_indented(printer, &(struct symbol_line){&place, .counts = row->amounts},
                       (struct basis){symbol->amounts, running}, NULL);
    }
}

/* Callers rise towards the symbol, and callees fall away from it, with its own time among them. */
static void print_calls(struct printer *printer, const struct symbol_line *line, bool are_callees) {
    const struct op_sums *sums = printer->report->sums;
    const struct sum *all =
        op_calls(are_callees ? &sums->calls.callees : &sums->calls.callers, line->row);
    const struct symbol_line *self = are_callees ? line : NULL;
    size_t width = line->row->width;
    AUTO_FREE struct amount *whole = memory_new(2 * width, sizeof *whole);
    struct basis basis = {whole, whole + width};
    for (size_t i = 0; i < width; i++)
        whole[i].samples =
            (self ? self->counts[i].samples : 0) + (all ? all->amounts[i].samples : 0);
    AUTO_VEC sum_vec calls = sums_below(all, 1, SUMS_HEAVIEST_THEN_KEY);
    for (size_t i = 0; i < calls.len; i++) {
        const struct sum *call = calls.items[are_callees ? i : calls.len - 1 - i];
        if (self && amounts_order(self->counts, call->amounts, width) < 0)
            print_indented(printer, TAKE(self), basis, " [self]");
        struct symbol_line other = line_of(sums, sums->code.rows.items[call->key]);
        other.counts = call->amounts;
        print_indented(printer, &other, basis, "");
    }
    if (self)
        print_indented(printer, self, basis, " [self]");
}

static void allow_for(struct printer *printer, const struct symbol_line *line) {
    printer->shows_images |= line->image != line->app;
    uint64_t last = line->symbol->address;
    for (const struct sum *site = line->row->first_child; printer->report->options->details && site;
         site = site->next_sibling)
        last = op_site_of(printer->report->sums, site)->address;
    if (last > UINT32_MAX)
        printer->address_digits = 16;
}

static void choose_fields(struct printer *printer, const symbol_line_vec *lines) {
    const struct op_sums *sums = printer->report->sums;
    uint32_t first_app = sums->set.hits.items[0].app;
    vec_for_each (line, lines)
        allow_for(printer, line);
    vec_for_each (hit, &sums->set.hits)
        printer->shows_apps |= hit->app != first_app;
    /* Any symbol may show as a caller, also one that is not wanted. */
    AUTO_VEC sum_vec all =
        sums_below(printer->report->options->callgraph ? sums->code.root : NULL, 4, SUMS_AS_ADDED);
    vec_for_each (row, &all) {
        struct symbol_line line = line_of(sums, *row);
        allow_for(printer, &line);
        printer->shows_images |= !printer->shows_apps && (*row)->parent->parent->key != first_app;
    }
}

static void print_symbols(const struct op_report *report, const symbol_line_vec *lines) {
    const struct report_options *options = report->options;
    const struct sum *wanted = report->sums->wanted;
    struct printer printer = {report, .is_heading = true, .address_digits = 8};
    choose_fields(&printer, lines);
    AUTO_FREE struct amount *running = memory_new(wanted->width, sizeof *running);
    struct basis basis = {wanted->amounts, running};
    struct symbol_line blank = {&(struct op_symbol){.name = "", .file = ""}, "", "", running};
    if (!options->no_header)
        print_line(&printer, &blank, basis, "");
    printer.is_heading = false;
    if (options->callgraph)
        fputs(RULE, report->out);
    vec_for_each (line, lines) {
        if (options->callgraph)
            print_calls(&printer, line, false);
        print_line(&printer, line, basis, "");
        if (options->details)
            print_details(&printer, line->row);
        if (options->callgraph) {
            print_calls(&printer, line, true);
            fputs(RULE, report->out);
        }
    }
}

void opreport_print_text(const struct op_report *report) {
    const struct op_sums *sums = report->sums;
    if (!report->options->no_header)
        columns_print_header(&sums->set, &sums->columns, "", report->out);
    if (!report->options->symbols) {
        print_images(report, sums->wanted);
        return;
    }
    AUTO(sums_free) struct sums pairs = sums_new(sums->columns.list.len);
    AUTO_VEC symbol_line_vec lines = report->old ? compared_lines(report, &pairs) : lines_of(sums);
    size_t kept = 0;
    vec_for_each (line, &lines)
        if (op_reaches(sums, line->counts, sums->wanted->amounts) ||
            (report->old && line->old_counts &&
             op_reaches(sums, line->old_counts, report->old->wanted->amounts)))
            lines.items[kept++] = *line;
    lines.len = kept;
    if (lines.len)
        qsort_r(lines.items, lines.len, sizeof *lines.items, line_order, (void *)report);
    print_symbols(report, &lines);
}
