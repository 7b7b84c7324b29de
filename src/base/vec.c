#include "base/vec.h"

void *vec_grow_(void *items, size_t *cap, size_t wanted, size_t item_size) {
    size_t grown = *cap + *cap / 2 + 4;
    *cap = grown > wanted ? grown : wanted;
    return memory_resize(items, *cap, item_size);
}
