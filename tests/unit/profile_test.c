#include "sketch.h"

#include "profile/sums.h"

/* The rows as "name self/total", in samples. */
static void assert_flat(const struct profile *profile, struct filter filter, enum group_by by,
                        const char *expected) {
    AUTO(selection_free) struct selection selection = {0};
    assert_ok(selection_make(profile, &filter, &selection));
    AUTO_VEC flat_vec rows = {0};
    assert_ok(flat_make(&selection, &groupings[by], &rows));
    AUTO(buffer_free) struct buffer text = {0};
    vec_for_each (row, &rows) {
        struct label label = grouping_label(&groupings[by], profile, row->key);
        buffer_printf(&text, "%s%s", text.len ? ", " : "", label.name);
        if (by == BY_LINE)
            buffer_printf(&text, ":%d", (int)label.line);
        buffer_printf(&text, " %d/%d", (int)row->self.samples, (int)row->total.samples);
    }
    assert_string_equal(buffer_string(&text), expected);
}

/* The nodes in order, each after a dot for each of its ancestors, and with its total. */
static void assert_tree(const struct tree *tree, const char *expected) {
    AUTO(buffer_free) struct buffer text = {0};
    for (uint32_t node = 0; (node = tree_next(tree, node));)
        buffer_printf(&text, "%s%.*s%s=%d", text.len ? " " : "",
                      (int)tree->nodes.items[node].depth - 1, "..........",
                      tree_label(tree, node).name, (int)tree->nodes.items[node].total.samples);
    assert_string_equal(buffer_string(&text), expected);
}

#define ALL ((struct filter){0})
#define WHERE(...) ((struct filter){__VA_ARGS__})

static flat_vec functions_of(const struct selection *selection) {
    flat_vec rows;
    assert_ok(flat_make(selection, &groupings[BY_FUNCTION], &rows));
    return rows;
}

static void recursion_counts_once_in_a_total(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 5, "main;a;b;a;b;a");
    sketch_samples(&sketch, 3, "main;a;a;c");
    sketch_samples(&sketch, 2, "main;b");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    assert_flat(profile, ALL, BY_FUNCTION, "a 5/8, c 3/3, b 2/7, main 0/10");
}

static void inlined_functions_are_frames_unless_turned_off(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 4, "main:1;work:7>helper:20");
    sketch_samples(&sketch, 2, "main:2;helper:20");
    sketch_samples(&sketch, 1, "main:1;work:8");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    assert_flat(profile, ALL, BY_FUNCTION, "helper 6/6, work 1/5, main 0/7");
    assert_flat(profile, WHERE(.no_inline = true), BY_FUNCTION, "work 5/5, helper 2/2, main 0/7");
    assert_flat(profile, ALL, BY_LINE,
                "helper:20 6/6, work:8 1/1, main:1 0/5, work:7 0/4, main:2 0/2");
}

static void namesakes_in_other_files_or_modules_stay_apart(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 4, "init@src/a.c");
    sketch_samples(&sketch, 1, "init@lib/../src/a.c");
    sketch_samples(&sketch, 3, "init@src/b.c");
    sketch_samples(&sketch, 2, "libz.so!init@src/a.c");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    assert_flat(profile, ALL, BY_FUNCTION, "init [a.c] 5/5, init [b.c] 3/3, init 2/2");
    assert_flat(profile, ALL, BY_MODULE, "app 8/8, libz.so 2/2");
}

static struct profile *busy_profile(void) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 8, "main@m.c;parse@p.c;/lib/libc.so.6!memcpy");
    sketch_thread(&sketch, 0, 101, "app");
    sketch_samples(&sketch, 1, "run@m.c;parse@p.c");
    sketch_thread(&sketch, 0, 101, "worker");
    sketch.next.cpu = 3;
    sketch_samples(&sketch, 4, "run@m.c;emit@m.c;[kernel]!write");
    sketch_thread(&sketch, writer_process(sketch.writer, &(struct process_info){200, 100, "sh"}),
                  200, "sh");
    sketch_samples(&sketch, 2, "/bin/sh!eval");
    return sketch_profile(&sketch);
}

