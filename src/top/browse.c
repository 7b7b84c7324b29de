#include "top/browse.h"

#include "analysis/caveats/cpu_time.h"
#include "base/file.h"

struct browse browse_make(enum group_by by, enum browse_order order) {
    struct browse browse = {.by = by, .order = order};
    vec_resize(&browse.levels, 1);
    return browse;
}

void browse_free(struct browse *browse) {
    vec_for_each (level, &browse->levels)
        free(level->name);
    vec_free(&browse->levels);
    vec_free(&browse->rows);
    caveats_free(&browse->caveats);
    profile_free(browse->profile);
}

/* A thread stays the same when it is renamed. */
static uint64_t id_of(const struct label *label) {
    const char *texts[] = {label->tid ? "" : label->name, label->module, path_base(label->file)};
    uint64_t id = map_pair((uint32_t)label->pid, (uint32_t)label->tid);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        id = hash_bytes(texts[i], strlen(texts[i]), id);
    return id | 1;
}

static void add_row(struct browse *browse, struct browse_row row) {
    browse->unsearched++;
    const char *search = browse_level(browse)->search;
    if (*search && !strcasestr(row.label.name, search) && !strcasestr(row.label.module, search))
        return;
    row.id = id_of(&row.label);
    vec_push(&browse->rows, row);
}

static struct error *list_flat(struct browse *browse, const struct selection *selection) {
    const struct grouping *grouping = browse_grouping(browse);
    AUTO_VEC flat_vec rows = {0};
    struct error *err = flat_make(selection, grouping, &rows);
    vec_for_each (row, &rows)
        add_row(browse, (struct browse_row){0, grouping_label(grouping, browse->profile, row->key),
                                            row->self, row->total, row->inlined, true});
    return err;
}

/* 0 if there is no such child. */
static uint32_t child_with_id(const struct tree *tree, uint32_t parent, uint64_t id) {
    uint32_t child = tree->nodes.items[parent].first_child;
    for (; child; child = tree->nodes.items[child].next_sibling) {
        struct label label = tree_label(tree, child);
        if (id_of(&label) == id)
            break;
    }
    return child;
}

static struct error *list_callers(struct browse *browse, const struct selection *selection) {
    const struct grouping *functions = &groupings[BY_FUNCTION];
    size_t first = browse_function_level(browse) + 1;
    AUTO_VEC u32_vec keys = {0};
    for (uint32_t key = 0; key < browse->profile->functions.len; key++) {
        struct label label = grouping_label(functions, browse->profile, key);
        if (id_of(&label) == browse->levels.items[first].opened)
            vec_push(&keys, key);
    }
    AUTO(tree_free) struct tree calls = {0}, callers = {0};
    struct error *err = tree_make_shaped(
        selection, &(struct tree_shape){.code = functions, .fold = true, .keys = &keys}, &calls);
    err = err ? err : tree_invert(&calls, &keys, &callers);
    if (err)
        return err;
    uint32_t at = 0;
    for (size_t i = first; i < browse->levels.len; i++)
        if (!(at = child_with_id(&callers, at, browse->levels.items[i].opened)))
            return NULL;
    const struct node *nodes = callers.nodes.items;
    browse->callee = nodes[at].total;
    for (at = nodes[at].first_child; at; at = nodes[at].next_sibling)
        add_row(browse,
                (struct browse_row){0, tree_label(&callers, at), nodes[at].self, nodes[at].total,
                                    nodes[at].inlined, nodes[at].kind == NODE_CODE});
    return NULL;
}

static int by_name(const void *a, const void *b) {
    const struct browse_row *one = a, *other = b;
    int order = strcmp(one->label.name, other->label.name);
    return order ? order : COMPARE(one->id, other->id);
}

static int by_total(const void *a, const void *b) {
    const struct browse_row *one = a, *other = b;
    int order = amount_order(one->total, other->total);
    order = order ? order : amount_order(one->self, other->self);
    return order ? order : by_name(a, b);
}

static int by_self(const void *a, const void *b) {
    const struct browse_row *one = a, *other = b;
    int order = amount_order(one->self, other->self);
    return order ? order : by_total(a, b);
}

static void arrange(struct browse *browse) {
    bool by_totals = browse->order == ORDER_TOTAL || browse_shows_callers(browse);
    vec_sort(&browse->rows, browse->order == ORDER_NAME ? by_name : by_totals ? by_total : by_self);
    struct browse_level *level = browse_level(browse);
    if (level->cursor >= browse->rows.len)
        level->cursor = browse->rows.len ? browse->rows.len - 1 : 0;
    for (size_t i = 0; i < browse->rows.len; i++)
        if (browse->rows.items[i].id == level->chosen)
            level->cursor = i;
}

