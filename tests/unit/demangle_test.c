#include "symbols/demangle.h"
#include "unit.h"

static void assert_demangles(const char *symbol, const char *expected) {
    AUTO(buffer_free) struct buffer out = {0};
    name_add_demangled(&out, symbol);
    assert_string_equal(buffer_string(&out), expected);
}

static void each_language_reads_as_it_was_written(void **state) {
    assert_demangles("_ZNK4shop4Till4ringEj", "shop::Till::ring(unsigned int) const");
    assert_demangles("_ZN4shop4sell17h0123456789abcdefE", "shop::sell");
    assert_demangles("_RNvNtCs1234_4shop4till4ring", "shop::till::ring");
    assert_demangles("__physics_MOD_advance", "physics::advance");
    assert_demangles("example.org/m@v1.(*Till).Ring", "example.org/m@v1.(*Till).Ring");
}

static void versions_and_clone_suffixes_go(void **state) {
    assert_demangles("memcpy@@GLIBC_2.14", "memcpy");
    assert_demangles("parse.part.0.isra.3.cold", "parse");
    assert_demangles("_Z5parsei.constprop.0.llvm.8812", "parse(int)");
    assert_demangles("main._omp_fn.0", "main._omp_fn.0");
    assert_demangles(".cold", ".cold");
    assert_int_equal(name_cold_parent("parse.part.0.cold.2"), strlen("parse.part.0"));
    assert_int_equal(name_cold_parent("scold"), 0);
}

static void what_is_not_valid_stays(void **state) {
    assert_demangles("_Z", "_Z");
    assert_demangles("_ZN4sho", "_ZN4sho");
    assert_demangles("_RAND_bytes", "_RAND_bytes");
}

/* Each parameter is a pair of the one before, so the name doubles thirty times. */
static void a_name_that_explodes_stays(void **state) {
    AUTO(buffer_free) struct buffer name = {0};
    buffer_add_text(&name, "_Z1f1pIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRST"; *digit; digit++)
        buffer_printf(&name, "S_IS%c_S%c_E", *digit, *digit);
    assert_demangles(buffer_string(&name), buffer_string(&name));
}

static void a_long_name_is_still_demangled(void **state) {
    AUTO(buffer_free) struct buffer name = {0}, expected = {0};
    buffer_add_text(&name, "_ZN");
    for (int i = 0; i < 300; i++) {
        buffer_add_text(&name, "5scope");
        buffer_add_text(&expected, "scope::");
    }
    buffer_add_text(&name, "1fEv");
    buffer_add_text(&expected, "f()");
    assert_demangles(buffer_string(&name), buffer_string(&expected));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_language_reads_as_it_was_written),
        cmocka_unit_test(versions_and_clone_suffixes_go),
        cmocka_unit_test(what_is_not_valid_stays),
        cmocka_unit_test(a_name_that_explodes_stays),
        cmocka_unit_test(a_long_name_is_still_demangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
