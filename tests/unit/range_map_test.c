#include "base/map.h"
#include "base/range_map.h"
#include "unit.h"

#include <string.h>

enum {
    ADDRESSES = 200,
    COPIES = 4,
};

struct item {
    uint64_t start, end, value;
};

static void count_addresses(void *context, void *item) {
    *(uint64_t *)context += ((struct item *)item)->end - ((struct item *)item)->start;
}

static void count_items(void *context, void *item) {
    ++*(size_t *)context;
}

static void assert_agrees(const struct range_map *map, const uint64_t *values) {
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct item *item = range_map_find(map, address);
        assert_int_equal(item ? item->value : 0, values[address]);
    }
    size_t count = 0;
    range_map_visit(map, &(struct range_visitor){count_items, &count});
    assert_int_equal(count, map->len);
}

static void test_random_changes_to_copies_agree_with_arrays(void **state) {
    struct range_map maps[COPIES] = {0};
    uint64_t values[COPIES][ADDRESSES] = {0};
    for (uint64_t step = 1; step < 5000; step++) {
        uint64_t random = hash_u64(step), which = random % COPIES, action = random >> 8 & 15;
        struct item item = {.start = (random >> 16) % (ADDRESSES - 20)};
        item.end = item.start + (random >> 40) % 20;
        item.value = action < 10 ? step : 0;
        uint64_t covered = 0, removed = 0;
        for (uint64_t address = item.start; address < item.end; address++) {
            covered += values[which][address] != 0;
            values[which][address] = item.value;
        }
        if (item.value)
            range_map_put(&maps[which], &item, sizeof item);
        else
            range_map_remove(&maps[which], (struct range){item.start, item.end},
                             &(struct range_visitor){count_addresses, &removed});
        assert_true(item.value || removed == covered);
        if (action == 0) {
            size_t other = (which + 1) % COPIES;
            range_map_free(&maps[other]);
            maps[other] = range_map_copy(&maps[which]);
            memcpy(values[other], values[which], sizeof values[0]);
        }
        for (size_t i = 0; i < COPIES; i++)
            assert_agrees(&maps[i], values[i]);
    }
    for (size_t i = 0; i < COPIES; i++)
        range_map_free(&maps[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_changes_to_copies_agree_with_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
