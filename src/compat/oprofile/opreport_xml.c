/* opreport --xml. */
#include "compat/oprofile/code_store.h"
#include "compat/oprofile/opreport.h"
#include "compat/oprofile/printing.h"

#include <inttypes.h>

/* A symbol that the document refers to. Its id is its place in `listed`. */
struct listed_symbol {
    const struct op_symbol *symbol;
    VEC(const struct sum *) sites; /* in the order of use */
};

struct document {
    const struct report_options *options;
    const struct op_sums *sums;
    const struct sample_set *set;
    FILE *out;
    uint32_t *ids; /* by symbol: 1 + its id, or 0 */
    VEC(struct listed_symbol) listed;
};

static char *class_name(const struct op_columns *columns, size_t index) {
    const struct op_column *column = &columns->list.items[index];
    struct buffer name = {0};
    if (columns->axes & AXIS_CPU)
        buffer_printf(&name, "cpu%u%s", column->cpu, columns->axes & AXIS_EVENT ? "." : "");
    if (columns->axes & AXIS_EVENT)
        buffer_printf(&name, "e%u", column->event);
    return buffer_take_string(&name);
}

static void print_counts(const struct document *document, const struct sum *row) {
    const struct op_columns *columns = &document->sums->columns;
    for (size_t i = 0; i < columns->list.len; i++) {
        if (columns->axes && !row->amounts[i].samples)
            continue;
        AUTO_FREE char *name = class_name(columns, i);
        fputs("<count", document->out);
        if (columns->axes)
            xml_attribute(document->out, "class", "%s", name);
        fprintf(document->out, ">%" PRIu64 "</count>\n", row->amounts[i].samples);
    }
}

static void print_setup(const struct document *document) {
    const struct sample_set *set = document->set;
    const struct op_columns *columns = &document->sums->columns;
    FILE *out = document->out;
    fputs("<setup>\n", out);
    vec_for_each (event, &set->events) {
        fputs(event->is_timer ? "<timersetup" : "<eventsetup", out);
        if (event->is_timer) {
            xml_attribute(out, "rtcinterrupts", "0");
        } else {
            xml_attribute(out, "id", "%td", event - set->events.items);
            xml_attribute(out, "eventname", "%s", event->name);
            xml_attribute(out, "unitmask", "%" PRIu64, event->mask);
            xml_attribute(out, "setupcount", "%" PRIu64, event->count);
        }
        fputs("/>\n", out);
    }
    fputs("</setup>\n", out);
    if (!columns->axes)
        return;
    fputs("<classes>\n", out);
    for (size_t i = 0; i < columns->list.len; i++) {
        const struct op_column *column = &columns->list.items[i];
        AUTO_FREE char *name = class_name(columns, i);
        fprintf(out, "<class name=\"%s\"", name);
        if (columns->axes & AXIS_CPU)
            fprintf(out, " cpu=\"%u\"", column->cpu);
        fprintf(out, " event=\"%u\" mask=\"%" PRIu64 "\"/>\n", column->event,
                set->events.items[column->event].mask);
    }
    fputs("</classes>\n", out);
}

static uint32_t id_of(struct document *document, const struct sum *symbol) {
    if (!document->ids[symbol->key]) {
        vec_push(&document->listed, (struct listed_symbol){op_symbol_of(document->sums, symbol)});
        document->ids[symbol->key] = (uint32_t)document->listed.len;
    }
    return document->ids[symbol->key] - 1;
}

static void print_call(struct document *document, const struct sum *symbol, const char *attributes,
                       const struct sum *counts) {
    fprintf(document->out, "<symbol idref=\"%u\"%s>\n", id_of(document, symbol), attributes);
    print_counts(document, counts);
    fputs("</symbol>\n", document->out);
}

