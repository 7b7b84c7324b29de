#include "profile/sums.h"

#include "profile/tree.h"

static struct sum *add_row(struct sums *sums, const struct sum *head) {
    struct sum *row = arena_new(&sums->arena, sizeof *row + head->width * sizeof *row->amounts);
    *row = *head;
    row->id = (uint32_t)sums->rows.len;
    vec_push(&sums->rows, row);
    return row;
}

struct sums sums_new(size_t width) {
    struct sums sums = {0};
    sums.root = add_row(&sums, &(struct sum){.width = (uint32_t)width});
    return sums;
}

void sums_free(struct sums *sums) {
    vec_free(&sums->rows);
    map_free(&sums->children);
    arena_free(&sums->arena);
}

static struct sum *add_child(struct sums *sums, struct sum *parent, uint32_t key) {
    return parent->first_child = add_row(sums, &(struct sum){.parent = parent,
                                                             .next_sibling = parent->first_child,
                                                             .key = key,
                                                             .depth = parent->depth + 1,
                                                             .width = parent->width});
}

struct sum *sums_child(struct sums *sums, struct sum *parent, uint32_t key) {
    struct map_entry *entry = map_insert(&sums->children, map_pair(parent->id, key), NULL);
    return entry->pointer = entry->pointer ?: add_child(sums, parent, key);
}

struct sum *sums_find(const struct sums *sums, const struct sum *parent, uint32_t key) {
    return parent ? map_pointer(&sums->children, map_pair(parent->id, key)) : NULL;
}

void sum_add(struct sum *row, size_t column, struct amount amount) {
    for (; row; row = row->parent)
        amount_add(&row->amounts[column], amount);
}

void sum_add_columns(struct sum *row, const struct amount *amounts) {
    for (size_t column = 0; column < row->width; column++)
        sum_add(row, column, amounts[column]);
}

struct amount sum_self(const struct sum *row, size_t column) {
    struct amount self = row->amounts[column];
    for (const struct sum *child = row->first_child; child; child = child->next_sibling) {
        self.weight -= child->amounts[column].weight;
        self.samples -= child->amounts[column].samples;
    }
    return self;
}

int amounts_order(const struct amount *a, const struct amount *b, size_t width) {
    for (size_t i = 0; i < width; i++)
        if (a[i].weight != b[i].weight)
            return COMPARE(b[i].weight, a[i].weight);
    return 0;
}

static int in_order(const void *one, const void *other, void *context) {
    const struct sum *a = *(struct sum *const *)one, *b = *(struct sum *const *)other;
    enum sum_order order = *(enum sum_order *)context;
    bool by_key = order == SUMS_BY_KEY || order == SUMS_HEAVIEST_THEN_KEY;
    return amounts_order(a->amounts, b->amounts, order >= SUMS_HEAVIEST ? a->width : 0)
               ?: (by_key ? COMPARE(a->key, b->key) : COMPARE(a->id, b->id));
}

sum_vec sums_below(const struct sum *row, unsigned levels, enum sum_order order) {
    sum_vec found = {0};
    for (struct sum *at = row ? row->first_child : NULL; at;) {
        if (at->depth == row->depth + levels) {
            vec_push(&found, at);
        } else if (at->first_child) {
            at = at->first_child;
            continue;
        }
        while (!at->next_sibling && at->parent != row)
            at = at->parent;
        at = at->next_sibling;
    }
    if (found.len > 1)
        qsort_r((void *)found.items, found.len, sizeof(struct sum *), in_order, &order);
    return found;
}

void sums_add_groups(struct sums *sums, size_t column, const struct selection *selection,
                     const enum group_by *levels, size_t count) {
    const struct profile *profile = selection->profile;
    for (size_t sample = 0; sample < profile->samples.len; sample++) {
        if (!selection_has(selection, sample))
            continue;
        struct sum *row = sums->root;
        for (const enum group_by *level = levels; level < levels + count; level++) {
            const struct grouping *by = &groupings[*level];
            row = sums_child(sums, row,
                             by->owner_key ? by->owner_key(profile, sample)
                                           : grouping_leaf_key(by, selection,
                                                               selection_stack(selection, sample)));
        }
        sum_add(row, column, selection_amount(selection, sample));
    }
}

struct error *sums_add_calls(struct sums *sums, size_t column, const struct selection *selection) {
    AUTO(tree_free) struct tree tree = {0};
    struct error *err = tree_make(selection, &groupings[BY_FUNCTION], NULL, &tree);
    AUTO_VEC sum_vec rows = {0}; /* by node */
    for (size_t i = 0; !err && i < tree.nodes.len; i++) {
        const struct node *node = &tree.nodes.items[i];
        uint32_t key = node->kind == NODE_TRUNCATED ? SUM_TRUNCATED : node->key;
        vec_push(&rows, i ? sums_child(sums, rows.items[node->parent], key) : sums->root);
        rows.items[i]->amounts[column] = node->total;
    }
    return err;
}

struct edge {
    uint64_t latest_stack; /* that it was counted for */
    struct amount amounts[];
};

struct call_graph call_graph_new(size_t width) {
    return (struct call_graph){.callers = sums_new(width), .callees = sums_new(width)};
}

void call_graph_add(struct call_graph *graph, const u32_vec *keys, size_t column,
                    struct amount amount) {
    size_t size = sizeof(struct edge) + graph->callers.root->width * sizeof amount;
    graph->stacks++;
    for (size_t i = 1; i < keys->len; i++) {
        struct map_entry *entry =
            map_insert(&graph->edges, map_pair(keys->items[i - 1], keys->items[i]), NULL);
        struct edge *edge = entry->pointer =
            entry->pointer ?: arena_new(&graph->callers.arena, size);
        if (edge->latest_stack != graph->stacks)
            amount_add(&edge->amounts[column], amount);
        edge->latest_stack = graph->stacks;
    }
}

/* Each edge comes once, so its row needs no place among the `children`. */
static void add_edge(struct sums *sums, uint32_t from, uint32_t to, const struct edge *edge) {
    sum_add_columns(add_child(sums, sums_child(sums, sums->root, from), to), edge->amounts);
}

void call_graph_finish(struct call_graph *graph) {
    for (const struct map_entry *entry = NULL; (entry = map_next(&graph->edges, entry));) {
        uint32_t callee = (uint32_t)(entry->key >> 32), caller = (uint32_t)entry->key;
        add_edge(&graph->callers, callee, caller, entry->pointer);
        add_edge(&graph->callees, caller, callee, entry->pointer);
    }
    map_free(&graph->edges);
    graph->edges = (struct map){0};
}

void call_graph_free(struct call_graph *graph) {
    sums_free(&graph->callers);
    sums_free(&graph->callees);
    map_free(&graph->edges);
}