static void samples_group_by_their_owners(void **state) {
    AUTO_PROFILE struct profile *profile = busy_profile();
    assert_flat(profile, ALL, BY_THREAD, "app 8/8, worker 5/5, sh 2/2");
    assert_flat(profile, ALL, BY_THREAD_NAME, "app 9/9, worker 4/4, sh 2/2");
    assert_flat(profile, ALL, BY_PROCESS, "app 13/13, sh 2/2");
    assert_flat(profile, ALL, BY_CPU, "CPU 0 9/9, CPU 3 6/6");
    assert_flat(profile, WHERE(.pids = ONE(uint64_t, 100)), BY_FILE,
                "[unknown file] 8/8, [unknown file] 4/4, p.c 1/9, m.c 0/13");
}

static uint64_t selected(const struct profile *profile, struct filter filter) {
    AUTO(selection_free) struct selection selection = {0};
    assert_ok(selection_make(profile, &filter, &selection));
    assert_int_equal(selection.all.samples, 15);
    return selection.total.samples;
}

static void each_filter_selects_its_samples(void **state) {
    AUTO_PROFILE struct profile *p = busy_profile();
    assert_int_equal(selected(p, WHERE(.pids = ONE(uint64_t, 200))), 2);
    assert_int_equal(selected(p, WHERE(.tids = ONE(uint64_t, 101))), 5);
    assert_int_equal(selected(p, WHERE(.cpus = ONE(uint64_t, 3))), 6);
    assert_int_equal(selected(p, WHERE(.comms = ONE(const char *, "worker"))), 5);
    assert_int_equal(selected(p, WHERE(.comms = ONE(const char *, "app"))), 13);
    assert_int_equal(selected(p, WHERE(.modules = ONE(const char *, "libc"))), 8);
    assert_int_equal(selected(p, WHERE(.modules = ONE(const char *, "/lib/libc.so.6"))), 8);
    assert_int_equal(selected(p, WHERE(.modules = ONE(const char *, "lib"))), 0);
    assert_int_equal(selected(p, WHERE(.modules = ONE(const char *, "kernel"))), 4);
    assert_int_equal(selected(p, WHERE(.modules = ONE(const char *, "app"))), 1);
    assert_int_equal(selected(p, WHERE(.focus = ONE(const char *, "^par|eval"))), 11);
    assert_int_equal(selected(p, WHERE(.ignore = ONE(const char *, "run"))), 10);
    assert_int_equal(selected(p, WHERE(.focus = ONE(const char *, "parse"),
                                       .ignore = ONE(const char *, "memcpy"))),
                     1);
    struct time_range ranges[] = {{2 * MILLISECOND, 5 * MILLISECOND},
                                  {10 * MILLISECOND, TIME_NO_END}};
    assert_int_equal(selected(p, WHERE(.times = {&ranges[0], 1})), 3);
    assert_int_equal(selected(p, WHERE(.times = {&ranges[1], 1})), 5);
    assert_int_equal(selected(p, WHERE(.times = {ranges, 2})), 8);
}

static void a_name_matches_itself_even_if_it_is_no_pattern(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 2, "operator new[](unsigned long)");
    sketch_samples(&sketch, 1, "other");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    SELECT(selection, profile, .focus = ONE(const char *, "operator new[](unsigned long)"));
    assert_int_equal(selection.total.samples, 2);
}

static void merged_files_share_functions_and_weigh_by_time(void **state) {
    struct event_info fast = TIMER;
    fast.period /= 10;
    struct sketch one = sketch_on("a", 1, TIMER), other = sketch_on("b", 2, fast);
    sketch_samples(&one, 6, "main;slow");
    sketch_samples(&other, 30, "?;fast");
    sketch_samples(&other, 10, "main;slow");
    AUTO_PROFILE struct profile *profile = sketch_profile(&one);
    sketch_add(profile, &other, "b.scorch");
    assert_flat(profile, ALL, BY_FUNCTION, "slow 16/16, fast 30/30, main 0/16");
    assert_flat(profile, ALL, BY_RANK, "a.scorch 6/6, b.scorch 40/40");
    assert_flat(profile, ALL, BY_CPU, "CPU 0 6/6, CPU 0 40/40");
    SELECT(selection, profile, 0);
    assert_int_equal(selection.total.weight, 10 * MILLISECOND);
    AUTO(tree_free) struct tree tree = {0};
    assert_ok(tree_make(&selection, &groupings[BY_FUNCTION], NULL, &tree));
    assert_tree(&tree, "main=16 .slow=16 [truncated]=30 .fast=30");
}

