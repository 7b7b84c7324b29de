#include "sketch.h"

#include "analysis/caveats/caveats.h"
#include "analysis/caveats/cpu_time.h"

/* Checks the codes in order, and that one of the sentences holds `words`. */
static void assert_caveats(const struct profile *profile, const char *codes, const char *words) {
    SELECT(selection, profile, 0);
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(&selection, &caveats);
    AUTO(buffer_free) struct buffer found = {0}, text = {0};
    vec_for_each (caveat, &caveats) {
        buffer_printf(&found, "%s%s", found.len ? " " : "", caveat->code);
        buffer_printf(&text, "%s [%s]\n", caveat->text, caveat->hint ? caveat->hint : "");
    }
    assert_string_equal(buffer_string(&found), codes);
    if (!strstr(buffer_string(&text), words))
        fail_msg("'%s' is not in: %s", words, buffer_string(&text));
}

/* One thread on two CPUs, with a sample for each millisecond of `sampled_ms`. */
static struct sketch run_of(uint64_t flags, unsigned sampled_ms, unsigned cpu_ms) {
    struct event_info event = TIMER;
    event.flags |= flags;
    struct sketch sketch = sketch_new(event);
    sketch_samples(&sketch, sampled_ms, "main;f");
    sketch.usage.cpu_ns = cpu_ms * MILLISECOND;
    sketch.usage.tasks = 1;
    return sketch;
}

static void assert_sketch(struct sketch *sketch, const char *codes, const char *words) {
    AUTO_PROFILE struct profile *profile = sketch_profile(sketch);
    assert_caveats(profile, codes, words);
}

static void a_sound_run_has_no_caveat(void **state) {
    struct sketch exact = run_of(0, 1000, 1000), close = run_of(EVENT_NO_KERNEL, 970, 1000);
    struct sketch unmeasured = run_of(0, 1000, 0), over = run_of(0, 1030, 1000);
    assert_sketch(&exact, "", "");
    assert_sketch(&close, "", "");
    assert_sketch(&unmeasured, "", "");
    assert_sketch(&over, "", "");
}

static void samples_beyond_the_cpu_time_are_told_unless_chance_explains_them(void **state) {
    struct sketch over = run_of(0, 1100, 1000), in_step = run_of(EVENT_FILTERED, 700, 290);
    struct sketch by_chance = run_of(EVENT_FILTERED, 320, 290), cut = run_of(0, 1100, 1000);
    cut.unfinished = true;
    assert_sketch(&over, "oversampled", "100 ms more than the 1.00 s of CPU time");
    assert_sketch(&in_step, "oversampled", "410 ms more");
    assert_sketch(&by_chance, "", "");
    assert_sketch(&cut, "incomplete", "");
}

static void summed_events_are_not_blamed_for_cpu_time(void **state) {
    static const struct {
        enum event_role role;
        const char *codes;
    } cases[] = {{ROLE_SAMPLED, "costly-event"}, {ROLE_WAIT, ""}, {ROLE_HEAP_BLOCKS, ""}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct sketch sketch = run_of(0, 200, 200);
        sketch.next.event = writer_event(
            sketch.writer, &(struct event_info){.name = "faults", .role = cases[i].role});
        sketch_samples(&sketch, 10000, "main;f");
        assert_sketch(&sketch, cases[i].codes, "");
    }
}

static void time_in_the_kernel_is_told(void **state) {
    struct sketch sketch = run_of(EVENT_NO_KERNEL, 1730, 2930);
    sketch.usage.user_ns = 2000 * MILLISECOND; /* ticks are coarse: the rest is the kernel's too */
    sketch.usage.system_ns = 1000 * MILLISECOND;
    assert_sketch(&sketch, "kernel-not-sampled",
                  "41% of the CPU time (1.20 s) was spent in the kernel, which this user may not "
                  "sample [scorch doctor]");
}

