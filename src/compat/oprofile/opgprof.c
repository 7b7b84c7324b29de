#include "arch/arch.h"
#include "base/text.h"
#include "cli/frame/output_file.h"
#include "compat/oprofile/gmon.h"
#include "compat/oprofile/op_sums.h"
#include "compat/oprofile/tool.h"

struct settings {
    struct tool_settings tool;
    struct reader_options reader;
    const char *output;
};

#define AT(field) offsetof(struct settings, field)

static const struct command_option options[] = {
    {'o', "output-filename", "FILE", "where to write (default gmon.out)", option_text, AT(output)},
    {'t', "threshold", "PERCENT", "leave out symbols with a smaller share", option_percent,
     AT(reader.threshold)},
    {0},
};

/* The only image, or else the executable of the only application. */
static struct error *choose_binary(const struct sample_set *set, const struct op_symbol **chosen) {
    const struct hit *first = set->hits.items;
    bool has_one_app = true, has_one_image = true;
    vec_for_each (hit, &set->hits) {
        has_one_app &= hit->app == first->app;
        has_one_image &=
            symbol_at_site(set, hit->site)->image == symbol_at_site(set, first->site)->image;
    }
    *chosen = NULL;
    vec_for_each (hit, &set->hits) {
        const struct op_symbol *symbol = symbol_at_site(set, hit->site);
        if (!has_one_image && !(has_one_app && symbol->image == hit->app))
            continue;
        if (*chosen && (*chosen)->module != symbol->module)
            return error_hint(error_new("the samples are from several builds of %s",
                                        interned(&set->catalog.images, symbol->image)),
                              "record one build into a session of its own");
        *chosen = symbol;
    }
    if (!*chosen)
        return error_hint(
            error_new("the specification must choose exactly one binary with samples"),
            "opgprof PATH, with a path from `opreport --long-filenames`");
    const struct module_info *module = &symbol_module(set, *chosen)->info;
    if (module->kind != MODULE_FILE || !arch_by_name(module->arch) || !module->segments.len)
        return error_hint(error_new("%s is not a program or library whose addresses are known",
                                    interned(&set->catalog.images, (*chosen)->image)),
                          "opreport --symbols");
    return NULL;
}

/* gprof gives a bin of two bytes to the function that holds the second. */
static uint64_t binned_address(const struct op_symbol *symbol, uint64_t address) {
    bool is_last_byte = symbol->size > 1 && address == symbol->address + symbol->size - 1;
    return address - (is_last_byte && address % 2 == 0);
}

/* Gives the samples in the binary. */
static uint64_t fill(const struct op_sums *sums, uint32_t module, struct gmon *gmon) {
    struct amount total = {0};
    vec_for_each (row, &sums->symbols)
        if (op_symbol_of(sums, *row)->module == module)
            amount_add(&total, (*row)->amounts[0]);
    vec_for_each (row, &sums->symbols) {
        const struct op_symbol *symbol = op_symbol_of(sums, *row);
        if (symbol->module != module)
            continue;
        for (const struct sum *site = (*row)->first_child;
             site && op_reaches(sums, (*row)->amounts, &total); site = site->next_sibling)
            vec_push(&gmon->bins,
                     (struct gmon_bin){binned_address(symbol, op_site_of(sums, site)->address),
                                       site->amounts[0].samples});
        AUTO_VEC sum_vec calls =
            sums_below(op_calls(&sums->calls.callees, *row), 1, SUMS_HEAVIEST_THEN_KEY);
        vec_for_each (call, &calls) {
            const struct op_symbol *callee =
                op_symbol_of(sums, sums->code.rows.items[(*call)->key]);
            if (callee->module == module && symbol->address && callee->address)
                vec_push(&gmon->arcs, (struct gmon_arc){symbol->address, callee->address,
                                                        (*call)->amounts[0].samples});
        }
    }
    return total.samples;
}

static struct error *write_gmon(struct invocation *call, const struct op_sums *sums,
                                const struct op_symbol *binary) {
    const char *path = ((const struct settings *)call->settings)->output;
    const struct sample_set *set = &sums->set;
    AUTO(gmon_free) struct gmon gmon = {0};
    uint64_t total = fill(sums, binary->module, &gmon);
    if (!gmon.bins.len)
        return error_hint(error_new("no symbol reaches --threshold"), "a lower one");
    AUTO(buffer_free) struct buffer bytes = {0};
    gmon_encode(&gmon, arch_by_name(symbol_module(set, binary)->info.arch)->word_size, &bytes);
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = output_file_open(&file, path ? path : "gmon.out");
    if (err)
        return err;
    fwrite(bytes.items, 1, bytes.len, file.stream);
    sample_set_warn(call, set, gmon.arcs.len);
    if (total < set->samples)
        tool_note(call, "%s of the %s samples are outside %s, and gprof will not show them",
                  text_count(set->samples - total).text, text_count(set->samples).text,
                  interned(&set->catalog.images, binary->image));
    if (gmon.arcs.len)
        tool_note(call, "what gprof shows as calls are samples; calls were not counted");
    return output_file_finish(&file);
}

static struct error *run_opgprof(struct invocation *call) {
    struct settings *settings = call->settings;
    settings->reader.merges = 1U << MERGE_CPU | 1U << MERGE_TGID;
    AUTO(op_sums_free) struct op_sums sums = {0};
    const struct op_symbol *binary = NULL;
    struct error *err = sample_set_of_words(call, &settings->reader, NULL, &sums.set);
    err = err ? err
              : op_sums_make(&sums, (struct op_sums_options){.merges_apps = true,
                                                             .with_symbols = true,
                                                             .with_calls = true});
    if (!err && sums.columns.list.len > 1)
        return error_hint(error_new("the specification must choose exactly one event"), "event:%s",
                          sums.set.events.items[0].name);
    err = err ? err : choose_binary(&sums.set, &binary);
    return err ? err : write_gmon(call, &sums, binary);
}

const struct tool opgprof_tool = {{
    .name = "opgprof",
    .summary = "write one binary of an OProfile session as gmon.out",
    .usage = "[OPTIONS] [SPECIFICATION...]",
    .description = "Writes one binary's samples for gprof. " SPECIFICATION_HELP,
    .examples = "opgprof ./my-program && gprof -p ./my-program",
    .groups = (const struct option_group[]){{"Options", options},
                                            {"Session", session_dir_options, AT(reader)},
                                            {"General", tool_options},
                                            {0}},
    .settings_size = sizeof(struct settings),
    .run = run_opgprof,
}};
