#include "compat/oprofile/opreport.h"
#include "cli/frame/output_file.h"
#include "compat/oprofile/lists.h"
#include "compat/oprofile/tool.h"

#define ROLE "samples directory."

struct settings {
    struct tool_settings tool;
    struct reader_options reader;
    struct report_options report;
    string_vec sort;
    const char *output;
};

#define AT(field) offsetof(struct settings, field)

static const char *const sort_names[] = {"sample", "image", "app-name", "symbol",
                                         "debug",  "vma",   NULL};

static const struct command_option options[] = {
    {'l', "symbols", NULL, "list symbols, not images", option_flag, AT(report.symbols)},
    {'d', "details", NULL, "list the addresses of each symbol", option_flag, AT(report.details)},
    {'c', "callgraph", NULL, "list the callers and callees of each symbol", option_flag,
     AT(report.callgraph)},
    {'g', "debug-info", NULL, "show files and lines", option_flag, AT(report.debug_info)},
    {'w', "show-address", NULL, "show addresses", option_flag, AT(report.show_address)},
    {'a', "accumulated", NULL, "show running sums", option_flag, AT(report.accumulated)},
    {'f', "long-filenames", NULL, "show whole paths", option_flag, AT(report.long_filenames)},
    {'n', "no-header", NULL, "leave out the header and the titles", option_flag,
     AT(report.no_header)},
    {'s', "sort", "KEYS", "order the symbols", option_texts, AT(sort), .choices = sort_names},
    {'r', "reverse-sort", NULL, "reverse the order", option_flag, AT(report.reverse_sort)},
    {'%', "global-percent", NULL, "make every share one of all the chosen samples", option_flag,
     AT(report.global_percent)},
    {'o', "output-file", "FILE", "write there, not to standard output", option_text, AT(output)},
    {'X', "xml", NULL, "write XML", option_flag, AT(report.xml)},
    {0},
};

