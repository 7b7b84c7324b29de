#include "sketch.h"

#include "output/export/export.h"
#include "output/stream.h"
#include "output/text/shorten.h"
#include "output/views/report.h"

#include <math.h>

struct capture {
    char *text;
    size_t size;
    FILE *stream;
};

static void capture_free(struct capture *capture) {
    fclose(capture->stream);
    free(capture->text);
}

#define CAPTURE(name)                                                                              \
    AUTO(capture_free) struct capture name = {0};                                                  \
    name.stream = open_memstream(&name.text, &name.size)

static const char *captured(struct capture *capture) {
    fflush(capture->stream);
    return capture->text;
}

static void json_is_valid_whatever_the_bytes(void **state) {
    CAPTURE(out);
    struct json json = {out.stream};
    json_array(&json, NULL);
    json_string(&json, NULL, "a\"\\\n\x1b\xff\xc3\xa9\xed\xa0\x80");
    json_real(&json, NULL, NAN);
    json_end_array(&json);
    assert_string_equal(
        captured(&out),
        "[\n  \"a\\\"\\\\\\u000a\\u001b\\\\xffé\\\\xed\\\\xa0\\\\x80\",\n  null\n]\n");
}

static void no_csv_cell_is_a_formula(void **state) {
    const char *const cells[] = {"=1+1", "+x",   "-[A b]",      "@f", " =x",
                                 "\t=x", "a;=b", "f(a, \"b\")", "a-b"};
    CAPTURE(out);
    struct table table = {.out = &(struct output){.csv = out.stream}, .fields = "name"};
    for (size_t i = 0; i < ARRAY_LEN(cells) && table_row(&table); i++)
        table_text(&table, "name", NULL, cells[i]);
    table_end(&table);
    assert_string_equal(captured(&out), "name\n'=1+1\n'+x\n\"'-[A b]\"\n'@f\n\"' =x\"\n\\x09=x\n"
                                        "\"a;'=b\"\n\"f(a, \"\"b\"\")\"\na-b\n");
}

static void assert_table(enum format format, size_t rows, const char *expected) {
    CAPTURE(out);
    struct output_stream stream;
    struct table table = {.out = output_begin(&stream, out.stream, format),
                          .fields = "name,bytes,pid"};
    for (size_t i = 0; i < rows && table_row(&table); i++) {
        table_weight(&table, "bytes", "Size", UNIT_BYTES, 2048 >> (8 * i));
        table_share(&table, NULL, "Share", i ? (double)NAN : 0.5);
        table_name(&table, "name", "Function", i ? "b c" : "a");
        table_bool(&table, "undeclared", true);
        if (!i)
            table_id(&table, "pid", NULL, 1234);
    }
    table_end(&table);
    output_end(&stream);
    assert_string_equal(captured(&out), expected);
}

static void one_table_comes_out_in_each_format(void **state) {
    assert_table(FORMAT_TEXT, 2,
                 "     Size  Share  Function\n  2.00 KB  50.0%  a\n      8 B      -  b c\n");
    assert_table(FORMAT_CSV, 2, "name,bytes,pid\na,2048,1234\n\"b c\",8,\n");
    assert_table(
        FORMAT_JSON, 2,
        "{\n  \"rows\": [\n"
        "    {\"name\": \"a\", \"bytes\": 2048, \"pid\": 1234, \"undeclared\": true},\n"
        "    {\"name\": \"b c\", \"bytes\": 8, \"pid\": null, \"undeclared\": true}\n  ]\n}\n");
    assert_table(FORMAT_CSV, 0, "name,bytes,pid\n");
    assert_table(FORMAT_JSON, 0, "{\n  \"rows\": []\n}\n");
}

static void wide_and_combining_characters_are_measured(void **state) {
    assert_int_equal(terminal_columns("計算a"), 5);
    assert_int_equal(terminal_columns("e\xcc\x81"), 1);
    assert_int_equal(terminal_columns("\x1b\xff"), 8);
}

static void shares_never_round_to_none_or_all(void **state) {
    assert_string_equal(share_text(0).text, "0.0%");
    assert_string_equal(share_text(0.0001).text, "<0.1%");
    assert_string_equal(share_text(0.9999).text, ">99.9%");
    assert_string_equal(share_text(1).text, "100.0%");
}

