/* A recording through every view, grouping, export and diff, and the page's engine. The input is
 * the records of one valid chunk, which gets past the checksums. No file of this machine is looked
 * at. */
#include "engine/engine.h"
#include "output/export/export.h"
#include "output/page/excerpt.h"
#include "output/stream.h"
#include "output/views/diff.h"
#include "output/views/info.h"
#include "output/views/report.h"
#include "profile/regions.h"
#include "recording/chunk.h"
#include "symbols/resolve.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct recording *parse_records(struct span records) {
    AUTO(buffer_free) struct buffer file = {0};
    AUTO(chunk_builder_free) struct chunk_builder builder = {0};
    chunk_add_file_header(&file);
    buffer_add(&builder.records, records.data, records.size);
    error_free(chunk_pack(&builder, CHUNK_RESOLVED, &file));
    struct recording *recording = NULL;
    error_free(recording_parse(buffer_span(&file), &recording));
    if (!recording)
        return NULL;
    /* A module without an identity is never searched for. */
    vec_for_each (module, &recording->modules)
        module->info.identity = (struct identity){0};
    resolve(recording, &(struct resolve_options){0});
    return recording;
}

static void show_views(struct report report, const struct output outputs[3]) {
    for (size_t by = 0; grouping_names[by]; by++) {
        report.grouping = &groupings[by];
        for (size_t i = 0; view_names[i]; i++) {
            if (views[i]->needs_code && !groupings[by].place_key)
                continue;
            struct error *unfit = views[i]->check ? views[i]->check(report.selection) : NULL;
            if (unfit) {
                error_free(unfit);
                continue;
            }
            for (size_t format = !report.selection->total.samples; format < 3; format++) {
                report.out = outputs[format];
                error_free(report_show(view_names[i], &report));
            }
        }
    }
}

static void show_diff(const struct selection *selection, const struct output outputs[3]) {
    AUTO(diff_free) struct diff diff = {0};
    struct error *err = diff_make(selection, selection, (struct diff_options){0}, &diff);
    for (size_t format = 0; !err && format < 3; format++)
        diff_show(&outputs[format], &diff, NULL, SIZE_MAX);
    error_free(err);
}

static void ask(struct engine *engine, const char *name, struct span bytes, const double *numbers,
                size_t count) {
    AUTO(answer_free) struct answer answer = {0};
    error_free(engine_ask(engine, (struct question){name, bytes, numbers, count}, &answer));
}

#define ASK(engine, name, ...)                                                                     \
    ask(engine, name, (struct span){0}, (double[]){__VA_ARGS__},                                   \
        ARRAY_LEN(((double[]){__VA_ARGS__})))

static void ask_everything(struct engine *engine) {
    static const char *const of_one_number[] = {
        "facts",    "summary", "functions",  "modules",   "root",        "calls",
        "children", "search",  "hottest",    "hot-path",  "holds-match", "heaviest-path",
        "lanes",    "offered", "annotation", "comparison"};
    for (size_t i = 0; i < ARRAY_LEN(of_one_number); i++)
        for (int number = 0; number < 3; number++)
            ASK(engine, of_one_number[i], number);
    for (size_t i = 0; view_names[i]; i++)
        ask(engine, "report", (struct span){(const uint8_t *)view_names[i], strlen(view_names[i])},
            NULL, 0);
    ASK(engine, "activity", 0, 0, 0, 1e9, 50, 2, 1);
    ASK(engine, "wall-time", 0, 1, 0, 0, 1e9, 50);
    ASK(engine, "lane-sums", 0, 0);
    ASK(engine, "busiest", 0, 0, 1e9, 50);
    ASK(engine, "callee", 1, 0);
    ASK(engine, "compared-children", 1, 1);
    ASK(engine, "compared-path", 0, 0);
}

/* The input also stands for a damaged section of source, and for a damaged profile. */
static void show_page(const struct selection *selection, struct span input) {
    AUTO(buffer_free) struct buffer profile = {0}, old = {0};
    excerpt_write(selection, input.size % 50 + 1, &profile);
    buffer_add(&old, (double[]){0.15, 0, 0, 0.1}, 4 * sizeof(double));
    buffer_add(&old, "old\0new", sizeof "old\0new");
    excerpt_write(selection, 0, &old);
    const struct span profiles[] = {buffer_span(&profile), input};
    for (size_t i = 0; i < ARRAY_LEN(profiles); i++) {
        struct engine *engine = engine_new();
        ask(engine, "open", profiles[i], NULL, 0);
        ask(engine, "open-old", buffer_span(&old), NULL, 0);
        ask(engine, "open-source", input, NULL, 0);
        if (input.size & 4)
            ASK(engine, "select", 0, 1, 0, 0, 0, 0, 0, 0, 0);
        else
            ASK(engine, "select", 0, 0, 1, 1000, 1e8, 1, 0, 1, 1, 0, 0);
        ASK(engine, "swap", (input.size & 8) != 0);
        ask_everything(engine);
        engine_free(engine);
    }
}

static void show(const struct selection *selection, const struct terminal *terminal) {
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(selection, &caveats);
    const struct output outputs[] = {
        [FORMAT_TEXT].terminal = terminal,
        [FORMAT_JSON].json = &(struct json){terminal->stream},
        [FORMAT_CSV].csv = terminal->stream,
    };
    info_show(&outputs[FORMAT_TEXT], selection, &caveats);
    info_show(&outputs[FORMAT_JSON], selection, &caveats);
    show_views(
        (struct report){
            .selection = selection,
            .caveats = &caveats,
            .top = TOP_DEFAULT,
            .min_share = -1,
            .depth = TOP_DEFAULT,
            .default_path = "",
        },
        outputs);
    if (!selection->total.samples)
        return;
    for (size_t i = 0; export_format_names[i]; i++)
        error_free(export_formats[i].write(&(struct export){
            .selection = selection, .caveats = &caveats, .stream = terminal->stream}));
    show_diff(selection, outputs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct recording *recording = parse_records((struct span){data, size});
    if (!recording)
        return 0;
    AUTO_PROFILE struct profile *profile = profile_new();
    AUTO(selection_free) struct selection selection = {0};
    struct error *err = profile_add(profile, recording, "fuzz.scorch");
    if (!err)
        profile_add_regions(profile);
    err = err ? err : selection_make(profile, &(struct filter){0}, &selection);
    FILE *sink = err ? NULL : fopen("/dev/null", "we");
    error_free(err);
    if (!sink)
        return 0;
    show(&selection, &(struct terminal){sink, size % 5 ? 40 + size % 128 : 0, size & 1, size & 2});
    fclose(sink);
    if (selection.total.samples)
        show_page(&selection, (struct span){data, size});
    return 0;
}
