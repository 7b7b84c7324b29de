/* opannotate --source. */
#include "base/file.h"
#include "cli/frame/output_file.h"
#include "compat/oprofile/listing.h"
#include "compat/oprofile/printing.h"
#include "compat/oprofile/session_dir.h"

#include <sys/stat.h>

#define DESCRIPTION "Output annotated source file with samples"

enum {
    LINE_LIMIT = 1 << 25, /* no source file that is read has more */
    ANNOTATION_SIZE_LIMIT = 256 << 20,
};

/* A function, at the line where its code begins. */
struct entry {
    uint32_t file, line;
    const struct row *symbol;
};

struct annotator {
    struct listing *listing;
    struct interner paths;
    u32_vec modules;   /* by file: one whose line table names it */
    struct rows files; /* item: a number in `paths` */
    struct rows lines; /* group: that number; item: a line */
    VEC(struct entry) entries;
    struct rows unshown; /* item: an enum reason */
    const char *first_missing;
    size_t missing;
};

enum reason {
    NO_LINE_KNOWN,
    NO_TEXT,
};

static void annotator_free(struct annotator *annotator) {
    interner_free(&annotator->paths);
    vec_free(&annotator->modules);
    rows_free(&annotator->files);
    rows_free(&annotator->lines);
    vec_free(&annotator->entries);
    rows_free(&annotator->unshown);
}

static uint32_t file_number(struct annotator *annotator, const char *path, uint32_t module) {
    uint32_t number = intern(&annotator->paths, path);
    if (number == annotator->modules.len)
        vec_push(&annotator->modules, module);
    return number;
}

/* `code` is the symbol's first stretch, or NULL. */
static void add_entry(struct annotator *annotator, const struct row *row,
                      const struct function_code *code) {
    const struct op_symbol *symbol = &annotator->listing->set->catalog.symbols.items[row->item];
    const struct named_offset *chain = code && code->machine.address == symbol->address
                                           ? function_code_chain(code, code->offset)
                                           : NULL;
    const struct place *place =
        chain ? &code->names->places.items[chain->first_place + chain->place_count - 1] : NULL;
    bool is_known = place && place->line &&
                    strcmp(interned(&code->names->strings, place->file), symbol->file) == 0;
    if (*symbol->file)
        vec_push(&annotator->entries,
                 (struct entry){file_number(annotator, symbol->file, symbol->module),
                                is_known ? place->line : symbol->line, row});
}

static void add_symbol(struct annotator *annotator, uint32_t number) {
    struct listing *listing = annotator->listing;
    const struct row *row = &listing->rows.symbols.list.items[number];
    uint32_t module = listing->set->catalog.symbols.items[row->item].module;
    const struct function_code *first = NULL, *last = NULL;
    row_vec details = rows_of_group(&listing->rows.details, number);
    vec_for_each (detail, &details) {
        const struct site *site = &listing->set->catalog.sites.items[detail->item];
        if (!*site->file) {
            rows_add_counts(&annotator->unshown, 0, NO_LINE_KNOWN, detail->counts);
            continue;
        }
        uint32_t file = file_number(annotator, site->file, module);
        rows_add_counts(&annotator->files, 0, file, detail->counts);
        rows_add_counts(&annotator->lines, file, site->line, detail->counts);
        const struct function_code *code = code_store_find(&listing->store, detail->item);
        if (code && code != last)
            sources_expect(&listing->sources, module, last = code);
        first = first ? first : code;
    }
    add_entry(annotator, row, first);
}

static int entry_order(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    int order = COMPARE(map_pair(a->file, a->line), map_pair(b->file, b->line));
    return order ? order : COMPARE(a->symbol->item, b->symbol->item);
}

static void print_file_total(const struct annotator *annotator, const struct row *file, FILE *out) {
    const struct listing *listing = annotator->listing;
    fputs("/* \n", out);
    print_safely(out, " * Total samples for file : \"%s\"",
                 interned(&annotator->paths, file->item));
    fputs("\n * \n * ", out);
    listing_print_counts(listing, file->counts, out);
    row_vec lines = rows_of_group(&annotator->lines, file->item);
    if (lines.len && !lines.items[0].item) {
        fputs("\n * \n * Of these, in code that has no line: ", out);
        listing_print_counts(listing, lines.items[0].counts, out);
    }
    fputs("\n */\n", out);
}

/* Lines without text are left empty where line numbers must hold, and else are named. */
static void print_gap(const struct listing *listing, uint64_t first, uint64_t end, FILE *out) {
    bool keeps_numbers = listing->output_dir && end <= LINE_LIMIT;
    for (uint64_t line = first; line < end && (keeps_numbers || line == first); line++) {
        listing_print_margin(listing, NULL, out);
        if (line == first)
            fprintf(out, "/* no text for lines %llu to %llu */", (unsigned long long)first,
                    (unsigned long long)end - 1);
        fputc('\n', out);
    }
}