static void assert_shortened(const char *name, size_t columns, const char *expected) {
    AUTO(buffer_free) struct buffer out = {0};
    shorten_name(&(struct terminal){.unicode = true}, name, columns, &out);
    assert_string_equal(buffer_string(&out), expected);
}

static void names_give_up_what_says_least_first(void **state) {
    const char *push =
        "void std::vector<Item, std::allocator<Item> >::push<Item&>(Item&, unsigned long)";
    assert_shortened(push, 200, push);
    assert_shortened(push, 72,
                     "std::vector<Item, std::allocator<…> >::push<Item&>(Item&, unsigned long)");
    assert_shortened(push, 56, "std::vector<Item, std::allocator<…> >::push<Item&>(…)");
    assert_shortened(push, 30, "std::vector<…>::push<…>(…)");
    assert_shortened(push, 24, "…::vector<…>::push<…>(…)");
    assert_shortened(push, 14, "…::push<…>(…)");
    assert_shortened("Set<Key>::operator<(Set<Key> const&) const", 30,
                     "Set<Key>::operator<(…) const");
    assert_shortened("operator new(unsigned long, std::nothrow_t const&)", 20, "operator new(…)");
    assert_shortened("(anonymous namespace)::pass::execute(function*)", 22, "…::pass::execute(…)");
    assert_shortened("<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", 30,
                     "<Vec<…> as Drop>::drop");
    assert_shortened("app::worker::run::{{closure}}", 20, "…::run::{{closure}}");
    assert_shortened("core::num::<impl core::ops::Add for u64>::add", 35,
                     "core::num::<impl Add for u64>::add");
    assert_shortened("net/http.(*connection).serve", 21, "net/http.(…ion).serve");
    assert_shortened("計算計算計算", 8, "計…計算");
}

static void a_shortened_name_always_fits(void **state) {
    static const char *const parts[] = {"<",    ">",  "(",    ")",    "::", " ", "operator",
                                        "name", "計", "\x1b", "\xff", "{",  "/", "->"};
    uint64_t seed = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO(buffer_free) struct buffer name = {0}, out = {0};
        for (uint64_t count = random_below(&seed, 30); count--;)
            buffer_add_text(&name, parts[random_below(&seed, ARRAY_LEN(parts))]);
        size_t columns = random_below(&seed, 40);
        (round % 4 ? shorten_name : shorten_path)(&(struct terminal){.unicode = round % 3},
                                                  buffer_string(&name), columns, &out);
        assert_true(terminal_columns(buffer_string(&out)) <= columns);
        assert_null(strchr(buffer_string(&out), '\x1b'));
    }
}

static void show(const struct profile *profile, const char *name, enum group_by by, size_t width,
                 FILE *stream) {
    SELECT(selection, profile, 0);
    struct report report = {&selection,  &(caveat_vec){0}, &groupings[by],
                            TOP_DEFAULT, .min_share = -1,  .default_path = "a.scorch"};
    report.out.terminal = &(struct terminal){stream, width, .unicode = width};
    assert_ok(report_show(name, &report));
}

static struct profile *small_profile(void) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 500, "start;main;parse;lex>peek");
    sketch_samples(&sketch, 100, "start;main;parse");
    sketch_samples(&sketch, 284, "start;main;walk;walk;walk;libc.so!free");
    sketch_samples(&sketch, 8, "start;main;cold");
    sketch_samples(&sketch, 8, "start;main;colder");
    sketch_samples(&sketch, 100, "?;walk;libc.so!free");
    return sketch_profile(&sketch);
}

