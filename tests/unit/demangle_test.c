#include "symbols/names/demangle.h"
#include "symbols/names/language_names.h"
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
    assert_demangles("?ring@Till@shop@@QEBAXI@Z", "shop::Till::ring");
    assert_demangles("??1Till@shop@@QEAA@XZ", "shop::Till::~Till");
    assert_demangles("??$max@H@@YAHHH@Z", "??$max@H@@YAHHH@Z");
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

static void the_parts_of_a_function_share_its_name_and_tag(void **state) {
    const char *const ramp = "_ZN4shop7restockEi";
    const char *const parts[] = {
        "_ZN4shop7restockEPZNS_7restockEiE24_ZN4shop7restockEi.Frame.actor.cold",
        "_ZN4shop7restockEi.resume", "_ZN4shop7restockEi.isra.0"};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        assert_demangles(parts[i], "shop::restock(int)");
        assert_int_equal(name_tag(parts[i]), name_tag(ramp));
    }
    assert_demangles("task.resume", "task.resume");
    assert_int_equal(name_tag("_ZN4TillD0Ev"), name_tag("_ZN4TillD2Ev"));
    assert_true(name_is_unique("_ZN4YAML5Chunk4sizeEv"));
    assert_false(name_is_unique("_ZN4shopL4ringEv") || name_is_unique("_Z4eachIZL1fvEUlvE_EvT_"));
    /* Two local classes, both printed as f()::A. */
    assert_int_not_equal(name_tag("_ZZ1fvEN1A1gEv"), name_tag("_ZZ1fvEN1A1gE_0v"));
}

static void other_schemes_are_undone(void **state) {
    static const struct {
        bool (*add)(struct buffer *out, const char *symbol);
        const char *symbol, *expected; /* "" if it is not of the scheme */
    } cases[] = {
        {name_add_ada, "shop__till__ring__2.11", "shop.till.ring"},
        {name_add_ada, "shop__Oadd__3Xnn", "shop.\"+\""},
        {name_add_ada, "shop__workerTKB", "shop.worker"},
        {name_add_ada, "shop__lock__wait_B13b", "shop.lock.wait'Barrier"},
        {name_add_ada, "shop__B_1__sell", "shop.sell"},
        {name_add_ada, "shop___elabb", "shop'Elab_Body"},
        {name_add_ada, "__gnat_malloc", ""},
        {name_add_pascal, "P$SHOP_$$_$plus$TVEC$TVEC$$TVEC", "SHOP.operator+(TVEC, TVEC)"},
        {name_add_pascal, "P$SHOP$_$TBOX$1$CRC9F312717_$__$$_PUT$LONGINT",
         "SHOP.TBOX.PUT(LONGINT)"},
        {name_add_pascal, "SYSTEM_$$_STACKTOP$$POINTER", "SYSTEM.STACKTOP"},
        {name_add_pascal, "SYSTEM$_$STR$WORD_$$_K_COMP$crc4E37563F", "SYSTEM.STR.K_COMP(...)"},
        {name_add_pascal, "fpc_copy", ""},
        {name_add_ocaml, "camlStdlib__List__rev__map2_301", "Stdlib.List.rev__map2"},
        {name_add_ocaml, "camlDune__exe__Main.run_12", "Main.run"},
        {name_add_ocaml, "camlShop$ring$$27_7", "Shop.ring'"},
        {name_add_ocaml, "camlShop__$2b$21_81", "Shop.(+!)"},
        {name_add_ocaml, "caml_curry4_1", ""},
        {name_add_haskell, "base_GHCziList_foldlzq_info", "GHC.List.foldl'"},
        {name_add_haskell, "Main_zpzpzp_info", "Main.(+++)"},
        {name_add_haskell, "QuickCheckzm2_TestziGen_zdwsizzed_info", "Test.Gen.sized"},
        {name_add_haskell, "base_GHCziArr_Array_con_info", "GHC.Arr.Array"},
        {name_add_haskell, "stg_BLACKHOLE_info", ""},
        {name_add_haskell, "PKCS7_get_signer_info", ""},
        {name_add_haskell, "get_cpu_info", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(buffer_free) struct buffer out = {0};
        assert_int_equal(cases[i].add(&out, cases[i].symbol), *cases[i].expected != '\0');
        assert_string_equal(buffer_string(&out), cases[i].expected);
    }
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
        cmocka_unit_test(the_parts_of_a_function_share_its_name_and_tag),
        cmocka_unit_test(other_schemes_are_undone),
        cmocka_unit_test(what_is_not_valid_stays),
        cmocka_unit_test(a_name_that_explodes_stays),
        cmocka_unit_test(a_long_name_is_still_demangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
