/* Naming where there is no file to read. */
#include "symbols/recorded_symbols.h"
#include "symbols/resolve.h"
#include "unit.h"

static struct recording *recording_with(enum module_kind kind, const char *path) {
    struct recording *recording = memory_new(1, sizeof *recording);
    vec_push(&recording->modules,
             (struct recorded_module){.info = {kind, path, "", .problem = ""}, .held_fd = -1});
    return recording;
}

static void add_symbol(struct recording *recording, uint64_t offset, uint64_t size,
                       const char *name, const char *owner) {
    vec_push(&recording->modules.items[0].symbols,
             (struct symbol_info){
                 .offset = offset, .size = size, .name = name, .owner = owner, .file = ""});
}

static const struct named_function *function_at(struct recording *recording, uint64_t offset,
                                                uint32_t into_function) {
    vec_push(&recording->frames, (struct recorded_frame){offset, 0, into_function});
    resolve(recording, &(struct resolve_options){0});
    const struct names *names = recording->modules.items[0].names;
    const struct named_offset *at = names_find(names, offset);
    assert_int_equal(at->place_count, 1);
    return &names->functions.items[names->places.items[at->first_place].function];
}

static const char *text(const struct recording *recording, uint32_t number) {
    return interned(&recording->modules.items[0].names->strings, number);
}

static const char *name_at(struct recording *recording, uint64_t offset, uint32_t into_function) {
    return text(recording, function_at(recording, offset, into_function)->name);
}

static void the_last_symbol_written_wins(void **state) {
    static const char *const names[] = {"a", "b", "c", "d", "e", "f@g.cold"};
    for (uint64_t round = 0, seed = 1; round < 30; round++) {
        struct recording *recording = recording_with(MODULE_ANONYMOUS, "[anon]");
        const char *expected[64] = {0};
        for (size_t i = 0; i < ARRAY_LEN(names); i++) {
            uint64_t start = random_below(&seed, 40), size = random_below(&seed, 24);
            add_symbol(recording, start, size, names[i], "");
            for (uint64_t at = start; at < start + size; at++)
                expected[at] = names[i];
        }
        for (uint64_t at = 0; at < ARRAY_LEN(expected); at++)
            assert_string_equal(name_at(recording, at, 0), expected[at] ? expected[at] : "[jit]");
        recording_free(recording);
    }
}

static void the_kernel_is_named_from_the_recording(void **state) {
    struct recording *recording = recording_with(MODULE_KERNEL, "[kernel]");
    const uint64_t base = 0xffffffffc0000000;
    add_symbol(recording, base, 0x40, "ext4_read.isra.0", "ext4");
    assert_string_equal(name_at(recording, base + 0x3f, 0), "ext4_read");
    assert_string_equal(text(recording, function_at(recording, base, 0)->owner), "ext4");
    assert_string_equal(name_at(recording, base + 0x40, 0), "[kernel]");
    assert_int_equal(function_at(recording, UINT64_MAX, 0)->flags, FUNCTION_UNNAMED);
    recording_free(recording);
}

static void a_function_of_a_lost_file_has_one_name(void **state) {
    struct recording *recording = recording_with(MODULE_FILE, "/absent/libgone.so");
    vec_push(&recording->modules.items[0].info.segments,
             (struct segment){0x1000, 0x5000, 0x1000, true});
    assert_string_equal(name_at(recording, 0x1200, 1), "libgone.so+0x5200");
    assert_string_equal(name_at(recording, 0x1230, 0x31), "libgone.so+0x5200");
    const struct names *names = recording->modules.items[0].names;
    assert_int_equal(names->level, NAMES_NO_FILE);
    assert_string_equal(text(recording, names->problem), "/absent/libgone.so was not found");
    recording_free(recording);
}

static void kernel_namesakes_differ_and_clones_do_not(void **state) {
    struct symbol_info symbols[] = {
        {.offset = 0xffffffff81001040, .size = 0x80, .name = "show", .owner = "", .file = ""},
        {.offset = 0xffffffff81203300, .size = 0x60, .name = "show", .owner = "", .file = ""},
        {.offset = 0xffffffff81300100,
         .size = 0x60,
         .name = "copy.part.0",
         .owner = "",
         .file = ""},
        {.offset = 0xffffffff81300200, .size = 0x40, .name = "copy", .owner = "", .file = ""},
    };
    struct recorded_module kernel = {.info.kind = MODULE_KERNEL,
                                     .symbols = {symbols, ARRAY_LEN(symbols)}};
    uint32_t show = recorded_symbol_tag(&kernel, &symbols[0]);
    assert_int_not_equal(show, recorded_symbol_tag(&kernel, &symbols[1]));
    assert_int_equal(recorded_symbol_tag(&kernel, &symbols[2]),
                     recorded_symbol_tag(&kernel, &symbols[3]));
    symbols[0].offset += 0x3a00000; /* as after another boot */
    assert_int_equal(show, recorded_symbol_tag(&kernel, &symbols[0]));
}

int main(void) {
    unsetenv("DEBUGINFOD_URLS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_namesakes_differ_and_clones_do_not),
        cmocka_unit_test(the_last_symbol_written_wins),
        cmocka_unit_test(the_kernel_is_named_from_the_recording),
        cmocka_unit_test(a_function_of_a_lost_file_has_one_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
