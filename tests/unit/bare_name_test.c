#include "base/memory.h"
#include "symbols/names/bare_name.h"

#include "unit.h"

static void check(char *(*simplify)(const char *), const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *simple = simplify(cases[i][0]);
        assert_string_equal(simple, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static void bare_names_are_what_people_say(void **state) {
    static const char *const cases[][2] = {
        {"main"},
        {"memcpy@plt"},
        {"libc.so.6+0x1230"},
        {"int ns::Table<std::pair<int, char> >::find(char) const", "ns::Table::find"},
        {"(anonymous namespace)::step(int) [clone .isra.0]", "step"},
        {"a::(anonymous namespace)::step(int)", "a::step"},
        {"Grid::operator()(int, int)", "Grid::operator()"},
        {"std::vector<int>::operator[](unsigned long)", "std::vector::operator[]"},
        {"bool operator< <int>(A<int>, A<int>)", "operator<"},
        {"operator new(unsigned long)", "operator new"},
        {"name[abi:cxx11](int)", "name"},
        {"<app::Grid<T> as core::ops::Index<usize>>::index", "app::Grid::index"},
        {"app::parse::<u8>", "app::parse"},
        {"main.(*Server).Serve", "main.Server.Serve"},
        {"main.main.func2"},
        {"<module> [job.py]", "<module>"},
        {"Model.score.<locals>.<genexpr>"},
        {"<u8>::parse", "u8::parse"},
        {"[unknown]"},
        {""},
    };
    check(bare_name, cases, ARRAY_LEN(cases));
}

static void stable_names_survive_a_rebuild(void **state) {
    static const char *const cases[][2] = {
        {"step.constprop.0.isra.0", "step"},
        {"step.part.3.cold", "step"},
        {"step.cold", "step"},
        {"step.llvm.1234567890", "step"},
        {"step.lto_priv.0", "step"},
        {"step(int) [clone .constprop.1] [clone .cold]", "step(int)"},
        {"app::parse::h0123456789abcdef", "app::parse"},
        {"app[1a2b3c4d5e6f7a8b]::run::{closure#2}", "app::run::{closure}"},
        {"main::{lambda(int)#3}::operator()(int) const",
         "main::{lambda(int)}::operator()(int) const"},
        {"main::$_12::operator()()", "main::$_::operator()()"},
        {"main.main.func2", "main.main.func"},
        {"main.part"},
        {"main.clone"},
        {"sha256_block"},
        {"Table<2>::find(int [4])"},
        {"libfoo.so.1+0x10"},
    };
    check(stable_name, cases, ARRAY_LEN(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bare_names_are_what_people_say),
        cmocka_unit_test(stable_names_survive_a_rebuild),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
