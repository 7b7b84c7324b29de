/* The hotspots and hw-events reports: a row for each combination of the keys of -group-by. */
#include "base/file.h"
#include "compat/vtune/options.h"
#include "compat/vtune/reports.h"
#include "compat/vtune/sums.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>

enum {
    LEVEL_LIMIT = 8
};

static const char *or_unknown(const char *text) {
    return *text ? text : UNKNOWN;
}

void add_function_name(struct grid *grid, uint32_t indent, const struct label *function) {
    AUTO_FREE char *name = bare_name(function->name);
    grid_indented(grid, indent, name);
}

void add_function_columns(struct grid *grid) {
    grid_column(grid, FIGURE_NONE, "Module");
    grid_column(grid, FIGURE_NONE, "Function (Full)");
    grid_column(grid, FIGURE_NONE, "Source File");
}

void add_function_cells(struct grid *grid, const struct label *function) {
    grid_text(grid, or_unknown(function->module));
    grid_text(grid, or_unknown(function->name));
    grid_text(grid, or_unknown(path_base(function->file)));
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
    {"cpuid", "Logical Core", BY_CPU, cpu_of},
};

struct choice {
    const struct level *levels[LEVEL_LIMIT];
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
        choice->levels[choice->count++] = level;
    }
    return NULL;
}

static uint32_t key_of(const struct grouping *grouping, const struct selection *selection,
                       size_t sample) {
    const struct profile *profile = selection->profile;
    if (grouping->owner_key)
        return grouping->owner_key(profile, sample);
    const struct profile_frame *leaf = profile_leaf(profile, profile->samples.stack[sample]);
    uint32_t level = selection_first_level(selection, leaf);
    return grouping->place_key(profile, profile->chains.items[leaf->first_place + level]);
}

static void add_samples(struct sums *sums, const struct choice *choice, size_t metric) {
    const struct selection *selection = &sums->metrics->list.items[metric].selection;
    for (size_t sample = 0; sample < selection->profile->samples.len; sample++) {
        if (!selection_has(selection, sample))
            continue;
        uint32_t node = 0;
        for (size_t i = 0; i < choice->count; i++)
            node = sums_child(sums, node,
                              key_of(&groupings[choice->levels[i]->by], selection, sample));
        sums_at(sums, node)[metric] += profile_sample_weight(selection->profile, sample);
    }
}

static void add_row(const struct sums *sums, const struct choice *choice, uint32_t row,
                    struct grid *grid) {
    const struct profile *profile = sums->metrics->list.items[0].selection.profile;
    struct label labels[LEVEL_LIMIT];
    for (uint32_t node = row, i = choice->count; i--; node = sums->nodes.items[node].parent)
        labels[i] =
            grouping_label(&groupings[choice->levels[i]->by], profile, sums->nodes.items[node].key);
    for (size_t i = 0; i < choice->count; i++) {
        AUTO_FREE char *cell = choice->levels[i]->cell(&labels[i]);
        grid_text(grid, cell);
    }
    sums_add_cells(sums, sums_at(sums, row), grid);
    if (choice->function >= 0)
        add_function_cells(grid, &labels[choice->function]);
}

struct error *report_grouped(const struct report_request *request, struct grid *grid) {
    struct choice choice;
    struct error *err = choose_levels(request->group_by, &choice);
    if (err)
        return err;
    AUTO(sums_free) struct sums sums = sums_new(request->metrics);
    for (size_t metric = 0; metric < request->metrics->list.len; metric++)
        add_samples(&sums, &choice, metric);
    for (size_t i = 0; i < choice.count; i++)
        grid_key_column(grid, choice.levels[i]->title);
    sums_add_columns(&sums, grid);
    if (choice.function >= 0)
        add_function_columns(grid);
    AUTO_VEC u32_vec rows = sums_ranked(&sums, choice.count);
    for (size_t i = 0; i < rows.len && i < request->limit; i++)
        add_row(&sums, &choice, rows.items[i], grid);
    return NULL;
}
