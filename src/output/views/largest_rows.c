#include "output/views/largest_rows.h"

#include "base/vec.h"

struct sized_row {
    double size;
    size_t row;
};

static int larger_first(const void *a, const void *b) {
    const struct sized_row *one = a, *other = b;
    return COMPARE(other->size, one->size) ?: COMPARE(one->row, other->row);
}

bool *largest_rows(const double *sizes, size_t count, size_t limit) {
    AUTO_VEC VEC(struct sized_row) rows = {0};
    for (size_t i = 0; i < count; i++)
        vec_push(&rows, (struct sized_row){.size = sizes[i], .row = i});
    vec_sort(&rows, larger_first);
    bool *is_chosen = memory_new(count, sizeof *is_chosen);
    for (size_t i = 0; i < count && i < limit; i++)
        is_chosen[rows.items[i].row] = true;
    return is_chosen;
}
