#include "profile/flat.h"

static int by_self(const void *a, const void *b) {
    const struct flat_row *one = a, *other = b;
    int order = amount_order(one->self, other->self);
    if (!order)
        order = amount_order(one->total, other->total);
    return order ? order : COMPARE(one->key, other->key);
}

static int by_total(const void *a, const void *b) {
    const struct flat_row *one = a, *other = b;
    int order = amount_order(one->total, other->total);
    return order ? order : by_self(a, b);
}

/* `numbers` holds 1 + the row of each key. */
static struct flat_row *row_of(flat_vec *rows, uint32_t *numbers, uint32_t key, bool inlined) {
    if (!numbers[key]) {
        vec_push(rows, (struct flat_row){.key = key, .inlined = inlined});
        numbers[key] = (uint32_t)rows->len;
    }
    struct flat_row *row = &rows->items[numbers[key] - 1];
    row->inlined &= inlined;
    return row;
}

flat_vec flat_of_tree(const struct tree *calls) {
    flat_vec rows = {0};
    AUTO_FREE uint32_t *outermost = tree_outermost(calls);
    AUTO_FREE uint32_t *numbers = memory_new(calls->key_count + 1, sizeof *numbers);
    for (size_t i = 1; i < calls->nodes.len; i++) {
        const struct node *node = &calls->nodes.items[i];
        /* A node that folding has dropped has no samples, but may be a call that was not inlined.
         */
        if (node->kind != NODE_CODE)
            continue;
        struct flat_row *row = row_of(&rows, numbers, node->key, node->inlined);
        amount_add(&row->self, node->self);
        if (outermost[i] == i)
            amount_add(&row->total, node->total);
    }
    vec_sort(&rows, by_self);
    return rows;
}

flat_vec flat_of_leaves(const struct selection *selection, const struct grouping *code) {
    const struct profile *profile = selection->profile;
    flat_vec rows = {0};
    AUTO_FREE uint32_t *numbers = memory_new(code->key_count(profile) + 1, sizeof *numbers);
    vec_for_each (selected, &selection->stacks) {
        const struct profile_frame *leaf = profile_leaf(profile, selected->stack);
        uint32_t key = grouping_leaf_key(code, selection, selected->stack);
        bool inlined =
            !code->coarse && selection_first_level(selection, leaf) + 1 < leaf->place_count;
        amount_add(&row_of(&rows, numbers, key, inlined)->self, selected->amount);
    }
    vec_sort(&rows, by_self);
    return rows;
}

static flat_vec flat_of_owners(const struct selection *selection, const struct grouping *owners) {
    const struct profile *profile = selection->profile;
    flat_vec rows = {0};
    AUTO_FREE uint32_t *numbers = memory_new(owners->key_count(profile) + 1, sizeof *numbers);
    for (size_t i = 0; i < profile->samples.len; i++)
        if (selection_has(selection, i))
            amount_add(&row_of(&rows, numbers, owners->owner_key(profile, i), false)->self,
                       selection_amount(selection, i));
    vec_for_each (row, &rows)
        row->total = row->self;
    vec_sort(&rows, by_self);
    return rows;
}

struct error *flat_make(const struct selection *selection, const struct grouping *grouping,
                        flat_vec *rows) {
    if (grouping->owner_key) {
        *rows = flat_of_owners(selection, grouping);
        return NULL;
    }
    AUTO(tree_free) struct tree calls = {0};
    struct error *err = tree_make(selection, grouping, NULL, &calls);
    *rows = err ? (flat_vec){0} : flat_of_tree(&calls);
    return err;
}

void flat_sort_by_total(flat_vec *rows) {
    vec_sort(rows, by_total);
}
