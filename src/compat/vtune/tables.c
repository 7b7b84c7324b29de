/* The reports that are one table: by the keys of -group-by, top-down, and callstacks. */
#include "base/file.h"
#include "compat/vtune/options.h"
#include "compat/vtune/reports.h"
#include "profile/sums.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>

enum {
    LEVEL_LIMIT = 8
};

static const char *or_unknown(const char *text) {
    return *text ? text : UNKNOWN;
}

struct table_cell *put_function_name(struct grid *grid, const char *title, const char *name) {
    AUTO_FREE char *bare = bare_name(name);
    return table_name(&grid->table, NULL, title, bare);
}

static void put_function(struct grid *grid, const struct label *function) {
    table_text(&grid->table, NULL, "Module", or_unknown(function->module));
    table_text(&grid->table, NULL, "Function (Full)", or_unknown(function->name));
    table_text(&grid->table, NULL, "Source File", or_unknown(path_base(function->file)));
}

/* Zeros for a NULL `row`. */
static void put_metrics(struct grid *grid, const struct metrics *metrics, const struct sum *row) {
    for (size_t i = 0; i < metrics->list.len; i++) {
        const struct metric *metric = &metrics->list.items[i];
        grid_figure(grid, metric->title, metric->kind,
                    row ? (double)row->amounts[i].weight * metric->scale : 0);
    }
}

/* A report without rows has titles too, so they come from a first row that is then dropped. */
static void keep_only_titles(struct grid *grid) {
    grid->table.cells.len = 0;
}

static char *function_of(const struct label *label) {
    return bare_name(label->name);
}

static char *name_of(const struct label *label) {
    return string_copy(or_unknown(label->name));
}

static char *file_of(const struct label *label) {
    return string_copy(or_unknown(path_base(label->file)));
}

static char *line_of(const struct label *label) {
    return label->line ? string_format("%" PRIu64, label->line) : string_copy(UNKNOWN);
}

static char *pid_of(const struct label *label) {
    return string_format("%" PRIu64, label->pid);
}

static char *thread_of(const struct label *label) {
    return string_format("%s (TID: %" PRIu64 ")", label->name, label->tid);
}

static char *tid_of(const struct label *label) {
    return string_format("%" PRIu64, label->tid);
}

static char *cpu_of(const struct label *label) {
    return string_format("cpu_%" PRIu64, label->cpu);
}

static const struct level {
    const char *name, *title;
    enum group_by by;
    char *(*cell)(const struct label *label);
} levels[] = {
    {"function", "Function", BY_FUNCTION, function_of},
    {"function-only", "Function", BY_FUNCTION_NAME, function_of},
    {"source-function", "Source Function", BY_FUNCTION, function_of},
    {"module", "Module", BY_MODULE, name_of},
    {"source-file", "Source File", BY_FILE, file_of},
    {"source-line", "Source Line", BY_LINE, line_of},
    {"process", "Process", BY_PROCESS, name_of},
    {"process-id", "PID", BY_PROCESS, pid_of},
    {"thread", "Thread", BY_THREAD, thread_of},
    {"thread-id", "TID", BY_THREAD, tid_of},
    {"task", "Task Type", BY_REGION, name_of},
    {"cpuid", "Logical Core", BY_CPU, cpu_of},
};

struct choice {
    const struct level *levels[LEVEL_LIMIT];
    enum group_by by[LEVEL_LIMIT];
    uint32_t count;
    int function; /* the level whose function the last columns describe, or -1 */
};

static struct error *refuse_level(const char *name) {
    AUTO(buffer_free) struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LEN(levels); i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", levels[i].name);
    return vtune_refusal("group-by", name, buffer_string(&known));
}

void print_group_keys(FILE *stream) {
    for (size_t i = 0; i < ARRAY_LEN(levels); i++)
        fprintf(stream, "%-16s %s\n", levels[i].name, levels[i].title);
}

static struct error *choose_levels(const char *list, struct choice *choice) {
    *choice = (struct choice){.function = -1};
    AUTO_FREE char *names = string_copy(list ?: "function");
    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        const struct level *level = levels;
        while (level < levels + ARRAY_LEN(levels) && strcmp(name, level->name) != 0)
            level++;
        if (level == levels + ARRAY_LEN(levels))
            return refuse_level(name);
        if (choice->count == LEVEL_LIMIT)
            return error_new("-group-by takes at most %d keys", LEVEL_LIMIT);
        if (level->by == BY_FUNCTION || (level->by == BY_LINE && choice->function < 0))
            choice->function = (int)choice->count;
        choice->by[choice->count] = level->by;
        choice->levels[choice->count++] = level;
    }
    return NULL;
}

static const struct profile *profile_of(const struct metrics *metrics) {
    return metrics->list.items[0].selection.profile;
}

static void put_group(struct grid *grid, const struct metrics *metrics, const struct choice *choice,
                      const struct sum *row) {
    struct label labels[LEVEL_LIMIT];
    for (size_t i = 0; i < LEVEL_LIMIT; i++)
        labels[i] = (struct label){.name = "", .module = "", .file = ""};
    for (const struct sum *at = row; at->parent; at = at->parent)
        labels[at->depth - 1] =
            grouping_label(&groupings[choice->by[at->depth - 1]], profile_of(metrics), at->key);
    table_row(&grid->table);
    for (size_t i = 0; i < choice->count; i++) {
        AUTO_FREE char *cell = choice->levels[i]->cell(&labels[i]);
        table_name(&grid->table, NULL, choice->levels[i]->title, cell);
    }
    put_metrics(grid, metrics, row);
    if (choice->function >= 0)
        put_function(grid, &labels[choice->function]);
}

