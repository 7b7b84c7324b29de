#include "compat/oprofile/opannotate.h"
#include "base/text.h"
#include "cli/frame/load.h"
#include "compat/oprofile/lists.h"
#include "compat/oprofile/printing.h"
#include "compat/oprofile/tool.h"

#include <inttypes.h>

enum {
    MARGIN_WIDTH = 15
};

struct settings {
    struct tool_settings tool;
    struct reader_options reader;
    bool source, assembly;
    const char *output_dir;
    string_vec search_dirs, base_dirs, included_files, excluded_files, objdump_params;
};

#define AT(field) offsetof(struct settings, field)

static const struct command_option options[] = {
    {'s', "source", NULL, "list source files", option_flag, AT(source)},
    {'a', "assembly", NULL, "list instructions; with --source, among their lines", option_flag,
     AT(assembly)},
    {'o', "output-dir", "DIR", "write a tree of annotated files", option_text, AT(output_dir)},
    {'d', "search-dirs", "DIRS", "more folders with source", option_texts, AT(search_dirs)},
    {'b', "base-dirs", "DIRS", "the prefixes of source paths that those replace", option_texts,
     AT(base_dirs)},
    {0, "include-file", "GLOBS", "only these source files", option_texts, AT(included_files)},
    {0, "exclude-file", "GLOBS", "not these source files", option_texts, AT(excluded_files)},
    {0, "objdump-params", "WORDS", "-Mintel or -Matt; objdump itself is not used", option_texts,
     AT(objdump_params)},
    {0},
};

static struct error *check_options(const struct settings *settings) {
    if (!settings->source && !settings->assembly)
        return usage_error("give --source, --assembly or both");
    if (settings->base_dirs.len && !settings->search_dirs.len)
        return usage_error("--base-dirs needs --search-dirs");
    if (settings->objdump_params.len && !settings->assembly)
        return usage_error("--objdump-params needs --assembly");
    if (settings->assembly && settings->output_dir)
        return usage_error("--assembly and --output-dir exclude each other");
    if (settings->assembly && (settings->included_files.len || settings->excluded_files.len))
        return usage_error("--assembly takes no --include-file or --exclude-file");
    return NULL;
}

static struct error *choose_syntax(const string_vec *params, enum syntax *syntax) {
    vec_for_each (param, params) {
        AUTO_FREE char *copy = string_copy(*param);
        for (char *rest = copy, *word; (word = strsep(&rest, " ,"));) {
            const char *value = text_starts_with(word, "-M") ? word + 2
                                : text_starts_with(word, "--disassembler-options=")
                                    ? strchr(word, '=') + 1
                                    : word;
            if (strcmp(value, "intel") == 0 || strcmp(value, "att") == 0)
                *syntax = *value == 'i' ? SYNTAX_INTEL : SYNTAX_ATT;
            else if (*value && strcmp(word, "--no-show-raw-insn") != 0)
                return error_hint(
                    error_new(
                        "--objdump-params: %s is not supported, as Scorch does not run objdump",
                        word),
                    "-Mintel and -Matt are");
        }
    }
    return NULL;
}

void listing_print_counts(const struct op_listing *listing, const struct amount *counts,
                          FILE *out) {
    const struct sum *wanted = listing->sums.wanted;
    for (size_t i = 0; i < wanted->width; i++)
        fprintf(out, "%6" PRIu64 " %s ", counts[i].samples,
                percent_text(percent_of(counts[i], wanted->amounts[i]), false).text);
}

void listing_print_margin(const struct op_listing *listing, const struct amount *counts,
                          FILE *out) {
    if (counts)
        listing_print_counts(listing, counts, out);
    fprintf(out, "%*s:", counts ? 0 : MARGIN_WIDTH * (int)listing->sums.wanted->width, "");
}

void listing_print_total(const struct op_listing *listing, const struct sum *symbol, FILE *out) {
    print_safely(out, " /* %s total: ", op_symbol_of(&listing->sums, symbol)->name);
    listing_print_counts(listing, symbol->amounts, out);
    fputs("*/", out);
}

void listing_print_preamble(const struct op_listing *listing, const char *description, FILE *out) {
    fputs("/* \n", out);
    print_safely(out, " * Command line: %s", listing->command_line);
    fprintf(out, "\n * \n * Interpretation of command line:\n * %s\n * \n", description);
    columns_print_header(&listing->sums.set, &listing->sums.columns, " * ", out);
    fputs(" */\n", out);
}

struct short_text listing_share(const struct op_listing *listing, const struct amount *counts) {
    struct amount part = {0}, whole = {0};
    for (size_t i = 0; i < listing->sums.wanted->width; i++) {
        amount_add(&part, counts[i]);
        amount_add(&whole, listing->sums.wanted->amounts[i]);
    }
    return caveat_percent(percent_of(part, whole) / 100);
}

static struct error *annotate(struct invocation *call, struct op_listing *listing) {
    const struct settings *settings = call->settings;
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC string_vec search_dirs = {0}, base_dirs = {0};
    lists_split(&settings->search_dirs, &arena, &search_dirs);
    lists_split(&settings->base_dirs, &arena, &base_dirs);
    lists_split(&settings->included_files, &arena, &listing->included_files);
    lists_split(&settings->excluded_files, &arena, &listing->excluded_files);
    listing->sources = (struct sources){&listing->sums.set, &search_dirs, &base_dirs};
    listing->store.set = &listing->sums.set;
    struct error *err = op_sums_make(
        &listing->sums, (struct op_sums_options){.merges_apps = true, .with_symbols = true});
    err = err                  ? err
          : settings->assembly ? opannotate_print_assembly(listing)
                               : opannotate_print_source(listing);
    if (listing->sums.wanted)
        sample_set_warn(call, &listing->sums.set, false);
    warn_of_caveats(&call->console, &listing->sources.warnings);
    sources_free(&listing->sources);
    code_store_free(&listing->store);
    vec_free(&listing->included_files);
    vec_free(&listing->excluded_files);
    return err;
}

static struct error *run_opannotate(struct invocation *call) {
    const struct settings *settings = call->settings;
    AUTO_FREE char *command_line = tool_command_line(call);
    struct op_listing listing = {.command_line = command_line,
                                 .with_source = settings->source,
                                 .output_dir = settings->output_dir};
    struct error *err = check_options(settings);
    err = err ? err : choose_syntax(&settings->objdump_params, &listing.syntax);
    err =
        err ? err : sample_set_of_words(call, &settings->reader, "session-dir", &listing.sums.set);
    err = err ? err : annotate(call, &listing);
    op_sums_free(&listing.sums);
    return err;
}

const struct tool opannotate_tool = {{
    .name = "opannotate",
    .summary = "list source or instructions with the samples of an OProfile session",
    .usage = "--source | --assembly [OPTIONS] [SPECIFICATION...]",
    .description = "Lists code with its samples in the margin. " SPECIFICATION_HELP,
    .examples = "opannotate --source --output-dir=annotated ./my-program",
    .groups = (const struct option_group[]){{"Listing", options},
                                            {"Selection", selection_options, AT(reader)},
                                            {"Session", session_dir_options, AT(reader)},
                                            {"General", tool_options},
                                            {0}},
    .settings_size = sizeof(struct settings),
    .run = run_opannotate,
}};