static void a_tree_indents_only_at_branches_and_tells_what_it_left_out(void **state) {
    AUTO_PROFILE struct profile *profile = small_profile();
    CAPTURE(out);
    show(profile, "tree", BY_FUNCTION, 80, out.stream);
    assert_string_equal(captured(&out), "100% is 1,000 samples of cpu-clock (1.00 s)\n"
                                        "\n"
                                        "   Total    Self  Function\n"
                                        "   90.0%          ├ start  app\n"
                                        "   90.0%          │ main\n"
                                        "   60.0%   10.0%  │ ├ parse\n"
                                        "   50.0%          │ │ lex\n"
                                        "   50.0%   50.0%  │ │ peek (inlined)\n"
                                        "   28.4%          │ ├ walk (recursive)\n"
                                        "   28.4%   28.4%  │ │ free  libc.so\n"
                                        "    1.6%          │ └ … 2 colder branches\n"
                                        "   10.0%          └ [truncated]\n"
                                        "   10.0%            walk  app\n"
                                        "   10.0%   10.0%    free  libc.so\n"
                                        "\n"
                                        "Not shown: 2 branches under 1%, with 1.6% of the totals "
                                        "above; --min-percent 0\nshows them.\n");
}

static void the_summary_names_the_hottest_path(void **state) {
    AUTO_PROFILE struct profile *profile = small_profile();
    CAPTURE(out);
    show(profile, "summary", BY_FUNCTION, 0, out.stream);
    assert_non_null(strstr(captured(&out), "Hottest path\n"
                                           "   90.0%  start -> main\n"
                                           "   50.0%  parse -> lex -> peek\n"));
    assert_non_null(strstr(captured(&out), "scorch report --view tree"));
}

static void every_view_fits_the_terminal(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    AUTO(buffer_free) struct buffer frames = {0};
    for (int depth = 0; depth < 70; depth++) {
        buffer_printf(
            &frames,
            "lib計算%d_with_a_long_name.so!計算\x1b_%0*d@/long/path/to/the/source/file.c:%d;",
            depth % 3, depth, depth, depth);
        AUTO_FREE char *stack = string_format("%sleaf", buffer_string(&frames));
        sketch_samples(&sketch, 10, stack);
    }
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    AUTO(selection_free) struct selection all;
    selection_of_numbers(profile, &(struct filter){0}, 0, &all);
    for (const char *const *view = view_names; *view; view++) {
        const struct view *type = views[view - view_names];
        struct error *unfit = type->check ? type->check(&all) : NULL;
        size_t widest = unfit ? 0 : 160;
        error_free(unfit);
        for (size_t width = 60; width <= widest; width += 20) {
            for (enum group_by by = 0; by <= (type->needs_code ? BY_MODULE : BY_RANK); by++) {
                CAPTURE(out);
                show(profile, *view, by, width, out.stream);
                assert_null(strchr(captured(&out), '\x1b'));
                for (char *rest = out.text, *line; (line = strsep(&rest, "\n"));)
                    if (terminal_columns(line) > width)
                        fail_msg("%s by %s is wider than %zu: %s", *view, grouping_names[by], width,
                                 line);
            }
        }
    }
}

static void folded_stacks_have_one_line_each(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 3, "main:1;f@a.c>g");
    sketch_samples(&sketch, 2, "main:2;f@a.c;g");
    sketch_samples(&sketch, 1, "main:2;f@b.c;g");
    sketch_thread(&sketch, 0, 101, "a;b\n");
    sketch_samples(&sketch, 1, "?;read;[kernel]!read");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    SELECT(selection, profile, 0);
    CAPTURE(out);
    assert_ok(export_folded(&(struct export){&selection, .stream = out.stream}));
    assert_string_equal(
        captured(&out),
        "app;main;f [a.c];g 5\napp;main;f [b.c];g 1\na_b_;[truncated];read;read_[k] 1\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_is_valid_whatever_the_bytes),
        cmocka_unit_test(no_csv_cell_is_a_formula),
        cmocka_unit_test(one_table_comes_out_in_each_format),
        cmocka_unit_test(wide_and_combining_characters_are_measured),
        cmocka_unit_test(shares_never_round_to_none_or_all),
        cmocka_unit_test(names_give_up_what_says_least_first),
        cmocka_unit_test(a_shortened_name_always_fits),
        cmocka_unit_test(a_tree_indents_only_at_branches_and_tells_what_it_left_out),
        cmocka_unit_test(the_summary_names_the_hottest_path),
        cmocka_unit_test(every_view_fits_the_terminal),
        cmocka_unit_test(folded_stacks_have_one_line_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
