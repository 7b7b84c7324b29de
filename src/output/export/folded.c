/* Folded stacks, as flame graph tools read them: THREAD;root;...;leaf COUNT. */
#include "output/export/facts.h"

#include "base/clock.h"
#include "output/views/run_facts.h"
#include "profile/tree.h"

#include <inttypes.h>
#include <math.h>

#define NOTABLE_DISTORTION 0.02
#define USUAL_PERIOD (SECOND / 999)

enum count_kind {
    COUNT_SAMPLES,
    COUNT_WEIGHT,
    COUNT_MICROSECONDS,
    COUNT_PERIODS, /* the samples that the timer would take if it also ran during waits */
};

struct counting {
    enum count_kind kind;
    uint64_t step; /* the weight that counts as one */
};

static void add_name(struct buffer *line, const char *name) {
    if (!*name)
        buffer_add_text(line, "[unnamed]");
    while (*name) {
        const char *start = name;
        while (*name >= ' ' && *name < 0x7f && *name != ';')
            name++;
        buffer_add(line, start, (size_t)(name - start));
        if (!*name)
            break;
        start = name;
        int32_t character = utf8_next(&name);
        if (character == ';' || text_is_control(character))
            buffer_add_byte(line, '_');
        else
            buffer_add(line, start, (size_t)(name - start));
    }
}

static uint64_t timer_period(const struct profile *profile) {
    vec_for_each (event, &profile->events) {
        uint64_t period =
            event->info.frequency ? SECOND / event->info.frequency : event->info.period;
        if (event->info.flags & EVENT_CPU_TIME && period)
            return period;
    }
    return USUAL_PERIOD;
}

static struct counting choose_count(const struct export *export) {
    const struct event_info *event = selection_event(export->selection);
    if (!export->weights && !event_is_summed(event))
        return (struct counting){COUNT_SAMPLES, 1};
    if (event->unit != UNIT_NANOSECONDS)
        return (struct counting){COUNT_WEIGHT, 1};
    return export->weights
               ? (struct counting){COUNT_MICROSECONDS, MICROSECOND}
               : (struct counting){COUNT_PERIODS, timer_period(export->selection->profile)};
}

static uint64_t count_of(struct counting counting, struct amount amount) {
    uint64_t value = counting.kind == COUNT_SAMPLES ? amount.samples : amount.weight;
    uint64_t rest = value % counting.step;
    return value / counting.step + (rest >= counting.step - rest);
}

/* The most by which a share of samples can differ from the share of weight, for any set of stacks.
 */
static double distortion(const struct tree *tree) {
    struct amount total = tree->nodes.items[0].total;
    double sum = 0;
    vec_for_each (node, &tree->nodes)
        sum += fabs((double)node->self.samples / (double)total.samples -
                    amount_share(node->self, total));
    return total.weight ? sum / 2 : 0;
}

static void explain_count(const struct export *export, struct counting counting,
                          const struct tree *tree) {
    const struct event_info *event = selection_event(export->selection);
    if (counting.kind == COUNT_PERIODS) {
        export_remark(export, NULL, "count-unit", "--weights, for microseconds",
                      "the %s of %s were measured, and are written as one sample for each %s",
                      text_duration(export->selection->total.weight).text, event->name,
                      text_duration(counting.step).text);
        return;
    }
    if (counting.kind != COUNT_SAMPLES) {
        export_remark(export, NULL, "count-unit", NULL, "the counts are %s of %s, not samples",
                      counting.kind == COUNT_MICROSECONDS ? "microseconds" : unit_name(event->unit),
                      event->name);
        return;
    }
    double off = distortion(tree);
    if (off >= NOTABLE_DISTORTION)
        export_remark(export, NULL, "unequal-samples", "--weights",
                      "the counts are samples, but those of %s differ in weight: a share may be "
                      "off by %.0f points",
                      event->name, 100 * off);
}

struct error *export_folded(const struct export *export) {
    AUTO(tree_free) struct tree tree = {0};
    struct error *err = tree_make(export->selection, &groupings[BY_FUNCTION_NAME],
                                  &groupings[BY_THREAD_NAME], &tree);
    if (err)
        return err;
    struct counting counting = choose_count(export);
    explain_count(export, counting, &tree);
    struct amount done = {0};
    AUTO(buffer_free) struct buffer line = {0};
    AUTO_VEC VEC(size_t) ends = {0}; /* of the frames in `line` */
    for (uint32_t node = 0; (node = tree_next(&tree, node)) && !ferror(export->stream);) {
        const struct node *at = &tree.nodes.items[node];
        vec_resize(&ends, at->depth - 1);
        line.len = ends.len ? *vec_last(&ends) : 0;
        if (line.len)
            buffer_add_byte(&line, ';');
        struct label label = tree_label(&tree, node);
        if (at->depth > 1 || strcmp(label.name, NO_THREAD_NAME) != 0)
            add_name(&line, label.name);
        if (label.kernel)
            buffer_add_text(&line, "_[k]");
        vec_push(&ends, line.len);
        /* Rounding the running sum keeps many short waits from adding up wrongly. */
        uint64_t before = count_of(counting, done);
        amount_add(&done, at->self);
        uint64_t count = count_of(counting, done) - before;
        if (count) {
            fwrite_unlocked(line.items, 1, line.len, export->stream);
            fprintf(export->stream, " %" PRIu64 "\n", count);
        }
    }
    return NULL;
}
