#include "base/buffer.h"
#include "unit.h"

#define CURSOR(...)                                                                                \
    cursor_of((struct span){(const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__}})

static void test_numbers_are_little_endian(void **state) {
    struct cursor cursor = CURSOR(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 0xff);
    assert_int_equal(cursor_u8(&cursor), 0x01);
    assert_int_equal(cursor_u16(&cursor), 0x0302);
    assert_int_equal(cursor_u32(&cursor), 0x07060504);
    assert_int_equal(cursor_u64(&cursor), 0xff0e0d0c0b0a0908);
    assert_false(cursor.failed);
}

static void test_a_read_past_the_end_fails_for_good(void **state) {
    struct cursor cursor = CURSOR(1, 2, 3);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

static void test_an_offset_may_reach_the_end_but_not_pass_it(void **state) {
    struct span bytes = {(const uint8_t *)"abc", 3};
    assert_false(cursor_at(bytes, 3).failed);
    assert_true(cursor_at(bytes, 4).failed);
    assert_true(cursor_at(bytes, (UINT64_C(1) << 32) + 1).failed);
    assert_true(cursor_at(bytes, UINT64_MAX).failed);
}

static void test_leb_numbers_decode(void **state) {
    struct cursor cursor = CURSOR(0x7f, 0x80, 0x01, 0xb9, 0x64, 0x80, 0x80, 0x00);
    assert_int_equal(cursor_uleb(&cursor), 127);
    assert_int_equal(cursor_uleb(&cursor), 128);
    assert_int_equal(cursor_uleb(&cursor), 0x39 + 0x64 * 128);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_false(cursor.failed);

    cursor = CURSOR(0x3f, 0x40, 0xff, 0x00, 0xff, 0x7e, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80,
                    0x80, 0x80, 0x7f);
    assert_int_equal(cursor_sleb(&cursor), 63);
    assert_int_equal(cursor_sleb(&cursor), -64);
    assert_int_equal(cursor_sleb(&cursor), 127);
    assert_int_equal(cursor_sleb(&cursor), -129);
    assert_int_equal(cursor_sleb(&cursor), INT64_MIN);
    assert_false(cursor.failed);
}

static void test_an_unfinished_or_overlong_leb_number_fails(void **state) {
    struct cursor cursors[] = {
        CURSOR(0x81),
        CURSOR(0x81, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x00),
    };
    for (size_t i = 0; i < ARRAY_LEN(cursors); i++) {
        struct cursor copy = cursors[i];
        assert_int_equal(cursor_uleb(&cursors[i]), 0);
        assert_int_equal(cursor_sleb(&copy), 0);
        assert_true(cursors[i].failed && copy.failed);
    }
}

static void test_a_string_needs_its_terminator(void **state) {
    struct cursor cursor = CURSOR('h', 'i', 0, 0, 'n', 'o');
    assert_string_equal(cursor_string(&cursor), "hi");
    assert_string_equal(cursor_string(&cursor), "");
    assert_false(cursor.failed);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

static void add_sleb(struct buffer *buffer, int64_t value) {
    for (; value < -64 || value > 63; value >>= 7)
        buffer_add_byte(buffer, (value & 0x7f) | 0x80);
    buffer_add_byte(buffer, value & 0x7f);
}

static void test_what_is_written_reads_back_and_no_prefix_does(void **state) {
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        unsigned shift = random_below(&seed, 64), size = 1 + random_below(&seed, 8);
        uint64_t number = random_next(&seed) >> shift;
        int64_t signed_number = (int64_t)random_next(&seed) >> shift;
        AUTO(buffer_free) struct buffer buffer = {0};
        buffer_add_uleb(&buffer, number);
        add_sleb(&buffer, signed_number);
        buffer_add_uint(&buffer, number, size);
        buffer_add_blob(&buffer, (struct span){(const uint8_t *)"12345678", size});

        for (size_t length = 0; length <= buffer.len; length++) {
            AUTO_FREE uint8_t *exact = memory_copy(buffer.items, length);
            struct cursor cursor = cursor_of((struct span){exact, length});
            uint64_t uleb = cursor_uleb(&cursor);
            int64_t sleb = cursor_sleb(&cursor);
            uint64_t fixed = cursor_uint(&cursor, size);
            struct span blob = cursor_blob(&cursor);
            assert_int_equal(cursor.failed, length < buffer.len);
            if (cursor.failed)
                continue;
            assert_int_equal(uleb, number);
            assert_int_equal(sleb, signed_number);
            assert_int_equal(fixed, number & UINT64_MAX >> (64 - 8 * size));
            assert_int_equal(blob.size, size);
            assert_memory_equal(blob.data, "12345678", size);
        }
    }
}

static void test_formatted_text_fits_whatever_its_length(void **state) {
    for (int width = 1; width < 300; width++) {
        AUTO(buffer_free) struct buffer buffer = {0};
        buffer_add_text(&buffer, "a");
        buffer_printf(&buffer, "%*d", width, 7);
        assert_int_equal(strlen(buffer_string(&buffer)), 1 + width);
        assert_int_equal(buffer.items[width], '7');
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_numbers_are_little_endian),
        cmocka_unit_test(test_a_read_past_the_end_fails_for_good),
        cmocka_unit_test(test_an_offset_may_reach_the_end_but_not_pass_it),
        cmocka_unit_test(test_leb_numbers_decode),
        cmocka_unit_test(test_an_unfinished_or_overlong_leb_number_fails),
        cmocka_unit_test(test_a_string_needs_its_terminator),
        cmocka_unit_test(test_what_is_written_reads_back_and_no_prefix_does),
        cmocka_unit_test(test_formatted_text_fits_whatever_its_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