static void print_lines(const struct annotator *annotator, uint32_t file,
                        const struct source *source, FILE *out) {
    const struct listing *listing = annotator->listing;
    row_vec sampled = rows_of_group(&annotator->lines, file);
    size_t text = 0, text_count = source ? source->lines.len : 0;
    size_t row = sampled.len && !sampled.items[0].item;
    size_t entry = file ? vec_upper_bound(&annotator->entries, file, file - 1) : 0;
    size_t entries_end = vec_upper_bound(&annotator->entries, file, file);
    for (uint64_t next = 1; text < text_count || row < sampled.len || entry < entries_end;) {
        uint64_t of_text = text < text_count ? source->lines.items[text].number : UINT64_MAX;
        uint64_t of_row = row < sampled.len ? sampled.items[row].item : UINT64_MAX;
        uint64_t of_entry = entry < entries_end ? annotator->entries.items[entry].line : UINT64_MAX;
        uint64_t line = of_text < of_row ? of_text : of_row;
        line = of_entry < line ? of_entry : line;
        if (source)
            print_gap(listing, next, line, out);
        listing_print_margin(listing, of_row == line ? sampled.items[row++].counts : NULL, out);
        if (source && of_text == line)
            print_source_text(out, source->lines.items[text++].text);
        else
            fprintf(out, "/* no text for line %llu */", (unsigned long long)line);
        for (; entry < entries_end && annotator->entries.items[entry].line == line; entry++)
            listing_print_total(listing, annotator->entries.items[entry].symbol, out);
        fputc('\n', out);
        next = line + 1;
    }
}

/* Only an earlier annotation may be replaced, so that no choice of folder can cost a source file.
 */
static bool may_write(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    AUTO_CLOSE int fd = S_ISREG(status.st_mode) ? file_open_regular(path) : -1;
    AUTO(buffer_free) struct buffer text = {0};
    return fd >= 0 && file_read_fd(fd, ANNOTATION_SIZE_LIMIT, &text) &&
           strstr(buffer_string(&text), "\n * " DESCRIPTION "\n");
}

static struct error *write_file(const struct annotator *annotator, const struct row *row,
                                const struct source *source) {
    AUTO_FREE char *path =
        path_beneath(annotator->listing->output_dir, interned(&annotator->paths, row->item));
    if (!may_write(path))
        return error_hint(
            error_new("%s is not an earlier annotation, and would be overwritten", path),
            "an empty folder for --output-dir");
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = folder_make_for(path, 0755);
    err = err ? err : output_file_open(&file, path);
    if (err)
        return err;
    print_lines(annotator, row->item, source, file.stream);
    print_file_total(annotator, row, file.stream);
    fputs("\n\n", file.stream);
    listing_print_preamble(annotator->listing, DESCRIPTION, file.stream);
    return output_file_finish(&file);
}

static bool is_chosen(const struct annotator *annotator, const struct row *file) {
    const struct listing *listing = annotator->listing;
    const char *path = interned(&annotator->paths, file->item);
    return (!listing->included_files.len || patterns_match_path(&listing->included_files, path)) &&
           !patterns_match_path(&listing->excluded_files, path) &&
           counts_reach(file->counts, listing->rows.totals, annotator->files.width,
                        listing->set->query->threshold);
}

static struct error *show_file(struct annotator *annotator, const struct row *file) {
    const char *path = interned(&annotator->paths, file->item);
    const struct source *source =
        sources_find(&annotator->listing->sources, annotator->modules.items[file->item], path)
            .source;
    if (!source) {
        rows_add_counts(&annotator->unshown, 0, NO_TEXT, file->counts);
        annotator->first_missing = annotator->missing++ ? annotator->first_missing : path;
    }
    if (annotator->listing->output_dir)
        return source ? write_file(annotator, file, source) : NULL;
    print_file_total(annotator, file, stdout);
    fputs("\n\n", stdout);
    print_lines(annotator, file->item, source, stdout);
    return NULL;
}

static void warn_of_unshown(struct annotator *annotator) {
    struct listing *listing = annotator->listing;
    const struct row *row = rows_find(&annotator->unshown, 0, NO_LINE_KNOWN);
    if (row)
        caveats_add(&listing->sources.warnings, "no-lines", "opreport --symbols lists them all",
                    "%s of the samples are in code without debug information, and in no file here",
                    listing_share(listing, row->counts).text);
    row = rows_find(&annotator->unshown, 0, NO_TEXT);
    if (row)
        caveats_add(
            &listing->sources.warnings, "source-missing",
            "--search-dirs with the source that was built",
            "no matching source was found for %zu file%s with %s of the samples, such as %s",
            annotator->missing, annotator->missing > 1 ? "s" : "",
            listing_share(listing, row->counts).text, annotator->first_missing);
}

struct error *opannotate_print_source(struct listing *listing) {
    AUTO(annotator_free)
    struct annotator annotator = {listing, .files = rows_new(listing->columns),
                                  .lines = rows_new(listing->columns),
                                  .unshown = rows_new(listing->columns)};
    for (uint32_t i = 0; i < listing->rows.symbols.list.len; i++)
        if (listing->set->catalog.symbols.items[listing->rows.symbols.list.items[i].item].is_wanted)
            add_symbol(&annotator, i);
    if (!annotator.files.list.len)
        return error_hint(
            error_new("no debug information available for any of the chosen samples"),
            "build with -g, name the debug files with --image-path, or use --assembly");
    rows_sort_in_groups(&annotator.files, true);
    rows_sort_in_groups(&annotator.lines, false);
    vec_sort(&annotator.entries, entry_order);
    size_t shown = 0;
    vec_for_each (file, &annotator.files.list) {
        if (!is_chosen(&annotator, file))
            continue;
        if (!shown++ && !listing->output_dir)
            listing_print_preamble(listing, DESCRIPTION, stdout);
        struct error *err = show_file(&annotator, file);
        if (err)
            return err;
    }
    warn_of_unshown(&annotator);
    if (!shown)
        return error_hint(error_new("no source file passes --threshold and the file filters"),
                          "leave them out");
    if (listing->output_dir && shown == annotator.missing)
        return error_hint(error_new("nothing was written: no source file was found"),
                          "--search-dirs DIR");
    return NULL;
}
