#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "unit.h"

#include <locale.h>
#include <wchar.h>

static void add_random_text(struct buffer *text, uint64_t *seed, const char *alphabet) {
    for (size_t left = random_below(seed, 9); left; left--)
        buffer_add_byte(text, alphabet[random_below(seed, strlen(alphabet))]);
}

static void test_utf8_is_decoded_as_the_c_library_does(void **state) {
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        skip();
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        AUTO(buffer_free) struct buffer text = {0};
        add_random_text(&text, &seed, "a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xed\xef\xf0\xf4\xf5");
        for (const char *at = buffer_string(&text); *at;) {
            wchar_t expected;
            size_t length = mbrtowc(&expected, at, strlen(at), &(mbstate_t){0});
            bool valid = length <= 4 && expected <= 0x10ffff;
            const char *next = at + (valid ? length : 1);
            assert_int_equal(utf8_next(&at), valid ? (int32_t)expected : -1);
            assert_ptr_equal(at, next);
        }
    }
}

static void test_nothing_that_steers_a_terminal_is_printed(void **state) {
    static const char *const cases[][2] = {
        {"naïve 関数", "naïve 関数"}, {"\033[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},   {"\xe2\x80\xae", "\\xe2\\x80\\xae"},
        {"caf\xe9", "caf\\xe9"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(buffer_free) struct buffer out = {0};
        text_add_printable(&out, cases[i][0]);
        assert_string_equal(buffer_string(&out), cases[i][1]);
    }
}

static void test_an_error_prints_its_context_cause_and_next_step(void **state) {
    struct error *err = error_hint(error_new("no %s", "\033file"), "this\nor that");
    err = error_wrap(err, "cannot read");
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    error_print(err, stream);
    fclose(stream);
    error_free(err);
    assert_string_equal(text, "scorch: cannot read: no \\x1bfile\n  try: this\n       or that\n");
}

static void test_a_real_shell_reads_quoted_words_back(void **state) {
    AUTO(buffer_free) struct buffer command = {0}, expected = {0}, printed = {0};
    buffer_add_text(&command, "printf '<%s>'");
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        AUTO(buffer_free) struct buffer word = {0};
        add_random_text(&word, &seed, "a=-'\"\\$ \t\n*?~#{,}!\xff");
        buffer_add_byte(&command, ' ');
        text_add_shell_word(&command, buffer_string(&word));
        buffer_printf(&expected, "<%s>", buffer_string(&word));
    }
    FILE *shell = popen(buffer_string(&command), "r");
    assert_true(file_read_fd(fileno(shell), SIZE_MAX, &printed));
    assert_int_equal(pclose(shell), 0);
    assert_string_equal(buffer_string(&printed), buffer_string(&expected));
}

static void test_each_slip_of_the_hand_counts_once(void **state) {
    static const char *const slips[] = {"recor", "rrecord", "racord", "recrod"};
    for (size_t i = 0; i < ARRAY_LEN(slips); i++) {
        assert_int_equal(text_distance("record", slips[i]), 1);
        assert_int_equal(text_distance(slips[i], "record"), 1);
    }
    assert_int_equal(text_distance("record", "record"), 0);
    assert_int_equal(text_distance("record", "report"), 2);
    AUTO_FREE char *long_word = string_format("%0500d", 0);
    assert_int_equal(text_distance(long_word, ""), 64);
}

static void test_only_whole_numbers_in_range_are_parsed(void **state) {
    uint64_t number;
    assert_true(text_parse_number("18446744073709551615", 0, UINT64_MAX, &number));
    assert_int_equal(number, UINT64_MAX);
    assert_true(text_parse_number("010", 10, 10, &number));
    assert_false(text_parse_number("9", 10, 20, &number));
    assert_false(text_parse_number("21", 10, 20, &number));
    static const char *const bad[] = {"", "-1", "+1", " 1", "1 ", "0x1", "18446744073709551616"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(text_parse_number(bad[i], 0, UINT64_MAX, &number));
}

static void test_durations_are_parsed(void **state) {
    static const struct {
        const char *text;
        uint64_t ns;
    } good[] = {
        {"3", 3 * SECOND},          {"500ms", SECOND / 2}, {"0.3s", 300 * MILLISECOND},
        {"2m", 120 * SECOND},       {"1h", 3600 * SECOND}, {"7d", 604800 * SECOND},
        {"20us", 20 * MICROSECOND},
    };
    uint64_t ns;
    for (size_t i = 0; i < ARRAY_LEN(good); i++) {
        assert_true(text_parse_duration(good[i].text, &ns));
        assert_int_equal(ns, good[i].ns);
    }
    static const char *const bad[] = {"",    "s",   "-1s",  "1 s",   "1x",       "inf",
                                      "nan", "1e3", "0x10", "1.2.3", "99999999d"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(text_parse_duration(bad[i], &ns));
}

static void test_amounts_are_spelled_for_people(void **state) {
    assert_string_equal(text_count(0).text, "0");
    assert_string_equal(text_count(999).text, "999");
    assert_string_equal(text_count(1000).text, "1,000");
    assert_string_equal(text_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(text_duration(0).text, "0 s");
    assert_string_equal(text_duration(1234).text, "1.23 us");
    assert_string_equal(text_duration(9999999).text, "10.0 ms");
    assert_string_equal(text_duration(999999999).text, "1.00 s");
    assert_string_equal(text_byte_size(1023).text, "1023 B");
    assert_string_equal(text_byte_size(1536).text, "1.50 KB");
    assert_string_equal(text_byte_size(UINT64_C(5) << 30).text, "5.00 GB");
}

static void assert_real_is_spelled(double number) {
    char ours[NUMBER_TEXT_SIZE + 1], theirs[64];
    *text_put_real(ours, number) = '\0';
    snprintf(theirs, sizeof theirs, "%.15g", number);
    assert_string_equal(ours, theirs);
}

static void test_numbers_are_spelled_as_printf_does(void **state) {
    static const double odd[] = {
        0, -0.0, 1, 0.5, 1e-6, 1e9, 999999999.999999, -1.2345678901234567e-308};
    for (size_t i = 0; i < ARRAY_LEN(odd); i++)
        assert_real_is_spelled(odd[i]);
    for (uint64_t i = 0; i < 20000; i++) {
        uint64_t number = i < 64 ? UINT64_MAX >> i : hash_u64(i) >> i % 64;
        char ours[NUMBER_TEXT_SIZE + 1], theirs[64];
        *text_put_uint(ours, number) = '\0';
        snprintf(theirs, sizeof theirs, "%llu", (unsigned long long)number);
        assert_string_equal(ours, theirs);
        assert_real_is_spelled((double)number / 1e6);
        assert_real_is_spelled((double)number / 7);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_utf8_is_decoded_as_the_c_library_does),
        cmocka_unit_test(test_nothing_that_steers_a_terminal_is_printed),
        cmocka_unit_test(test_an_error_prints_its_context_cause_and_next_step),
        cmocka_unit_test(test_a_real_shell_reads_quoted_words_back),
        cmocka_unit_test(test_each_slip_of_the_hand_counts_once),
        cmocka_unit_test(test_only_whole_numbers_in_range_are_parsed),
        cmocka_unit_test(test_durations_are_parsed),
        cmocka_unit_test(test_numbers_are_spelled_as_printf_does),
        cmocka_unit_test(test_amounts_are_spelled_for_people),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
