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

static void add_call(void *context, const struct call *call) {
    if (call->kind != NODE_CODE)
        return;
    struct flat_row *row = &((struct flat_row *)context)[call->key];
    row->inlined &= call->inlined;
    amount_add(&row->self, call->self);
    if (call->is_outermost)
        amount_add(&row->total, call->total);
}

struct error *flat_of_entries(const struct selection *selection, const struct grouping *code,
                              const stack_amount_vec *entries, flat_vec *rows) {
    size_t count = code->key_count(selection->profile);
    AUTO_FREE struct flat_row *first = memory_new(2 * count, sizeof *first);
    struct flat_row *second = first + count;
    for (size_t key = 0; key < count; key++)
        first[key] = second[key] = (struct flat_row){.key = (uint32_t)key, .inlined = true};
    struct call_walk walk = {.selection = selection, .code = code, .entries = entries};
    struct error *err = call_walk_halves(&walk, add_call, NULL, (void *[]){first, second});
    *rows = (flat_vec){0};
    for (size_t key = 0; key < count && !err; key++) {
        first[key].inlined &= second[key].inlined;
        amount_add(&first[key].self, second[key].self);
        amount_add(&first[key].total, second[key].total);
        if (first[key].total.samples)
            vec_push(rows, first[key]);
    }
    vec_sort(rows, by_self);
    return err;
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
    AUTO_VEC stack_amount_vec entries =
        stacks_in_call_order(selection->profile, &selection->stacks);
    return flat_of_entries(selection, grouping, &entries, rows);
}

void flat_sort_by_total(flat_vec *rows) {
    vec_sort(rows, by_total);
}