struct error *report_grouped(const struct table_options *options, struct grid *grid) {
    const struct metrics *metrics = options->metrics;
    struct choice choice;
    struct error *err = choose_levels(options->group_by, &choice);
    if (err)
        return err;
    AUTO(sums_free) struct sums sums = sums_new(metrics->list.len);
    for (size_t i = 0; i < metrics->list.len; i++)
        sums_add_groups(&sums, i, &metrics->list.items[i].selection, choice.by, choice.count);
    put_group(grid, metrics, &choice, sums.root);
    keep_only_titles(grid);
    AUTO_VEC sum_vec rows = sums_below(sums.root, choice.count, SUMS_HEAVIEST);
    for (size_t i = 0; i < rows.len && i < options->limit; i++)
        put_group(grid, metrics, &choice, rows.items[i]);
    return NULL;
}

static struct error *sum_calls(const struct table_options *options, struct sums *calls) {
    const char *by = options->group_by;
    if (by && strcmp(by, "function") != 0 && strcmp(by, "function-callstack") != 0)
        return vtune_refusal("group-by", by, "scorch report RESULT --view tree --by KEY");
    struct error *err = NULL;
    for (size_t i = 0; !err && i < options->metrics->list.len; i++)
        err = sums_add_calls(calls, i, &options->metrics->list.items[i].selection);
    return err;
}

static struct label label_of_call(const struct metrics *metrics, const struct sum *call) {
    if (call->parent && call->key != SUM_TRUNCATED)
        return grouping_label(&groupings[BY_FUNCTION], profile_of(metrics), call->key);
    return (struct label){.name = call->parent ? "[truncated]" : "Total", .module = "", .file = ""};
}

static void put_top_down(struct grid *grid, const struct metrics *metrics, const struct sum *call) {
    struct label label = label_of_call(metrics, call);
    table_row(&grid->table);
    put_function_name(grid, "Function Stack", label.name)->indent = call->depth;
    for (size_t i = 0; i < metrics->list.len; i++) {
        const struct metric *metric = &metrics->list.items[i];
        double all = (double)metric->selection.total.weight;
        /* Only the first row's titles are read. */
        AUTO_FREE char *total = call->parent ? NULL : string_format("%s:Total", metric->title);
        AUTO_FREE char *self = call->parent ? NULL : string_format("%s:Self", metric->title);
        grid_figure(grid, total ?: "", FIGURE_PERCENT,
                    all > 0 ? 100 * (double)call->amounts[i].weight / all : 0);
        grid_figure(grid, self ?: "", metric->kind,
                    (double)sum_self(call, i).weight * metric->scale);
    }
    put_function(grid, &label);
}

struct error *report_top_down(const struct table_options *options, struct grid *grid) {
    AUTO(sums_free) struct sums calls = sums_new(options->metrics->list.len);
    struct error *err = sum_calls(options, &calls);
    AUTO_VEC sum_vec pending = {0};
    vec_push(&pending, calls.root);
    while (!err && pending.len && grid->table.rows < options->limit) {
        const struct sum *call = pending.items[--pending.len];
        put_top_down(grid, options->metrics, call);
        AUTO_VEC sum_vec callees = sums_below(call, 1, SUMS_HEAVIEST);
        while (callees.len)
            vec_push(&pending, callees.items[--callees.len]);
    }
    return err;
}

static void put_frame(struct grid *grid, const struct metrics *metrics, const struct sum *call,
                      bool is_caller, const struct sum *figures) {
    struct label label = label_of_call(metrics, call);
    table_row(&grid->table);
    put_function_name(grid, "Function", is_caller ? "" : label.name);
    put_function_name(grid, "Function Stack", is_caller ? label.name : "");
    put_metrics(grid, metrics, figures);
    put_function(grid, &label);
}

/* By the function that was running, and below that by the id of its row in `calls`. */
static struct sums sum_leaves(const struct sums *calls) {
    struct sums leaves = sums_new(calls->root->width);
    for (size_t id = 1; id < calls->rows.len; id++) {
        const struct sum *call = calls->rows.items[id];
        for (size_t i = 0; i < call->width; i++) {
            struct amount self = sum_self(call, i);
            if (self.weight)
                sum_add(sums_child(&leaves, sums_child(&leaves, leaves.root, call->key), call->id),
                        i, self);
        }
    }
    return leaves;
}

/* A function's stacks follow one another, and each has its figures at the nearest caller. */
struct error *report_callstacks(const struct table_options *options, struct grid *grid) {
    const struct metrics *metrics = options->metrics;
    AUTO(sums_free) struct sums calls = sums_new(metrics->list.len);
    struct error *err = sum_calls(options, &calls);
    if (err)
        return err;
    put_frame(grid, metrics, calls.root, false, NULL);
    keep_only_titles(grid);
    AUTO(sums_free) struct sums leaves = sum_leaves(&calls);
    AUTO_VEC sum_vec functions = sums_below(leaves.root, 1, SUMS_HEAVIEST);
    for (size_t f = 0; f < functions.len && f < options->limit; f++) {
        AUTO_VEC sum_vec stacks = sums_below(functions.items[f], 1, SUMS_HEAVIEST);
        for (size_t s = 0; s < stacks.len && s < options->limit; s++) {
            const struct sum *figures = stacks.items[s], *leaf = calls.rows.items[figures->key];
            if (!s)
                put_frame(grid, metrics, leaf, false, functions.items[f]);
            for (const struct sum *caller = leaf->parent; caller->parent; caller = caller->parent)
                put_frame(grid, metrics, caller, true, TAKE(figures));
        }
    }
    return NULL;
}