static void print_calls(struct document *document, const struct sum *symbol, bool are_callees) {
    const struct op_sums *sums = document->sums;
    const struct sums *side = are_callees ? &sums->calls.callees : &sums->calls.callers;
    AUTO_VEC sum_vec calls = sums_below(op_calls(side, symbol), 1, SUMS_HEAVIEST_THEN_KEY);
    fputs(are_callees ? "<callees>\n" : "<callers>\n", document->out);
    vec_for_each (call, &calls)
        print_call(document, sums->code.rows.items[(*call)->key], "", *call);
    if (are_callees)
        print_call(document, symbol, " self=\"true\"", symbol);
    fputs(are_callees ? "</callees>\n" : "</callers>\n", document->out);
}

static void print_symbols(struct document *document, const struct sum *image) {
    AUTO_VEC sum_vec symbols = sums_below(image, 1, SUMS_HEAVIEST);
    vec_for_each (symbol, &symbols) {
        if (!op_reaches(document->sums, (*symbol)->amounts, document->sums->wanted->amounts))
            continue;
        uint32_t id = id_of(document, *symbol);
        fprintf(document->out, "<symbol idref=\"%u\"", id);
        if (document->options->details && (*symbol)->first_child) {
            struct listed_symbol *listed = &document->listed.items[id];
            size_t first = listed->sites.len;
            for (const struct sum *site = (*symbol)->first_child; site; site = site->next_sibling)
                vec_push(&listed->sites, site);
            fprintf(document->out, " detaillo=\"%zu\" detailhi=\"%zu\"", first,
                    listed->sites.len - 1);
        }
        fputs(">\n", document->out);
        if (document->options->callgraph) {
            print_calls(document, *symbol, false);
            print_calls(document, *symbol, true);
        }
        print_counts(document, *symbol);
        fputs("</symbol>\n", document->out);
    }
}

/* `row` is that of an image, and the element opens with its counts. */
static void open_named(const struct document *document, const char *element,
                       const struct sum *row) {
    fprintf(document->out, "<%s", element);
    xml_attribute(document->out, "name", "%s", interned(&document->set->catalog.images, row->key));
    fputs(">\n", document->out);
    print_counts(document, row);
}

/* The images under `parent`, except for `own`. */
static void print_modules(struct document *document, const struct sum *parent,
                          const struct sum *own) {
    AUTO_VEC sum_vec images = sums_below(parent, 1, SUMS_HEAVIEST_THEN_KEY);
    vec_for_each (image, &images) {
        if (*image == own)
            continue;
        open_named(document, "module", *image);
        print_symbols(document, *image);
        fputs("</module>\n", document->out);
    }
}

static void print_binary(struct document *document, const struct sum *app) {
    if (!op_reaches(document->sums, app->amounts, app->parent->amounts))
        return;
    const struct sum *own = sums_find(&document->sums->code, app, app->key);
    open_named(document, "binary", app);
    print_symbols(document, own);
    print_modules(document, app, own);
    fputs("</binary>\n", document->out);
}

/* A process has an element for each program that it ran. */
static void print_process(struct document *document, const struct sum *process) {
    AUTO_FREE char *start = string_format("process pid=\"%u\"", process->key);
    AUTO_VEC sum_vec programs = sums_below(process, 1, SUMS_BY_KEY);
    vec_for_each (program, &programs) {
        open_named(document, start, *program);
        AUTO_VEC sum_vec threads = sums_below(*program, 1, SUMS_BY_KEY);
        vec_for_each (thread, &threads) {
            fprintf(document->out, "<thread tid=\"%u\">\n", (*thread)->key);
            print_counts(document, *thread);
            print_modules(document, *thread, NULL);
            fputs("</thread>\n", document->out);
        }
        fputs("</process>\n", document->out);
    }
}

static void print_symbol_table(const struct document *document) {
    FILE *out = document->out;
    fputs("<symboltable>\n", out);
    for (size_t id = 0; id < document->listed.len; id++) {
        const struct op_symbol *symbol = document->listed.items[id].symbol;
        fprintf(out, "<symboldata id=\"%zu\"", id);
        xml_attribute(out, "name", "%s", symbol->name);
        if (*symbol->file) {
            xml_attribute(out, "file", "%s", symbol->file);
            xml_attribute(out, "line", "%u", symbol->line);
        }
        fprintf(out, " startingaddr=\"%08" PRIx64 "\"/>\n", symbol->address);
    }
    fputs("</symboltable>\n", out);
}