static struct error *check_options(const struct settings *settings, bool compares) {
    const struct report_options *asked = &settings->report;
    const struct reader_options *reader = &settings->reader;
    bool is_plain = !asked->symbols;
    const struct {
        bool is_wrong;
        const char *text;
    } rules[] = {
        {asked->callgraph && asked->details, "--callgraph and --details exclude each other"},
        {asked->xml && asked->accumulated, "--xml and --accumulated exclude each other"},
        {asked->xml && asked->global_percent, "--xml and --global-percent exclude each other"},
        {is_plain && asked->debug_info, "--debug-info needs --symbols"},
        {is_plain && asked->show_address, "--show-address needs --symbols"},
        {is_plain && asked->accumulated, "--accumulated needs --symbols"},
        {is_plain && reader->included.len, "--include-symbols needs --symbols"},
        {is_plain && reader->excluded.len, "--exclude-symbols needs --symbols"},
        {asked->global_percent && asked->symbols && !asked->details && !asked->callgraph,
         "with --symbols, --global-percent needs --details or --callgraph"},
        {compares && is_plain, "a comparison needs --symbols"},
        {compares && asked->callgraph, "a comparison cannot have --callgraph"},
        {compares && asked->details, "a comparison cannot have --details"},
        {compares && asked->xml, "a comparison cannot have --xml"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        if (rules[i].is_wrong)
            return usage_error("%s", rules[i].text);
    return NULL;
}

static struct error *side_make(struct invocation *call, const struct profile_spec *spec,
                               const char *role, struct op_sums *side) {
    const struct settings *settings = call->settings;
    const struct report_options *asked = &settings->report;
    struct error *err = sample_set_make(call, &settings->reader, spec, role, &side->set);
    return err ? err
               : op_sums_make(side, (struct op_sums_options){.for_xml = asked->xml,
                                                             .with_symbols = asked->symbols,
                                                             .with_calls = asked->callgraph});
}

static struct error *check_sides(const struct op_sums *old, const struct op_sums *new) {
    size_t width = new->columns.list.len;
    if (old->columns.list.len != width)
        return error_hint(
            error_new("cannot compare: the old profile has %zu columns and the new has %zu",
                      old->columns.list.len, width),
            "--merge=all, or event:NAME before the braces");
    if (width > 1 && (old->columns.axes | new->columns.axes) & (AXIS_TGID | AXIS_TID))
        return error_hint(error_new("cannot compare: the threads of two runs do not correspond"),
                          "--merge=tgid");
    for (size_t i = 0; width > 1 && i < width; i++) {
        AUTO_FREE char *before = column_label(&old->set, &old->columns, i);
        AUTO_FREE char *after = column_label(&new->set, &new->columns, i);
        if (strcmp(before, after) != 0)
            return error_hint(error_new("cannot compare the column %s with %s", before, after),
                              "--merge=all, or event:NAME before the braces");
    }
    return NULL;
}

static void warn(struct invocation *call, const struct op_sums *side, const struct op_sums *old) {
    bool with_calls = ((const struct settings *)call->settings)->report.callgraph;
    bool has_stacks = true;
    vec_for_each (setup, &side->set.sessions.setups)
        has_stacks &= setup->callgraph > 0;
    sample_set_warn(call, &side->set, with_calls && has_stacks);
    if (with_calls)
        warn_without_calls(call, &side->set);
    if (!old)
        return;
    sample_set_warn(call, &old->set, false);
    const char *before = old->set.events.items[old->columns.list.items[0].event].name;
    const char *after = side->set.events.items[side->columns.list.items[0].event].name;
    if (strcmp(before, after) != 0)
        console_warn(&call->console, NULL, "this compares shares of %s with shares of %s", after,
                     before);
}

static struct error *run_opreport(struct invocation *call) {
    struct settings *settings = call->settings;
    struct report_options *asked = &settings->report;
    asked->symbols |= asked->details || asked->callgraph;
    asked->show_address |= asked->details;
    AUTO(profile_specs_free) struct profile_specs specs = {0};
    AUTO_VEC u32_vec sort_keys = {0};
    struct error *err = NULL;
    vec_for_each (list, &settings->sort)
        err = err ? err : list_choose(*list, sort_names, &sort_keys);
    if (err)
        return error_wrap(err, "--sort");
    err = profile_specs_parse(call->words, call->word_count, &specs);
    err = err ? err : check_options(settings, specs.compares);
    if (!err && sort_keys.len && (!asked->symbols || asked->xml))
        tool_note(call, "--sort has no effect here: it orders only a table of symbols");
    AUTO(op_sums_free) struct op_sums side = {0}, old = {0};
    err = err ? err : side_make(call, &specs.sides[specs.compares], ROLE, &side);
    if (!err && specs.compares)
        err = side_make(call, &specs.sides[0], NULL, &old);
    if (!err && specs.compares)
        err = check_sides(&old, &side);
    AUTO(output_file_discard) struct output_file file = {0};
    err = err ? err : output_file_open(&file, settings->output);
    if (err)
        return err;
    struct op_report report = {asked, sort_keys, &side, specs.compares ? &old : NULL, file.stream};
    AUTO_FREE char *command_line = tool_command_line(call);
    if (asked->xml)
        opreport_print_xml(&report, command_line);
    else
        opreport_print_text(&report);
    warn(call, &side, report.old);
    return output_file_finish(&file);
}

const struct tool opreport_tool = {{
    .name = "opreport",
    .summary = "list the images or symbols of an OProfile session",
    .usage = "[OPTIONS] [SPECIFICATION...] [{ OLD... } { NEW... }]",
    .description = "Lists where the samples of a session fell. " SPECIFICATION_HELP,
    .examples = "opreport --symbols --threshold 1 image:./my-program",
    .groups = (const struct option_group[]){{"Layout", options},
                                            {"Selection", selection_options, AT(reader)},
                                            {"Session", session_dir_options, AT(reader)},
                                            {"General", tool_options},
                                            {0}},
    .settings_size = sizeof(struct settings),
    .run = run_opreport,
}};
