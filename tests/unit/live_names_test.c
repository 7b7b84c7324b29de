/* The names that exist only while recording: the kernel's, and those of JIT code. */
#include "track/jit/jit_table.h"
#include "track/kernel/kallsyms.h"
#include "unit.h"

static struct span span_of(const char *text) {
    return (struct span){(const uint8_t *)text, strlen(text)};
}

static const char *kernel_name(const struct kallsyms *table, uint64_t address) {
    struct kernel_symbol symbol;
    return kallsyms_find(table, address, &symbol) ? symbol.name : "none";
}

static void kallsyms_may_arrive_in_any_pieces(void **state) {
    const char *text = "ffff000000001000 T _stext\n"
                       "ffff000000001000 T start\n"
                       "ffff0000000010f0 T __pfx_second\n"
                       "ffff000000001100 t second\n"
                       "ffff000000001180 D some_data\n"
                       "ffff000000001200 T _etext\n"
                       "ffff000000900040 t later\t[disk]\n"
                       "ffff000000900000 t earlier\t[disk]\n";
    for (size_t cut = 0; cut < strlen(text); cut++) {
        AUTO(kallsyms_free) struct kallsyms table = {0};
        kallsyms_add_text(&table, (struct span){(const uint8_t *)text, cut});
        kallsyms_add_text(&table, span_of(text + cut));
        kallsyms_finish(&table);
        assert_string_equal(kernel_name(&table, 0xffff000000000fff), "none");
        assert_string_equal(kernel_name(&table, 0xffff000000001000), "start");
        assert_string_equal(kernel_name(&table, 0xffff0000000011ff), "second");
        assert_string_equal(kernel_name(&table, 0xffff000000800000), "none");
        struct kernel_symbol symbol;
        assert_true(kallsyms_find(&table, 0xffff00000090003f, &symbol));
        assert_string_equal(symbol.name, "earlier");
        assert_string_equal(symbol.owner, "disk");
    }
}

static void assert_jit_name(const struct jit_table *table, const char *file, uint64_t address,
                            uint64_t time, const char *name) {
    const struct jit_code *code = jit_table_find(table, address, time);
    assert_non_null(code);
    assert_int_equal(code->name_length, strlen(name));
    assert_memory_equal(file + code->name_position, name, strlen(name));
}

static void a_perf_map_is_read_as_it_grows_in_all_its_spellings(void **state) {
    const char *file = "\xef\xbb\xbf"
                       "1000 2000 LazyCompile:*spans pages\r\n"
                       "\n"
                       "not a line\n"
                       "0x0000000000004000  0X1F\tint Main.run()\n"
                       "2000 10 reused\n";
    AUTO(jit_table_free) struct jit_table table = {0};
    jit_table_read_map(&table, (struct span){(const uint8_t *)file, strlen(file) - 3}, 0);
    jit_table_read_map(&table, span_of(file), 50);
    assert_int_equal(table.codes.len, 3);
    assert_jit_name(&table, file, 0x2fff, 99, "LazyCompile:*spans pages");
    assert_jit_name(&table, file, 0x401e, 99, "int Main.run()");
    assert_jit_name(&table, file, 0x2000, 49, "LazyCompile:*spans pages");
    assert_jit_name(&table, file, 0x2000, 50, "reused");
    assert_null(jit_table_find(&table, 0x3000, 99));
}

static void add_words(struct buffer *file, const uint64_t *words, size_t count) {
    buffer_add(file, words, count * sizeof *words);
}

static void a_jitdump_tells_when_code_came_and_moved(void **state) {
    AUTO(buffer_free) struct buffer file = {0};
    add_words(&file, (uint64_t[]){UINT64_C(1) << 32 | 0x4a695444, 40, 0, 0, 0}, 5);
    add_words(&file, (uint64_t[]){UINT64_C(64) << 32, 10, 0, 0x1000, 0x1000, 0x20, 0}, 7);
    buffer_add(&file, "moving\0", 8);
    add_words(&file, (uint64_t[]){UINT64_C(64) << 32 | 1, 20, 0, 0, 0x1000, 0x9000, 0x20, 0}, 8);

    AUTO(jit_table_free) struct jit_table table = {0};
    for (size_t size = 0; size <= file.len; size++)
        jit_table_read_dump(&table, (struct span){file.items, size});
    assert_null(jit_table_find(&table, 0x1010, 9));
    assert_jit_name(&table, (char *)file.items, 0x1010, 10, "moving");
    assert_null(jit_table_find(&table, 0x9010, 19));
    assert_jit_name(&table, (char *)file.items, 0x9010, 20, "moving");
    assert_int_equal(table.latest_time, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kallsyms_may_arrive_in_any_pieces),
        cmocka_unit_test(a_perf_map_is_read_as_it_grows_in_all_its_spellings),
        cmocka_unit_test(a_jitdump_tells_when_code_came_and_moved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
