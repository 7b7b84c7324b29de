/* speedscope's own format: one "sampled" profile for each thread. */
#include "output/export/facts.h"

#include "output/data/json.h"
#include "output/export/walk.h"
#include "output/views/run_facts.h"

#include <inttypes.h>

/* Each sample spells out its stack. This many frames are about 100 MB. */
#define TIMELINE_FRAME_LIMIT (UINT64_C(20) * 1000 * 1000)

/* The numbers of a frame's functions, each after ", ". */
struct frame_text {
    uint8_t length; /* 0 until it is known, or if it does not fit */
    char text[15];
};

struct speedscope {
    const struct export *export;
    struct json json;
    bool in_time_order;
    uint32_t *frames;         /* by function: 1 + its number */
    u32_vec functions;        /* by number */
    struct frame_text *texts; /* by the profile's frame */
    struct buffer scratch;
};

static void speedscope_free(struct speedscope *speedscope) {
    free(speedscope->frames);
    free(speedscope->texts);
    vec_free(&speedscope->functions);
    buffer_free(&speedscope->scratch);
}

static bool timeline_fits(const struct selection *selection, const lane_vec *lanes) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint32_t *depths = memory_new(profile->stacks.len, sizeof *depths);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++)
        depths[stack] =
            depths[profile->stacks.items[stack].parent] + walk_step_count(selection, stack);
    uint64_t frames = 0;
    vec_for_each (lane, lanes) {
        uint32_t last = STACK_WHOLE;
        vec_for_each (sample, &lane->samples) {
            uint32_t stack = selection_stack(selection, *sample);
            frames += stack == last ? 0 : depths[stack];
            last = stack;
        }
        if (frames > TIMELINE_FRAME_LIMIT)
            break;
    }
    return frames <= TIMELINE_FRAME_LIMIT;
}

/* Sums the samples of one stack: those that follow one another, or else all. */
static stack_amount_vec sum_runs(const struct speedscope *speedscope, const struct lane *lane) {
    const struct selection *selection = speedscope->export->selection;
    stack_amount_vec runs = {0};
    AUTO(map_free) struct map latest = {0};
    vec_for_each (sample, &lane->samples) {
        uint32_t stack = selection_stack(selection, *sample);
        struct map_entry *run = map_insert(&latest, stack, NULL); /* 1 + its index */
        if (!run->value || (speedscope->in_time_order && run->value != runs.len)) {
            vec_push(&runs, (struct stack_amount){.stack = stack});
            run->value = runs.len;
        }
        amount_add(&runs.items[run->value - 1].amount, selection_amount(selection, *sample));
    }
    return runs;
}

static void spell_leaf(struct speedscope *speedscope, uint32_t stack, struct frame_text *known) {
    const struct selection *selection = speedscope->export->selection;
    struct buffer *line = &speedscope->scratch;
    size_t start = line->len;
    for (uint32_t depth = 0; depth < walk_step_count(selection, stack); depth++) {
        uint32_t function = walk_step(selection->profile, stack, depth).place.function;
        if (!speedscope->frames[function]) {
            vec_push(&speedscope->functions, function);
            speedscope->frames[function] = (uint32_t)speedscope->functions.len;
        }
        char text[NUMBER_TEXT_SIZE] = ", ";
        char *end = text_put_uint(text + strlen(", "), speedscope->frames[function] - 1);
        buffer_add(line, text, (size_t)(end - text));
    }
    if (line->len - start <= sizeof known->text) {
        known->length = (uint8_t)(line->len - start);
        memcpy(known->text, line->items + start, known->length);
    }
}

static void put_stack(struct speedscope *speedscope, const u32_vec *path) {
    const struct recorded_stack *stacks = speedscope->export->selection->profile->stacks.items;
    struct buffer *line = &speedscope->scratch;
    line->len = 0;
    vec_for_each (stack, path) {
        struct frame_text *known =
            &speedscope->texts[stack_is_root(*stack) ? 0 : 1 + stacks[*stack].frame];
        if (!known->length) {
            spell_leaf(speedscope, *stack, known);
            continue;
        }
        vec_reserve(line, sizeof known->text);
        memcpy(line->items + line->len, known->text, sizeof known->text);
        line->len += known->length;
    }
    json_array(&speedscope->json, NULL);
    if (line->len)
        json_verbatim(&speedscope->json, NULL, (const char *)line->items + strlen(", "),
                      line->len - strlen(", "));
    json_end_array(&speedscope->json);
}