static void print_detail_table(const struct document *document) {
    FILE *out = document->out;
    fputs("<detailtable>\n", out);
    for (uint32_t id = 0; id < document->listed.len; id++) {
        const struct listed_symbol *listed = &document->listed.items[id];
        fprintf(out, "<symboldetails id=\"%u\">\n", id);
        vec_for_each (row, &listed->sites) {
            const struct site *site = op_site_of(document->sums, *row);
            fprintf(out, "<detaildata id=\"%td\" vmaoffset=\"%08" PRIx64 "\"",
                    row - listed->sites.items, site->address);
            if (*site->file && strcmp(site->file, listed->symbol->file) != 0)
                xml_attribute(out, "file", "%s", site->file);
            if (site->line)
                xml_attribute(out, "line", "%u", site->line);
            fputs(">\n", out);
            print_counts(document, *row);
            fputs("</detaildata>\n", out);
        }
        fputs("</symboldetails>\n", out);
    }
    fputs("</detailtable>\n", out);
}

/* A symbol has an entry if the code that begins at its address is to be had. */
static void print_bytes_table(const struct document *document) {
    AUTO(code_store_free) struct code_store store = {document->set};
    fputs("<bytestable>\n", document->out);
    for (uint32_t id = 0; id < document->listed.len; id++) {
        const struct listed_symbol *listed = &document->listed.items[id];
        const struct function_code *code =
            listed->sites.len ? code_store_find(&store, listed->sites.items[0]->key) : NULL;
        if (!code || code->machine.address != listed->symbol->address)
            continue;
        fprintf(document->out, "<bytes id=\"%u\">", id);
        for (size_t i = 0; i < code->machine.bytes.size; i++)
            fprintf(document->out, "%02X", code->machine.bytes.data[i]);
        fputs("</bytes>\n", document->out);
    }
    fputs("</bytestable>\n", document->out);
}

static void print_start(const struct document *document, const char *command_line) {
    const struct sample_set *set = document->set;
    const struct report_options *options = document->options;
    FILE *out = document->out;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<profile schemaversion=\"3.1\"", out);
    xml_attribute(out, "cputype", "%s", set->sessions.profile->inputs.items[0].recording->run.arch);
    xml_attribute(out, "processor", "%s", sample_set_cpu_name(set));
    xml_attribute(out, "mhz", "%" PRIu64, set->sessions.setups.items[0].mhz);
    xml_attribute(out, "title", "%s", command_line);
    fputs(">\n<options", out);
    xml_attribute(out, "debuginfo", "%s", options->debug_info ? "true" : "false");
    xml_attribute(out, "details", "%s", options->details ? "true" : "false");
    xml_attribute(out, "excludedependent", "%s", set->reader->exclude_dependent ? "true" : "false");
    fputs("/>\n", out);
}

void opreport_print_xml(const struct op_report *report, const char *command_line) {
    const struct op_sums *sums = report->sums;
    AUTO_FREE uint32_t *ids = memory_new(sums->set.catalog.symbols.len, sizeof *ids);
    struct document document = {report->options, sums, &sums->set, report->out, ids};
    print_start(&document, command_line);
    print_setup(&document);
    AUTO_VEC sum_vec rows =
        sums_below(sums->wanted, 1, sums->by_task ? SUMS_BY_KEY : SUMS_HEAVIEST_THEN_KEY);
    vec_for_each (row, &rows)
        (sums->by_task ? print_process : print_binary)(&document, *row);
    if (report->options->symbols)
        print_symbol_table(&document);
    if (report->options->details) {
        print_detail_table(&document);
        print_bytes_table(&document);
    }
    fputs("</profile>\n", report->out);
    vec_for_each (listed, &document.listed)
        vec_free(&listed->sites);
    vec_free(&document.listed);
}
