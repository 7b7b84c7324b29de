/* Finding Go's table through the moduledata, in the layout of each release. */
#include "image/go_table.h"
#include "image/layout.h"
#include "unit.h"

enum {
    BASE = 0x400000,
    TEXT = 0x401230,
    /* Indexes among the words of the file. */
    TABLE = 0,
    FUNCTIONS = 12,
    FUNCTION_DATA = 24,
    TABLE_END = 32,
    OTHER_DATA = 36,
    MODULE = 40,
    WORDS = MODULE + 64,
};

static uint64_t address_of(size_t word) {
    return BASE + 8 * word;
}

struct layout {
    uint32_t magic;
    size_t data_field;  /* of the moduledata */
    bool data_in_table; /* and then the next field is the table's end */
};

static void write_program(uint64_t file[WORDS], struct layout layout) {
    const uint64_t header[] = {
        UINT64_C(0x0801) << 48 | layout.magic, 1, 0, 0, 72, 80, 80, 80, UINT64_C(8) * FUNCTIONS};
    memcpy(file + TABLE, header, sizeof header);
    file[FUNCTIONS] = UINT64_C(16) << 32; /* one function, of 0x40 bytes */
    file[FUNCTIONS + 1] = 0x40;
    uint64_t *module = file + MODULE;
    module[0] = address_of(TABLE);
    module[1] = address_of(TABLE) + 72;
    module[22] = TEXT;
    for (size_t field = 37; field < layout.data_field; field++)
        module[field] = address_of(TABLE_END);
    module[layout.data_field] = address_of(layout.data_in_table ? FUNCTION_DATA : OTHER_DATA);
    module[layout.data_field + 1] = layout.data_in_table ? address_of(TABLE_END) : 0;
}

static void assert_found(const uint64_t file[WORDS], struct span relocations, size_t data) {
    struct segment segment = {.address = BASE, .size = UINT64_C(8) * WORDS};
    struct image image = {
        .bytes = {(const uint8_t *)file, segment.size},
        .arch = arch_by_name("x86_64"),
        .segments = {&segment, 1},
        .go_lines = {{(const uint8_t *)file, (size_t)8 * TABLE_END}, address_of(TABLE)},
        .go_module = {{(const uint8_t *)(file + MODULE), (size_t)8 * 64}, address_of(MODULE)},
        .relocations = relocations,
    };
    go_table_locate(&image);
    struct go_table table;
    struct go_function function;
    assert_true(go_table_open(&table, &image));
    assert_true(go_table_function(&table, TEXT + 0x3f, &function));
    assert_int_equal(function.start, TEXT);
    assert_false(go_table_function(&table, TEXT + 0x40, &function));
    assert_ptr_equal(table.function_data.data, file + data);
}

static const struct layout go_1_18 = {.magic = 0xfffffff0, .data_field = 38},
                           go_1_20 = {.magic = 0xfffffff1, .data_field = 40},
                           go_1_26 = {.magic = 0xfffffff1, .data_field = 40, .data_in_table = true},
                           go_1_27 = {.magic = 0xfffffff1, .data_field = 43, .data_in_table = true};

static void the_code_and_its_data_are_found_in_each_release(void **state) {
    const struct layout layouts[] = {go_1_18, go_1_20, go_1_26, go_1_27};
    for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
        uint64_t file[WORDS] = {0};
        write_program(file, layouts[i]);
        assert_found(file, (struct span){0}, layouts[i].data_in_table ? FUNCTION_DATA : OTHER_DATA);
    }
}

static void addresses_that_only_relocations_hold_are_found(void **state) {
    uint64_t file[WORDS] = {0}, relocations[WORDS - MODULE][3] = {0};
    write_program(file, go_1_27);
    for (size_t i = MODULE; i < WORDS; i++) {
        relocations[i - MODULE][0] = address_of(i);
        relocations[i - MODULE][2] = file[i];
        file[i] = 0;
    }
    assert_found(file, (struct span){(const uint8_t *)relocations, sizeof relocations},
                 FUNCTION_DATA);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_code_and_its_data_are_found_in_each_release),
        cmocka_unit_test(addresses_that_only_relocations_hold_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
