#include "base/interner.h"
#include "unit.h"

static void test_equal_strings_get_one_number_and_never_move(void **state) {
    enum {
        WORDS = 2000
    };
    AUTO(interner_free) struct interner interner = {0};
    struct {
        const char *text;
        uint32_t number;
    } known[WORDS] = {0};
    uint32_t distinct = 0;
    uint64_t seed = 1;
    for (int round = 0; round < 10000; round++) {
        int word = random_below(&seed, WORDS);
        AUTO_FREE char *text = string_format("%*d", word % 97 ? word % 30 : 5000, word);
        uint32_t number = intern(&interner, text);
        if (!known[word].text) {
            known[word].number = distinct++;
            known[word].text = interned(&interner, number);
        }
        assert_int_equal(number, known[word].number);
        assert_ptr_equal(interned(&interner, number), known[word].text);
        assert_string_equal(known[word].text, text);
    }
}

static void test_a_prefix_is_a_string_of_its_own(void **state) {
    AUTO(interner_free) struct interner interner = {0};
    assert_int_equal(intern(&interner, "mainly"), 0);
    assert_int_equal(intern_n(&interner, "mainly", 4), 1);
    assert_int_equal(intern_n(&interner, "mainly", 0), 2);
    assert_int_equal(intern(&interner, "main"), 1);
    assert_int_equal(intern(&interner, ""), 2);
}

static void test_an_arena_gives_zeroed_aligned_and_separate_room(void **state) {
    AUTO(arena_free) struct arena arena = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        size_t size = random_below(&seed, round % 100 ? 300 : 600000);
        uint8_t *room = arena_new(&arena, size);
        assert_int_equal((uintptr_t)room % 8, 0);
        uint8_t bits = 0;
        for (size_t i = 0; i < size; i++)
            bits |= room[i];
        assert_int_equal(bits, 0);
        memset(room, 0xff, size);
    }
}

static void test_a_vector_takes_its_own_item_while_it_grows(void **state) {
    AUTO_VEC u64_vec numbers = {0};
    vec_push(&numbers, 7);
    for (int i = 1; i < 1000; i++)
        vec_push(&numbers, *vec_last(&numbers));
    assert_int_equal(numbers.items[999], 7);
    vec_resize(&numbers, 1);
    vec_resize(&numbers, 2);
    assert_int_equal(numbers.items[0], 7);
    assert_int_equal(numbers.items[1], 0);
}

struct range {
    uint64_t start;
};

static int by_start(const void *a, const void *b) {
    return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static void test_the_upper_bound_agrees_with_counting(void **state) {
    AUTO_VEC VEC(struct range) ranges = {0};
    uint64_t seed = 1;
    while (ranges.len < 60) {
        vec_sort(&ranges, by_start);
        for (uint64_t key = 0; key <= 40; key++) {
            size_t count = 0;
            vec_for_each (range, &ranges)
                count += range->start <= key;
            assert_int_equal(vec_upper_bound(&ranges, start, key), count);
        }
        vec_push(&ranges, (struct range){random_below(&seed, 40)});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_equal_strings_get_one_number_and_never_move),
        cmocka_unit_test(test_a_prefix_is_a_string_of_its_own),
        cmocka_unit_test(test_an_arena_gives_zeroed_aligned_and_separate_room),
        cmocka_unit_test(test_a_vector_takes_its_own_item_while_it_grows),
        cmocka_unit_test(test_the_upper_bound_agrees_with_counting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