static void different_events_are_never_added_up(void **state) {
    struct sketch one = sketch_new(TIMER),
                  other = sketch_new((struct event_info){"faults", .period = 1});
    sketch_samples(&one, 6, "f");
    sketch_samples(&other, 4, "f");
    AUTO_PROFILE struct profile *profile = sketch_profile(&one);
    sketch_add(profile, &other, "b.scorch");
    assert_flat(profile, ALL, BY_FUNCTION, "f 6/6");
    assert_flat(profile, WHERE(.event = "faults"), BY_FUNCTION, "f 4/4");
}

static void trees_by_owner_and_by_module(void **state) {
    AUTO_PROFILE struct profile *profile = busy_profile();
    SELECT(selection, profile, .pids = ONE(uint64_t, 100));
    AUTO(tree_free) struct tree threads = {0}, modules = {0};
    assert_ok(tree_make(&selection, &groupings[BY_FUNCTION], &groupings[BY_THREAD], &threads));
    assert_tree(&threads, "app=8 .main=8 ..parse=8 ...memcpy=8 "
                          "worker=5 .run=5 ..emit=4 ...write=4 ..parse=1");
    assert_ok(tree_make(&selection, &groupings[BY_MODULE], NULL, &modules));
    assert_tree(&modules, "app=13 .libc.so.6=8 .[kernel]=4");
}

static void repeated_cycles_fold_to_one_round(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 4, "main;a;b;a;b;a;b;c");
    sketch_samples(&sketch, 3, "main;a;b;c");
    sketch_samples(&sketch, 2, "main;r;r;r;r;d");
    sketch_samples(&sketch, 1, "main;a;b;a;b;a;e");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    SELECT(selection, profile, 0);
    AUTO(tree_free) struct tree tree = {0};
    assert_ok(tree_make_folded(&selection, &groupings[BY_FUNCTION], NULL, &tree));
    assert_tree(&tree, "main=10 .a=8 ..b=8 ...c=7 ...a=1 ....e=1 .r=2 ..d=2");
}

static void callers_are_those_of_the_outermost_call(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 4, "main;x;f;g;f");
    sketch_samples(&sketch, 2, "main;x;f;g");
    sketch_samples(&sketch, 3, "?;y;f");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    SELECT(selection, profile, 0);
    AUTO(tree_free) struct tree calls = {0}, callers = {0};
    assert_ok(tree_make(&selection, &groupings[BY_FUNCTION], NULL, &calls));
    AUTO_VEC flat_vec rows = functions_of(&selection);
    assert_ok(tree_invert(&calls, &(u32_vec){&rows.items[0].key, 1}, &callers));
    assert_tree(&callers, "f=9 .x=6 ..main=6 .y=3 ..[truncated]=3");
    assert_int_equal(callers.nodes.items[callers.nodes.items[0].first_child].self.samples, 7);
}

static void the_deepest_stack_needs_no_deep_c_stack(void **state) {
    AUTO(buffer_free) struct buffer frames = {0};
    for (int i = 0; i < STACK_DEPTH_LIMIT; i++)
        buffer_printf(&frames, "%sf%d>a>b>c>d>e>f>g>h>i>j", i ? ";" : "", i);
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 1, buffer_string(&frames));
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    SELECT(selection, profile, 0);
    AUTO(tree_free) struct tree tree = {0};
    assert_ok(tree_make_folded(&selection, &groupings[BY_FUNCTION], NULL, &tree));
    assert_int_equal(vec_last(&tree.nodes)->depth, 11 * STACK_DEPTH_LIMIT);
    AUTO_VEC flat_vec rows = functions_of(&selection);
    assert_int_equal(rows.len, STACK_DEPTH_LIMIT + 10);
    vec_for_each (row, &rows)
        assert_int_equal(row->total.samples, 1);
}

enum {
    LETTERS = 5
};

