/* opannotate --source. */
#include "base/file.h"
#include "cli/frame/output_file.h"
#include "compat/oprofile/opannotate.h"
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
    const struct sum *symbol;
};

struct source_files {
    struct op_listing *listing;
    struct interner paths;
    u32_vec modules;   /* by file: one whose line table names it */
    struct sums lines; /* by number in `paths`, and then by line */
    VEC(struct entry) entries;
    struct sums unshown; /* by enum reason */
    const char *first_missing;
    size_t missing;
};

enum reason {
    NO_LINE_KNOWN,
    NO_TEXT,
};

static void source_files_free(struct source_files *all) {
    interner_free(&all->paths);
    vec_free(&all->modules);
    sums_free(&all->lines);
    vec_free(&all->entries);
    sums_free(&all->unshown);
}

static uint32_t file_number(struct source_files *all, const char *path, uint32_t module) {
    uint32_t number = intern(&all->paths, path);
    if (number == all->modules.len)
        vec_push(&all->modules, module);
    return number;
}

/* `code` is the symbol's first stretch, or NULL. */
static void add_entry(struct source_files *all, const struct sum *row,
                      const struct function_code *code) {
    const struct op_symbol *symbol = op_symbol_of(&all->listing->sums, row);
    const struct named_offset *chain = code && code->machine.address == symbol->address
                                           ? function_code_chain(code, code->offset)
                                           : NULL;
    const struct place *place =
        chain ? &code->names->places.items[chain->first_place + chain->place_count - 1] : NULL;
    bool is_known = place && place->line &&
                    strcmp(interned(&code->names->strings, place->file), symbol->file) == 0;
    if (*symbol->file)
        vec_push(&all->entries, (struct entry){file_number(all, symbol->file, symbol->module),
                                               is_known ? place->line : symbol->line, row});
}

static void add_unshown(struct source_files *all, enum reason reason, const struct sum *row) {
    sum_add_columns(sums_child(&all->unshown, all->unshown.root, reason), row->amounts);
}

static void add_symbol(struct source_files *all, const struct sum *row) {
    struct op_listing *listing = all->listing;
    struct sums *files = &all->lines;
    uint32_t module = op_symbol_of(&listing->sums, row)->module;
    const struct function_code *first = NULL, *last = NULL;
    for (const struct sum *detail = row->first_child; detail; detail = detail->next_sibling) {
        const struct site *site = op_site_of(&listing->sums, detail);
        if (!*site->file) {
            add_unshown(all, NO_LINE_KNOWN, detail);
            continue;
        }
        struct sum *file = sums_child(files, files->root, file_number(all, site->file, module));
        sum_add_columns(sums_child(files, file, site->line), detail->amounts);
        const struct function_code *code = code_store_find(&listing->store, detail->key);
        if (code && code != last)
            sources_expect(&listing->sources, module, last = code);
        first = first ? first : code;
    }
    add_entry(all, row, first);
}

static int entry_order(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    int order = COMPARE(map_pair(a->file, a->line), map_pair(b->file, b->line));
    return order ? order : COMPARE(a->symbol->key, b->symbol->key);
}

static void print_file_total(const struct source_files *all, const struct sum *file, FILE *out) {
    const struct op_listing *listing = all->listing;
    fputs("/* \n", out);
    print_safely(out, " * Total samples for file : \"%s\"", interned(&all->paths, file->key));
    fputs("\n * \n * ", out);
    listing_print_counts(listing, file->amounts, out);
    const struct sum *lineless = sums_find(&all->lines, file, 0);
    if (lineless) {
        fputs("\n * \n * Of these, in code that has no line: ", out);
        listing_print_counts(listing, lineless->amounts, out);
    }
    fputs("\n */\n", out);
}

/* Lines without text are left empty where line numbers must hold, and else are named. */
static void print_gap(const struct op_listing *listing, uint64_t first, uint64_t end, FILE *out) {
    bool keeps_numbers = listing->output_dir && end <= LINE_LIMIT;
    for (uint64_t line = first; line < end && (keeps_numbers || line == first); line++) {
        listing_print_margin(listing, NULL, out);
        if (line == first)
            fprintf(out, "/* no text for lines %llu to %llu */", (unsigned long long)first,
                    (unsigned long long)end - 1);
        fputc('\n', out);
    }
}

