#include "little_jvm.h"
#include "unit.h"

static bool is_at(struct little_reader *reader, size_t depth, const char *name, uint32_t line) {
    struct runtime_place place = {
        .name = name, .file = "com/shop/Till.java", .line = line, .declared_line = line / 10 * 10};
    return reader->frames[depth].offset == runtime_frame(&reader->runtime, place).offset;
}

static void open_little(struct little_reader *reader) {
    little_jvm_make();
    assert_int_equal(little_reader_open(reader), LAYOUT_READ);
}

static void test_walks_stubs_compiled_and_interpreted_frames(void **state) {
    struct little_reader reader;
    open_little(&reader);
    assert_int_equal(little_reader_walk(&reader, SECOND).count, 4);
    assert_true(is_at(&reader, 1, "com.shop.Till.add", 30));
    assert_true(is_at(&reader, 2, "com.shop.Till.ring", 21));
    assert_true(is_at(&reader, 3, "com.shop.Till.open", 11));
    little_reader_close(&reader);
}

static void test_finds_the_caller_at_each_instruction(void **state) {
    static const struct {
        uint64_t offset, words_on_stack;
    } places[] = {{0, 1}, {1, 2}, {5, 4}, {10, 4}, {14, 2}, {15, 1}};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        struct little_reader reader;
        open_little(&reader);
        uint64_t frame[] = {0, 0, little.stack[4], little.stack[5]};
        size_t words = places[i].words_on_stack;
        memset(little.stack, 0, 6 * sizeof *frame);
        memcpy(little.stack, frame + 4 - words, words * sizeof *frame);
        little.pc = NMETHOD + CODE_OFFSET + places[i].offset;
        little.fp = words == 1 ? frame[2] : 0;
        struct walk walk = little_reader_walk(&reader, SECOND);
        assert_true(is_at(&reader, walk.count - 1, "com.shop.Till.open", 11));
        little_reader_close(&reader);
    }
}

static void test_a_sample_from_when_code_was_replaced_is_truncated(void **state) {
    struct little_reader reader;
    open_little(&reader);
    little_reader_walk(&reader, SECOND);
    put(COMPILE_ID, 8, 4);
    put(little.collections, 1, 4);
    put_bytes(little.class_name + 8, "com/shop/Safe", 13);
    assert_int_equal(little_reader_walk(&reader, SECOND + 10 * MILLISECOND).end, STACK_CODE_GONE);

    little_reader_walk(&reader, SECOND + 20 * MILLISECOND);
    assert_int_equal(little_reader_walk(&reader, 2 * SECOND).count, 4);
    assert_true(is_at(&reader, 3, "com.shop.Safe.open", 11));
    little_reader_close(&reader);
}

static void test_what_is_first_read_long_after_a_collection_is_not_believed(void **state) {
    struct little_reader reader;
    open_little(&reader);
    jvm_begin_sample(&reader.jvm, SECOND, SECOND);
    put(little.collections, 1, 4);
    jvm_begin_sample(&reader.jvm, 2 * SECOND, 2 * SECOND + 30 * MILLISECOND);
    assert_int_equal(little_reader_walk(&reader, 2 * SECOND).end, STACK_CODE_GONE);
    assert_int_equal(little_reader_walk(&reader, 3 * SECOND).count, 4);
    little_reader_close(&reader);
}

static void test_refuses_what_it_does_not_know(void **state) {
    struct little_reader reader;
    little_jvm_make();
    put(little.version, NEWEST_JAVA + 1, 4);
    assert_int_equal(little_reader_open(&reader), LAYOUT_OTHER_VERSION);
    assert_int_equal(reader.jvm.layout.java, NEWEST_JAVA + 1);
    little_reader_close(&reader);

    little_jvm_make();
    put(little.frame_size_entry + 8, add_text("_renamed"), 8);
    assert_int_equal(little_reader_open(&reader), LAYOUT_NOT_UNDERSTOOD);
    little_reader_close(&reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_walks_stubs_compiled_and_interpreted_frames),
        cmocka_unit_test(test_finds_the_caller_at_each_instruction),
        cmocka_unit_test(test_a_sample_from_when_code_was_replaced_is_truncated),
        cmocka_unit_test(test_what_is_first_read_long_after_a_collection_is_not_believed),
        cmocka_unit_test(test_refuses_what_it_does_not_know),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