/* Adds random stacks of one-letter functions, and counts them in the plainest way. */
static void add_random_file(struct profile *profile, uint64_t *seed, uint64_t self[LETTERS],
                            uint64_t total[LETTERS]) {
    struct sketch sketch = sketch_new((struct event_info){"cycles", .frequency = 999});
    for (int stacks = 0; stacks < 40; stacks++) {
        char frames[64] = "";
        size_t length = 0;
        for (uint64_t depth = 1 + random_below(seed, 25); depth--;) {
            frames[length++] = 'a' + random_below(seed, 2 + stacks % (LETTERS - 1));
            frames[length++] = !depth ? '\0' : random_below(seed, 4) ? ';' : '>';
        }
        sketch.next.weight = 1 + random_below(seed, 1000);
        sketch_samples(&sketch, 1, frames);
        self[frames[length - 2] - 'a'] += sketch.next.weight;
        for (int letter = 0; letter < LETTERS; letter++)
            total[letter] += strchr(frames, 'a' + letter) ? sketch.next.weight : 0;
    }
    sketch_add(profile, &sketch, "random");
}

static void every_query_agrees_with_a_plain_count(void **state) {
    for (uint64_t round = 0; round < 100; round++) {
        uint64_t seed = round << 32, self[LETTERS] = {0}, total[LETTERS] = {0};
        AUTO_PROFILE struct profile *profile = profile_new();
        for (uint64_t files = 1 + round % 3; files--;)
            add_random_file(profile, &seed, self, total);
        SELECT(selection, profile, 0);
        AUTO(tree_free) struct tree calls = {0};
        assert_ok((round % 2 ? tree_make_folded : tree_make)(&selection, &groupings[BY_FUNCTION],
                                                             NULL, &calls));
        AUTO_VEC flat_vec rows = functions_of(&selection);
        double shares = 0;
        vec_for_each (row, &rows) {
            int letter = *grouping_label(calls.code, profile, row->key).name - 'a';
            assert_int_equal(row->self.weight, self[letter]);
            assert_int_equal(row->total.weight, total[letter]);
            shares += amount_share(row->self, selection.total);
            AUTO(tree_free) struct tree callers = {0};
            assert_ok(tree_invert(&calls, &(u32_vec){&row->key, 1}, &callers));
            assert_int_equal(callers.nodes.items[1].self.weight, self[letter]);
            assert_int_equal(callers.nodes.items[1].total.weight, total[letter]);
        }
        assert_float_equal(shares, 1, 1e-6);
    }
}

/* The nodes whose parents have at least that weight, with all their figures. */
static char *upper_part(const struct tree *tree, double least_weight) {
    struct buffer text = {0};
    for (uint32_t node = 0; (node = tree_next(tree, node));) {
        const struct node *at = &tree->nodes.items[node];
        if (!at->parent || (double)tree->nodes.items[at->parent].total.weight >= least_weight)
            buffer_printf(&text, "%d %s %d/%d %d%d\n", (int)at->depth, tree_label(tree, node).name,
                          (int)at->self.weight, (int)at->total.weight, at->inlined, at->recursive);
    }
    return buffer_take_string(&text);
}

static void assert_same_upper_part(const struct tree *one, const struct tree *other, double least) {
    AUTO_FREE char *first = upper_part(one, least), *second = upper_part(other, least);
    assert_string_equal(first, second);
}

static void a_pruned_tree_has_the_figures_of_the_whole_one(void **state) {
    for (uint64_t round = 0; round < 50; round++) {
        uint64_t seed = round << 32, self[LETTERS] = {0}, total[LETTERS] = {0};
        AUTO_PROFILE struct profile *profile = profile_new();
        add_random_file(profile, &seed, self, total);
        SELECT(selection, profile, 0);
        struct tree_shape shape = {.code = &groupings[BY_FUNCTION], .fold = round % 2};
        AUTO(tree_free) struct tree whole = {0}, hot = {0}, heaviest = {0}, around = {0};
        assert_ok(tree_make_shaped(&selection, &shape, &whole));

        shape.min_share = 0.1;
        assert_ok(tree_make_shaped(&selection, &shape, &hot));
        assert_same_upper_part(&hot, &whole, 0.1 * (double)selection.total.weight);
        assert_true(hot.nodes.len < whole.nodes.len);

        shape = (struct tree_shape){.code = shape.code, .fold = shape.fold, .heaviest = 5};
        assert_ok(tree_make_shaped(&selection, &shape, &heaviest));
        AUTO_FREE bool *is_chosen = tree_heaviest(&whole, shape.heaviest);
        for (size_t i = 0; i < whole.nodes.len; i++)
            if (is_chosen[i])
                assert_same_upper_part(&heaviest, &whole,
                                       (double)whole.nodes.items[i].total.weight);

        u32_vec keys = {.items = (uint32_t[]){(uint32_t)(round % profile->functions.len)},
                        .len = 1};
        shape = (struct tree_shape){.code = shape.code, .fold = shape.fold, .keys = &keys};
        AUTO(tree_free) struct tree callers = {0}, all_callers = {0};
        assert_ok(tree_make_shaped(&selection, &shape, &around));
        assert_ok(tree_invert(&around, &keys, &callers));
        assert_ok(tree_invert(&whole, &keys, &all_callers));
        assert_same_upper_part(&callers, &all_callers, 0);
    }
}