static void print_lines(const struct source_files *all, const struct sum *of_file,
                        const struct source *source, FILE *out) {
    const struct op_listing *listing = all->listing;
    uint32_t file = of_file->key;
    AUTO_VEC sum_vec sampled = sums_below(of_file, 1, SUMS_BY_KEY);
    size_t text = 0, text_count = source ? source->lines.len : 0;
    size_t row = sampled.len && !sampled.items[0]->key;
    size_t entry = file ? vec_upper_bound(&all->entries, file, file - 1) : 0;
    size_t entries_end = vec_upper_bound(&all->entries, file, file);
    for (uint64_t next = 1; text < text_count || row < sampled.len || entry < entries_end;) {
        uint64_t of_text = text < text_count ? source->lines.items[text].number : UINT64_MAX;
        uint64_t of_row = row < sampled.len ? sampled.items[row]->key : UINT64_MAX;
        uint64_t of_entry = entry < entries_end ? all->entries.items[entry].line : UINT64_MAX;
        uint64_t line = of_text < of_row ? of_text : of_row;
        line = of_entry < line ? of_entry : line;
        if (source)
            print_gap(listing, next, line, out);
        listing_print_margin(listing, of_row == line ? sampled.items[row++]->amounts : NULL, out);
        if (source && of_text == line)
            print_source_text(out, source->lines.items[text++].text);
        else
            fprintf(out, "/* no text for line %llu */", (unsigned long long)line);
        for (; entry < entries_end && all->entries.items[entry].line == line; entry++)
            listing_print_total(listing, all->entries.items[entry].symbol, out);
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

static struct error *write_file(const struct source_files *all, const struct sum *row,
                                const struct source *source) {
    AUTO_FREE char *path = path_beneath(all->listing->output_dir, interned(&all->paths, row->key));
    if (!may_write(path))
        return error_hint(
            error_new("%s is not an earlier annotation, and would be overwritten", path),
            "an empty folder for --output-dir");
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = folder_make_for(path, 0755);
    err = err ? err : output_file_open(&file, path);
    if (err)
        return err;
    print_lines(all, row, source, file.stream);
    print_file_total(all, row, file.stream);
    fputs("\n\n", file.stream);
    listing_print_preamble(all->listing, DESCRIPTION, file.stream);
    return output_file_finish(&file);
}

static bool is_chosen(const struct source_files *all, const struct sum *file) {
    const struct op_listing *listing = all->listing;
    const char *path = interned(&all->paths, file->key);
    return (!listing->included_files.len || patterns_match_path(&listing->included_files, path)) &&
           !patterns_match_path(&listing->excluded_files, path) &&
           op_reaches(&listing->sums, file->amounts, listing->sums.wanted->amounts);
}

static struct error *show_file(struct source_files *all, const struct sum *file) {
    const char *path = interned(&all->paths, file->key);
    const struct source *source =
        sources_find(&all->listing->sources, all->modules.items[file->key], path).source;
    if (!source) {
        add_unshown(all, NO_TEXT, file);
        all->first_missing = all->missing++ ? all->first_missing : path;
    }
    if (all->listing->output_dir)
        return source ? write_file(all, file, source) : NULL;
    print_file_total(all, file, stdout);
    fputs("\n\n", stdout);
    print_lines(all, file, source, stdout);
    return NULL;
}

static void warn_of_unshown(struct source_files *all) {
    struct op_listing *listing = all->listing;
    const struct sum *row = sums_find(&all->unshown, all->unshown.root, NO_LINE_KNOWN);
    if (row)
        caveats_add(&listing->sources.warnings, "no-lines", "opreport --symbols lists them all",
                    "%s of the samples are in code without debug information, and in no file here",
                    listing_share(listing, row->amounts).text);
    row = sums_find(&all->unshown, all->unshown.root, NO_TEXT);
    if (row)
        caveats_add(
            &listing->sources.warnings, "source-missing",
            "--search-dirs with the source that was built",
            "no matching source was found for %zu file%s with %s of the samples, such as %s",
            all->missing, all->missing > 1 ? "s" : "", listing_share(listing, row->amounts).text,
            all->first_missing);
}

struct error *opannotate_print_source(struct op_listing *listing) {
    size_t width = listing->sums.wanted->width;
    AUTO(source_files_free)
    struct source_files all = {listing, .lines = sums_new(width), .unshown = sums_new(width)};
    vec_for_each (symbol, &listing->sums.symbols)
        add_symbol(&all, *symbol);
    AUTO_VEC sum_vec files = sums_below(all.lines.root, 1, SUMS_HEAVIEST);
    if (!files.len)
        return error_hint(
            error_new("no debug information available for any of the chosen samples"),
            "build with -g, name the debug files with --image-path, or use --assembly");
    vec_sort(&all.entries, entry_order);
    size_t shown = 0;
    vec_for_each (file, &files) {
        if (!is_chosen(&all, *file))
            continue;
        if (!shown++ && !listing->output_dir)
            listing_print_preamble(listing, DESCRIPTION, stdout);
        struct error *err = show_file(&all, *file);
        if (err)
            return err;
    }
    warn_of_unshown(&all);
    if (!shown)
        return error_hint(error_new("no source file passes --threshold and the file filters"),
                          "leave them out");
    if (listing->output_dir && shown == all.missing)
        return error_hint(error_new("nothing was written: no source file was found"),
                          "--search-dirs DIR");
    return NULL;
}
