/* Folded stacks, as flame graph tools read them: THREAD;root;...;leaf COUNT. */
#include "output/export/facts.h"

#include "base/clock.h"
#include "output/views/run_facts.h"
#include "profile/tree.h"

#include <math.h>

#define NOTABLE_DISTORTION 0.02
#define USUAL_PERIOD (SECOND / 999)

enum {
    FRAMES_PER_ENTRY = 8
};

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

static void explain_count(const struct export *export, struct counting counting) {
    const struct event_info *event = selection_event(export->selection);
    if (counting.kind == COUNT_PERIODS) {
        export_remark(export, NULL, "count-unit", "--weights, for microseconds",
                      "the %s of %s were measured, and are written as one sample for each %s",
                      text_duration(export->selection->total.weight).text, event->name,
                      text_duration(counting.step).text);
        return;
    }
    if (counting.kind != COUNT_SAMPLES)
        export_remark(export, NULL, "count-unit", NULL, "the counts are %s of %s, not samples",
                      counting.kind == COUNT_MICROSECONDS ? "microseconds" : unit_name(event->unit),
                      event->name);
}

struct folder {
    const struct export *export;
    struct counting counting;
    struct amount done;
    /* The most by which a share of samples can differ from the share of weight, for any set of
     * stacks. */
    double distortion;
    struct span *names; /* by key of code, empty until they are needed */
    struct arena arena;
    struct buffer line;
};

static void folder_free(struct folder *folder) {
    free(folder->names);
    arena_free(&folder->arena);
    buffer_free(&folder->line);
}

static void add_label(struct buffer *line, const struct tree *tree, uint32_t node) {
    struct label label = tree_label(tree, node);
    if (tree->nodes.items[node].depth > 1 || strcmp(label.name, NO_THREAD_NAME) != 0)
        add_name(line, label.name);
    if (label.kernel)
        buffer_add_text(line, "_[k]");
}

static void add_frame(struct folder *folder, const struct tree *tree, uint32_t node) {
    struct buffer *line = &folder->line;
    const struct node *at = &tree->nodes.items[node];
    if (line->len)
        buffer_add_byte(line, ';');
    struct span *known = at->kind == NODE_CODE ? &folder->names[at->key] : NULL;
    if (known && known->size) {
        buffer_add(line, known->data, known->size);
        return;
    }
    size_t start = line->len;
    add_label(line, tree, node);
    if (known)
        *known = (struct span){
            (const uint8_t *)arena_copy(&folder->arena, line->items + start, line->len - start),
            line->len - start};
}

static void put_line(struct folder *folder, struct amount self) {
    struct amount total = folder->export->selection->total;
    folder->distortion +=
        fabs((double)self.samples / (double)total.samples - amount_share(self, total)) / 2;
    /* Rounding the running sum keeps many short waits from adding up wrongly. */
    uint64_t before = count_of(folder->counting, folder->done);
    amount_add(&folder->done, self);
    uint64_t count = count_of(folder->counting, folder->done) - before;
    if (!count)
        return;
    char text[NUMBER_TEXT_SIZE] = " ", *end = text_put_uint(text + 1, count);
    *end++ = '\n';
    buffer_add(&folder->line, text, (size_t)(end - text));
    fwrite_unlocked(folder->line.items, 1, folder->line.len, folder->export->stream);
}

static struct error *put_threads(struct folder *folder, const stack_amount_vec *entries) {
    AUTO(tree_free) struct tree tree = {0};
    struct tree_shape shape = {.code = &groupings[BY_FUNCTION_NAME],
                               .owners = &groupings[BY_THREAD_NAME],
                               .entries = entries};
    struct error *err = tree_make_shaped(folder->export->selection, &shape, &tree);
    AUTO_VEC VEC(size_t) ends = {0}; /* of the frames in the line */
    for (uint32_t node = 0;
         !err && (node = tree_next(&tree, node)) && !ferror_unlocked(folder->export->stream);) {
        const struct node *at = &tree.nodes.items[node];
        vec_resize(&ends, at->depth - 1U);
        folder->line.len = ends.len ? *vec_last(&ends) : 0;
        add_frame(folder, &tree, node);
        vec_push(&ends, folder->line.len);
        if (at->self.samples)
            put_line(folder, at->self);
    }
    return err;
}

/* The entries of the threads of one name. */
struct thread {
    const struct stack_amount *first, *end;
    struct amount total;
};

typedef VEC(struct thread) thread_vec;

static int heavier_first(const void *a, const void *b) {
    const struct thread *one = a, *other = b;
    return amount_order(one->total, other->total) ?: COMPARE(one->first, other->first);
}

static thread_vec threads_of(const stack_amount_vec *entries) {
    thread_vec threads = {0};
    vec_for_each (entry, entries) {
        if (!threads.len || entry->owner != entry[-1].owner)
            vec_push(&threads, (struct thread){.first = entry});
        vec_last(&threads)->end = entry + 1;
        amount_add(&vec_last(&threads)->total, entry->amount);
    }
    vec_sort(&threads, heavier_first);
    return threads;
}

struct error *export_folded(const struct export *export) {
    const struct profile *profile = export->selection->profile;
    AUTO(folder_free)
    struct folder folder = {
        .export = export,
        .counting = choose_count(export),
        .names = memory_new(groupings[BY_FUNCTION_NAME].key_count(profile), sizeof *folder.names)};
    explain_count(export, folder.counting);
    AUTO_VEC stack_amount_vec batch = grouping_split(&groupings[BY_THREAD_NAME], export->selection);
    AUTO_VEC stack_amount_vec entries = stacks_in_call_order(profile, &batch);
    vec_free(&batch);
    /* Each thread has its own copy of the callers, so one tree of them all would be large. Each
     * tree starts with a pass over the frames, so one for each thread would be slow. */
    AUTO_VEC thread_vec threads = threads_of(&entries);
    vec_for_each (thread, &threads) {
        for (const struct stack_amount *entry = thread->first; entry < thread->end; entry++)
            vec_push(&batch, *entry);
        if (batch.len < profile->frames.len / FRAMES_PER_ENTRY && thread != vec_last(&threads))
            continue;
        struct error *err = put_threads(&folder, &batch);
        if (err)
            return err;
        batch.len = 0;
    }
    if (folder.counting.kind == COUNT_SAMPLES && export->selection->total.weight &&
        folder.distortion >= NOTABLE_DISTORTION)
        export_remark(export, NULL, "unequal-samples", "--weights",
                      "the counts are samples, but those of %s differ in weight: a share may be "
                      "off by %.0f points",
                      selection_event(export->selection)->name, 100 * folder.distortion);
    return NULL;
}
