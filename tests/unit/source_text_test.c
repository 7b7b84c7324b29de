#include "symbols/source/check.h"

#include "unit.h"

static struct span span_of(const char *text) {
    return (struct span){(const uint8_t *)text, strlen(text)};
}

/* `expected` has a bar after each line. */
static void check_lines(const char *content, bool lone_cr, const char *expected) {
    AUTO(source_text_free) struct source_text text = source_text_split(span_of(content), lone_cr);
    AUTO(buffer_free) struct buffer lines = {0};
    for (uint32_t number = 1; number <= text.starts.len; number++) {
        source_text_add_line(&text, number, &lines);
        buffer_add_byte(&lines, '|');
    }
    assert_string_equal(buffer_string(&lines), expected);
}

static void lines_end_as_the_compiler_has_them(void **state) {
    check_lines("a\n\nb", true, "a||b|");
    check_lines("a\r\n\r\nb\r\n", true, "a||b|");
    check_lines("a\r\rb\r", true, "a||b|");
    check_lines("a\r\r\nb\n", true, "a||b|");
    check_lines("a\rb\r\nc\n", false, "a\rb|c|");
}

static void text_becomes_utf8(void **state) {
    check_lines("\xef\xbb\xbfint\tx;\n", true, "int\tx;|");
    check_lines("caf\xe9 \x93q\x94\ncafé\n", true, "café “q”|café|");
}

static void a_long_line_is_cut_between_characters(void **state) {
    AUTO(buffer_free) struct buffer content = {0};
    AUTO(buffer_free) struct buffer expected = {0};
    for (int i = 0; i < SOURCE_LINE_LIMIT; i++) {
        buffer_add_text(&content, "€");
        buffer_add_text(&expected, i * 3 < SOURCE_LINE_LIMIT ? "€" : "");
    }
    buffer_add_text(&expected, "…|");
    check_lines(buffer_string(&content), true, buffer_string(&expected));
}

static void only_source_has_a_source_name(void **state) {
    static const char *const source[] = {"a.c", "/x/A.CPP", "m.F90", "/usr/include/c++/12/vector"};
    static const char *const other[] = {
        "/etc/passwd", "/home/u/.ssh/id_rsa", "x.c/.env", "settings.py", "key.pem", "a.c.txt"};
    for (size_t i = 0; i < ARRAY_LEN(source); i++)
        assert_true(source_has_source_name(source[i]));
    for (size_t i = 0; i < ARRAY_LEN(other); i++)
        assert_false(source_has_source_name(other[i]));
    assert_false(source_is_text((struct span){(const uint8_t *)"a\0b", 3}));
}

static bool declares(const char *content, const char *name) {
    AUTO(source_text_free) struct source_text text = source_text_split(span_of(content), true);
    struct declaration declaration = {name, 1};
    struct source_request request = {.declarations = {&declaration, 1, 1}};
    return source_holds_declaration(&request, &text);
}

static void a_function_is_found_at_its_declaration(void **state) {
    assert_true(declares("T Table::find(T key) {", "int ns::Table<int>::find(int) const"));
    assert_true(declares("__libc_malloc (size_t bytes)", "__GI___libc_malloc"));
    assert_true(declares("SUBROUTINE Relax(grid)", "__solver_MOD_relax"));
    assert_true(declares("ENTRY_P2ALIGN (MEMMOVE, 6)", "__memmove_avx_unaligned"));
    assert_true(declares("run([&](int i) {", "main::{lambda(int)#1}::operator()(int) const"));
    assert_true(declares("fn run() { x.map(|y| y) }", "app::run::{closure#0}"));
    assert_true(declares("func (s *Server) Serve() {", "main.(*Server).Serve.func1"));
    assert_false(declares("const char *domain = \"secret\";", "main"));
    assert_false(declares("anything", ""));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_end_as_the_compiler_has_them),
        cmocka_unit_test(text_becomes_utf8),
        cmocka_unit_test(a_long_line_is_cut_between_characters),
        cmocka_unit_test(only_source_has_a_source_name),
        cmocka_unit_test(a_function_is_found_at_its_declaration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