static void short_tasks_explain_no_more_than_they_can(void **state) {
    struct sketch sketch = run_of(0, 200, 1000);
    sketch.usage.tasks = 150;
    sketch.counter = (struct event_usage){.lost_samples = 100, .throttled_ns = 50 * MILLISECOND};
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    struct cpu_time time = cpu_time_account(profile, 0);
    assert_int_equal(time.sampled_ns, 200 * MILLISECOND);
    assert_int_equal(time.gaps[GAP_LOST], 100 * MILLISECOND);
    assert_int_equal(time.gaps[GAP_THROTTLED], 50 * MILLISECOND);
    assert_int_equal(time.gaps[GAP_SHORT_TASKS], 300 * MILLISECOND);
    assert_int_equal(time.gaps[GAP_UNEXPLAINED], 350 * MILLISECOND);
    assert_caveats(profile, "lost-samples throttled short-tasks unexplained-cpu-time",
                   "33% of the samples (100) were lost");
    assert_caveats(profile, "lost-samples throttled short-tasks unexplained-cpu-time",
                   "a fresh period []");
}

static void short_tasks_of_a_user_may_have_been_in_the_kernel(void **state) {
    struct sketch sketch = run_of(EVENT_NO_KERNEL, 200, 1000);
    sketch.usage.tasks = 600;
    assert_sketch(&sketch, "short-tasks", "may be their time in the kernel");
}

static void sampling_per_cpu_lets_no_short_task_escape(void **state) {
    struct sketch sketch = run_of(EVENT_PER_CPU, 500, 1000);
    sketch.usage.tasks = 5000;
    assert_sketch(&sketch, "unexplained-cpu-time", "50% of the CPU time (500 ms)");
}

static void the_rounding_of_idle_time_is_no_gap(void **state) {
    struct sketch rounded = run_of(EVENT_PER_CPU, 100, 115),
                  stolen = run_of(EVENT_PER_CPU, 100, 400);
    rounded.usage.idle_ns = stolen.usage.idle_ns = 5 * SECOND;
    assert_sketch(&rounded, "", "");
    assert_sketch(&stolen, "unexplained-cpu-time", "75% of the CPU time");
}

static void small_gaps_that_add_up_are_told(void **state) {
    struct sketch sketch = run_of(0, 920, 1000);
    sketch.usage.tasks = 20;
    assert_sketch(&sketch, "unsampled-cpu-time", "8.0% of the CPU time (80.0 ms)");
}

static void cycles_are_turned_into_time_by_their_count(void **state) {
    struct sketch sketch = sketch_new(
        (struct event_info){"cycles", UNIT_EVENTS, EVENT_CPU_TIME | EVENT_NO_KERNEL, 1000});
    sketch.next.weight = 3000000;
    sketch_samples(&sketch, 300, "main");
    sketch.usage = (struct usage){.cpu_ns = SECOND, .user_ns = 6, .system_ns = 4, .tasks = 1000};
    sketch.counter.count = 1800000000;
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    struct cpu_time time = cpu_time_account(profile, 0);
    assert_int_equal(time.sampled_ns, 300 * MILLISECOND);
    assert_int_equal(time.gaps[GAP_KERNEL], 400 * MILLISECOND);
    assert_int_equal(time.gaps[GAP_SHORT_TASKS], 300 * MILLISECOND);
}

static void the_account_always_adds_up(void **state) {
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        unsigned sampled = random_below(&seed, 100);
        struct sketch sketch = run_of(round % 2 ? EVENT_NO_KERNEL : 0, sampled,
                                      sampled + 1 + random_below(&seed, 100));
        sketch.usage.tasks = random_below(&seed, 30);
        sketch.usage.user_ns = random_below(&seed, 3);
        sketch.usage.system_ns = random_below(&seed, 3);
        sketch.counter.lost_samples = random_below(&seed, 30);
        AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
        struct cpu_time time = cpu_time_account(profile, 0);
        uint64_t sum = time.sampled_ns;
        for (int gap = 0; gap < GAP_COUNT; gap++) {
            assert_true(time.gaps[gap] <= time.cpu_ns);
            sum += time.gaps[gap];
        }
        assert_int_equal(sum, sketch.usage.cpu_ns);
    }
}

static void few_samples_and_none_are_told(void **state) {
    struct sketch few = run_of(0, 20, 23), none = run_of(0, 0, 1);
    assert_sketch(&few, "few-samples", "only 20 samples");
    assert_sketch(&none, "no-samples", "used 1.00 ms of CPU time");
    struct sketch one = run_of(0, 1, 1), in_kernel = run_of(EVENT_NO_KERNEL, 0, 500);
    in_kernel.usage.system_ns = 500 * MILLISECOND;
    assert_sketch(&one, "few-samples", "off by 79 points");
    assert_sketch(&in_kernel, "kernel-not-sampled no-samples", "[sample the kernel too");
}

