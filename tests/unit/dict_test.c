#include "base/dict.h"
#include "unit.h"

/* The second of two numbers that have the same hash, whatever the first is. */
static uint64_t partner(uint64_t first) {
    return hash_words(2 * sizeof first, &first, sizeof first);
}

/* Odd and even numbers fall in two chains of 50. */
#define COLLIDING_KEY(number) KEY_NUMBERS(number, partner(number) ^ (number) % 2)

static void test_keys_with_one_hash_keep_their_own_values(void **state) {
    AUTO(dict_free) DICT(uint64_t) dict = {0};
    uint64_t *model[100] = {0}, seed = 1, count = 0, sum = 0;
    for (int round = 0; round < 5000; round++) {
        uint64_t number = random_below(&seed, ARRAY_LEN(model));
        assert_ptr_equal(dict_find(&dict, COLLIDING_KEY(number)), model[number]);
        bool added;
        uint64_t *value = dict_insert(&dict, &added, COLLIDING_KEY(number));
        assert_int_equal(added, !model[number]);
        assert_int_equal(*value, added ? 0 : number);
        if (added) {
            *(model[number] = value) = number;
            count++;
            sum += number;
        } else if (random_below(&seed, 2)) {
            dict_remove(&dict, TAKE(model[number]));
            count--;
            sum -= number;
        }
        assert_int_equal(dict.len, count);
    }
    assert_int_equal(dict.untyped.chains.len, 2);
    for (const uint64_t *value = NULL; (value = dict_next(&dict, value)); count--)
        sum -= *value;
    assert_true(count == 0 && sum == 0);
}

static void test_the_borders_between_parts_belong_to_the_key(void **state) {
    AUTO(dict_free) DICT(char) dict = {0};
    *dict_insert(&dict, NULL, key_text("ab"), key_text("c")) = 1;
    *dict_insert(&dict, NULL, key_bytes(NULL, 0)) = 2;
    assert_null(dict_find(&dict, key_text("a"), key_text("bc")));
    assert_null(dict_find(&dict, key_text("abc")));
    assert_null(dict_find(&dict, key_text("ab")));
    assert_int_equal(*dict_find(&dict, key_bytes("abc", 2), key_text("c")), 1);
    assert_int_equal(*dict_find(&dict, key_text("")), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_keys_with_one_hash_keep_their_own_values),
        cmocka_unit_test(test_the_borders_between_parts_belong_to_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