/* The usual advice is about a file, of which there is none. */
static void adapt_hints(caveat_vec *caveats) {
    static const char *const hints[][2] = {
        {"few-samples", "a longer --window, or a higher rate with -F"},
        {"truncated-stacks", NULL},
        {"unsampled-cpu-time", NULL},
        {"no-symbols", "install its debug symbols, or set DEBUGINFOD_URLS"},
        {"module-problem", NULL},
    };
    vec_for_each (caveat, caveats) {
        for (size_t i = 0; i < ARRAY_LEN(hints); i++) {
            if (strcmp(caveat->code, hints[i][0]) == 0) {
                free(caveat->hint);
                caveat->hint = hints[i][1] ? string_copy(hints[i][1]) : NULL;
            }
        }
    }
}

static void take_accounts(struct browse *browse, const struct selection *selection) {
    browse->all = selection->all;
    browse->duration_ns = browse->cpu_ns = browse->idle_ns = 0;
    vec_for_each (input, &browse->profile->inputs) {
        browse->duration_ns += input->recording->usage.duration_ns;
        browse->cpu_ns += input->recording->usage.cpu_ns;
        browse->idle_ns += input->recording->usage.idle_ns;
    }
    struct cpu_time time = cpu_time_account(browse->profile, selection->event);
    browse->cpu_ns_per_weight =
        browse->all.weight ? (double)time.sampled_ns / (double)browse->all.weight : 0;
    caveats_free(&browse->caveats);
    caveat_vec *caveats = &browse->caveats;
    caveats_find(selection, caveats);
    adapt_hints(caveats);
    /* A target that sleeps is no cause for a warning. */
    size_t kept = 0;
    vec_for_each (caveat, caveats) {
        if (strcmp(caveat->code, CAVEAT_NO_SAMPLES) != 0) {
            caveats->items[kept++] = *caveat;
        } else {
            free(caveat->text);
            free(caveat->hint);
        }
    }
    caveats->len = kept;
}

struct error *browse_update(struct browse *browse, struct profile *profile) {
    if (profile) {
        profile_free(browse->profile);
        browse->profile = profile;
    }
    browse->rows.len = browse->unsearched = 0;
    browse->callee = (struct amount){0};
    if (!browse->profile)
        return NULL;
    browse->event %= browse->profile->events.len;
    struct filter filter = {.event = browse->profile->events.items[browse->event].info.name};
    struct browse_level *owner = browse->levels.len > 1 ? &browse->levels.items[1] : NULL;
    if (owner && browse->by == BY_PROCESS)
        filter.pids = (u64_vec){&owner->pid, 1};
    if (owner && browse->by == BY_THREAD)
        filter.tids = (u64_vec){&owner->tid, 1};
    if (owner && browse->by == BY_MODULE)
        filter.modules = (string_vec){(const char **)&owner->name, 1};
    AUTO(selection_free) struct selection selection = {0};
    struct error *err = selection_make(browse->profile, &filter, &selection);
    if (err)
        return err;
    take_accounts(browse, &selection);
    err = browse_shows_callers(browse) ? list_callers(browse, &selection)
                                       : list_flat(browse, &selection);
    arrange(browse);
    return err;
}

void browse_back(struct browse *browse) {
    if (browse->levels.len > 1)
        free(browse->levels.items[--browse->levels.len].name);
}

void browse_group(struct browse *browse, enum group_by by) {
    while (browse->levels.len > 1)
        browse_back(browse);
    *browse_level(browse) = (struct browse_level){0};
    browse->by = by;
}

void browse_open(struct browse *browse) {
    struct browse_level *level = browse_level(browse);
    if (!browse->rows.len || !browse->rows.items[level->cursor].is_code)
        return;
    const struct browse_row *row = &browse->rows.items[level->cursor];
    level->chosen = row->id;
    vec_push(&browse->levels, (struct browse_level){row->id, string_copy(row->label.name),
                                                    row->label.pid, row->label.tid});
}

void browse_move(struct browse *browse, ptrdiff_t rows) {
    struct browse_level *level = browse_level(browse);
    if (!browse->rows.len)
        return;
    ptrdiff_t to = (ptrdiff_t)level->cursor + rows, last = (ptrdiff_t)browse->rows.len - 1;
    level->cursor = (size_t)(to < 0 ? 0 : to > last ? last : to);
    level->chosen = level->cursor ? browse->rows.items[level->cursor].id : 0;
}
