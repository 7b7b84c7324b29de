#include "base/map.h"
#include "base/memory.h"
#include "unit.h"

#include <string.h>

static void test_an_empty_map_holds_nothing(void **state) {
    struct map map = {0};
    assert_null(map_find(&map, 0));
    assert_null(map_pointer(&map, 7));
    assert_null(map_next(&map, NULL));
    map_remove(&map, 7);
    assert_int_equal(map.len, 0);
}

static void test_the_reserved_key_is_never_found(void **state) {
    AUTO(map_free) struct map map = {0};
    map_insert(&map, 0, NULL)->value = 1;
    assert_null(map_find(&map, MAP_NO_KEY));
    map_remove(&map, MAP_NO_KEY);
    assert_int_equal(map.len, 1);
}

enum {
    MOST_KEYS = 3000
};

/* `model[i]` is the value of key `i * stride`, or 0 if there is none. */
static void assert_matches(const struct map *map, const uint64_t *model, size_t keys,
                           uint64_t stride) {
    size_t present = 0, visited = 0;
    for (size_t i = 0; i < keys; i++) {
        const struct map_entry *entry = map_find(map, i * stride);
        assert_int_equal(entry ? entry->value : 0, model[i]);
        present += model[i] != 0;
    }
    for (const struct map_entry *entry = NULL; (entry = map_next(map, entry)); visited++)
        assert_int_equal(entry->value, model[entry->key / stride]);
    assert_int_equal(visited, present);
    assert_int_equal(map->len, present);
}

static void run_against_an_array(uint64_t seed, size_t keys, uint64_t stride) {
    AUTO(map_free) struct map map = {0};
    uint64_t model[MOST_KEYS] = {0};
    for (uint64_t step = 1; step <= 20000; step++) {
        size_t i = random_below(&seed, keys);
        if (random_below(&seed, 3) == 0) {
            map_remove(&map, i * stride);
            model[i] = 0;
        } else {
            bool added;
            struct map_entry *entry = map_insert(&map, i * stride, &added);
            assert_int_equal(added, model[i] == 0);
            assert_int_equal(entry->value, model[i]);
            entry->value = model[i] = step;
        }
        if (step % keys == 0)
            assert_matches(&map, model, keys, stride);
    }
}

static void test_random_changes_agree_with_an_array(void **state) {
    run_against_an_array(1, 12, 1); /* so small that runs often wrap around the table's end */
    run_against_an_array(2, 100, 4096);
    run_against_an_array(3, MOST_KEYS, UINT64_C(1) << 32);
}

static void test_every_bit_and_the_length_change_a_hash(void **state) {
    AUTO(map_free) struct map seen = {0};
    size_t hashes = 0;
    for (size_t size = 0; size <= 25; size++) {
        for (size_t bit = 0; bit <= size * 8; bit++, hashes++) {
            uint8_t bytes[26] = {0};
            bytes[bit / 8] = 1 << bit % 8; /* the last one lies outside, and leaves all zeros */
            map_insert(&seen, hash_bytes(bytes, size, 0), NULL);
        }
    }
    assert_int_equal(seen.len, hashes);
}

static void test_a_hash_does_not_depend_on_alignment(void **state) {
    const char text[] = "nineteen characters";
    char shifted[sizeof text + 3];
    memcpy(shifted + 3, text, sizeof text);
    assert_int_equal(hash_bytes(text, 19, 5), hash_bytes(shifted + 3, 19, 5));
    assert_int_not_equal(hash_bytes(text, 19, 5), hash_bytes(text, 19, 6));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_empty_map_holds_nothing),
        cmocka_unit_test(test_the_reserved_key_is_never_found),
        cmocka_unit_test(test_random_changes_agree_with_an_array),
        cmocka_unit_test(test_every_bit_and_the_length_change_a_hash),
        cmocka_unit_test(test_a_hash_does_not_depend_on_alignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