static void put_lane_name(struct speedscope *speedscope, const struct lane *lane) {
    const struct export *export = speedscope->export;
    const struct profile *profile = export->selection->profile;
    struct label label = grouping_label(&groupings[BY_THREAD], profile, lane->thread);
    AUTO(buffer_free) struct buffer name = {0};
    buffer_printf(&name, "%s (tid %" PRIu64, export_name(&speedscope->scratch, label.name),
                  label.tid);
    if (profile->inputs.len > 1) {
        uint32_t process = profile->threads.items[lane->thread].process;
        buffer_printf(&name, " in %s",
                      profile->inputs.items[profile->processes.items[process].input].path);
    }
    buffer_printf(&name, "): %s of %s",
                  share_text(amount_share(lane->total, export->selection->total)).text,
                  selection_event(export->selection)->name);
    if (export->caveats->len)
        buffer_printf(&name, ", %zu warning%s", export->caveats->len,
                      export->caveats->len == 1 ? "" : "s");
    if (!speedscope->in_time_order)
        buffer_add_text(&name, ", not in time order");
    json_string(&speedscope->json, "name", export_text(&speedscope->scratch, buffer_string(&name)));
}

static void put_lane(struct speedscope *speedscope, const struct lane *lane) {
    const struct selection *selection = speedscope->export->selection;
    struct json *json = &speedscope->json;
    uint64_t unit = selection_event(selection)->unit;
    json_object(json, NULL);
    json_string(json, "type", "sampled");
    put_lane_name(speedscope, lane);
    json_string(json, "unit",
                unit == UNIT_NANOSECONDS || unit == UNIT_BYTES ? unit_name(unit) : "none");
    json_uint(json, "startValue", 0);
    json_uint(json, "endValue", lane->total.weight);
    AUTO_VEC stack_amount_vec runs = sum_runs(speedscope, lane);
    AUTO_VEC u32_vec path = {0};
    json_array(json, "samples");
    for (size_t i = 0; i < runs.len && !ferror(json->stream); i++) {
        walk_ahead(selection->profile, &runs, i);
        walk_path(selection->profile, runs.items[i].stack, NULL, &path);
        put_stack(speedscope, &path);
    }
    json_end_array(json);
    json_array(json, "weights");
    vec_for_each (run, &runs)
        json_uint(json, NULL, run->amount.weight);
    json_end_array(json);
    json_end_object(json);
}

static void put_frames(struct speedscope *speedscope) {
    struct json *json = &speedscope->json;
    json_object(json, "shared");
    json_array(json, "frames");
    vec_for_each (function, &speedscope->functions) {
        struct label label = walk_label(speedscope->export->selection->profile, *function);
        const char *file = *label.file ? label.file : label.module;
        json_object(json, NULL);
        json_string(json, "name", export_name(&speedscope->scratch, label.name));
        if (*file)
            json_string(json, "file", export_text(&speedscope->scratch, file));
        if (*label.file && label.line)
            json_uint(json, "line", label.line);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

struct error *export_speedscope(const struct export *export) {
    const struct selection *selection = export->selection;
    AUTO(lanes_free) lane_vec lanes = lanes_make(selection);
    AUTO(speedscope_free)
    struct speedscope speedscope = {
        .export = export,
        .json = {export->stream},
        .in_time_order = timeline_fits(selection, &lanes),
        .frames = memory_new(selection->profile->functions.len + 1, sizeof *speedscope.frames),
        .texts = memory_new(selection->profile->frames.len + 1, sizeof *speedscope.texts),
    };
    if (!speedscope.in_time_order)
        export_remark(export, NULL, "time-order-lost", "a part of the run, with --time",
                      "there are too many samples to list in order of time, so they are summed by "
                      "stack: speedscope's Time Order view means nothing");
    struct json *json = &speedscope.json;
    AUTO_FREE char *headline = export_headline(export);
    json_object(json, NULL);
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "exporter", "scorch");
    json_string(json, "name", headline);
    json_caveats(json, export->caveats);
    json_uint(json, "activeProfileIndex", 0);
    json_array(json, "profiles");
    vec_for_each (lane, &lanes)
        put_lane(&speedscope, lane);
    json_end_array(json);
    put_frames(&speedscope);
    json_end_object(json);
    return NULL;
}