static void sums_keep_levels_and_columns_apart(void **state) {
    struct sketch sketch = sketch_new(TIMER);
    sketch_samples(&sketch, 3, "main;a");
    sketch_samples(&sketch, 5, "main;b;libc.so!free");
    sketch_samples(&sketch, 4, "main;b");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    SELECT(selection, profile, 0);
    AUTO(sums_free) struct sums groups = sums_new(2), calls = sums_new(1);
    sums_add_groups(&groups, 1, &selection, (enum group_by[]){BY_MODULE, BY_FUNCTION}, 2);
    AUTO_VEC sum_vec functions = sums_below(groups.root, 2, SUMS_HEAVIEST);
    assert_int_equal(functions.len, 3);
    for (size_t i = 0; i < functions.len; i++) {
        assert_int_equal(functions.items[i]->amounts[0].samples, 0);
        assert_int_equal(functions.items[i]->amounts[1].samples, 5 - i);
        assert_int_equal(functions.items[i]->parent->amounts[1].samples, i ? 7 : 5);
    }
    assert_ok(sums_add_calls(&calls, 0, &selection));
    AUTO_VEC sum_vec callees = sums_below(calls.root, 2, SUMS_HEAVIEST);
    assert_int_equal(callees.len, 2);
    assert_int_equal(callees.items[0]->amounts[0].samples, 9);
    assert_int_equal(sum_self(callees.items[0], 0).samples, 4);
}

static void a_call_counts_once_however_often_recursion_repeats_it(void **state) {
    AUTO(call_graph_free) struct call_graph graph = call_graph_new(1);
    call_graph_add(&graph, &(u32_vec){(uint32_t[]){1, 2, 1, 2, 0}, 5}, 0, (struct amount){7, 7});
    call_graph_add(&graph, &(u32_vec){(uint32_t[]){1, 2}, 2}, 0, (struct amount){3, 3});
    call_graph_finish(&graph);
    const struct sum *callees = sums_find(&graph.callees, graph.callees.root, 2);
    assert_int_equal(callees->first_child->key, 1);
    assert_int_equal(callees->amounts[0].samples, 10);
    AUTO_VEC sum_vec callers =
        sums_below(sums_find(&graph.callers, graph.callers.root, 2), 1, SUMS_BY_KEY);
    assert_int_equal(callers.len, 2);
    for (uint32_t key = 0; key < callers.len; key++) {
        assert_int_equal(callers.items[key]->key, key);
        assert_int_equal(callers.items[key]->amounts[0].samples, 7);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pruned_tree_has_the_figures_of_the_whole_one),
        cmocka_unit_test(sums_keep_levels_and_columns_apart),
        cmocka_unit_test(a_call_counts_once_however_often_recursion_repeats_it),
        cmocka_unit_test(recursion_counts_once_in_a_total),
        cmocka_unit_test(inlined_functions_are_frames_unless_turned_off),
        cmocka_unit_test(namesakes_in_other_files_or_modules_stay_apart),
        cmocka_unit_test(samples_group_by_their_owners),
        cmocka_unit_test(each_filter_selects_its_samples),
        cmocka_unit_test(a_name_matches_itself_even_if_it_is_no_pattern),
        cmocka_unit_test(merged_files_share_functions_and_weigh_by_time),
        cmocka_unit_test(different_events_are_never_added_up),
        cmocka_unit_test(trees_by_owner_and_by_module),
        cmocka_unit_test(repeated_cycles_fold_to_one_round),
        cmocka_unit_test(callers_are_those_of_the_outermost_call),
        cmocka_unit_test(the_deepest_stack_needs_no_deep_c_stack),
        cmocka_unit_test(every_query_agrees_with_a_plain_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