static void a_dead_recorder_damage_and_notes_are_told(void **state) {
    struct sketch sketch = run_of(EVENT_NO_KERNEL, 500, 1000);
    sketch.unfinished = true;
    writer_note(sketch.writer, &(struct note){"small-ring", "the ring was small", "more memory"});
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    profile->inputs.items[0].recording->damaged_chunks = 2;
    assert_caveats(profile, "incomplete damaged unexplained-cpu-time small-ring",
                   "the ring was small [more memory]");
}

static void truncated_stacks_are_told_with_their_reason(void **state) {
    struct sketch sketch = run_of(0, 800, 1000);
    sketch_samples(&sketch, 200, "?;f");
    assert_sketch(&sketch, "truncated-stacks", "20% of the stacks are truncated");
}

static void stacks_that_lacked_tables_get_a_way_to_finish_them(void **state) {
    struct sketch sketch = run_of(0, 900, 1000);
    sketch.next.stack =
        writer_stack(sketch.writer, STACK_NO_TABLES, writer_frame(sketch.writer, 0, 0, 0, NULL));
    for (int i = 0; i < 100; i++)
        writer_sample(sketch.writer, &sketch.next);
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    assert_caveats(profile, "truncated-stacks", "[record with --keep-stacks, then");
    vec_push(&profile->inputs.items[0].recording->raw_stack_chunks, (struct span){0});
    assert_caveats(profile, "truncated-stacks", "[scorch resolve a.scorch --symbols DIR");
    assert_caveats(profile, "truncated-stacks", "an unstripped app;");
    profile->inputs.items[0].recording->modules.items[0].info.kind = MODULE_ANONYMOUS;
    assert_caveats(profile, "truncated-stacks", "[most end in generated code");
}

static void modules_without_names_are_told_with_their_share(void **state) {
    struct sketch sketch = run_of(0, 700, 1000);
    sketch_samples(&sketch, 299, "main;/opt/libz.so!libz.so+0x10");
    sketch_samples(&sketch, 1, "main;/opt/libcold.so!libcold.so+0x10");
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    assert_caveats(profile, "no-symbols", "30% of the samples are in functions of libz.so");
    vec_for_each (module, &profile->modules)
        if (strcmp(module->recorded->info.path, "/bin/app") == 0)
            module->recorded->names->problem =
                intern(&module->recorded->names->strings, "bad DWARF");
    assert_caveats(profile, "no-symbols module-problem", "app, with 70% of the samples: bad DWARF");
}

static void merging_unlike_files_is_told(void **state) {
    struct sketch first = run_of(0, 500, 500);
    struct sketch slow =
        sketch_new((struct event_info){"cpu-clock", UNIT_NANOSECONDS, 0, 100, 10 * MILLISECOND});
    struct sketch faults = sketch_new((struct event_info){"faults", .period = 1});
    AUTO_PROFILE struct profile *profile = sketch_profile(&first);
    sketch_add(profile, &slow, "slow.scorch");
    sketch_add(profile, &faults, "faults.scorch");
    assert_caveats(profile, "different-events different-rates",
                   "leaves out faults.scorch [--event faults]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_run_has_no_caveat),
        cmocka_unit_test(time_in_the_kernel_is_told),
        cmocka_unit_test(samples_beyond_the_cpu_time_are_told_unless_chance_explains_them),
        cmocka_unit_test(summed_events_are_not_blamed_for_cpu_time),
        cmocka_unit_test(short_tasks_explain_no_more_than_they_can),
        cmocka_unit_test(short_tasks_of_a_user_may_have_been_in_the_kernel),
        cmocka_unit_test(sampling_per_cpu_lets_no_short_task_escape),
        cmocka_unit_test(the_rounding_of_idle_time_is_no_gap),
        cmocka_unit_test(small_gaps_that_add_up_are_told),
        cmocka_unit_test(cycles_are_turned_into_time_by_their_count),
        cmocka_unit_test(the_account_always_adds_up),
        cmocka_unit_test(few_samples_and_none_are_told),
        cmocka_unit_test(a_dead_recorder_damage_and_notes_are_told),
        cmocka_unit_test(truncated_stacks_are_told_with_their_reason),
        cmocka_unit_test(stacks_that_lacked_tables_get_a_way_to_finish_them),
        cmocka_unit_test(modules_without_names_are_told_with_their_share),
        cmocka_unit_test(merging_unlike_files_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
